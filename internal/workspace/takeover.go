package workspace

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// CheckOut writes a roaming session's last recorded files, and a shallow repository at its commit, to target.Dir.
// If target is what the previous writer's CheckOut returned and the stored files have not changed since, the directory is reused.
func (w *Writer) CheckOut(ctx context.Context, target Checkout) (Checkout, error) {
	home := w.Workspace
	roaming, _ := home.backend.(roamingBackend)
	if roaming.epoch == 0 {
		return target, Errorf(ErrInvalid, "session %s has not been taken over, so it cannot be checked out", w.Name)
	}
	target, err := home.Store.resolveCheckout(target)
	if err != nil {
		return target, err
	}
	home.Directory, home.readsSettings = home.Store.NewDirectory(target.Dir, Settings{}), true
	if target.isReusable(home.ID(), roaming.epoch) {
		err = home.applySettings()
	} else {
		err = w.writeCheckout(ctx)
	}
	target.Token = CheckoutToken{}
	if err != nil {
		return target, err
	}
	target.Token = CheckoutToken{home.ID(), roaming.epoch, getCheckoutMarker(target.Dir)}
	return target, nil
}

// applySettings applies the settings that are among a checkout's files.
func (w *Workspace) applySettings() (err error) {
	w.Settings, err = w.readSettings()
	w.Directory = w.Store.NewDirectory(w.Dir(), w.Settings)
	return err
}

// writeCheckout empties the workspace's directory, fills it from the store, and captures it.
func (w *Writer) writeCheckout(ctx context.Context) error {
	if err := w.Workspace.Store.resetCheckoutDir(w.Workspace.Dir()); err != nil {
		return err
	}
	wtx, err := w.Workspace.Begin(ctx)
	if err != nil {
		return err
	}
	defer wtx.Close()
	row, _, err := w.LoadPosition(wtx.Autocommit())
	if err != nil {
		return err
	}
	notice, err := wtx.writeStoredFiles(row)
	if err != nil {
		return fmt.Errorf("check out the files of %s: %w", w.Name, err)
	}
	if err := wtx.applySettings(); err != nil {
		return err
	}
	wtx.Row.Tree, wtx.Row.Scanned = object.Hash{}, object.Hash{} // Differences from the previous directory are no session's changes.
	if err := wtx.Capture(CaptureOptions{Staging: true}); err != nil {
		return err
	}
	if err := wtx.KeepBase(w.Lineage, wtx.State.Head.Commit); err != nil {
		return err
	}
	return wtx.Commit(func(tx store.Tx) error {
		if row.Tail == 0 {
			return nil
		}
		return tx.AddNotice(w.ID, notice)
	})
}

// writeStoredFiles writes the last known state to the directory, and returns the notice for session's model.
func (t *Tx) writeStoredFiles(session timeline.Session) (notice string, err error) {
	base, err := Optional(t.Autocommit().Base(session.Lineage, t.Row.Head.Commit))
	if err != nil {
		return "", fmt.Errorf("find commit %.10s: %w", t.Row.Head.Commit, err)
	}
	if err := t.Batch.Prefetch(t.Pool, t.Row.Tree, base); err != nil {
		return "", fmt.Errorf("prefetch the objects: %w", err)
	}
	checkout, err := t.Directory.WriteTree(t.ctx, t.Pool, t.Row.Tree, nil)
	if err != nil {
		return "", err
	}
	notice = "The work goes on in a new copy of the project at " + t.Dir() + ", with the files as they were last recorded. " +
		"Do not count on any process that was started earlier, or on anything outside that directory." + FormatMissingNotice(NoteOmissions(checkout.Omitted))
	switch {
	case session.Head == 0 && t.Row.Captured.IsZero() && t.Row.Head == timeline.Head{}:
		return notice, gitrepo.InitWithFiles(t.ctx, t.Dir())
	case base.IsZero() && t.Row.Head.Commit != "":
		return notice + " It has no git repository.", nil
	}
	return notice, CheckOutRepository(t.ctx, t.Autocommit(), t.Pool, t.Directory, session.Lineage, t.Row.WorkspaceState)
}
