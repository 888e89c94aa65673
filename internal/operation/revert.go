package operation

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Revert reverses the session's changes of one turn. Its later changes and its conversation stay.
func Revert(ctx context.Context, session *workspace.Session, turn int, opts MergeOptions) (Result, error) {
	return runAsWriter(ctx, session, CodeOnly, opts.DryRun, func(p *planner, row timeline.Session, head timeline.Point) error {
		p.op.Kind, p.op.Subject, p.op.Owned = timeline.Revert, fmt.Sprintf("%s/%d", session.Name, turn), true
		p.finalize = p.setFilesNotice
		allPoints, err := p.wtx.Autocommit().Points(session.ID)
		if err != nil {
			return fmt.Errorf("list the points of session %s: %w", session.Name, err)
		}
		points, end := findTurn(allPoints, head.ID, turn, timeline.Point{WorkspaceState: p.wtx.State, ChangeSet: row.ChangeSet})
		if len(points) == 0 {
			return workspace.CauseTurnNotFound.For(session.Name).Errorf(workspace.ErrNotFound, "no turn %d leads to the head of session %s", turn, session.Name)
		}
		p.result.Effects, err = listEffectsAt(p.wtx.Autocommit(), row, points)
		if err != nil {
			return fmt.Errorf("list the effects of %s: %w", p.op.Subject, err)
		}
		return p.planRevert(points[0], end, row.ChangeSet, opts)
	})
}

func (p *planner) planRevert(start, end timeline.Point, currentChangeSet int64, opts MergeOptions) error {
	if start.Tree.IsZero() || end.Tree.IsZero() {
		return workspace.Errorf(workspace.ErrRefused, "turn %d holds no files: none were captured, or retention has dropped them", start.Turn)
	}
	if err := p.checkHeadDescends(start, opts.Force); err != nil {
		return err
	}
	undo, err := listActiveChangeSets(p.wtx.Autocommit(), start.ChangeSet, end.ChangeSet, currentChangeSet)
	if err != nil {
		return err
	}
	undo, err = p.excludeLastCopies(start, undo)
	if err != nil {
		return err
	}
	return p.planMerge(timeline.Route(undo, nil), opts)
}

// findTurn returns the points of turn that are ancestors of headID or are it, and the point at which the turn's changes end.
// That is current if no later turn exists. allPoints and points are oldest first.
func findTurn(allPoints []timeline.Point, headID int64, turn int, current timeline.Point) (points []timeline.Point, end timeline.Point) {
	end = current
	ancestorID := headID
	for _, point := range slices.Backward(allPoints) {
		if point.ID != ancestorID {
			continue
		}
		ancestorID = point.Parent
		if point.Turn == turn {
			points = append(points, point)
		} else if point.Turn > turn {
			end = point
		}
	}
	// After a rewind of the conversation alone, the next point also holds the changes of the dropped turns.
	if len(points) > 0 {
		if last := points[0]; !last.Manual && last.Phase != timeline.Replied && last.ChangeSet != end.ChangeSet {
			end = last
		}
	}
	slices.Reverse(points)
	return points, end
}

// listEffectsAt returns the external calls that the replies at points requested, except those that never ran.
func listEffectsAt(tx store.Tx, row timeline.Session, points []timeline.Point) (effects []Effect, err error) {
	calls, err := tx.Calls(row.ID)
	if err != nil {
		return nil, err
	}
	calls = slices.DeleteFunc(calls, func(call timeline.Entry) bool {
		return call.Class != timeline.ClassExternal || call.State == timeline.Planned || call.Outcome() == timeline.NotRun
	})
	for _, point := range points {
		for _, call := range calls {
			if call.Point == point.ID {
				effects = append(effects, Effect{Call: call, PointName: point.Name(row.Name)})
			}
		}
	}
	return effects, nil
}

// listActiveChangeSets returns the change sets after start and up to end that no rewind has since reversed, newest first.
func listActiveChangeSets(tx store.Tx, start, end, current int64) ([]timeline.ChangeSet, error) {
	changeSets, _, err := workspace.RejectPruned(tx.ListChangeSetsBetween(end, start))
	if err != nil {
		return nil, err
	}
	reversed, _, err := tx.ListChangeSetsBetween(end, current)
	if err != nil {
		return nil, fmt.Errorf("list the reversed changes: %w", err)
	}
	changeSets = changeSets[min(len(reversed), len(changeSets)):] // Both lists run backwards from end.
	return slices.DeleteFunc(changeSets, func(changeSet timeline.ChangeSet) bool { return changeSet.Attribution == timeline.Carried }), nil
}
