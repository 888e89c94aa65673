package gc

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
)

// objectChecker verifies the objects that are reachable. The caller holds the objects lock in shared mode.
type objectChecker struct {
	store *workspace.Store
	mu    sync.Mutex
	// verified holds the objects that matched their hash, so that a later pass skips them.
	verified map[object.Hash]bool
	// damaged holds the error of each object that failed the latest pass.
	damaged map[object.Hash]error
	// rowProblems describes the rows whose change lists cannot be decoded.
	rowProblems []string
	objectCount int
}

// checkObjects adds the damaged objects to report, after rewriting those that it can if repair is set.
func checkObjects(ctx context.Context, s *workspace.Store, repair bool, report *CheckReport) error {
	objects, err := s.OpenObjects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	checker := &objectChecker{store: s, verified: map[object.Hash]bool{}}
	if err := checker.verifyObjects(ctx); err != nil {
		return err
	}
	if repair {
		if report.Repaired, err = checker.repairObjects(ctx); err != nil {
			return err
		}
	}
	report.Objects = checker.objectCount
	report.Problems = append(report.Problems, checker.rowProblems...)
	locations, err := locateDamage(ctx, s, checker.damaged)
	if err != nil {
		return err
	}
	for _, location := range locations {
		report.Problems = append(report.Problems, fmt.Sprintf("%s: %v", location, checker.damaged[location.hash]))
		if location.Path != "" {
			report.Damaged = append(report.Damaged, location.DamagedPath)
		}
	}
	return nil
}

// verifyObjects makes one pass over the reachable objects.
func (c *objectChecker) verifyObjects(ctx context.Context) error {
	// Marking recovers trees into its batch, so the stored copies are verified through another.
	markBatch, verifyBatch := c.store.DB.NewScratch(ctx), c.store.DB.NewScratch(ctx)
	defer markBatch.Close()
	defer verifyBatch.Close()
	marker, pool := object.NewTolerantMarker(object.NewPool(markBatch)), object.NewPool(verifyBatch)
	var roots store.Roots
	if err := roots.Mark(c.store.DB.Autocommit(ctx), marker); err != nil {
		return err
	}
	c.objectCount, c.damaged, c.rowProblems = len(marker.Marked), map[object.Hash]error{}, roots.RowProblems
	pending := slices.DeleteFunc(slices.Collect(maps.Keys(marker.Marked)), func(hash object.Hash) bool { return c.verified[hash] })
	return parallel.Each(ctx, pending, func(_ int, hash object.Hash) error {
		err := pool.Copy(io.Discard, hash)
		c.mu.Lock()
		defer c.mu.Unlock()
		if object.IsDamage(err) {
			c.damaged[hash] = err
			return nil
		}
		c.verified[hash] = err == nil
		return err
	})
}
