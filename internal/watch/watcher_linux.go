package watch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/scan"
)

// watcher is a scan.ChangeSource that listens to inotify.
//
// The kernel queues a write's event before the write returns. So emptying the
// queue at each question is all it takes to know of every write that came before.
type watcher struct {
	opts Options
	// gone is called when the workspace's directory is.
	gone func()

	mu sync.Mutex
	*tree
	// queue is the tree's inotify instance. It is nil once the watcher has ended.
	queue    *os.File
	rootInfo os.FileInfo
	table    mountTable
	// signals maps the watch on a directory to the files in it that Options.Signals names.
	signals map[int32][]string
	buffer  []byte
	// instanceToken and watchQuota are its shares of the user's budgets.
	instanceToken net.Listener
	watchQuota    watchQuota
	// lastUsed is the time of the last call of Since or Cover.
	lastUsed time.Time
}

func newWatcher(opts Options, gone func()) (*watcher, error) {
	instanceToken, err := takeInstanceToken()
	if err != nil {
		return nil, err
	}
	table, err := openMountTable()
	if err != nil {
		return nil, errors.Join(err, instanceToken.Close())
	}
	w := &watcher{
		opts: opts, gone: gone, table: table, buffer: make([]byte, 64<<10),
		instanceToken: instanceToken, watchQuota: watchQuota{pool: readTokenPool("watches")},
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.start(cmp.Or(opts.Budget, math.MaxInt32)); err != nil {
		table.close()
		return nil, errors.Join(err, instanceToken.Close())
	}
	go w.serveReleaseRequests()
	return w, nil
}

func hasInstanceLeft() bool {
	token, err := takeInstanceToken()
	if err != nil {
		return false
	}
	defer token.Close()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	return err == nil && unix.Close(fd) == nil
}

// start begins with no watches and a new journal, in which no earlier cursor is valid.
func (w *watcher) start(budget int) (err error) {
	if err := Supports(w.opts.Root); err != nil {
		return err
	}
	t := &tree{
		root: w.opts.Root, budget: budget, quota: &w.watchQuota, directoryMask: directoryMaskFor(w.opts.Root), journal: newJournal(),
		watches: map[int32]*node{}, unwatched: map[string]bool{}, crowded: map[string]int{},
	}
	if w.rootInfo, err = os.Lstat(t.root); err != nil {
		return err
	}
	if t.mounts, err = mountPointsIn(t.root); err != nil {
		return err
	}
	if t.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return fmt.Errorf("start inotify: %w; fs.inotify.max_user_instances may be too low", err)
	}
	w.tree, w.queue, w.signals = t, os.NewFile(uintptr(t.fd), "inotify"), map[int32][]string{}
	for path := range w.opts.Signals {
		if watch, err := unix.InotifyAddWatch(t.fd, filepath.Dir(path), nameEvents); err == nil {
			w.signals[int32(watch)] = append(w.signals[int32(watch)], path)
		}
	}
	go w.listen(w.queue)
	return nil
}

// restart gives up all that the watcher knows, so that the next scan is a full one.
func (w *watcher) restart(budget int) {
	_ = w.queue.Close()
	w.watchQuota.shrinkTo(0)
	if w.queue = nil; w.start(budget) != nil {
		go w.gone()
	}
}

func (w *watcher) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.table.close(); w.queue != nil {
		_ = w.queue.Close()
	}
	w.queue, w.tree = nil, &tree{}
	w.watchQuota.shrinkTo(0)
	_ = w.instanceToken.Close()
}

// listen keeps the kernel's queue from filling between questions. It ends when queue is closed.
func (w *watcher) listen(queue *os.File) {
	raw, err := queue.SyscallConn()
	for err == nil {
		err = raw.Read(func(fd uintptr) bool {
			waiting, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
			return waiting > 0
		})
		time.Sleep(5 * time.Millisecond) // Events come in bursts.
		w.mu.Lock()
		w.drain()
		w.mu.Unlock()
	}
}

// drain takes in every event that is queued now. Under a flood of later ones it still returns.
func (w *watcher) drain() {
	if w.queue == nil {
		return
	}
	const maxUnwatched = 1 << 18
	waiting, err := unix.IoctlGetInt(w.fd, unix.TIOCINQ)
	for waiting > 0 && err == nil {
		var read int
		if read, err = unix.Read(w.fd, w.buffer); err == nil {
			waiting, err = waiting-read, w.dispatch(w.buffer[:read])
		}
	}
	if w.exhausted {
		w.restart(len(w.watches) / 2) // Other programs need some too.
	} else if err != nil || len(w.unwatched) > maxUnwatched {
		w.restart(w.budget)
	}
}

var errEventsLost = errors.New("events were lost")

func (w *watcher) dispatch(events []byte) error {
	for len(events) > 0 {
		watch, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
		events = events[end:]
		n := w.watches[watch]
		if mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0 || n != nil && n == w.rootNode && name == "" && mask&unix.IN_ATTRIB == 0 {
			return errEventsLost
		}
		if n != nil {
			w.handle(n, name, mask)
		}
		for _, path := range w.signals[watch] {
			if filepath.Base(path) == name {
				go w.opts.Signals[path]()
			}
		}
	}
	return nil
}

// checkGround restarts the watcher after changes of which inotify says nothing: a mount in
// the workspace, or another directory at its path.
func (w *watcher) checkGround() {
	if now, err := os.Lstat(w.root); err != nil || !os.SameFile(now, w.rootInfo) {
		w.restart(w.budget)
	} else if w.table.changed() {
		w.journal.add("") // The last scan may have seen a mount that has gone again.
		w.checkMounts()
	}
}

func (w *watcher) checkMounts() {
	if mounts, err := mountPointsIn(w.root); err != nil || !maps.Equal(mounts, w.mounts) {
		w.restart(w.budget)
	}
}

// Since implements scan.ChangeSource.
func (w *watcher) Since(cursor scan.Cursor) (scan.Cursor, []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastUsed = time.Now()
	if w.drain(); w.queue != nil {
		w.checkGround()
	}
	// Watching a whole large tree takes longer than scanning it, so that is not waited for.
	if w.queue == nil || !w.watchPendingDirs() {
		return scan.Cursor{}, allPaths
	}
	w.renewFiles()
	w.watchQuota.shrinkTo(len(w.watches))
	w.round++
	return w.journal.since(cursor)
}

// watchPendingDirs watches pending directories for a few milliseconds, and reports whether none is left.
func (w *watcher) watchPendingDirs() bool {
	for end := time.Now().Add(4 * time.Millisecond); len(w.pendingDirs) > 0 && time.Now().Before(end); {
		w.watchNext()
	}
	return len(w.pendingDirs) == 0
}

// Cover implements scan.ChangeSource. The watches begin in the background.
func (w *watcher) Cover(directories []string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastUsed = time.Now()
	if w.drain(); w.queue == nil {
		return os.ErrClosed
	}
	if fresh := slices.DeleteFunc(slices.Clone(directories), w.isWatchedDirectory); len(fresh) > 0 {
		w.checkMounts() // A mount point moves with a directory above it, and that raises no flag.
		w.pendingDirs = append(w.pendingDirs, fresh...)
		go w.WaitUntilWatched()
	}
	return nil
}

// WaitUntilWatched returns once every directory given to Cover is watched.
func (w *watcher) WaitUntilWatched() {
	for done := false; !done; time.Sleep(50 * time.Microsecond) { // The pause lets a question in.
		w.mu.Lock()
		w.drain()
		done = w.queue == nil || w.watchPendingDirs()
		w.mu.Unlock()
	}
}
