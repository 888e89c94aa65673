package fleet

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/belay/belay"
)

// directories are a worker's copies of sessions' files. One stays for a while after its run, since a
// session that comes back finds its dependencies installed. The store has all that cannot be made again.
type directories struct {
	store   *belay.Store
	rootDir string

	mu   sync.Mutex
	byID map[int64]*directory
}

type directory struct {
	// Checkout belongs to whoever has acquired the directory.
	belay.Checkout
	// evict and released are set while it is acquired.
	evict    context.CancelCauseFunc
	released chan struct{}
	used     time.Time
}

// newDirectories deletes the directories of the worker that used rootDir before.
func newDirectories(store *belay.Store, rootDir string) (*directories, error) {
	err := os.MkdirAll(rootDir, 0o700)
	if err == nil {
		rootDir, err = filepath.Abs(rootDir)
	}
	if err == nil {
		rootDir, err = filepath.EvalSymlinks(rootDir)
	}
	if err != nil {
		return nil, err
	}
	stale, err := os.ReadDir(rootDir)
	for _, entry := range stale {
		if _, parseErr := strconv.ParseUint(entry.Name(), 10, 63); parseErr == nil && entry.IsDir() { // A checkout is named by its session's id.
			err = errors.Join(err, store.Discard(belay.Checkout{Dir: filepath.Join(rootDir, entry.Name()), Overwrite: true}))
		}
	}
	return &directories{store: store, rootDir: rootDir, byID: map[int64]*directory{}}, err
}

// acquire gives a run the session's directory, until it calls release. Temporal hands a worker a session
// that it is running only if it has given up on that run, so that run is stopped first.
func (f *directories) acquire(id int64, stop context.CancelCauseFunc) *directory {
	f.mu.Lock()
	defer f.mu.Unlock()
	for {
		acquired := f.byID[id]
		if acquired == nil {
			acquired = &directory{Checkout: belay.Checkout{Dir: filepath.Join(f.rootDir, strconv.FormatInt(id, 10)), Overwrite: true}}
			f.byID[id] = acquired
		}
		released := acquired.released
		if released == nil {
			acquired.evict, acquired.released = stop, make(chan struct{})
			return acquired
		}
		acquired.evict(belay.ErrFenced)
		f.mu.Unlock()
		<-released
		f.mu.Lock()
	}
}

func (f *directories) release(acquired *directory) {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(acquired.released)
	acquired.evict, acquired.released, acquired.used = nil, nil, time.Now()
}

// discardIdle deletes the directories that no run has used for a while.
func (f *directories) discardIdle(idle time.Duration) {
	found := map[int64]*directory{}
	f.mu.Lock()
	for id, candidate := range f.byID {
		if candidate.released == nil && time.Since(candidate.used) > idle {
			found[id], candidate.evict, candidate.released = candidate, func(error) {}, make(chan struct{})
		}
	}
	f.mu.Unlock()
	for id, unused := range found {
		if err := f.store.Discard(unused.Checkout); err != nil {
			slog.Warn("a session's directory could not be deleted", "error", err)
		}
		f.mu.Lock()
		delete(f.byID, id)
		f.mu.Unlock()
		f.release(unused)
	}
}
