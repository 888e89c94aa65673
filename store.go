package belay

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/fork"
	"github.com/belay/belay/internal/gc"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
)

// Options adapt a store to its host. The zero value is ready for use.
type Options struct {
	// Settings returns the settings of the workspace whose root directory is dir. It is called again, maybe concurrently, for each capture.
	Settings func(dir string) (Settings, error)
	// Warn receives warnings that no result carries, such as that a path
	// is newly omitted from snapshots, or that an interrupted restore was finished.
	// While the store has a workspace locked, the call is deferred until the lock is released.
	Warn func(message string)
	// Progress is called, concurrently, with the bytes read so far as a capture reads files.
	// The capture does not wait for it, so a slow callback misses intermediate values.
	Progress func(done, total int64)
	// Retention bounds the store. It is applied automatically, about once a day.
	Retention Retention
	// GCDue, if set, is called when retention is due, and must ensure that Store.GC runs soon.
	// Otherwise closing a recorder starts GC in a goroutine, which may call Warn.
	GCDue func()
	// NoWatch makes every capture scan the whole workspace. Otherwise, on Linux, a large workspace that is captured
	// a second time is watched from within this process, and another process's watcher is used where there is one.
	NoWatch bool
	// WatcherDue, if set, is called instead of watching from within this process. It suits a short-lived
	// process, and must ensure that Workspace.Watch runs in another.
	WatcherDue func(dir string)
}

// Settings determine how one workspace is recorded.
type Settings struct {
	// Include and Exclude are patterns in .gitignore's syntax. What Include matches is
	// captured whatever its size; what Exclude matches is omitted, even if it is included.
	Include, Exclude []string
	// NoSnapshots records conversations and calls without the files.
	NoSnapshots bool
	// NoPublish keeps checkpoints out of the workspace's git repository.
	NoPublish bool
	// Invalid, if set, is why the real settings cannot be read, and marks these as a safe substitute. Turns are
	// still recorded, unpublished, and can be rewound. Checkpoint, Exec, Push, Watch and imports fail with this error.
	Invalid error
}

// Store holds the history of any number of workspaces.
type Store struct {
	engine      *workspace.Store
	opts        Options
	gcScheduler gc.Scheduler
}

// Open opens the store in the directory dir, and creates it if necessary. The directory is made private to its user.
// A store that cannot be written is opened for reading; see IsReadOnly. A database that has lost its content is ErrCorrupt.
func Open(ctx context.Context, dir string, opts Options) (*Store, error) {
	if err := validateOpenArguments(dir, opts); err != nil {
		return nil, err
	}
	if store.IsReadOnlyDir(dir) {
		return openReadOnly(ctx, dir, opts)
	}
	return openWritable(dir, opts, func(dir string) (*store.DB, error) { return store.Open(ctx, dir) })
}

func validateOpenArguments(dir string, opts Options) error {
	if dir == "" {
		return workspace.Errorf(ErrInvalid, "the path of the state directory is empty")
	}
	if err := opts.Retention.Validate(); err != nil {
		return workspace.Errorf(ErrInvalid, "Options.Retention: %v", err)
	}
	return nil
}

func openReadOnly(ctx context.Context, dir string, opts Options) (*Store, error) {
	dir, err := disk.Resolve(dir)
	if err != nil {
		return nil, fmt.Errorf("open the state directory: %w", err)
	}
	db, err := store.OpenReadOnly(ctx, dir)
	if err != nil {
		return nil, err
	}
	opts.NoWatch = true
	return newStore(db, dir, opts), nil
}

// IsReadOnly reports whether the store can only be read. Whatever would change it then fails with ErrReadOnly.
func (s *Store) IsReadOnly() bool { return s.engine.DB.IsReadOnly() }

// OpenDB opens a store in a database of its own that the caller has opened, and will close.
// It must be PostgreSQL, or SQLite through github.com/ncruces/go-sqlite3/driver, and make commits durable.
// dir holds this machine's caches and locks.
func OpenDB(ctx context.Context, db *sql.DB, dir string, opts Options) (*Store, error) {
	if err := validateOpenArguments(dir, opts); err != nil {
		return nil, err
	}
	return openWritable(dir, opts, func(dir string) (*store.DB, error) { return store.Use(ctx, db, dir) })
}

