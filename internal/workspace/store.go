package workspace

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// Options configure a Store. The root package's Options documents the fields that it shares.
type Options struct {
	Settings   func(dir string) (Settings, error)
	Warn       func(message string)
	Progress   func(done, total int64)
	NoWatch    bool
	WatcherDue func(dir string)
	// AfterWriterClose, if set, is called once the writer of a session that does not roam has released its lock.
	AfterWriterClose func()
}

// Store is an open database together with this machine's state directory.
type Store struct {
	DB *store.DB
	// Dir is the state directory. It holds locks and caches, and the database unless the caller supplied one.
	Dir string

	opts      Options
	watchers  watchers
	callbacks callbackQueue
}

// NewStore returns a Store that owns db. dir is the resolved path of the state directory.
func NewStore(db *store.DB, dir string, opts Options) *Store {
	s := &Store{DB: db, Dir: dir, opts: opts}
	db.SetTreeSource(s.FindCachedTree)
	if db.IsRecreated() {
		s.Warn("%s was deleted from %s, so all earlier history is lost; an empty store has been created", store.FileName, dir)
	}
	return s
}

// Close stops this process's watchers and closes the database.
func (s *Store) Close() error {
	s.watchers.close()
	return s.DB.Close()
}

// Warn passes the formatted message to Options.Warn, once no Tx of this store is open.
func (s *Store) Warn(format string, args ...any) {
	if s.opts.Warn != nil {
		message := fmt.Sprintf(format, args...)
		s.callbacks.run(func() { s.opts.Warn(message) })
	}
}

// GetLock returns the file lock of that name. Locks are acquired in this order:
// a session's, a workspace's (a fork's before its origin's), the objects lock.
func (s *Store) GetLock(name string) disk.Lock {
	return disk.NewLock(filepath.Join(s.Dir, "locks", name))
}

// GetSessionLock returns the lock that the writer of the session with that id holds.
func (s *Store) GetSessionLock(id int64) disk.Lock { return s.GetLock(fmt.Sprint("session-", id)) }

// GetWorkspaceLock returns the lock of the workspace whose root directory has that HashPath.
func (s *Store) GetWorkspaceLock(pathHash string) disk.Lock {
	return s.GetLock("workspace-" + pathHash)
}

// GetObjectsLock returns the lock that is shared while relying on stored objects, and exclusive while deleting any.
func (s *Store) GetObjectsLock() disk.Lock { return s.GetLock("objects") }

// GetCacheDir returns the directory of this machine's caches for the workspace at rootDir.
func (s *Store) GetCacheDir(rootDir string) string {
	return filepath.Join(s.Dir, "cache", HashPath(rootDir))
}

// HashPath returns the key of a directory's files in the state directory.
func HashPath(path string) string { return fmt.Sprintf("%.20s", object.Sum([]byte(path))) }

// FindCachedTree returns the encoded tree with that hash, if any workspace's stat cache can rebuild it.
func (s *Store) FindCachedTree(hash object.Hash) ([]byte, bool) {
	return snapshot.FindCachedTree(filepath.Join(s.Dir, "cache"), hash)
}

// WithBatch calls fn while no object can be deleted. Objects that fn adds and does not flush are discarded.
func (s *Store) WithBatch(ctx context.Context, fn func(*store.Batch) error) error {
	lock, batch := s.GetObjectsLock(), s.DB.NewBatch(ctx)
	defer batch.Close()
	if err := lock.Share(ctx); err != nil {
		return err
	}
	defer lock.Release()
	return fn(batch)
}

// ObjectReader gives access to the store's objects without changing any. It must be closed.
type ObjectReader struct {
	*object.Pool
	Close func()
}

// OpenObjects shares the objects lock until the returned reader is closed.
func (s *Store) OpenObjects(ctx context.Context) (ObjectReader, error) {
	lock := s.GetObjectsLock()
	if err := lock.Share(ctx); err != nil {
		return ObjectReader{}, err
	}
	batch := s.DB.NewScratch(ctx)
	return ObjectReader{object.NewPool(batch), func() { batch.Close(); lock.Release() }}, nil
}

// LoadSnapshot returns the current row of the point with that id and name, if it still has its files. The caller shares the objects lock.
func LoadSnapshot(tx store.Tx, id int64, name string) (timeline.Point, error) {
	row, err := tx.Point(id)
	if err == nil && row.Tree.IsZero() {
		err = Errorf(ErrRefused, "%s holds no files: none were captured, or retention has dropped them", name)
	}
	return row, DescribeNotFound(err, "there is no point %q", name)
}
