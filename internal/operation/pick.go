package operation

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// PickOptions adjust a pick.
type PickOptions struct {
	// MarkUnsent returns a pulled session's tree with the local files that were never sent marked as omitted,
	// so that they are not reported as later changes. For any other session it returns tree.
	MarkUnsent func(wtx *workspace.Tx, sessionID int64, tree object.Hash) (object.Hash, error)
	MergeOptions
}

// Pick merges fork's changes since the last pick, or else since the fork point, into the workspace that it was forked from.
func Pick(ctx context.Context, fork *workspace.Session, opts PickOptions) (Result, error) {
	row, _, err := fork.LoadPosition(fork.Autocommit(ctx))
	if err != nil {
		return Result{}, err
	}
	if row.PickInto == 0 {
		return Result{}, workspace.CauseNotAFork.For(fork.Name).Errorf(workspace.ErrRefused, "session %s is not a fork with a directory of its own, so there is nothing to pick", fork.Name)
	}
	origin, err := fork.Workspace.LoadRelative(ctx, row.PickInto)
	if err != nil {
		return Result{}, err
	}
	if origin.IsInStore() {
		return runInStore(ctx, origin, opts.DryRun, func(p *planner) error { return p.planPickInStore(fork, opts) })
	}
	if _, err := os.Stat(origin.Dir()); err != nil {
		return Result{}, workspace.Errorf(workspace.ErrNotFound, "the directory that %s was forked from is gone: %v", fork.Name, err)
	}
	forkTx, err := fork.Workspace.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer forkTx.Close()
	forkTx.Batch.ReduceReserve()
	warnings, err := captureFork(forkTx, fork.ID)
	if err != nil {
		return Result{}, err
	}
	return runOperation(ctx, origin, CodeAndChat, opts.DryRun, func(p *planner) error {
		p.result.Warnings = slices.Clone(warnings)
		return p.planPick(fork, forkTx.Row.Tree, opts)
	})
}

// captureFork updates the fork's last known state, if its directory still exists.
func captureFork(wtx *workspace.Tx, sessionID int64) (warnings []string, err error) {
	if _, err := os.Stat(wtx.Dir()); err != nil {
		if wtx.Row.Tree.IsZero() {
			return nil, workspace.Errorf(workspace.ErrNotFound, "the fork's directory is gone, and retention has dropped its files")
		}
		return []string{"the fork's directory is gone, so its files are taken as they were last recorded"}, nil
	}
	if err := wtx.CheckNoToolRunning(); err != nil {
		return nil, err
	}
	if err := wtx.CheckNoUnfinishedOperation(); err != nil {
		return nil, err
	}
	if err := wtx.Capture(workspace.CaptureOptions{}); err != nil {
		return nil, err
	}
	if first, err := wtx.Autocommit().FirstPoint(sessionID); err == nil && first.Head.Commit != wtx.State.Head.Commit {
		warnings = append(warnings, "only files are picked: the commits made in the fork stay in "+wtx.Dir())
	}
	return warnings, wtx.CommitNoSync()
}

func (p *planner) planPickInStore(fork *workspace.Session, opts PickOptions) error {
	tx := p.wtx.Autocommit()
	forkWorkspace, err := fork.Workspace.LoadRow(tx)
	if err != nil {
		return fmt.Errorf("read the workspace of fork %s: %w", fork.Name, err)
	}
	first, err := tx.FirstPoint(fork.ID)
	if err != nil {
		return fmt.Errorf("read the first point of fork %s: %w", fork.Name, err)
	}
	if err := workspace.CheckNotLeased(tx, fork.ID); err != nil {
		return err
	}
	if first.Head.Commit != forkWorkspace.Head.Commit {
		p.addWarning("only files are picked: the commits made in the fork stay there")
	}
	return p.planPick(fork, forkWorkspace.Tree, opts)
}

// planPick plans to merge the fork's files, which are forkTree, into the captured ones.
func (p *planner) planPick(fork *workspace.Session, forkTree object.Hash, opts PickOptions) error {
	row, _, err := fork.LoadPosition(p.wtx.Autocommit())
	if err != nil {
		return err
	}
	if err := p.wtx.CheckNoUnfinishedOperation(); err != nil {
		return err
	}
	changes, err := p.wtx.Pool.Diff(row.PickBase, forkTree)
	if err != nil {
		return fmt.Errorf("list the changes of fork %s: %w", fork.Name, err)
	}
	p.targetTree, err = opts.MarkUnsent(p.wtx, fork.ID, forkTree)
	if err != nil {
		return err
	}
	p.op.Kind, p.op.Subject, p.op.Fork, p.op.OldBase = timeline.Pick, fork.Name, fork.ID, row.PickBase
	p.finalize = func() error { return p.advancePickBase(changes) }
	return p.planMerge(timeline.Moves(changes), opts.MergeOptions)
}

// advancePickBase adds the picked changes to the fork's base. The next pick offers the kept and skipped ones again.
func (p *planner) advancePickBase(changes []object.Change) (err error) {
	unapplied, edits := p.getUnappliedPaths(), object.Edits{}
	for _, change := range changes {
		isExcluded := change.Omission() != 0 || p.keep.Contains(change.Path) || p.spared[change.Path] || unapplied[snapshot.GetDatabasePath(change.Path)]
		for path := change.Path; path != "" && !isExcluded; path, _ = object.Split(path) {
			isExcluded = unapplied[path]
		}
		if !isExcluded {
			edits[change.Path] = change.New
		}
	}
	p.op.NewBase, _, err = p.wtx.Pool.Edit(p.op.OldBase, edits)
	return err
}
