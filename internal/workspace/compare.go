package workspace

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
)

// ComparePoints returns the changes between two points. If to is zero, it stands for the current files.
// If ownOnly is set, the changes are limited to those attributed to the session of from.
func (w *Workspace) ComparePoints(ctx context.Context, pool *object.Pool, from, to timeline.Point, ownOnly bool) (changes []object.Change, err error) {
	switch {
	case ownOnly:
		to.Tree, err = w.applyOwnChanges(ctx, pool, from, to)
	case to.ID == 0:
		to.Tree, _, err = w.PeekTree(ctx, pool)
	}
	if err != nil {
		return nil, err
	}
	changes, err = pool.Diff(from.Tree, to.Tree)
	if object.IsDamage(err) {
		return nil, fmt.Errorf("read a snapshot's root directory: %w", err)
	}
	if err != nil || from.Knows == timeline.Everything && to.Knows == timeline.Everything {
		return changes, err
	}
	// An imported snapshot covers only some paths, and a difference in any other is not a change.
	repo, err := w.OpenRepoReadOnly(ctx)
	if err == nil {
		defer repo.Close()
	}
	changes = snapshot.FilterKnownChanges(changes, to.Knows, repo)
	return timeline.Reverse(snapshot.FilterKnownChanges(timeline.Reverse(changes), from.Knows, repo)), ctx.Err()
}

// applyOwnChanges returns the tree of from with its session's changes up to to, or up to now if to is zero.
func (w *Workspace) applyOwnChanges(ctx context.Context, pool *object.Pool, from, to timeline.Point) (object.Hash, error) {
	if from.Session == 0 || to.ID != 0 && to.Session != from.Session {
		return object.Hash{}, Errorf(ErrInvalid, "a session's own changes can be shown only between its own points")
	}
	if to.ID == 0 {
		session, err := w.Autocommit(ctx).Session(from.Session)
		if err != nil {
			return object.Hash{}, fmt.Errorf("read the point's session: %w", err)
		}
		to.ChangeSet = session.ChangeSet
	}
	undo, redo, err := RejectPruned(w.Autocommit(ctx).ListChangeSetsBetween(from.ChangeSet, to.ChangeSet))
	if err != nil {
		return object.Hash{}, err
	}
	merged, err := snapshot.Merge(pool, from.Tree, timeline.Route(undo, redo), true)
	if err != nil {
		return object.Hash{}, fmt.Errorf("merge the session's changes: %w", err)
	}
	tree, _, err := pool.Edit(from.Tree, merged.Edits)
	return tree, err
}
