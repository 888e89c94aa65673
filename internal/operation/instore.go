package operation

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// runInStore is runOperation for a roaming workspace without a directory. Its files are a tree, so one transaction applies the
// plan and nothing needs recovery. That transaction starts a new epoch, so that no checkout with the old files is reused.
func runInStore(ctx context.Context, w *workspace.Workspace, dryRun bool, plan planFunc) (Result, error) {
	hold, err := w.Store.DB.HoldWorkspace(ctx, w.ID())
	if err != nil {
		return Result{}, err
	}
	defer hold.Release()
	wtx, err := w.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer wtx.Close()
	if err := checkUnchanged(wtx, wtx.Autocommit(), wtx.Row); err != nil {
		return Result{}, err
	}
	wtx.State, wtx.LastCapture = wtx.Row.WorkspaceState, &snapshot.Capture{NoRepo: gitrepo.ErrNoRepository}
	defer func() { wtx.LastCapture = nil }() // The placeholder holds nothing to close.
	p, err := buildPlan(wtx, plan)
	if err != nil {
		return Result{}, err
	}
	if !dryRun {
		if err := p.applyInStore(hold); err != nil {
			return Result{}, err
		}
	}
	return p.buildResult(), nil
}

func (p *planner) applyInStore(hold store.Hold) error {
	tree, _, err := p.wtx.Pool.Edit(p.wtx.Row.Tree, snapshot.ToEdits(p.op.Plan))
	if err != nil {
		return fmt.Errorf("build the resulting tree: %w", err)
	}
	return p.wtx.Commit(func(tx store.Tx) error {
		row, err := tx.TakeWorkspace(p.wtx.Row.ID)
		if err != nil {
			return err
		}
		if err := hold.Check(p.wtx.Context()); err != nil {
			return err
		}
		if err := checkUnchanged(p.wtx, tx, row); err != nil {
			return err
		}
		if _, err := p.addToJournal(tx); err != nil {
			return err
		}
		row.Tree, row.Scanned, row.Staged = tree, object.Hash{}, cmp.Or(p.op.Staged, row.Staged)
		if err := tx.SaveWorkspace(row); err != nil {
			return err
		}
		return workspace.CommitOperation(tx, p.op)
	})
}

// checkUnchanged refuses if the workspace's session is running or has moved, or if row's files differ from those that wtx began with.
func checkUnchanged(wtx *workspace.Tx, tx store.Tx, row timeline.Workspace) error {
	sessions, err := tx.RecentSessions(row.ID, 1)
	if err != nil {
		return fmt.Errorf("find the workspace's session: %w", err)
	}
	if len(sessions) == 0 {
		return workspace.Errorf(workspace.ErrNotFound, "the session whose files these were has been forgotten")
	}
	session := workspace.Session{Workspace: wtx.Workspace, ID: sessions[0].ID, Name: sessions[0].Name}
	if row.WorkspaceState != wtx.Row.WorkspaceState || !row.Captured.Equal(wtx.Row.Captured) {
		return workspace.Errorf(workspace.ErrRunning, "session %s has run meanwhile, so nothing was changed; try again", session.Name)
	}
	if err := workspace.CheckNotLeased(tx, session.ID); err != nil {
		return err
	}
	return session.CheckNotMoved(tx)
}
