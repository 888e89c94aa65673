package operation

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// RestoreOptions adjust a restore. The root package's RestoreOptions documents the fields.
type RestoreOptions struct {
	Paths   []string
	DryRun  bool
	Confirm func(warning string) bool
}

// confirmationError ends an attempt to restore, so that Confirm is called after the workspace lock is released.
type confirmationError struct {
	warning string
	// head is the state of HEAD for which the answer holds.
	head timeline.Head
}

func (e *confirmationError) Error() string { return e.warning }

// Restore makes w's files equal to the snapshot of the point with that id and name, whoever has changed them since.
func Restore(ctx context.Context, w *workspace.Workspace, pointID int64, pointName string, opts RestoreOptions) (Result, error) {
	paths, err := w.ParseSelection(opts.Paths)
	if err != nil {
		return Result{}, err
	}
	if !w.HasFiles() {
		return Result{}, workspace.Errorf(workspace.ErrRefused, "there is no directory to restore %s into", pointName)
	}
	if !opts.DryRun && !w.IsInStore() {
		if err := os.MkdirAll(w.Dir(), 0o777); err != nil {
			return Result{}, err
		}
	}
	var confirmedHead *timeline.Head
	plan := func(p *planner) error {
		p.op.Kind, p.op.Subject = timeline.Restore, pointName
		target, err := workspace.LoadSnapshot(p.wtx.Autocommit(), pointID, pointName)
		if err != nil {
			return err
		}
		descends, err := p.compareHead(target)
		if err != nil {
			return err
		}
		isConfirmed := confirmedHead != nil && *confirmedHead == p.wtx.State.Head
		if !descends && !isConfirmed && opts.Confirm != nil && !opts.DryRun {
			return &confirmationError{p.result.Warnings[0], p.wtx.State.Head}
		}
		return p.planRestore(target, paths)
	}
	for {
		result, err := runOperation(ctx, w, CodeAndChat, opts.DryRun, plan)
		confirmation, needsConfirmation := errors.AsType[*confirmationError](err)
		if !needsConfirmation {
			return result, err
		}
		if !opts.Confirm(confirmation.warning) {
			return Result{}, workspace.Errorf(workspace.ErrRefused, "nothing was restored")
		}
		confirmedHead = &confirmation.head
	}
}

func (p *planner) planRestore(target timeline.Point, paths workspace.Selection) error {
	for _, path := range paths {
		if err := p.checkNamedPath(target, path); err != nil {
			return err
		}
	}
	changes, err := p.wtx.Pool.Diff(p.wtx.State.Tree, target.Tree)
	if err != nil {
		return fmt.Errorf("compare the files with %s: %w", p.op.Subject, err)
	}
	p.edits = object.Edits{}
	for _, change := range snapshot.FilterKnownChanges(changes, target.Knows, p.wtx.LastCapture.Repo) {
		// A directory that must be created for a named path gets the mode that it had.
		isMissingParent := change.New.Kind == object.Dir && change.Old.Kind == object.Absent && paths.ReachesInto(change.Path)
		switch {
		case !paths.Allows(change.Path) && !isMissingParent && !p.belongsToNamedDatabase(paths, change):
		case change.Omission() != 0:
			p.reportOmission(change.Path, change.Omission())
		default:
			p.edits[change.Path] = change.New
		}
	}
	for _, skipped := range p.wtx.LastCapture.Skipped {
		if paths.Allows(skipped.Path) {
			p.reportSkipped(skipped.Path, skipped.Reason.String())
		}
	}
	if err := p.spareLastCopies(target, paths); err != nil {
		return err
	}
	if err := p.spareOpenDatabases(nil); err != nil {
		return err
	}
	if err := p.spareIgnoredDatabases(paths); err != nil {
		return err
	}
	return p.planStaging(target.WorkspaceState, paths.Allows)
}

// checkNamedPath refuses a path that exists neither now nor at target, and reports one that either snapshot omits.
func (p *planner) checkNamedPath(target timeline.Point, path string) error {
	old, err := p.wtx.Pool.Lookup(target.Tree, path)
	if err != nil {
		return err
	}
	current, err := p.lookUpCurrent(path)
	if err != nil {
		return err
	}
	if old.Kind == object.Absent && current.Kind == object.Absent {
		return workspace.Errorf(workspace.ErrNotFound, "there is no %s, now or at %s", path, p.op.Subject)
	}
	if reason := max(old.Reason, current.Reason); reason != 0 {
		p.reportOmission(path, reason)
	}
	return nil
}
