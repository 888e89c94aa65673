package transfer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/wire"
	"github.com/belay/belay/internal/workspace"
)

// exporter builds the bundle of a suspended session.
type exporter struct {
	*endpoint
	bundle  Bundle
	tx      store.Tx
	session timeline.Session
	include inclusion
	pool    *object.Pool
	filter  *pathFilter
}

// exportSession returns the hash list of a suspended session's objects, followed by its bundle.
func (e *endpoint) exportSession(ctx context.Context, header requestHeader) (response []byte, err error) {
	x := &exporter{endpoint: e, tx: e.workspace.Autocommit(ctx), include: header.inclusion}
	move, err := findPendingMove(x.tx, header.Ticket)
	if err != nil {
		return nil, workspace.DescribeNotFound(err, "session %s is not suspended for this transfer; try again", header.SourceName)
	}
	var currentTree object.Hash
	if e.isLocal {
		if currentTree, err = captureWorkspace(ctx, e.workspace); err != nil {
			return nil, err
		}
	}
	err = e.workspace.Store.WithBatch(ctx, func(batch *store.Batch) error {
		x.pool = object.NewPool(batch)
		if err := x.buildBundle(ctx, move.Session, currentTree); err != nil {
			return fmt.Errorf("export session %s: %w", header.SourceName, err)
		}
		hashes, err := x.bundle.listObjects(batch, x.pool)
		if err != nil {
			return fmt.Errorf("list the objects of session %s: %w", header.SourceName, err)
		}
		bundleJSON, err := json.Marshal(x.bundle)
		if err != nil {
			return fmt.Errorf("encode session %s: %w", header.SourceName, err)
		}
		response = wire.AppendBytes(wire.AppendBytes(nil, hashes), bundleJSON)
		if len(response) > MaxMessageBytes {
			return workspace.Errorf(workspace.ErrRefused, "session %s is too large to move: its index exceeds %d MiB; move a fork of it", header.SourceName, MaxMessageBytes>>20)
		}
		return e.workspace.Store.DB.Update(ctx, func(tx store.Tx) error {
			if err := batch.Flush(tx); err != nil {
				return err
			}
			return x.saveBases(tx)
		})
	})
	return response, err
}

// buildBundle fills x.bundle. currentTree is the latest capture of a local workspace.
func (x *exporter) buildBundle(ctx context.Context, sessionID int64, currentTree object.Hash) error {
	if !x.isLocal {
		return x.addRows(sessionID, detectNoCredentials)
	}
	return withCredentialDetector(ctx, x.workspace, x.pool, currentTree, func(hasCredential credentialDetector) error {
		if err := x.addRows(sessionID, hasCredential); err != nil {
			return err
		}
		return x.addBases(ctx, func(path string) bool {
			// Git on the worker skips a file whose blob is absent. With the blob, it would report the file as deleted.
			entry, _ := x.pool.Lookup(currentTree, path) // The filter has already read this tree.
			return !x.include.Secrets && (gitstash.IsSecret(path) || hasCredential(path, entry))
		})
	})
}

// saveBases stores the base commits for the session's next push, and the pick base for its return.
func (x *exporter) saveBases(tx store.Tx) error {
	if err := storeBases(tx, x.session.Lineage, x.bundle.Bases); err != nil {
		return err
	}
	if x.isLocal && x.session.PickInto == 0 {
		return tx.SetPickBase(x.session.ID, x.bundle.Current.Tree)
	}
	return nil
}

func storeBases(tx store.Tx, lineage int64, bases []Base) error {
	return forEach(bases, func(base Base) error { return tx.SetBase(lineage, base.Commit, base.Tree) })
}

func (x *exporter) addRows(sessionID int64, hasCredential credentialDetector) error {
	row, err := x.tx.Session(sessionID)
	if err != nil {
		return err
	}
	workspaceRow, err := x.tx.Workspace(row.Workspace)
	if err != nil {
		return err
	}
	x.session = row
	x.bundle = Bundle{
		Version: bundleVersion, Agent: row.Agent, Settings: row.Settings, Position: row.Position, Turns: row.Turns, Aborting: row.Aborting,
		EndedAt: row.EndedAt, Paused: row.Paused, Batch: row.Batch, IsFork: row.Lineage != row.ID, Created: row.Created, Current: workspaceRow.WorkspaceState,
	}
	if wait := workspace.GetWait(row); wait != nil {
		x.bundle.PendingRequest = &wait.Request
	}
	if x.bundle.Points, err = x.tx.Points(row.ID); err != nil {
		return err
	}
	if x.filter, err = x.buildFilter(hasCredential); err != nil {
		return err
	}
	if err := x.filter.filterSnapshots(&x.bundle); err != nil {
		return err
	}
	return runSteps(x.addMessages, x.addChangeSets, x.addLedger, x.addQueue, x.addEvents)
}

