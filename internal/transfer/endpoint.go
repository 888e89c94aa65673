package transfer

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
)

// AdmitFunc returns the settings that an imported session keeps, or an error that matches ErrRefused.
type AdmitFunc func(agent string, settings []byte) ([]byte, error)

// Serve handles one request of another store's Push or Pull, for the roaming sessions of s.
// If admit is nil, an imported session keeps no settings.
func Serve(ctx context.Context, s *workspace.Store, verb string, request []byte, admit AdmitFunc) ([]byte, error) {
	e := &endpoint{workspace: s.Roaming(), opts: Options{Admit: admit}}
	return e.handleRequest(ctx, verb, request)
}

// endpoint is one store's side of a transfer, as the source or the destination.
type endpoint struct {
	workspace *workspace.Workspace
	opts      Options
	// isLocal is true on the user's machine, where a session's files are in a directory.
	isLocal bool
}

func (e *endpoint) handleRequest(ctx context.Context, verb string, request []byte) ([]byte, error) {
	header, payload, err := decodeRequest(request)
	if err != nil {
		return nil, err
	}
	switch verb {
	case verbHello:
		return encodeResponse(e.ensureStoreID(ctx))
	case verbSuspend:
		return encodeResponse(e.suspendSession(ctx, header))
	case verbPrepare:
		return encodeResponse(e.prepareImport(ctx, header))
	case verbExport:
		return e.exportSession(ctx, header)
	case verbMissing:
		return e.findMissingObjects(ctx, payload)
	case verbFetch:
		return e.readObjects(ctx, payload)
	case verbPut:
		return nil, e.storeObjects(ctx, payload)
	case verbImport:
		return encodeResponse(e.importSession(ctx, header, payload))
	case verbFinish:
		return nil, e.endMove(ctx, header, store.Tx.FinishMove)
	case verbRelease:
		return nil, e.endMove(ctx, header, e.resumeSession)
	}
	return nil, workspace.Errorf(workspace.ErrInvalid, "unknown transfer verb %.40q; use the same version of belay on both sides", verb)
}

func (e *endpoint) ensureStoreID(ctx context.Context) (id string, err error) {
	err = e.workspace.Store.DB.Update(ctx, func(tx store.Tx) (err error) {
		id, err = tx.StoreID(rand.Text())
		return err
	})
	return id, err
}

// suspendSession prevents further writes to the session and returns the ticket of its transfer.
func (e *endpoint) suspendSession(ctx context.Context, header requestHeader) (issued ticket, err error) {
	storeID, err := e.ensureStoreID(ctx)
	if err != nil {
		return ticket{}, err
	}
	if storeID == header.DestinationID {
		return ticket{}, workspace.Errorf(workspace.ErrRefused, "cannot move session %s: both sides use the same store, or a copy of it", header.SourceName)
	}
	session, err := e.workspace.FindSession(ctx, header.SourceName)
	if err != nil {
		return ticket{}, err
	}
	writer, err := session.Claim(ctx, workspace.WriterOptions{AllowMoved: true})
	if err != nil {
		return ticket{}, err
	}
	defer writer.Lock.Release()
	if e.isLocal { // The destination would treat the command's open call as a model's.
		if err := e.opts.EndAbandonedCommand(ctx, writer); err != nil {
			return ticket{}, err
		}
	}
	err = e.workspace.Store.DB.Update(ctx, func(tx store.Tx) (err error) {
		issued, err = beginMove(tx, writer, header.DestinationID)
		return err
	})
	return issued, err
}

// beginMove records that writer's session is leaving for destinationID. An unfinished move to that store keeps its ticket.
func beginMove(tx store.Tx, writer *workspace.Writer, destinationID string) (ticket, error) {
	row, _, err := writer.LoadPosition(tx)
	if err != nil {
		return ticket{}, err
	}
	last, err := workspace.Optional(tx.LatestMove(row.ID))
	switch {
	case err != nil:
		return ticket{}, err
	case row.Epoch != writer.Epoch:
		return ticket{}, workspace.Errorf(workspace.ErrRefused, "session %s has just been started again; let that finish, or stop it", writer.Name)
	case last.State == store.Leaving && last.Peer == destinationID:
		return ticket{Ticket: last.Ticket, Identity: last.Identity, Hop: last.Hop}, nil
	case last.Away():
		return ticket{}, writer.CheckNotMoved(tx)
	}
	t := ticket{Ticket: rand.Text(), Identity: cmp.Or(last.Identity, rand.Text()), Hop: last.Hop + 1, IsFirstAttempt: true}
	return t, tx.AddMove(&store.Move{Session: row.ID, Ticket: t.Ticket, Identity: t.Identity, Hop: t.Hop, State: store.Leaving, Peer: destinationID})
}

// findPendingMove returns the move with ticketID if its session is still suspended for it, and otherwise ErrNotFound.
func findPendingMove(tx store.Tx, ticketID string) (store.Move, error) {
	move, err := tx.MoveWith(ticketID)
	if err != nil {
		return store.Move{}, err
	}
	// In a write transaction, loading the session waits for every other transaction that has locked it.
	if _, err := tx.Session(move.Session); err != nil {
		return store.Move{}, err
	}
	move, err = tx.LatestMove(move.Session)
	if err == nil && (move.Ticket != ticketID || move.State != store.Leaving) {
		return store.Move{}, workspace.ErrNotFound
	}
	return move, err
}

// endMove calls end in a write transaction, unless the move has already ended.
func (e *endpoint) endMove(ctx context.Context, header requestHeader, end func(store.Tx, store.Move) error) error {
	return e.workspace.Store.DB.Update(ctx, func(tx store.Tx) error {
		move, err := workspace.Optional(findPendingMove(tx, header.Ticket))
		if err != nil || move.ID == 0 {
			return err
		}
		return end(tx, move)
	})
}

// resumeSession cancels move, so that its session can run at the source again.
func (e *endpoint) resumeSession(tx store.Tx, move store.Move) error {
	if err := tx.CancelMove(move); err != nil {
		return err
	}
	return e.workspace.Wake(tx, store.Wakeup{Session: move.Session})
}

// captureWorkspace updates the last known state of w and returns its tree.
func captureWorkspace(ctx context.Context, w *workspace.Workspace) (object.Hash, error) {
	if err := w.CheckSnapshotsEnabled(); err != nil {
		return object.Hash{}, err
	}
	wtx, err := w.Begin(ctx)
	if err != nil {
		return object.Hash{}, err
	}
	defer wtx.Close()
	if err := wtx.CheckNoUnfinishedOperation(); err != nil {
		return object.Hash{}, err
	}
	if err := wtx.Observe(workspace.CaptureOptions{Staging: true}); err != nil {
		return object.Hash{}, err
	}
	return wtx.Row.Tree, wtx.CommitNoSync()
}
