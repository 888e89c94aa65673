package workspace

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/watch"
)

const (
	// minWatchedNameCount is the number of files and directories from which a workspace gets a watcher automatically.
	minWatchedNameCount = 300
	watcherIdleTimeout  = 30 * time.Minute
)

// watchers holds the watchers that a store runs in this process, by root directory.
type watchers struct {
	mu      sync.Mutex
	running map[string]*watcher
	// scanned holds the large workspaces that have been captured once without one.
	scanned map[string]bool
}

type watcher struct {
	*watch.Server
	index *gitrepo.IndexCache
}

func (ws *watchers) find(rootDir string) *watcher {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.running[rootDir]
}

func (ws *watchers) close() {
	ws.mu.Lock()
	running := ws.running
	ws.running = nil
	ws.mu.Unlock()
	for _, w := range running {
		w.Close()
	}
}

// Scan captures the workspace using its watcher, in this process or another, and starts one if that is due.
func (w *Workspace) Scan(ctx context.Context, pool *object.Pool, opts snapshot.CaptureOptions) (*snapshot.Capture, error) {
	s, remote := w.Store, watch.Find(w.Store.Dir, w.Dir())
	if own := s.watchers.find(w.Dir()); own != nil {
		opts.ChangeSource, opts.Index = own.Server, own.index
	} else if w.backend.isWatchable() {
		opts.ChangeSource = remote
	}
	directory := w.Directory
	if directory.Progress != nil {
		relay := startProgressRelay(directory.Progress)
		defer s.callbacks.run(relay.stop)
		directory.Progress = relay.update
	}
	capture, err := directory.Capture(ctx, pool, opts)
	if err == nil && opts.Peek {
		w.reportGitError(capture)
	}
	if err != nil || !remote.Missed || capture.Names < minWatchedNameCount || !watch.Welcome(s.Dir, w.Dir()) {
		return capture, err
	}
	if s.opts.WatcherDue == nil && !opts.Peek && s.watchers.isDue(w.Dir()) {
		_, _ = w.startWatcher(ctx, false) // Without one, the next capture scans.
	} else if s.opts.WatcherDue != nil && (!opts.Peek || !opts.CommittedTree.IsZero()) {
		s.callbacks.run(func() { s.opts.WatcherDue(w.Dir()) })
	}
	return capture, nil
}

// reportGitError warns if the workspace has a repository that git could not serve during capture.
func (w *Workspace) reportGitError(capture *snapshot.Capture) {
	if err := capture.GitError(); err != nil {
		w.Store.Warn("git cannot read the repository in %s, so snapshots hold the files but not what is staged: %v", w.Dir(), err)
	}
}

// isDue counts a capture of rootDir, and reports whether it is the second, after which more are likely.
func (ws *watchers) isDue(rootDir string) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.scanned[rootDir] {
		delete(ws.scanned, rootDir)
		return true
	}
	if ws.scanned == nil {
		ws.scanned = map[string]bool{}
	}
	ws.scanned[rootDir] = true
	return false
}

func (w *Workspace) startWatcher(ctx context.Context, dedicated bool) (*watcher, error) {
	started, ws := &watcher{index: &gitrepo.IndexCache{}}, &w.Store.watchers
	opts := watch.Options{StateDir: w.Store.Dir, Root: w.Dir(), Idle: watcherIdleTimeout, Dedicated: dedicated}
	if location, err := gitrepo.Locate(w.Dir()); err == nil {
		opts.Signals = map[string]func(){filepath.Join(location.GitDir, "index"): started.index.Changed}
	}
	var err error
	started.Server, err = watch.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.running == nil {
		ws.running = map[string]*watcher{}
	}
	ws.running[w.Dir()] = started
	go func() {
		<-started.Done()
		started.index.Close()
		ws.mu.Lock()
		defer ws.mu.Unlock()
		if ws.running[w.Dir()] == started {
			delete(ws.running, w.Dir())
		}
	}()
	return started, nil
}

// scanForWatcher scans the workspace to initialize the watcher, and records nothing. isLocked says that the caller holds the workspace lock.
func (w *Workspace) scanForWatcher(ctx context.Context, isLocked bool) error {
	objects, err := w.Store.OpenObjects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	row, err := w.LoadRow(w.Autocommit(ctx))
	if err != nil {
		return err
	}
	quiet := w.Store.NewBareWorkspace(timeline.Workspace{})
	quiet.Directory = w.Directory
	quiet.Directory.Progress = nil
	capture, err := quiet.Scan(ctx, objects.Pool, snapshot.CaptureOptions{CommittedTree: row.Scanned, Peek: true})
	if err != nil {
		return err
	}
	defer capture.Close()
	if isLocked && capture.Tree == row.Scanned { // The store holds every object that this cache refers to.
		return capture.SaveCache()
	}
	return capture.Cover()
}

// Watch runs a watcher for other processes, and calls started once they can connect. It returns nil when ctx ends,
// after watcherIdleTimeout without a capture, when the executable or the workspace is deleted, and at once if a watcher exists.
func (w *Workspace) Watch(ctx context.Context, started func()) error {
	if err := w.CheckSnapshotsEnabled(); err != nil {
		return err
	}
	own, err := w.startWatcher(ctx, true)
	if errors.Is(err, watch.ErrWatched) {
		return nil
	} else if err != nil {
		return err
	}
	defer own.Close()
	started()
	// The first scan finds the directories to watch. The watcher reports every change after the second.
	if err := w.scanForWatcher(ctx, false); err != nil {
		return err
	}
	own.WaitUntilWatched()
	if err := w.withLock(ctx, func() error { return w.scanForWatcher(ctx, true) }); err != nil {
		return err
	}
	own.Announce()
	select {
	case <-ctx.Done():
	case <-own.Done():
	}
	return nil
}
