package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/timeline"
)

// OpenWorkspace returns the workspace that contains dir: the root of its git work tree; outside git, the nearest
// registered directory, or else dir itself. It follows a moved directory, and finishes an operation whose process was killed.
func (s *Store) OpenWorkspace(ctx context.Context, dir string) (*Workspace, error) {
	dir, err := disk.Resolve(dir)
	if err != nil {
		return nil, err
	}
	row, err := s.findWorkspace(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("find the workspace of %s: %w", dir, err)
	}
	row, err = s.followMove(ctx, row)
	if err != nil {
		return nil, fmt.Errorf("check whether %s has moved: %w", dir, err)
	}
	if err := s.CheckRootDir(row.Path); err != nil {
		return nil, err
	}
	// A registered workspace whose directory was deleted can still be restored.
	if info, err := os.Stat(dir); (err != nil || !info.IsDir()) && (row.ID == 0 || row.Path != dir) {
		return nil, Errorf(ErrNotFound, "%s is not a directory", dir)
	}
	w, err := s.LoadWorkspace(row)
	if err != nil {
		return nil, err
	}
	return w, w.recoverJournalIfIdle(ctx)
}

// OpenWithoutDirectory returns the workspace of sessions that have no files.
func (s *Store) OpenWithoutDirectory(ctx context.Context) (*Workspace, error) {
	row, err := Optional(s.DB.Autocommit(ctx).WorkspaceAt(""))
	if err != nil {
		return nil, err
	}
	return s.LoadWorkspace(row)
}

// findWorkspace returns the row of the workspace that contains dir. Its ID is zero if it is not registered.
func (s *Store) findWorkspace(ctx context.Context, dir string) (timeline.Workspace, error) {
	nearest := timeline.Workspace{Path: dir, Namespace: dir}
	for rootDir := dir; ; rootDir = filepath.Dir(rootDir) {
		row, err := Optional(s.DB.Autocommit(ctx).WorkspaceAt(rootDir))
		if err != nil || row.Pinned {
			return row, err
		}
		if location, err := gitrepo.Locate(rootDir); err == nil {
			switch {
			case nearest.ID != 0 && s.CheckRootDir(rootDir) != nil:
				return nearest, nil
			case row.ID != 0:
				return row, nil
			}
			return s.describeRepository(ctx, location)
		}
		if nearest.ID == 0 && row.ID != 0 {
			nearest = row
		}
		if rootDir == filepath.Dir(rootDir) {
			return nearest, nil
		}
	}
}

// describeRepository returns the row for an unregistered work tree, in the namespace of its main work tree.
func (s *Store) describeRepository(ctx context.Context, location gitrepo.Location) (timeline.Workspace, error) {
	namespace := location.CommonDir
	if filepath.Base(namespace) == ".git" {
		namespace = filepath.Dir(namespace)
	}
	main, err := Optional(s.DB.Autocommit(ctx).WorkspaceAt(namespace))
	if main.ID != 0 {
		namespace = main.Namespace
	}
	return timeline.Workspace{Path: location.RootDir, Namespace: namespace}, err
}

// CheckRootDir refuses the home directory, the file system root and the state directory as rootDir.
func (s *Store) CheckRootDir(rootDir string) error {
	description := ""
	if home, err := os.UserHomeDir(); err == nil {
		if home, _ = disk.Resolve(home); home == rootDir {
			description = "your home directory"
		}
	}
	switch rootDir {
	case filepath.Dir(rootDir):
		description = "the root directory"
	case s.Dir:
		description = "belay's state directory"
	}
	if description != "" {
		return Errorf(ErrRefused, "%s is %s, which cannot be a workspace: change to a project's directory, or run git init in it", rootDir, description)
	}
	return nil
}
