package gc

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
)

// ForgetPath erases path from the snapshots and refs of every workspace in the namespace of w, and collects garbage.
func ForgetPath(ctx context.Context, w *workspace.Workspace, path string) (Report, error) {
	paths, err := w.ParseSelection([]string{path})
	if err != nil {
		return Report{}, err
	}
	if paths[0] == "" {
		return Report{}, workspace.CauseRootPath.For(w.Dir()).Errorf(workspace.ErrInvalid, "name a file or directory inside the workspace")
	}
	return forgetAndCollect(ctx, w.Store, func(report *Report) error {
		rows, err := w.Autocommit(ctx).Workspaces()
		if err != nil {
			return fmt.Errorf("list the workspaces: %w", err)
		}
		for _, row := range rows {
			if row.Namespace != w.Namespace {
				continue
			}
			if err := erasePath(ctx, w.Store.NewBareWorkspace(row), paths[0], report); err != nil {
				return err
			}
		}
		return nil
	})
}

// eraser removes one path from a workspace's history. The caller holds the gc lock, so nothing else rewrites that history.
type eraser struct {
	ctx       context.Context
	workspace *workspace.Workspace
	batch     *store.Batch
	pool      *object.Pool
	path      string
	report    *Report
	// visitedPoints and visitedChangeSets hold the ids of the rows that an earlier pass has rewritten or found clean.
	visitedPoints, visitedChangeSets map[int64]bool
	// err is the first failure to rewrite a tree. commitWrites returns it before it writes anything.
	err error
}

// erasePath rewrites the points and the refs without the workspace's lock, which hooks wait for.
// Under the lock it rewrites only what was added meanwhile, and the rows that a capture or an operation changes.
func erasePath(ctx context.Context, w *workspace.Workspace, path string, report *Report) error {
	lock := w.GetWithdrawalLock() // A concurrent withdrawal could copy the path from a ref back into the store.
	if err := lock.Acquire(ctx); err != nil {
		return err
	}
	defer lock.Release()
	batch := w.Store.DB.NewBatch(ctx)
	defer batch.Close()
	batch.UseReserve()
	e := &eraser{
		workspace: w, ctx: ctx, batch: batch, pool: object.NewPool(batch), path: path, report: report,
		visitedPoints: map[int64]bool{}, visitedChangeSets: map[int64]bool{},
	}
	if err := e.withWorkspaceTx(func(*workspace.Tx) error { return nil }); err != nil {
		return err
	}
	for range 2 { // The second pass rewrites the rows added during the first.
		if err := e.eraseFromHistory(); err != nil {
			return err
		}
	}
	if err := e.withWorkspaceTx(e.eraseFromCurrentState); err != nil {
		return err
	}
	droppedCount, err := w.WithdrawPath(ctx, path)
	report.Refs += droppedCount
	return err
}

// withWorkspaceTx calls fn under the workspace's lock, unless an operation is unfinished.
func (e *eraser) withWorkspaceTx(fn func(*workspace.Tx) error) error {
	wtx, err := e.workspace.Begin(e.ctx)
	if err != nil {
		return err
	}
	defer wtx.Close()
	if err := wtx.CheckNoUnfinishedOperation(); err != nil {
		return err
	}
	return fn(wtx)
}

// eraseFromHistory rewrites the points and change sets that no earlier pass has visited.
func (e *eraser) eraseFromHistory() error {
	points, err := e.workspace.Autocommit(e.ctx).HeldIn(e.workspace.ID())
	if err != nil {
		return fmt.Errorf("list the points: %w", err)
	}
	sessions, err := e.workspace.Autocommit(e.ctx).RecentSessions(e.workspace.ID(), noLimit)
	if err != nil {
		return fmt.Errorf("list the sessions: %w", err)
	}
	var writes []func(store.Tx) error
	for _, point := range points {
		if e.visitedPoints[point.ID] {
			continue
		}
		e.visitedPoints[point.ID] = true
		original := point
		point.Tree, point.Staged = e.eraseFromTree(point.Tree), e.eraseFromStaged(point.Staged)
		if point != original {
			writes = append(writes, func(tx store.Tx) error { return tx.SetSnapshot(point) })
			e.report.Points++
		}
	}
	for _, session := range sessions {
		sessionWrites, err := e.eraseFromChangeSets(session.ID)
		if err != nil {
			return fmt.Errorf("read the change sets of session %s: %w", session.Name, err)
		}
		writes = append(writes, sessionWrites...)
	}
	return e.commitWrites(writes)
}

