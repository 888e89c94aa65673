package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
)

// Publication is the result of publishing a checkpoint to the user's repository.
type Publication struct {
	// Ref names the published commit. If it is empty, NoRef says why.
	Ref, NoRef string
	// Skipped lists what the snapshot omits, and Withheld what it holds and the ref does not.
	Skipped, Withheld []PathNote
}

// StartStash starts writing LastCapture to the user's repository as the checkpoint named point, unless that has begun.
// The write runs concurrently with the commit of the point.
func (t *Tx) StartStash(point string) {
	if t.waitForStash != nil {
		return
	}
	t.waitForStash = sync.OnceValues(func() (gitstash.Stash, error) {
		switch {
		case t.LastCapture == nil:
			return gitstash.Stash{}, errors.New("no files were captured")
		case t.Settings.NoPublish:
			return gitstash.Stash{}, errors.New("publishing is switched off in the settings")
		}
		return gitstash.Write(t.ctx, t.LastCapture, t.staging, point)
	})
	go func() { _, _ = t.waitForStash() }()
}

// Publish creates the ref of the committed checkpoint named point, for which StartStash was called.
func (t *Tx) Publish(point string) (publication Publication) {
	stash, err := t.waitForStash()
	publication.Skipped = []PathNote{}
	if t.LastCapture != nil {
		publication.Skipped = noteSkipped(t.LastCapture.Skipped)
	}
	var renamedRef string
	if err == nil {
		publication.Ref, renamedRef, err = stash.Publish()
	}
	t.publishedRef = publication.Ref
	for _, withheld := range stash.Withheld {
		publication.Withheld = append(publication.Withheld, PathNote(withheld))
	}
	if renamedRef != "" {
		t.Store.Warn("%s held a checkpoint that this workspace did not take; that one is now %s", publication.Ref, renamedRef)
	}
	if gitrepo.IsTimeout(err) {
		t.Store.Warn("%s is saved, but has no git ref: %v", point, err)
	}
	if err != nil {
		publication.NoRef = err.Error()
	}
	return publication
}

// WithRepo calls fn with the workspace's repository, if it has one.
func (t *Tx) WithRepo(fn func(*gitrepo.Repo) error) error {
	if t.Dir() == "" {
		return nil
	}
	repo, err := t.Directory.OpenRepo(t.ctx)
	if errors.Is(err, gitrepo.ErrNoRepository) {
		return nil
	} else if err != nil {
		return err
	}
	defer repo.Close()
	return fn(repo)
}

// DropRefs deletes the refs of the points whose names shouldDrop accepts, and counts them.
func (t *Tx) DropRefs(shouldDrop func(point string) bool) (droppedCount int, err error) {
	err = t.WithRepo(func(repo *gitrepo.Repo) error {
		refs, err := gitstash.ListCheckpointRefs(repo)
		if err != nil {
			return err
		}
		refs = slices.DeleteFunc(refs, func(ref gitrepo.Ref) bool { return !shouldDrop(strings.TrimPrefix(ref.Name, gitstash.RefPrefix)) })
		if len(refs) > 0 {
			_ = repo.PackLooseObjects() // The refs must go even where git cannot walk them.
		}
		if err := repo.DeleteRefs(refs); err != nil {
			return fmt.Errorf("delete the checkpoint refs: %w", err)
		}
		droppedCount = len(refs)
		return nil
	})
	return droppedCount, err
}

// DropAllRefs deletes every checkpoint ref in the workspace's repository, and counts them. The stored points stay.
func (w *Workspace) DropAllRefs(ctx context.Context) (int, error) {
	if _, err := gitrepo.Locate(w.Dir()); err != nil {
		return 0, nil
	}
	wtx, err := w.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer wtx.Close()
	return wtx.DropRefs(func(string) bool { return true })
}
