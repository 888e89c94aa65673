package gc

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
)

// repairObjects rewrites damaged objects until a pass finds no new damage, and describes those that then match their hash.
// It takes several passes, since a repaired tree or chunk list can reveal more damage below it.
func (c *objectChecker) repairObjects(ctx context.Context) ([]string, error) {
	attempted := map[object.Hash]error{}
	for len(c.damaged) > 0 {
		attemptedCount := len(attempted)
		maps.Copy(attempted, c.damaged)
		if len(attempted) == attemptedCount {
			break
		}
		if err := rewriteObjects(ctx, c.store, c.damaged); err != nil {
			return nil, err
		}
		if err := c.verifyObjects(ctx); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(attempted, func(hash object.Hash, _ error) bool { return !c.verified[hash] })
	locations, err := locateDamage(ctx, c.store, attempted)
	repaired := []string{}
	for _, location := range locations {
		repaired = append(repaired, fmt.Sprintf("%s: rewrote object %.12s", location, location.hash))
	}
	return repaired, err
}

// objectRewriter is an object.Backend that overwrites the damaged objects among those passed to Put, and discards the rest.
type objectRewriter struct {
	ctx context.Context
	db  *store.DB
	mu  sync.Mutex
	// pending holds the damaged objects that have not been rewritten yet.
	pending map[object.Hash]error
	// err is the first failure to write. Unlike a source that cannot be read, it fails the repair.
	err error
}

func (r *objectRewriter) isPending(hash object.Hash) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending[hash] != nil
}

func (r *objectRewriter) Has(hash object.Hash) (bool, error) { return !r.isPending(hash), nil }

func (r *objectRewriter) Get(object.Hash) ([]byte, error) { return nil, object.ErrMissing }

func (r *objectRewriter) Put(hash object.Hash, packed []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending[hash] != nil && r.err == nil {
		delete(r.pending, hash)
		r.err = r.db.Update(r.ctx, func(tx store.Tx) error { return tx.ReplaceObject(hash, packed) })
	}
	return r.err
}

// rewriteObjects overwrites the damaged objects of which a stat cache, a workspace or its repository has an intact copy.
func rewriteObjects(ctx context.Context, s *workspace.Store, damaged map[object.Hash]error) error {
	rewriter := &objectRewriter{ctx: ctx, db: s.DB, pending: maps.Clone(damaged)}
	request := snapshot.SupplyRequest{Pool: object.NewPool(rewriter), IsNeeded: rewriter.isPending}
	for hash := range damaged {
		if tree, found := s.FindCachedTree(hash); found {
			if _, err := request.Pool.SaveEncodedTree(tree); err != nil {
				return fmt.Errorf("rewrite tree %.12s: %w", hash, err)
			}
		}
	}
	locations, err := locateDamage(ctx, s, damaged)
	if err != nil {
		return err
	}
	rows, err := s.DB.Autocommit(ctx).Workspaces()
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.Path == "" || len(rewriter.pending) == 0 {
			continue
		}
		request.Hints = nil
		for _, location := range locations {
			if location.namespace == row.Namespace {
				request.Hints = append(request.Hints, snapshot.SupplyHint{Hash: location.hash, Path: location.Path, Commit: location.commit})
			}
		}
		source, err := s.LoadWorkspace(row)
		if err != nil {
			source = s.NewBareWorkspace(row) // Only objects that a snapshot already refers to are stored, so no exclusion is violated.
		}
		scratch := s.DB.NewScratch(ctx)
		err = source.Directory.SupplyObjects(ctx, object.NewPool(scratch), request)
		scratch.Close()
		if rewriter.err != nil {
			return fmt.Errorf("rewrite objects from %s: %w", row.Path, rewriter.err)
		}
		if err != nil && ctx.Err() == nil {
			s.Warn("%s could not be searched for intact copies: %v", row.Path, err)
		}
	}
	return ctx.Err()
}
