// Package gc maintains a store: it applies retention, forgets sessions and paths, deletes unreachable objects,
// and finds and repairs damage.
package gc

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/fork"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Options holds the retention settings, with the defaults filled in. belay.Retention documents the fields.
type Options struct {
	Keep    timeline.Keep
	MaxAge  time.Duration
	MaxSize int64
}

// Report counts what a collection removed. belay.GCReport documents the fields.
type Report struct {
	Points, Refs, Objects int
	Freed, Size           int64
}

const (
	// batchSize is the maximum number of rows that one transaction changes, which bounds how long other writers wait.
	batchSize = 256
	// noLimit is the limit for a query that must return all rows.
	noLimit = 1 << 30
)

// Run applies opts to every workspace, withdraws the refs that must not stay published, and deletes unreachable data.
func Run(ctx context.Context, s *workspace.Store, opts Options) (Report, error) {
	pruned := prunedTrees{}
	return collectGarbage(ctx, s, pruned, func(report *Report) error {
		recordRunTime(s)
		fork.Recover(ctx, s)
		p := &pruner{ctx: ctx, store: s, report: report, pruned: pruned}
		if err := p.applyRetention(opts); err != nil {
			return err
		}
		droppedCount, err := s.WithdrawEverywhere(ctx)
		report.Refs += droppedCount
		return err
	})
}

// collectGarbage calls dropReferences, then deletes the unreachable objects and messages, and shrinks the database.
// The gc lock serializes collections, so no row is rewritten during the sweep. See excludePossiblyReachable for pruned.
func collectGarbage(ctx context.Context, s *workspace.Store, pruned prunedTrees, dropReferences func(*Report) error) (report Report, err error) {
	lock := s.GetLock("gc")
	if err := lock.Acquire(ctx); err != nil {
		return report, err
	}
	defer lock.Release()
	hold, err := s.DB.HoldGC(ctx)
	if err != nil {
		return report, err
	}
	defer hold.Release()
	initialSize, err := s.DB.Autocommit(ctx).Size()
	if err != nil {
		return report, fmt.Errorf("measure the store: %w", err)
	}
	if err := dropReferences(&report); err != nil {
		return report, err
	}
	if report.Objects, err = sweepObjects(ctx, s, hold, pruned); err != nil {
		return report, err
	}
	messages, err := s.DB.Autocommit(ctx).UnusedMessages()
	if err != nil {
		return report, fmt.Errorf("list the unused messages: %w", err)
	}
	if err := updateInBatches(ctx, s.DB, messages, store.Tx.DeleteMessage); err != nil {
		return report, fmt.Errorf("delete the unused messages: %w", err)
	}
	hasReader, err := s.DB.Shrink(ctx)
	if err != nil {
		return report, fmt.Errorf("shrink the database: %w", err)
	}
	if hasReader {
		s.Warn("another process is reading the store, so what was deleted is still in its files; belay gc clears it once that has ended")
	}
	report.Size, err = s.DB.Autocommit(ctx).Size()
	report.Freed = max(initialSize-report.Size, 0)
	return report, err
}

// forgetAndCollect is collectGarbage for a forget function that deletes data on request.
// It first prunes the change sets that cannot be decoded, so that forget can rewrite all others.
func forgetAndCollect(ctx context.Context, s *workspace.Store, forget func(*Report) error) (Report, error) {
	return collectGarbage(ctx, s, nil, func(report *Report) error {
		ids, err := s.DB.Autocommit(ctx).ListDamagedChangeSets()
		if err != nil {
			return fmt.Errorf("list the damaged change sets: %w", err)
		}
		if len(ids) > 0 {
			s.Warn("damaged records of changes are dropped, and no rewind can cross them (count: %d)", len(ids))
		}
		if err := updateInBatches(ctx, s.DB, ids, pruneChangeSet); err != nil {
			return fmt.Errorf("prune the damaged change sets: %w", err)
		}
		return forget(report)
	})
}

// updateInBatches calls update for each item, in unsynced transactions of at most batchSize items.
func updateInBatches[T any](ctx context.Context, db *store.DB, items []T, update func(store.Tx, T) error) error {
	for batch := range slices.Chunk(items, batchSize) {
		err := db.UpdateNoSync(ctx, func(tx store.Tx) error {
			for _, item := range batch {
				if err := update(tx, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// clearLastCapture removes the workspace row's references to its last capture, and deletes the workspace's caches.
func clearLastCapture(wtx *workspace.Tx) error {
	wtx.Row.WorkspaceState, wtx.Row.Scanned = timeline.WorkspaceState{}, object.Hash{}
	if err := wtx.Store.DB.UpdateNoSync(wtx.Context(), func(tx store.Tx) error { return tx.SaveWorkspace(wtx.Row) }); err != nil {
		return err
	}
	return os.RemoveAll(wtx.Directory.CacheDir)
}