// buildFilter also uses the tree of the session's pick target, because a pulled session's own directory has no ignored files.
func (x *exporter) buildFilter(hasCredential credentialDetector) (*pathFilter, error) {
	pickTarget, err := workspace.Optional(x.tx.Workspace(x.session.PickInto))
	if err != nil {
		return nil, err
	}
	var snapshots []object.Hash
	for _, point := range x.bundle.Points {
		snapshots = append(snapshots, point.Tree)
	}
	return newOutgoingFilter(x.pool, x.include, hasCredential, append(snapshots, pickTarget.Tree, x.bundle.Current.Tree))
}

func (x *exporter) addMessages() error {
	links, err := x.tx.MessageLinks(x.session.ID)
	if err != nil {
		return err
	}
	return forEach(links, func(link store.Link) error {
		body, err := x.tx.Message(link.ID)
		if err != nil {
			return err
		}
		hash, err := x.pool.Save(body)
		x.bundle.Messages = append(x.bundle.Messages, Link{Link: link, Body: hash, Size: int64(len(body))})
		return err
	})
}

func (x *exporter) addChangeSets() error {
	links, err := x.tx.ChangeSetLinks(x.session.ID)
	if err != nil {
		return err
	}
	return forEach(links, func(link store.Link) error {
		changeSet, err := x.tx.ChangeSet(link.ID)
		if err != nil {
			return err
		}
		if changeSet.Pruned {
			changeSet.Changes = nil // Retention has deleted their objects.
		}
		changes, err := x.filter.filterChanges(changeSet.Changes)
		if err != nil {
			return err
		}
		body := object.EncodeChanges(changes)
		hash, err := x.pool.Save(body)
		x.bundle.ChangeSets = append(x.bundle.ChangeSets, Link{
			Link: link, Body: hash, Size: int64(len(body)), Call: changeSet.Call, Attribution: changeSet.Attribution, Pruned: changeSet.Pruned,
		})
		return err
	})
}

func (x *exporter) addLedger() (err error) {
	if x.bundle.Calls, err = x.tx.Calls(x.session.ID); err != nil {
		return err
	}
	effects, err := x.tx.Effects(x.session.Lineage)
	if err != nil {
		return err
	}
	for _, effect := range effects {
		if effect.Session == x.session.ID || !effect.Happened() {
			continue
		}
		name, err := x.tx.SessionName(effect.Session)
		if err != nil {
			return err
		}
		x.bundle.LineageEffects = append(x.bundle.LineageEffects, LineageEffect{SessionName: name, Entry: effect})
	}
	return nil
}

func (x *exporter) addQueue() error {
	queue, err := x.tx.Prompts(x.session.ID)
	if err != nil {
		return err
	}
	discarded, err := x.tx.Discarded(x.session.ID)
	if err != nil {
		return err
	}
	for i, prompt := range slices.Concat(discarded, queue) {
		x.bundle.Prompts = append(x.bundle.Prompts, Prompt{
			Text: prompt.Text, Delivery: prompt.Delivery, Attachments: prompt.Attachments, Direct: prompt.Direct, Discarded: i < len(discarded),
		})
	}
	notices, err := x.tx.Notices(x.session.ID)
	for _, notice := range notices {
		x.bundle.Notices = append(x.bundle.Notices, notice.Text)
	}
	return err
}

func (x *exporter) addEvents() (err error) {
	x.bundle.Events, err = x.tx.Events(x.session.ID, 0)
	return err
}

// addBases adds the HEAD commits of the session's head and of its current state, without the paths for which isExcluded is true.
func (x *exporter) addBases(ctx context.Context, isExcluded func(path string) bool) error {
	if x.bundle.Current.Head == (timeline.Head{}) {
		return nil
	}
	repo, err := x.workspace.OpenRepoReadOnly(ctx)
	if err != nil {
		return fmt.Errorf("open the repository: %w", err)
	}
	defer repo.Close()
	headPoint, err := workspace.Optional(x.tx.Point(x.bundle.Head))
	if err != nil {
		return err
	}
	baseTree, err := workspace.Optional(x.tx.NamespaceBase(x.session.Namespace))
	if err != nil {
		return err
	}
	return forEach(slices.Compact([]string{headPoint.Head.Commit, x.bundle.Current.Head.Commit}), func(commit string) error {
		if commit == "" {
			return nil
		}
		oid := gitrepo.ParseOID(commit)
		if exists, err := repo.HasCommit(oid); err != nil || !exists {
			return err
		}
		if baseTree, err = workspace.SaveBase(repo, x.pool, oid, baseTree, isExcluded); err != nil {
			return fmt.Errorf("store commit %.10s: %w", commit, err)
		}
		x.bundle.Bases = append(x.bundle.Bases, Base{Commit: commit, Tree: baseTree})
		return nil
	})
}
