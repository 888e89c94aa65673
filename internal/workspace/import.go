package workspace

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/timeline"
)

// ListRefNames returns the names of the repository's refs that match pattern, in version order.
func (w *Workspace) ListRefNames(ctx context.Context, pattern string) ([]string, error) {
	repo, err := w.OpenRepoReadOnly(ctx)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	refs, err := repo.Refs("--sort=version:refname", "--", pattern)
	if err != nil {
		return nil, fmt.Errorf("list the refs that match %s: %w", pattern, err)
	}
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.Name
	}
	return names, nil
}

// ReadStashes resolves each name to a stash-shaped commit of the workspace's repository.
func (w *Workspace) ReadStashes(ctx context.Context, names []string) ([]gitrepo.Stash, error) {
	repo, err := w.OpenRepoReadOnly(ctx)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	stashes := make([]gitrepo.Stash, len(names))
	for i, name := range names {
		stashes[i], err = repo.ReadStash(name)
		if err != nil {
			return nil, err
		}
	}
	return stashes, nil
}

// LoadStash stores the files of stash, makes them t.State, and returns how much of the workspace they cover.
// t must have captured a git work tree.
func (t *Tx) LoadStash(stash gitrepo.Stash) (timeline.Knowledge, error) {
	tree, err := gitstash.Import(t.LastCapture, stash)
	if err != nil {
		return 0, err
	}
	t.State = timeline.WorkspaceState{Tree: tree, Head: timeline.Head{Commit: stash.Base.String()}}
	if stash.Untracked == "" {
		return timeline.TrackedOnly, nil
	}
	return timeline.TrackedAndUntracked, nil
}
