package workspace

import (
	"context"
	"fmt"
	"os"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// Tx holds the workspace lock and buffers captured changes until Commit. It may commit several times, and must be closed.
//
// Captures of a workspace are serialized, and a call's window opens and closes only in a capture's transaction.
// So the changes between two captures were all made while one known set of windows was open, which attributes them.
type Tx struct {
	*Workspace
	// Row is the workspace's row. A capture updates it, and the next commit saves it.
	Row timeline.Workspace
	// Pool reads stored objects, and buffers new ones in Batch until the next commit.
	Pool  *object.Pool
	Batch *store.Batch
	// LastCapture is the latest capture, or nil if none was taken.
	LastCapture *snapshot.Capture
	// State is what a point taken now holds.
	State timeline.WorkspaceState

	ctx   context.Context
	locks []disk.Lock
	// pending is what the next commit saves besides objects. If it is nil, Row is not saved either.
	pending *pendingChanges
	// staging holds the staged changes of LastCapture. It is zero unless CaptureOptions.Staging was set.
	staging gitstash.Staging
	// waitForStash, if set, waits until the capture is written to the repository.
	waitForStash func() (gitstash.Stash, error)
	// publishedRef is the ref under which the capture has been published, if any.
	publishedRef string
	// dueWithdrawal, if set, runs once Close has released the locks.
	dueWithdrawal *withdrawal
}

// pendingChanges is the uncommitted result of a capture.
type pendingChanges struct {
	// changes lead from baseTree to the captured tree.
	baseTree   object.Hash
	changes    []object.Change
	changeSets []timeline.ChangeSet
	// abandonedCalls lists the calls whose windows a dead process left open.
	abandonedCalls []int64
}

// Begin waits for the workspace lock, and finishes any operation whose process was killed.
func (w *Workspace) Begin(ctx context.Context) (*Tx, error) {
	if err := w.ensureRegistered(ctx); err != nil {
		return nil, err
	}
	lock := w.getLock()
	if w.Dir() != "" {
		if err := lock.Acquire(ctx); err != nil {
			return nil, err
		}
	}
	return w.beginLocked(ctx, lock)
}

// beginLocked is Begin for a caller that holds lock. It takes ownership of lock, also on failure.
func (w *Workspace) beginLocked(ctx context.Context, lock disk.Lock) (*Tx, error) {
	w, err := w.ReloadSettings()
	if err != nil {
		lock.Release()
		return nil, err
	}
	// An operation that has begun to write must be able to read objects after ctx ends.
	t := w.newTx(ctx, w.Store.DB.NewBatch(context.WithoutCancel(ctx)))
	t.Batch.Remember()
	objectsLock := w.Store.GetObjectsLock()
	t.locks = []disk.Lock{lock, objectsLock}
	if err := t.load(objectsLock); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// BeginWithoutLocks returns a Tx that holds no lock. It must not capture.
func (w *Workspace) BeginWithoutLocks(ctx context.Context) *Tx {
	return w.newTx(ctx, w.Store.DB.NewBatch(ctx))
}

func (w *Workspace) newTx(ctx context.Context, batch *store.Batch) *Tx {
	w.Store.callbacks.hold()
	return &Tx{Workspace: w, ctx: ctx, Batch: batch, Pool: object.NewPool(batch)}
}

// load shares objectsLock, reads Row and recovers the journal.
func (t *Tx) load(objectsLock disk.Lock) (err error) {
	if err := objectsLock.Share(t.ctx); err != nil {
		return err
	}
	if t.Dir() != "" {
		if err := os.MkdirAll(t.Directory.CacheDir, 0o700); err != nil {
			return fmt.Errorf("create the cache directory: %w", err)
		}
	}
	t.Row, err = t.LoadRow(t.Autocommit())
	if err != nil {
		return fmt.Errorf("read the workspace: %w", err)
	}
	if err := t.backend.checkEpoch(t.Row); err != nil {
		return err
	}
	defer t.Batch.KeepReserve()
	return t.recoverJournal()
}

// Close discards what is uncommitted and releases the locks. It then runs the deferred callbacks and any scheduled withdrawal.
func (t *Tx) Close() {
	if t.waitForStash != nil {
		_, _ = t.waitForStash()
	}
	if t.LastCapture != nil {
		t.LastCapture.Close()
	}
	t.Batch.Close()
	t.Store.callbacks.release(func() {
		for _, lock := range t.locks {
			lock.Release()
		}
	})
	if t.dueWithdrawal != nil {
		t.dueWithdrawal.runAfterCapture(t.ctx)
	}
}

// Context returns the context under which t runs.
func (t *Tx) Context() context.Context { return t.ctx }

// Autocommit returns a store.Tx on which each statement sees the latest commit. It does not show what t has buffered.
func (t *Tx) Autocommit() store.Tx { return t.Workspace.Autocommit(t.ctx) }

// Commit saves what t has buffered and runs fn, in one durable transaction.
func (t *Tx) Commit(fn func(store.Tx) error) error {
	return t.Store.DB.Update(t.ctx, func(tx store.Tx) error {
		if err := t.flush(tx); err != nil {
			return err
		}
		return fn(tx)
	})
}

// CommitNoSync saves what t has buffered. A power failure can lose the commit.
func (t *Tx) CommitNoSync() error { return t.Store.DB.UpdateNoSync(t.ctx, t.flush) }

// ClearState discards the workspace's last known state. The next commit saves that.
func (t *Tx) ClearState() {
	t.Row.WorkspaceState, t.Row.Scanned, t.pending = timeline.WorkspaceState{}, object.Hash{}, &pendingChanges{}
}

func (t *Tx) flush(tx store.Tx) error {
	if err := t.Batch.Flush(tx); err != nil {
		return err
	}
	pending := t.pending
	if pending == nil {
		return nil
	}
	t.pending = nil
	if err := tx.SaveWorkspace(t.Row); err != nil {
		return fmt.Errorf("save the workspace: %w", err)
	}
	for i := range pending.changeSets {
		if err := tx.AppendChangeSet(&pending.changeSets[i]); err != nil {
			return fmt.Errorf("save a change set: %w", err)
		}
	}
	for _, callID := range pending.abandonedCalls {
		if err := tx.CloseWindow(callID); err != nil {
			return fmt.Errorf("close the window of call %d: %w", callID, err)
		}
	}
	return nil
}
