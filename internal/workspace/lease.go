package workspace

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// A roaming session counts as running for leaseDuration after its writer's last renewal.
const (
	leaseDuration      = 10 * time.Second
	leaseRenewInterval = 2 * time.Second
)

// TakeOver makes the caller a roaming session's writer, and fences the previous one. The caller must
// run KeepLease until it closes the writer, and call CheckOut before it captures.
func (s *Session) TakeOver(ctx context.Context, opts WriterOptions) (*Writer, error) {
	// The checkout belongs to this writer alone, so it gets a Workspace of its own.
	home := s.Workspace.Store.NewBareWorkspace(timeline.Workspace{ID: s.Workspace.ID(), Namespace: s.Workspace.Namespace, Roams: true})
	return (&Session{home, s.ID, s.Name}).claimWith(ctx, opts, func(w *Writer, tx store.Tx) error {
		row, err := tx.TakeWorkspace(home.ID())
		if err != nil {
			return err
		}
		home.backend = roamingBackend{row.Epoch}
		if err := w.beginEpoch(tx, opts); err != nil {
			return err
		}
		return tx.Lease(s.ID, w.Epoch, leaseDuration)
	})
}

// KeepLease renews the lease until ctx ends, and retries while the database is unavailable.
// It returns ErrFenced once another writer has taken over, and otherwise nil.
func (w *Writer) KeepLease(ctx context.Context) error {
	for {
		if err := w.Autocommit(ctx).Lease(w.ID, w.Epoch, leaseDuration); errors.Is(err, ErrFenced) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(leaseRenewInterval):
		}
	}
}

// CheckNotLeased returns ErrRunning while a writer holds the lease of the session with that id.
func CheckNotLeased(tx store.Tx, sessionID int64) error {
	row, err := tx.Session(sessionID)
	if err != nil {
		return err
	}
	isLeased, err := tx.Leased(row)
	if isLeased {
		return Errorf(ErrRunning, "session %s is being run by %s; let that finish, or abort it", row.Name, row.Holder)
	}
	return err
}
