package fork

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/failpoint"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
)

// Creation builds a fork's directory at a temporary path, commits its session, and renames the directory.
// Deletion renames the directory to the temporary path, deletes the session, and removes the directory.
// Both first write a marker file to the state directory, so that Recover can finish them after a crash.

// GetDefaultParent returns the directory that contains the forks for which the caller chose no directory.
func GetDefaultParent(s *workspace.Store) string { return filepath.Join(s.Dir, "forks") }

func getMarkerDir(s *workspace.Store) string { return filepath.Join(s.Dir, "forking") }

func getMarkerPath(s *workspace.Store, dir string) string {
	return filepath.Join(getMarkerDir(s), workspace.HashPath(dir))
}

func getTemporaryPath(dir string) string {
	return filepath.Join(filepath.Dir(dir), ".belay-fork-"+workspace.HashPath(dir))
}

// CreateDirectory creates a fork's directory at dir, or at the default path if dir is empty. It calls commit with the
// resolved path, under that path's workspace lock; commit must call CheckOut and insert the row that it returns.
// The directory appears only if that row was committed.
func (b *Builder) CreateDirectory(ctx context.Context, dir string, commit func(dir string) error) error {
	s := b.Origin.Store
	dir, err := b.resolveDirectory(dir)
	if err != nil {
		return err
	}
	lock := s.GetWorkspaceLock(workspace.HashPath(dir))
	if err := lock.Acquire(ctx); err != nil {
		return err
	}
	defer lock.Release()
	if _, err := b.resolveDirectory(dir); err != nil { // The lock's previous holder may have created dir.
		return err
	}
	// Detach any earlier workspace from dir, so that a row with this path means that the fork was committed.
	if err := s.DB.Update(ctx, func(tx store.Tx) error { return tx.RetireWorkspace(dir) }); err != nil {
		return err
	}
	return runWithMarker(ctx, s, dir, func() error { return commit(dir) })
}

// resolveDirectory returns the absolute path of the fork's directory, or an error if that path is not available.
func (b *Builder) resolveDirectory(dir string) (string, error) {
	s, originDir, namespace := b.Origin.Store, b.Origin.Dir(), b.Origin.Namespace
	if dir == "" {
		parent := GetDefaultParent(s)
		if _, inside := disk.Within(originDir, s.Dir); inside {
			parent = filepath.Dir(originDir)
		}
		dir = filepath.Join(parent, fmt.Sprintf("%.60s-%.6s-%s", filepath.Base(namespace), workspace.HashPath(namespace), b.Name))
	}
	dir, err := disk.Resolve(dir)
	if err != nil {
		return "", err
	}
	if _, inside := disk.Within(originDir, dir); inside {
		return "", workspace.Errorf(workspace.ErrRefused, "%s is inside the workspace, where it would become part of every snapshot; choose a directory outside it", dir)
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", workspace.CauseDirectoryNotEmpty.For(dir).Errorf(workspace.ErrRefused, "%s exists and is not an empty directory", dir)
	}
	return dir, s.CheckRootDir(dir)
}

// DeleteDirectory deletes the fork's directory dir if commit deletes its workspace row. After a failure or a crash,
// either both exist or neither does. The caller holds the workspace lock.
func DeleteDirectory(ctx context.Context, s *workspace.Store, dir string, commit func() error) error {
	return runWithMarker(ctx, s, dir, func() error {
		if err := failpoint.At("fork.retire"); err != nil {
			return err
		}
		if err := os.Rename(dir, getTemporaryPath(dir)); err != nil && !disk.IsMissing(err) {
			return err
		}
		return commit()
	})
}

// runWithMarker durably writes the marker of dir, calls update, and reconciles dir even if update failed.
// Only update may use the temporary path of dir. The caller holds the workspace lock.
func runWithMarker(ctx context.Context, s *workspace.Store, dir string, update func() error) error {
	if err := failpoint.At("fork.note"); err != nil {
		return err
	}
	if err := os.MkdirAll(getMarkerDir(s), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(getMarkerPath(s, dir), []byte(dir), 0o600); err != nil {
		return err
	}
	if err := disk.SyncTree(getMarkerDir(s)); err != nil {
		return err
	}
	err := update()
	return errors.Join(err, reconcileDirectory(context.WithoutCancel(ctx), s, dir))
}

// reconcileDirectory renames the temporary directory to dir if dir has a workspace row, and deletes it otherwise.
// It then removes the marker. The caller holds the workspace lock.
func reconcileDirectory(ctx context.Context, s *workspace.Store, dir string) error {
	row, err := workspace.Optional(s.DB.Autocommit(ctx).WorkspaceAt(dir))
	if err != nil {
		return err
	}
	if err := failpoint.At("fork.settle"); err != nil {
		return err
	}
	temporaryPath := getTemporaryPath(dir)
	if row.ID == 0 {
		err = errors.Join(workspace.RemoveTree(temporaryPath), os.RemoveAll(s.GetCacheDir(dir)))
	} else if _, statErr := os.Lstat(temporaryPath); statErr == nil {
		_ = os.Remove(dir) // dir may be an empty directory. Anything else makes the rename fail.
		err = os.Rename(temporaryPath, dir)
	}
	if err != nil {
		return err
	}
	if err := disk.SyncDirectories(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := failpoint.At("fork.note"); err != nil {
		return err
	}
	return os.Remove(getMarkerPath(s, dir))
}

// Recover reconciles each directory whose creation or deletion was interrupted by a crash. It reports failures as warnings.
func Recover(ctx context.Context, s *workspace.Store) {
	markers, _ := os.ReadDir(getMarkerDir(s))
	for _, marker := range markers {
		lock := s.GetWorkspaceLock(marker.Name())
		if acquired, _ := lock.Try(); !acquired {
			continue
		}
		path := filepath.Join(getMarkerDir(s), marker.Name())
		if dir, err := os.ReadFile(path); err == nil && workspace.HashPath(string(dir)) != marker.Name() {
			_ = os.Remove(path) // The marker is incomplete, so no later step ran.
		} else if err == nil {
			if err := reconcileDirectory(ctx, s, string(dir)); err != nil {
				s.Warn("cannot recover the interrupted fork into %s: %v", dir, err)
			}
		}
		lock.Release()
	}
}
