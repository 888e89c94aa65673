package workspace

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// A base is a git commit, without its history, kept in the store so that a machine with no copy of the repository
// can work at it. It is an ordinary tree with each git object at KIND/ab/cdef…, so a blob is the same
// stored object as the file in a snapshot, and two nearby commits share nearly everything.

func getBasePath(part gitrepo.Part) string {
	id := part.OID.String()
	return part.Kind + "/" + id[:2] + "/" + id[2:]
}

// KeepBase stores commit, from the workspace's repository, as a base of lineage, unless it is already stored.
func (t *Tx) KeepBase(lineage int64, commit string) error {
	stored, err := Optional(t.Autocommit().Base(lineage, commit))
	if err != nil || commit == "" || !stored.IsZero() {
		return err
	}
	previous, err := Optional(t.Autocommit().LatestBase(lineage))
	if err != nil {
		return err
	}
	return t.WithRepo(func(repo *gitrepo.Repo) error {
		base, err := SaveBase(repo, t.Pool, gitrepo.ParseOID(commit), previous, func(string) bool { return false })
		if err != nil {
			return err
		}
		return t.Commit(func(tx store.Tx) error { return tx.SetBase(lineage, commit, base) })
	})
}

// SaveBase saves commit in pool as a base, without the files that isExcluded accepts. Objects that the base previous holds are not read again.
func SaveBase(repo *gitrepo.Repo, pool *object.Pool, commit gitrepo.OID, previous object.Hash, isExcluded func(path string) bool) (object.Hash, error) {
	parts, err := repo.Parts(commit)
	if err != nil {
		return object.Hash{}, err
	}
	edits, unread := object.Edits{}, map[gitrepo.OID]string{}
	for _, part := range parts {
		if part.Absent || part.Kind == "blob" && isExcluded(part.Path) {
			continue
		}
		path := getBasePath(part)
		switch known, err := pool.Lookup(previous, path); {
		case err != nil:
			return object.Hash{}, err
		case known.Kind == object.File:
			edits[path] = known
		default:
			unread[part.OID] = path
		}
	}
	err = repo.ReadObjects(slices.Collect(maps.Keys(unread)), func(oid gitrepo.OID, size int64, content io.Reader) (err error) {
		if content != nil {
			entry := object.Entry{Kind: object.File}
			entry.Hash, entry.Size, err = pool.SaveFrom(content, size)
			edits[unread[oid]] = entry
		}
		return err
	})
	if err != nil {
		return object.Hash{}, err
	}
	base, _, err := pool.Edit(object.Hash{}, edits)
	return base, err
}

// CheckOutRepository creates a repository in directory from lineage's base, with HEAD and the index as in state.
// The files may be written before or after. It returns ErrNotFound, and does nothing, if that commit is not stored.
func CheckOutRepository(ctx context.Context, tx store.Tx, pool *object.Pool, directory snapshot.Directory, lineage int64, state timeline.WorkspaceState) error {
	if state.Head == (timeline.Head{}) {
		return nil
	}
	var objects []gitrepo.Object
	if state.Head.Commit != "" {
		base, err := tx.Base(lineage, state.Head.Commit)
		if err != nil {
			return DescribeNotFound(err, "the store does not hold commit %.10s", state.Head.Commit)
		}
		objects, err = listBaseObjects(pool, base)
		if err != nil {
			return fmt.Errorf("read commit %.10s: %w", state.Head.Commit, err)
		}
	}
	head := gitrepo.Head{Commit: gitrepo.ParseOID(state.Head.Commit), Branch: state.Head.Branch}
	if err := gitrepo.InitShallow(ctx, directory.Root, head, objects); err != nil {
		return fmt.Errorf("create a repository at commit %.10s: %w", state.Head.Commit, err)
	}
	repo, err := directory.OpenRepo(ctx)
	if err != nil {
		return err
	}
	defer repo.Close()
	if err := snapshot.Restage(repo, pool, object.Hash{}, state.Staged); err != nil {
		return fmt.Errorf("write the index: %w", err)
	}
	return repo.Refresh(nil)
}

func listBaseObjects(pool *object.Pool, base object.Hash) (objects []gitrepo.Object, err error) {
	for _, kind := range []string{"commit", "tree", "blob"} {
		directory, err := pool.Lookup(base, kind)
		if err != nil {
			return nil, err
		}
		files, err := pool.Diff(object.Hash{}, directory.Subtree())
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if entry := file.New; entry.Kind == object.File {
				objects = append(objects, gitrepo.Object{Kind: kind, Size: entry.Size, Copy: func(w io.Writer) error { return pool.Copy(w, entry.Hash) }})
			}
		}
	}
	return objects, nil
}
