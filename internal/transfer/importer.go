package transfer

import (
	"cmp"
	"context"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// importSlot is the state of a transfer at its destination.
type importSlot struct {
	// isCommitted is true if an earlier attempt has imported the session.
	isCommitted bool
	// session is the row that the transfer imported or will continue. For a new session it has only a name.
	session timeline.Session
}

func (e *endpoint) findSlot(tx store.Tx, header requestHeader) (importSlot, error) {
	// The ticket is looked up last, so that a concurrent attempt that commits is not reported as a name conflict.
	session, sessionErr := e.findDestinationSession(tx, header)
	move, err := workspace.Optional(tx.MoveWith(header.Ticket))
	if move.ID == 0 {
		return importSlot{session: session}, cmp.Or(err, sessionErr)
	}
	session, err = workspace.Optional(tx.Session(move.Session))
	session.Name = cmp.Or(session.Name, header.DestinationName)
	return importSlot{isCommitted: true, session: session}, err
}

// findDestinationSession returns the row of a returning session, or a row with only the name of a new one.
// It refuses a name that is in use.
func (e *endpoint) findDestinationSession(tx store.Tx, header requestHeader) (timeline.Session, error) {
	last, err := workspace.Optional(tx.LatestMoveOf(e.workspace.Namespace, header.Identity))
	if err != nil {
		return timeline.Session{}, err
	}
	if last.Away() && last.Hop < header.Hop {
		return tx.Session(last.Session)
	}
	existing, err := workspace.Optional(tx.SessionNamed(e.workspace.Namespace, header.DestinationName))
	switch existing.ID {
	case 0:
		return timeline.Session{Name: header.DestinationName}, err
	case last.Session:
		return timeline.Session{}, workspace.CauseNameConflict.For(existing.Name).Errorf(workspace.ErrRefused, "session %s has diverged between the two stores", existing.Name)
	}
	return timeline.Session{}, workspace.CauseNameConflict.For(existing.Name).Errorf(workspace.ErrRefused, "the destination has a different session named %s", existing.Name)
}

// prepareImport returns a Result that names the session if it has already been imported, and an empty one if it can be.
func (e *endpoint) prepareImport(ctx context.Context, header requestHeader) (Result, error) {
	slot, err := e.findSlot(e.workspace.Autocommit(ctx), header)
	if err != nil || !slot.isCommitted {
		return Result{}, err
	}
	return e.completeResult(ctx, slot.session, Result{})
}

// completeResult adds the name, queue length and directory of a committed session to result. Its error has no kind.
func (e *endpoint) completeResult(ctx context.Context, session timeline.Session, result Result) (Result, error) {
	tx := e.workspace.Autocommit(ctx)
	queue, err := tx.Prompts(session.ID)
	if err != nil {
		return Result{}, stripErrorKind(err)
	}
	workspaceRow, err := workspace.Optional(tx.Workspace(session.Workspace))
	if err != nil {
		return Result{}, stripErrorKind(err)
	}
	result.Session, result.Queued = session.Name, len(queue)
	if e.isLocal {
		result.Dir = workspaceRow.Path
	}
	return result, nil
}

// importer imports one bundle.
type importer struct {
	*endpoint
	header requestHeader
	bundle *Bundle
	// existing is the session as findSlot returned it, and session is the row that is committed.
	existing, session timeline.Session
	batch             *store.Batch
	pool              *object.Pool
	filter            *pathFilter
	// pickTarget is the workspace into which a pulled session is picked, and pickTargetTree is its latest capture.
	pickTarget     *workspace.Workspace
	pickTargetTree object.Hash
	result         Result
}

func (e *endpoint) importSession(ctx context.Context, header requestHeader, bundleJSON []byte) (Result, error) {
	slot, err := e.findSlot(e.workspace.Autocommit(ctx), header)
	if err != nil {
		return Result{}, err
	}
	if slot.isCommitted {
		return e.completeResult(ctx, slot.session, Result{})
	}
	bundle, err := decodeBundle(bundleJSON)
	if err != nil {
		return Result{}, err
	}
	im := &importer{endpoint: e, header: header, bundle: bundle, existing: slot.session}
	if err := im.admitSettings(); err != nil {
		return Result{}, err
	}
	if e.isLocal {
		err = im.importIntoDirectory(ctx)
	} else {
		err = im.withValidatedObjects(ctx, func() error { return im.importRoaming(ctx) })
	}
	if err != nil {
		// The session is committed if another attempt finished first, or if only the directory's final rename failed.
		if slot, _ := e.findSlot(e.workspace.Autocommit(ctx), header); slot.isCommitted {
			err = stripErrorKind(err)
		}
		return Result{}, err
	}
	return e.completeResult(ctx, im.session, im.result)
}

func (im *importer) admitSettings() (err error) {
	if agent := im.existing.Agent; agent != "" && agent != im.bundle.Agent {
		return newRejection("its agent was %q when it left, and is now %q", agent, im.bundle.Agent)
	}
	if im.opts.Admit == nil {
		im.bundle.Settings = nil
		return nil
	}
	im.bundle.Settings, err = im.opts.Admit(im.bundle.Agent, im.bundle.Settings)
	return err
}

// withValidatedObjects validates and filters the bundle's objects, then calls commit while none can be deleted.
func (im *importer) withValidatedObjects(ctx context.Context, commit func() error) error {
	return im.workspace.Store.WithBatch(ctx, func(batch *store.Batch) error {
		im.batch, im.pool = batch, object.NewPool(batch)
		tx := im.workspace.Autocommit(ctx)
		workspaceRow, err := workspace.Optional(tx.Workspace(im.existing.Workspace))
		if err != nil {
			return err
		}
		verifiedTrees, err := tx.ArrivedTrees(im.workspace.Namespace)
		if err != nil {
			return err
		}
		if err := im.bundle.validateObjects(ctx, im.pool, append(verifiedTrees, workspaceRow.Tree, im.pickTargetTree)); err != nil {
			return rejectIfDamaged(err)
		}
		if im.filter, err = newIncomingFilter(ctx, im.pickTarget, im.pool, im.header.inclusion, im.pickTargetTree); err != nil {
			return err
		}
		if err := im.filter.filterBundle(im.bundle); err != nil {
			return err
		}
		return commit()
	})
}

// importRoaming commits the session with a roaming workspace, which has no directory.
func (im *importer) importRoaming(ctx context.Context) error {
	const maxMissingPaths = 1000
	missing, err := workspace.ListOmissions(im.pool, im.bundle.Current.Tree)
	if err != nil {
		return err
	}
	im.result.Missing = missing[:min(len(missing), maxMissingPaths)]
	return im.commitSession(ctx, func(tx store.Tx) (err error) {
		row := timeline.Workspace{Namespace: im.workspace.Namespace, Roams: true}
		if im.session.Workspace == 0 {
			err = tx.AddWorkspace(&row)
		} else { // A new epoch invalidates the workers' checkouts from before the session left.
			row, err = tx.TakeWorkspace(im.session.Workspace)
		}
		if err != nil {
			return err
		}
		im.session.Workspace = row.ID
		row.WorkspaceState, row.Scanned, row.Captured = im.bundle.Current, object.Hash{}, time.Now()
		return tx.SaveWorkspace(row)
	})
}
