package workspace

import (
	"cmp"
	"context"
	"errors"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/store"
)

// WriterOptions describe a session's writer.
type WriterOptions struct {
	// Agent names the harness. A session keeps the first that it is given and refuses any other.
	Agent string
	// Holder describes the process. If it is empty the claim is brief, and other writers wait for it instead of failing.
	Holder string
	// Settings, if not nil, is saved with the session.
	Settings []byte
	// AllowMoved also claims a session that has moved to another store.
	AllowMoved bool
}

// Writer holds a session's lock and its current epoch.
type Writer struct {
	*Session
	Lock           disk.Lock
	Epoch, Lineage int64
	// Turns is the highest turn number used, which only the writer changes.
	Turns int

	holder string
}

// Claim makes the caller the session's writer. It is refused while a writer that is not brief holds the lock or the lease.
func (s *Session) Claim(ctx context.Context, opts WriterOptions) (*Writer, error) {
	return s.claimWith(ctx, opts, func(w *Writer, tx store.Tx) error {
		if err := s.Workspace.backend.checkClaim(tx, s.ID); err != nil {
			return err
		}
		return w.beginEpoch(tx, opts)
	})
}

// claimWith acquires this machine's lock on the session, and then runs claim in a transaction.
func (s *Session) claimWith(ctx context.Context, opts WriterOptions, claim func(*Writer, store.Tx) error) (_ *Writer, err error) {
	w := &Writer{Session: s, Lock: s.Workspace.Store.GetSessionLock(s.ID), holder: opts.Holder}
	if err := w.acquireLock(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			w.Lock.Release()
		}
	}()
	if err := s.Workspace.recoverJournalIfIdle(ctx); err != nil { // A killed rewind has yet to move the head.
		return nil, err
	}
	if err := s.Workspace.Store.DB.UpdateNoSync(ctx, func(tx store.Tx) error { return claim(w, tx) }); err != nil {
		return nil, err
	}
	return w, nil
}

func (w *Writer) acquireLock(ctx context.Context) error {
	// The recorded holder may be dead, and its successor may have the lock without having recorded itself yet.
	// So the holder is read only after the first attempt has failed.
	return w.Lock.AcquireOrAbort(ctx, func() error {
		row, _, err := w.LoadPosition(w.Autocommit(ctx))
		if err != nil {
			return err
		}
		if row.Holder != "" {
			return Errorf(ErrRefused, "session %s is in use by %s; let that finish, or stop it", w.Name, row.Holder)
		}
		return nil
	})
}

// beginEpoch increments the session's epoch, which fences every earlier writer.
func (w *Writer) beginEpoch(tx store.Tx, opts WriterOptions) error {
	row, _, err := w.LoadPosition(tx)
	if err != nil {
		return err
	}
	if !opts.AllowMoved {
		if err := w.CheckNotMoved(tx); err != nil {
			return err
		}
	}
	if opts.Agent != "" && row.Agent != "" && opts.Agent != row.Agent {
		return Errorf(ErrRefused, "session %s holds a conversation of %s, which %s cannot carry on", w.Name, row.Agent, opts.Agent)
	}
	row.Agent, row.Holder = cmp.Or(row.Agent, opts.Agent), opts.Holder
	if opts.Settings != nil {
		row.Settings = opts.Settings
	}
	w.Turns, w.Lineage = row.Turns, row.Lineage
	w.Epoch, err = tx.Claim(row)
	return err
}

// WithCapture calls fn in a Tx that has observed the workspace. It does so once more if
// garbage collection on another machine has deleted an object that the capture relied on.
func (w *Writer) WithCapture(ctx context.Context, opts CaptureOptions, fn func(*Tx) error) error {
	if w.Workspace.IsInStore() {
		return Errorf(ErrInvalid, "session %s has no directory here yet; call CheckOut first", w.Name)
	}
	err := w.captureOnce(ctx, opts, fn)
	if errors.Is(err, store.ErrSwept) {
		return w.captureOnce(ctx, opts, fn)
	}
	return err
}

func (w *Writer) captureOnce(ctx context.Context, opts CaptureOptions, fn func(*Tx) error) error {
	wtx, err := w.Workspace.Begin(ctx)
	if err != nil {
		return err
	}
	defer wtx.Close()
	if err := wtx.Observe(opts); err != nil {
		return err
	}
	if err := wtx.backend.afterCapture(wtx, w.Lineage); err != nil {
		return err
	}
	if err := fn(wtx); err != nil {
		return err
	}
	wtx.scheduleWithdrawal()
	return nil
}

// Close releases the session. It must be called at most once.
func (w *Writer) Close() error {
	defer w.Workspace.backend.afterWriterClose()
	defer w.Lock.Release()
	if w.holder == "" {
		return nil
	}
	return w.Workspace.Store.DB.UpdateNoSync(context.Background(), func(tx store.Tx) error { return tx.Unclaim(w.ID, w.Epoch) })
}