func openWritable(dir string, opts Options, openDB func(dir string) (*store.DB, error)) (*Store, error) {
	dir, err := disk.Resolve(dir)
	if err != nil {
		return nil, fmt.Errorf("open the state directory: %w", err)
	}
	if err := createPrivateDirectory(dir); err != nil {
		return nil, fmt.Errorf("open the state directory: %w", err)
	}
	db, err := openDB(dir)
	if errors.Is(err, store.ErrUnsupportedDatabase) {
		return nil, workspace.WrapInvalid(err)
	}
	if err != nil {
		return nil, err
	}
	return newStore(db, dir, opts), nil
}

func newStore(db *store.DB, dir string, opts Options) *Store {
	s := &Store{opts: opts}
	engineOpts := workspace.Options{Warn: opts.Warn, Progress: opts.Progress, NoWatch: opts.NoWatch, WatcherDue: opts.WatcherDue, AfterWriterClose: s.gcScheduler.StartIfDue}
	if opts.Settings != nil {
		engineOpts.Settings = func(dir string) (workspace.Settings, error) {
			settings, err := opts.Settings(dir)
			return workspace.Settings(settings), err
		}
	}
	s.engine = workspace.NewStore(db, dir, engineOpts)
	s.gcScheduler = gc.Scheduler{Store: s.engine, Options: s.getGCOptions(), OnDue: opts.GCDue}
	return s
}

func createPrivateDirectory(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "locks"), 0o700); err != nil {
		return err
	}
	// A directory that all users share, such as /tmp, keeps its mode. The files in it are private too.
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() == 0o700 || info.Mode()&os.ModeSticky != 0 {
		return err
	}
	return os.Chmod(dir, 0o700)
}

// Close closes the store. Recorders must be closed first. It waits up to 2 seconds for a GC that a recorder started, and then cancels it.
func (s *Store) Close() error {
	s.gcScheduler.Stop()
	return s.engine.Close()
}

// Dir returns the state directory.
func (s *Store) Dir() string { return s.engine.Dir }

// Space is the disk usage of the state directory, in bytes.
type Space struct {
	// Snapshots and Conversations make up the database, which Limit bounds.
	Snapshots     int64 `json:"snapshots"`
	Conversations int64 `json:"conversations"`
	Limit         int64 `json:"limit"`
	Caches        int64 `json:"caches"`
	// Workspaces counts each workspace's snapshots, in descending order. They share their objects, so they have no size of their own.
	Workspaces []WorkspaceSpace `json:"workspaces"`
	// Forks lists the forks' directories under the state directory.
	Forks []string `json:"forks"`
}

// WorkspaceSpace counts the snapshots of one workspace.
type WorkspaceSpace struct {
	Dir       string `json:"dir"`
	Snapshots int    `json:"snapshots"`
}

// Space measures the store's disk usage.
func (s *Store) Space(ctx context.Context) (Space, error) {
	tx := s.engine.DB.Autocommit(ctx)
	databaseSize, err := tx.Size()
	if err != nil {
		return Space{}, fmt.Errorf("measure the database: %w", err)
	}
	conversationSize, err := tx.ConversationSize()
	if err != nil {
		return Space{}, fmt.Errorf("measure the conversations: %w", err)
	}
	space := Space{
		Snapshots: databaseSize - conversationSize, Conversations: conversationSize, Limit: s.Retention().MaxSize,
		Caches: measureDirectory(filepath.Join(s.Dir(), "cache")), Workspaces: []WorkspaceSpace{}, Forks: []string{},
	}
	err = tx.EachSnapshotCount(func(dir string, count int) { space.Workspaces = append(space.Workspaces, WorkspaceSpace{dir, count}) })
	if err != nil {
		return Space{}, fmt.Errorf("count the snapshots: %w", err)
	}
	slices.SortStableFunc(space.Workspaces, func(a, b WorkspaceSpace) int { return b.Snapshots - a.Snapshots })
	forksDir := fork.GetDefaultParent(s.engine)
	entries, _ := os.ReadDir(forksDir) // It is missing until the first fork.
	for _, entry := range entries {
		space.Forks = append(space.Forks, filepath.Join(forksDir, entry.Name()))
	}
	return space, nil
}

// measureDirectory sums the sizes of the files under dir, and ignores those that it cannot read.
func measureDirectory(dir string) (byteCount int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			byteCount += info.Size()
		}
		return nil
	})
	return byteCount
}
