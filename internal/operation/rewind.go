package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// RewindOptions adjust a rewind.
type RewindOptions struct {
	// TargetID is the id of one of the session's points, or zero for the start of the last turn.
	TargetID int64
	Scope    Scope
	// Prompt, if set, goes to the front of the queue in the transaction that moves the head.
	Prompt string
	// FormatEffects returns the notice that tells the model of the abandoned effects, or "" if there are none.
	FormatEffects func([]Effect) string
	MergeOptions
}

// Rewind reverses the session's own changes since a point and moves its head there. Other authors' changes stay.
func Rewind(ctx context.Context, session *workspace.Session, opts RewindOptions) (Result, error) {
	return runAsWriter(ctx, session, opts.Scope, opts.DryRun, func(p *planner, row timeline.Session, head timeline.Point) error {
		target, err := FindRewindTarget(p.wtx.Autocommit(), row, head, opts)
		if err != nil {
			return err
		}
		p.op.Kind, p.op.Subject, p.op.Prompt = timeline.Rewind, target.Name(session.Name), opts.Prompt
		if opts.Scope != CodeOnly {
			p.op.To.Head, p.op.To.Tail, p.op.To.Rewound, p.result.Head = target.ID, target.Message, true, p.op.Subject
		}
		p.result.Effects, err = listEffectsAfter(p.wtx.Autocommit(), row, target.ID)
		if err != nil {
			return fmt.Errorf("list the effects after %s: %w", p.op.Subject, err)
		}
		setNotice := func(keptPaths []string) {
			p.op.Notice = strings.TrimSpace(workspace.FormatKeptNotice(keptPaths) + " " + opts.FormatEffects(p.result.Effects))
		}
		if opts.Scope == ChatOnly || !p.wtx.HasFiles() {
			keptPaths, err := listChangedPaths(p.wtx.Autocommit(), row.ChangeSet, target.ChangeSet)
			setNotice(keptPaths)
			return err
		}
		p.finalize = func() error {
			if opts.Scope == CodeOnly {
				return p.setFilesNotice()
			}
			setNotice(workspace.ListPaths(p.result.Kept))
			return nil
		}
		return p.planRewind(row.ChangeSet, target, opts.MergeOptions)
	})
}

// FindRewindTarget returns the point to which Rewind would move the session with that row and head.
func FindRewindTarget(tx store.Tx, row timeline.Session, head timeline.Point, opts RewindOptions) (timeline.Point, error) {
	if opts.TargetID != 0 {
		return tx.Point(opts.TargetID)
	}
	// Directly after a rewind, the last turn is the one before those that were rewound.
	for point := head; ; {
		start, err := tx.TurnStart(row.ID, point.Turn)
		isRewound := start.Message == row.Tail && (start.ChangeSet == row.ChangeSet || opts.Scope == ChatOnly && start.ID == head.ID)
		if err != nil || !row.Rewound || !isRewound || start.Parent == 0 {
			return start, err
		}
		point, err = tx.Point(start.Parent)
		if err != nil {
			return point, err
		}
	}
}

func (p *planner) planRewind(fromChangeSet int64, target timeline.Point, opts MergeOptions) error {
	if target.Tree.IsZero() {
		return workspace.CauseNoSnapshot.For(p.op.Subject).Errorf(workspace.ErrRefused, "%s holds no files: none were captured, or retention has dropped them", p.op.Subject)
	}
	p.op.To.ChangeSet, p.targetTree = target.ChangeSet, target.Tree
	if err := p.checkHeadDescends(target, opts.Force); err != nil {
		return err
	}
	undo, redo, err := workspace.RejectPruned(p.wtx.Autocommit().ListChangeSetsBetween(fromChangeSet, target.ChangeSet))
	if err != nil {
		return err
	}
	undo, err = p.excludeLastCopies(target, undo)
	if err != nil {
		return err
	}
	if err := p.planMerge(timeline.Route(undo, redo), opts); err != nil {
		return err
	}
	return p.planStaging(target.WorkspaceState, func(path string) bool {
		_, isEdited := p.edits[path]
		return isEdited
	})
}

// listChangedPaths returns the sorted paths whose content differs between two of a session's change sets.
func listChangedPaths(tx store.Tx, from, to int64) ([]string, error) {
	undo, redo, err := tx.ListChangeSetsBetween(from, to)
	if err != nil {
		return nil, fmt.Errorf("list the session's changes: %w", err)
	}
	var paths []string
	for _, move := range timeline.Route(undo, redo) {
		if move.TouchesContent() {
			paths = append(paths, move.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// listEffectsAfter returns the session's external calls that took effect, or may have, and whose results are not in the conversation at targetID.
func listEffectsAfter(tx store.Tx, row timeline.Session, targetID int64) (effects []Effect, err error) {
	calls, err := tx.Effects(row.Lineage)
	calls = slices.DeleteFunc(calls, func(call timeline.Entry) bool { return call.Session != row.ID || !call.Happened() })
	if err != nil || len(calls) == 0 {
		return nil, err
	}
	line, err := workspace.LoadLine(tx, row, targetID, false, calls)
	if err != nil {
		return nil, err
	}
	for _, call := range calls {
		if line.Replies[call.Point] {
			continue
		}
		point, err := tx.Point(call.Point)
		pointName := point.Name(row.Name)
		if errors.Is(err, workspace.ErrNotFound) {
			pointName = row.Name
		} else if err != nil {
			return nil, err
		}
		effects = append(effects, Effect{Call: call, PointName: pointName, IsAbandoned: true})
	}
	return effects, nil
}
