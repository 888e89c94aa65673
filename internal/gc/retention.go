package gc

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// pruner holds the state of one application of the retention settings.
type pruner struct {
	ctx    context.Context
	store  *workspace.Store
	report *Report
	pruned prunedTrees
	policy timeline.Policy
	// classes maps the id of each point that had a snapshot when the run started to its class.
	classes map[int64]timeline.RetentionClass
	// lastEvictedID is the id of the newest point that was expired to meet MaxSize, or 0.
	lastEvictedID int64
}

// applyRetention prunes the snapshots that opts expires, with the refs and change sets that only they needed.
func (p *pruner) applyRetention(opts Options) error {
	tx := p.store.DB.Autocommit(p.ctx)
	p.policy = timeline.Policy{Keep: opts.Keep, MaxAge: opts.MaxAge, Now: time.Now(), Unfinished: map[int64]bool{}}
	points, err := tx.HeldPoints(0)
	if err != nil {
		return fmt.Errorf("list the points: %w", err)
	}
	backupIDs, err := tx.ListUnfinishedBackups()
	if err != nil {
		return fmt.Errorf("list the unfinished operations: %w", err)
	}
	workspaces, err := tx.Workspaces()
	if err != nil {
		return fmt.Errorf("list the workspaces: %w", err)
	}
	sessions, err := tx.AllSessions()
	if err != nil {
		return fmt.Errorf("list the sessions: %w", err)
	}
	for _, id := range backupIDs {
		p.policy.Unfinished[id] = true
	}
	p.classes = p.policy.Judge(points, sessions)
	if err := p.enforceMaxSize(points, opts.MaxSize); err != nil {
		return fmt.Errorf("apply the size limit of %d bytes: %w", opts.MaxSize, err)
	}
	for _, row := range workspaces {
		if err := p.pruneWorkspace(row); object.IsDamage(err) {
			p.store.Warn("retention skipped part of %s: %v", row.Path, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// enforceMaxSize expires the oldest Spare points, if the store exceeds maxSize, until its estimated size is 90% of maxSize.
func (p *pruner) enforceMaxSize(points []timeline.Held, maxSize int64) error {
	tx := p.store.DB.Autocommit(p.ctx)
	totalBytes, err := tx.Size()
	if err != nil || totalBytes <= maxSize {
		return err
	}
	objectSizes, objectBytes := map[object.Hash]int64{}, int64(1)
	err = tx.EachObject(func(hash object.Hash, size int64) error {
		objectSizes[hash], objectBytes = size, objectBytes+size
		return nil
	})
	if err != nil {
		return err
	}
	requiredTrees, err := tx.LooseTrees()
	if err != nil {
		return err
	}
	conversationBytes, err := tx.ConversationSize()
	if err != nil {
		return err
	}
	// The estimate assumes that indexes and unused page space shrink in proportion to the objects.
	freeBytes := int64(float64(maxSize/10*9-conversationBytes) * float64(objectBytes) / float64(max(totalBytes-conversationBytes, 1)))
	scratch := p.store.DB.NewScratch(p.ctx)
	defer scratch.Close()
	marker := object.NewTolerantMarker(object.NewPool(scratch))
	marker.OnMark = func(hash object.Hash) { freeBytes -= objectSizes[hash] }
	for _, point := range points {
		if p.classes[point.ID] > timeline.Spare {
			requiredTrees = append(requiredTrees, point.Tree, point.Staged)
		}
	}
	if err := markTrees(marker, requiredTrees...); err != nil {
		return err
	}
	for _, point := range slices.Backward(points) {
		if p.classes[point.ID] != timeline.Spare {
			continue
		}
		if freeBytes >= 0 {
			if err := markTrees(marker, point.Tree, point.Staged); err != nil {
				return err
			}
		}
		if freeBytes < 0 {
			p.classes[point.ID], p.lastEvictedID = timeline.Expired, max(p.lastEvictedID, point.ID)
		}
	}
	return nil
}

func markTrees(marker *object.Marker, trees ...object.Hash) error {
	for _, tree := range trees {
		if err := marker.Tree(tree); err != nil {
			return err
		}
	}
	return nil
}

// pruneWorkspace prunes the expired points of one workspace under its lock. If Begin fails, it warns and skips the workspace.
func (p *pruner) pruneWorkspace(row timeline.Workspace) error {
	hold, err := p.store.DB.HoldWorkspace(p.ctx, row.ID)
	if err != nil {
		return err
	}
	defer hold.Release()
	wtx, err := p.store.NewBareWorkspace(row).Begin(p.ctx)
	if err != nil {
		p.store.Warn("retention skipped %s: %v", row.Path, err)
		return p.ctx.Err()
	}
	defer wtx.Close()
	sessions, err := wtx.Autocommit().RecentSessions(row.ID, noLimit)
	if err != nil {
		return fmt.Errorf("list the sessions: %w", err)
	}
	points, err := wtx.Autocommit().HeldIn(row.ID)
	if err != nil {
		return fmt.Errorf("list the points: %w", err)
	}
	var expired, kept []timeline.Held
	for _, point := range points {
		if class, isClassified := p.classes[point.ID]; isClassified && class == timeline.Expired {
			expired = append(expired, point)
			p.pruned[row.Namespace] = append(p.pruned[row.Namespace], point.Tree, point.Staged)
		} else {
			kept = append(kept, point)
		}
	}
	p.report.Points += len(expired)
	p.report.Refs += dropExpiredRefs(wtx, sessions, kept)
	p.report.Refs += trimOldestRefs(wtx, sessions, kept)
	if err := updateInBatches(p.ctx, p.store.DB, expired, store.Tx.DropSnapshot); err != nil {
		return fmt.Errorf("prune the expired snapshots: %w", err)
	}
	if err := p.pruneSessions(wtx, sessions, kept); err != nil {
		return fmt.Errorf("prune the change sets: %w", err)
	}
	if len(kept) == 0 && !wtx.Row.Tree.IsZero() && !row.Roams { // A roaming workspace has no other copy of its files.
		return p.clearWorkspace(wtx, sessions)
	}
	return nil
}

// pruneSessions prunes the change sets that no rewind between the kept points can cross.
func (p *pruner) pruneSessions(wtx *workspace.Tx, sessions []timeline.Session, kept []timeline.Held) error {
	ops, err := wtx.Autocommit().Operations(wtx.Row.ID)
	if err != nil {
		return err
	}
	// targets holds, by session id, the second argument of timeline.PruneChangeSets.
	targets, isKept := map[int64]map[int64]bool{}, map[int64]bool{}
	for _, session := range sessions {
		targets[session.ID] = map[int64]bool{session.ChangeSet: true}
	}
	for _, point := range kept {
		isKept[point.ID] = true
		// A point beyond MaxAge or MaxSize can still be restored. A guaranteed rewind to it would retain every later file.
		isRestoreOnly := p.classes[point.ID] == timeline.RestoreOnly || point.ID < p.lastEvictedID
		if isAnchor := targets[point.Session]; isAnchor != nil {
			isAnchor[point.ChangeSet] = isAnchor[point.ChangeSet] || !isRestoreOnly
		}
	}
	for _, op := range ops {
		if isAnchor := targets[op.Session]; isAnchor != nil && isKept[op.Saved] {
			isAnchor[op.From.ChangeSet], isAnchor[op.To.ChangeSet] = true, true
		}
	}
	for _, session := range sessions {
		if err := p.pruneSession(session, targets[session.ID]); err != nil {
			return err
		}
	}
	return nil
}

func (p *pruner) pruneSession(session timeline.Session, targets map[int64]bool) error {
	tx := p.store.DB.Autocommit(p.ctx)
	links, err := tx.Links(session.ID)
	if err != nil {
		return err
	}
	// If a writer on another machine has advanced the session, targets is stale. The next collection prunes it.
	current, err := workspace.Optional(tx.Session(session.ID))
	if err != nil || current.Head != session.Head || current.ChangeSet != session.ChangeSet {
		return err
	}
	unneededIDs, runs := timeline.PruneChangeSets(links, targets)
	if err := updateInBatches(p.ctx, p.store.DB, unneededIDs, pruneChangeSet); err != nil {
		return err
	}
	// Folding drops the intermediate states by which a rewind recognises a partly reverted file.
	if p.policy.Keep == timeline.KeepAll && p.lastEvictedID == 0 {
		return nil
	}
	return updateInBatches(p.ctx, p.store.DB, runs, foldChangeSets)
}

// pruneChangeSet deletes the changes of a change set. No rewind can cross it afterwards.
func pruneChangeSet(tx store.Tx, id int64) error {
	return tx.SaveChangeSet(timeline.ChangeSet{ID: id, Pruned: true})
}

// foldChangeSets moves all changes of the consecutive change sets ids into the last one.
func foldChangeSets(tx store.Tx, ids []int64) error {
	var run []timeline.ChangeSet
	for i, id := range ids {
		changeSet, err := tx.ChangeSet(id)
		if err != nil {
			return err
		}
		if i < len(ids)-1 {
			if len(changeSet.Changes) == 0 {
				continue
			}
			if err := tx.SaveChangeSet(timeline.ChangeSet{ID: id, Attribution: changeSet.Attribution}); err != nil {
				return err
			}
		}
		run = append(run, changeSet)
	}
	if len(run) == 1 {
		return nil
	}
	return tx.SaveChangeSet(timeline.Fold(run))
}

// clearWorkspace drops the remaining tree references of a workspace that has no snapshot left.
func (p *pruner) clearWorkspace(wtx *workspace.Tx, sessions []timeline.Session) error {
	_, statErr := os.Stat(wtx.Dir())
	if err := clearLastCapture(wtx); err != nil || statErr == nil {
		return err
	}
	// A fork without a directory has nothing to pick.
	return updateInBatches(p.ctx, p.store.DB, sessions, func(tx store.Tx, session timeline.Session) error {
		return tx.SetPickBase(session.ID, object.Hash{})
	})
}
