package workspace

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// Workspace is a directory whose files are recorded.
type Workspace struct {
	Store     *Store
	Directory snapshot.Directory
	// Namespace is shared by a workspace, its linked worktrees and its forks. Session names are unique within it.
	Namespace string
	Settings  Settings

	backend backend
	// readsSettings says that Settings comes from Options.Settings, and so can change.
	readsSettings bool
	// id is zero until something is recorded: reading a directory must not register it.
	id atomic.Int64
}

// NewBareWorkspace returns the workspace of row without its settings, which only a capture needs.
func (s *Store) NewBareWorkspace(row timeline.Workspace) *Workspace {
	w := &Workspace{Store: s, Namespace: row.Namespace, backend: localBackend{s}}
	w.id.Store(row.ID)
	if row.Roams {
		w.backend = roamingBackend{}
	}
	if row.Path != "" {
		w.Directory = s.NewDirectory(row.Path, Settings{})
	}
	return w
}

// LoadWorkspace returns the workspace of row with its settings.
func (s *Store) LoadWorkspace(row timeline.Workspace) (*Workspace, error) {
	w := s.NewBareWorkspace(row)
	if row.Path == "" || s.opts.Settings == nil {
		return w, nil
	}
	settings, err := s.opts.Settings(row.Path)
	if err != nil {
		return nil, err
	}
	w.Settings, w.Directory, w.readsSettings = settings, s.NewDirectory(row.Path, settings), true
	return w, nil
}

// NewDirectory returns the directory at rootDir with its scan rules and its cache.
func (s *Store) NewDirectory(rootDir string, settings Settings) snapshot.Directory {
	rules := scan.Rules{Include: settings.Include, Exclude: settings.Exclude}
	if relativePath, isInside := disk.Within(rootDir, s.Dir); isInside {
		rules.StateDirectory = relativePath
	}
	return snapshot.Directory{Root: rootDir, CacheDir: s.GetCacheDir(rootDir), Rules: rules, Progress: s.opts.Progress}
}

// ID returns the id of the workspace's row, or zero if nothing has been recorded yet.
func (w *Workspace) ID() int64 { return w.id.Load() }

// Dir returns the workspace's root directory, or "" if it has none on this machine.
func (w *Workspace) Dir() string { return w.Directory.Root }

// IsRoaming reports whether the workspace belongs to no machine.
func (w *Workspace) IsRoaming() bool {
	_, isRoaming := w.backend.(roamingBackend)
	return isRoaming
}

// IsInStore reports whether the workspace roams and this process has not checked it out.
func (w *Workspace) IsInStore() bool { return w.Dir() == "" && w.IsRoaming() }

// HasFiles reports whether the workspace has files, in a directory or in the store.
func (w *Workspace) HasFiles() bool { return w.Dir() != "" || w.IsRoaming() }

// HasWriter reports whether a process is the writer of session, which is in w's namespace.
func (w *Workspace) HasWriter(tx store.Tx, session timeline.Session) (bool, error) {
	return w.backend.hasWriter(tx, session)
}

// Wake stores wakeup if the workspace's sessions run unattended.
func (w *Workspace) Wake(tx store.Tx, wakeup store.Wakeup) error {
	return w.backend.addWakeup(tx, wakeup)
}

// Autocommit returns a store.Tx on which each statement sees the latest commit.
func (w *Workspace) Autocommit(ctx context.Context) store.Tx { return w.Store.DB.Autocommit(ctx) }

// LoadRelative returns the workspace with that id, which is w or another in its namespace.
func (w *Workspace) LoadRelative(ctx context.Context, id int64) (*Workspace, error) {
	if id == w.ID() {
		return w, nil
	}
	row, err := w.Autocommit(ctx).Workspace(id)
	if err != nil {
		return nil, fmt.Errorf("read workspace %d: %w", id, err)
	}
	return w.Store.LoadWorkspace(row)
}

// OpenRepoReadOnly opens the workspace's repository for reading. It needs no workspace lock.
func (w *Workspace) OpenRepoReadOnly(ctx context.Context) (*gitrepo.Repo, error) {
	return gitrepo.Open(ctx, w.Dir(), w.Directory.CacheDir, false)
}

// LoadRow returns the workspace's row, which is zero if it is not registered.
func (w *Workspace) LoadRow(tx store.Tx) (timeline.Workspace, error) {
	if id := w.ID(); id != 0 {
		return tx.Workspace(id)
	}
	row, err := Optional(tx.WorkspaceAt(w.Dir()))
	w.id.CompareAndSwap(0, row.ID)
	return row, err
}

// ensureRegistered inserts the workspace's row unless it exists.
func (w *Workspace) ensureRegistered(ctx context.Context) error {
	if w.ID() != 0 {
		return nil
	}
	row := timeline.Workspace{Path: w.Dir(), Namespace: w.Namespace, Identity: disk.Identity(w.Dir())}
	err := w.Store.DB.UpdateNoSync(ctx, func(tx store.Tx) error {
		existing, err := tx.WorkspaceAt(row.Path)
		if errors.Is(err, ErrNotFound) {
			return tx.AddWorkspace(&row)
		}
		row = existing
		return err
	})
	if err != nil {
		return err
	}
	w.id.Store(row.ID)
	return nil
}

func (w *Workspace) getLock() disk.Lock { return w.Store.GetWorkspaceLock(HashPath(w.Dir())) }

// withLock calls fn under the workspace lock, without beginning a Tx.
func (w *Workspace) withLock(ctx context.Context, fn func() error) error {
	lock := w.getLock()
	if err := lock.Acquire(ctx); err != nil {
		return err
	}
	defer lock.Release()
	return fn()
}