// eraseFromCurrentState rewrites the rest of the history, the operations, the pick bases and the last capture.
func (e *eraser) eraseFromCurrentState(wtx *workspace.Tx) error {
	if err := e.eraseFromHistory(); err != nil {
		return err
	}
	ops, err := wtx.Autocommit().Operations(wtx.Row.ID)
	if err != nil {
		return fmt.Errorf("list the operations: %w", err)
	}
	sessions, err := wtx.Autocommit().RecentSessions(wtx.Row.ID, noLimit)
	if err != nil {
		return fmt.Errorf("list the sessions: %w", err)
	}
	wtx.Row.Tree, wtx.Row.Staged, wtx.Row.Scanned = e.eraseFromTree(wtx.Row.Tree), object.Hash{}, object.Hash{}
	writes := []func(store.Tx) error{func(tx store.Tx) error { return tx.SaveWorkspace(wtx.Row) }}
	for _, op := range ops {
		if e.visitedPoints[op.Saved] {
			op.Plan, op.Staged = e.eraseFromChanges(op.Plan), e.eraseFromStaged(op.Staged)
			op.OldBase, op.NewBase = e.eraseFromTree(op.OldBase), e.eraseFromTree(op.NewBase)
			writes = append(writes, func(tx store.Tx) error { return tx.SaveOperation(op) })
		}
	}
	for _, session := range sessions {
		if base := e.eraseFromTree(session.PickBase); base != session.PickBase {
			writes = append(writes, func(tx store.Tx) error { return tx.SetPickBase(session.ID, base) })
		}
	}
	return e.commitWrites(writes)
}

// commitWrites stores the rewritten trees, and then runs writes in short transactions.
func (e *eraser) commitWrites(writes []func(store.Tx) error) error {
	if e.err != nil || len(writes) == 0 {
		return e.err
	}
	if err := e.workspace.Store.DB.UpdateNoSync(e.ctx, e.batch.Flush); err != nil {
		return fmt.Errorf("store the rewritten trees: %w", err)
	}
	return updateInBatches(e.ctx, e.workspace.Store.DB, writes, func(tx store.Tx, write func(store.Tx) error) error { return write(tx) })
}

func (e *eraser) eraseFromTree(root object.Hash) object.Hash {
	if e.err == nil {
		root, e.err = e.pool.Forget(root, e.path)
	}
	return root
}

func (e *eraser) eraseFromStaged(root object.Hash) object.Hash {
	if e.err == nil {
		root, e.err = snapshot.ForgetStaged(e.pool, root, e.path)
	}
	return root
}

func (e *eraser) eraseFromChanges(changes []object.Change) []object.Change {
	return slices.DeleteFunc(changes, func(change object.Change) bool { return object.Under(e.path, change.Path) })
}

// eraseFromChangeSets returns the writes that remove the path from the session's unvisited change sets.
func (e *eraser) eraseFromChangeSets(sessionID int64) (writes []func(store.Tx) error, err error) {
	links, err := e.workspace.Autocommit(e.ctx).Links(sessionID)
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		if e.visitedChangeSets[link.ID] {
			continue
		}
		e.visitedChangeSets[link.ID] = true
		changeSet, err := e.workspace.Autocommit(e.ctx).ChangeSet(link.ID)
		if err != nil {
			return nil, err
		}
		originalCount := len(changeSet.Changes)
		changeSet.Changes = e.eraseFromChanges(changeSet.Changes)
		if len(changeSet.Changes) < originalCount {
			writes = append(writes, func(tx store.Tx) error { return tx.SaveChangeSet(changeSet) })
		}
	}
	return writes, nil
}
