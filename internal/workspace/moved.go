package workspace

import (
	"context"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// followMove returns found if it is registered. Otherwise, if its directory is registered under another path, it moves that
// workspace here. A registered path takes precedence, so a directory that was deleted and cloned again can be restored.
func (s *Store) followMove(ctx context.Context, found timeline.Workspace) (timeline.Workspace, error) {
	if found.ID != 0 {
		return found, s.updateIdentity(ctx, found)
	}
	for rootDir := found.Path; s.CheckRootDir(rootDir) == nil; rootDir = filepath.Dir(rootDir) {
		if identity := disk.Identity(rootDir); identity != "" {
			registered, err := Optional(s.DB.Autocommit(ctx).WorkspaceKnownAs(identity))
			if err != nil {
				return found, err
			}
			if registered.ID != 0 && hasMovedAway(registered) {
				return s.moveWorkspace(ctx, registered, rootDir)
			}
		}
		if _, err := gitrepo.Locate(rootDir); err == nil {
			break
		}
	}
	return found, nil
}

// updateIdentity records the identity of the directory that is now at row's path.
func (s *Store) updateIdentity(ctx context.Context, row timeline.Workspace) error {
	identity := disk.Identity(row.Path)
	if identity == "" || identity == row.Identity || s.DB.IsReadOnly() {
		return nil
	}
	return s.DB.UpdateNoSync(ctx, func(tx store.Tx) error { return tx.SetWorkspaceIdentity(row.ID, identity) })
}

// hasMovedAway reports whether row's directory is known not to be at its path. A directory that is mounted twice still is.
func hasMovedAway(row timeline.Workspace) bool {
	_, err := os.Lstat(row.Path)
	return disk.IsMissing(err) || err == nil && disk.Identity(row.Path) != row.Identity
}

// moveWorkspace changes row's path to rootDir, and renames its caches.
func (s *Store) moveWorkspace(ctx context.Context, row timeline.Workspace, rootDir string) (timeline.Workspace, error) {
	if s.DB.IsReadOnly() {
		row.Path = rootDir
		return row, nil
	}
	// A capture or restore that began at the old path ends first.
	lock := s.NewBareWorkspace(row).getLock()
	if err := lock.Acquire(ctx); err != nil {
		return row, err
	}
	defer lock.Release()
	var moved timeline.Workspace
	err := s.DB.Update(ctx, func(tx store.Tx) (err error) {
		moved, err = Optional(tx.WorkspaceAt(rootDir))
		if err != nil || moved.ID != 0 {
			return err // Another process has already moved it.
		}
		if err := tx.MoveWorkspace(row, rootDir); err != nil {
			return err
		}
		// No other process can use the new path's caches until this commits. Without them, the next scan reads every file.
		_ = os.Rename(s.GetCacheDir(row.Path), s.GetCacheDir(rootDir))
		// The application's copy of the settings has the same key. Under the old key, a forget would miss it.
		_ = os.Rename(filepath.Join(s.Dir, "settings", HashPath(row.Path)+".toml"), filepath.Join(s.Dir, "settings", HashPath(rootDir)+".toml"))
		moved, err = tx.Workspace(row.ID)
		return err
	})
	return moved, err
}
