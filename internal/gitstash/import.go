package gitstash

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/snapshot"
)

// Import stores the files of a stash as a snapshot. Files that git reports as unchanged since the stash are taken from c.
func Import(c *snapshot.Capture, stash gitrepo.Stash) (object.Hash, error) {
	files, err := c.Repo.Files(stash.Commit)
	if err != nil {
		return object.Hash{}, err
	}
	differences, err := c.Repo.Unlike(stash.Commit)
	if err != nil {
		return object.Hash{}, err
	}
	blobsToRead, err := c.Repo.Files(stash.Untracked)
	if err != nil {
		return object.Hash{}, err
	}
	edits := object.Edits{}
	for path, blob := range files {
		current, err := c.Pool.Lookup(c.Tree, path)
		switch _, differs := differences[path]; {
		case err != nil:
			return object.Hash{}, err
		case differs || !current.HasContent() || isUncheckedByGit(c, path):
			blobsToRead[path] = blob
		default:
			edits[path] = current
		}
	}
	if err := storeCheckedOut(c, blobsToRead, edits); err != nil {
		return object.Hash{}, err
	}
	tree, _, err := c.Pool.Edit(object.Hash{}, edits)
	return tree, err
}

// isUncheckedByGit reports whether git ignores changes to path, because of assume-unchanged or skip-worktree.
func isUncheckedByGit(c *snapshot.Capture, path string) bool {
	index, err := c.Repo.Index()
	return err != nil || slices.ContainsFunc(index.Entries(path), func(e gitrepo.Entry) bool { return e.AssumeUnchanged() || e.SkipWorktree() })
}

func storeCheckedOut(c *snapshot.Capture, files map[string]gitrepo.Blob, edits object.Edits) error {
	maps.DeleteFunc(files, func(path string, blob gitrepo.Blob) bool {
		if blob.Mode == gitrepo.ModeSubmodule {
			edits[path] = object.Omit(object.Repository)
		}
		return blob.Mode == gitrepo.ModeSubmodule
	})
	return c.Repo.CheckOut(files, func(dir string) error {
		root, err := disk.OpenDir(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		for path := range files {
			if edits[path], err = scan.Save(root, path, c.Pool); err != nil {
				return err
			}
		}
		return nil
	})
}
