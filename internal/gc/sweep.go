package gc

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
)

// prunedTrees maps a namespace to the root trees of the snapshots that the current collection pruned from it.
type prunedTrees map[string][]object.Hash

// sweepObjects deletes the unreachable objects and returns their count. The initial marking holds no lock.
// Each batch of deletions holds the objects lock exclusively, so no capture is in progress, and first marks from the new rows.
// That lock is local to the machine; a capture on another machine verifies at commit that its objects still exist.
func sweepObjects(ctx context.Context, s *workspace.Store, hold store.Hold, pruned prunedTrees) (deletedCount int, err error) {
	scratch := s.DB.NewScratch(ctx)
	defer scratch.Close()
	marker, roots := object.NewTolerantMarker(object.NewPool(scratch)), store.Roots{}
	for range 2 { // The second pass marks from the rows added during the first, which shortens the marking under the lock.
		if roots, err = markReachable(ctx, s.DB, roots, marker); err != nil {
			return 0, workspace.CauseMarkFailed.For("").Wrap(fmt.Errorf("%w; nothing was deleted", err))
		}
	}
	if scratch.HasRecovered() {
		if err := s.DB.Update(ctx, scratch.Flush); err != nil {
			return 0, fmt.Errorf("rewrite recovered trees: %w", err)
		}
	}
	var unmarked []object.Hash
	err = s.DB.Autocommit(ctx).EachObject(func(hash object.Hash, _ int64) error {
		if !marker.IsMarked(hash) {
			unmarked = append(unmarked, hash)
		}
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("list the objects: %w", err)
	}
	if len(marker.Unreadable)+len(roots.RowProblems) > 0 {
		if unmarked, err = excludePossiblyReachable(ctx, s, marker, unmarked, pruned); err != nil {
			return 0, err
		}
	}
	lock := s.GetObjectsLock()
	for batch := range slices.Chunk(unmarked, batchSize) {
		if err := lock.Acquire(ctx); err != nil {
			return deletedCount, err
		}
		err = s.DB.Alone(ctx, func(tx store.Tx) error {
			if err := hold.Check(ctx); err != nil {
				return err
			}
			if err := roots.Mark(tx, marker); err != nil {
				return err
			}
			batch = slices.DeleteFunc(batch, marker.IsMarked)
			return tx.DeleteObjects(batch)
		})
		lock.Release()
		if err != nil {
			return deletedCount, fmt.Errorf("delete the unreachable objects: %w", err)
		}
		deletedCount += len(batch)
		time.Sleep(2 * disk.LockPoll) // A capture that polls for the lock can acquire it now.
	}
	return deletedCount, nil
}

// markReachable marks the objects that are reachable from the rows after the cursor from.
// It returns a cursor up to which every row has been visited.
func markReachable(ctx context.Context, db *store.DB, from store.Roots, marker *object.Marker) (upTo store.Roots, err error) {
	err = db.Alone(ctx, func(tx store.Tx) (err error) {
		upTo, err = tx.Roots()
		return err
	})
	if err != nil {
		return upTo, err
	}
	err = from.Mark(db.Autocommit(ctx), marker)
	upTo.RowProblems = from.RowProblems
	return upTo, err
}

// excludePossiblyReachable returns the objects in unmarked that may be deleted although damage hides some references.
//
// An object whose hash is still legible in a damaged tree is always kept. If pruned is nil, as for a forget, all others
// are returned: any of them could be the data to erase, and a repair from a workspace rewrites a tree with all its files.
// Otherwise only the contents of the snapshots that were pruned from undamaged namespaces are returned.
func excludePossiblyReachable(ctx context.Context, s *workspace.Store, marker *object.Marker, unmarked []object.Hash, pruned prunedTrees) ([]object.Hash, error) {
	damaged := map[object.Hash]error{}
	for _, hash := range marker.Unreadable {
		damaged[hash] = object.ErrCorrupt
	}
	locations, err := locateDamage(ctx, s, damaged)
	if err != nil {
		return nil, err
	}
	for _, location := range locations {
		s.Warn("a stored copy is damaged: %s", location)
		delete(pruned, location.namespace)
	}
	if err := marker.Salvage(unmarked); err != nil {
		return nil, fmt.Errorf("salvage references from damaged trees: %w", err)
	}
	unmarked = slices.DeleteFunc(unmarked, marker.IsMarked)
	if pruned == nil {
		return unmarked, nil
	}
	scratch := s.DB.NewScratch(ctx)
	defer scratch.Close()
	prunedMarker := object.NewTolerantMarker(object.NewPool(scratch))
	for _, trees := range pruned {
		if err := markTrees(prunedMarker, trees...); err != nil {
			return nil, fmt.Errorf("list the contents of pruned snapshots: %w", err)
		}
	}
	unmarkedCount := len(unmarked)
	unmarked = slices.DeleteFunc(unmarked, func(hash object.Hash) bool { return !prunedMarker.IsMarked(hash) })
	if keptCount := unmarkedCount - len(unmarked); keptCount > 0 {
		s.Warn("damaged data may refer to objects that seem unused, so they stay until it is repaired, dropped or forgotten (count: %d)", keptCount)
	}
	return unmarked, nil
}
