package watch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/object"
)

const (
	// IN_MASK_CREATE refuses an inode that is watched already under another path, which so stays dirty.
	anyWatch    = unix.IN_DONT_FOLLOW | unix.IN_MASK_CREATE | unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	writeEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	nameEvents  = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	// A directory's watch reports a write only if it was made through that directory, and says nothing when a file
	// in it gains a hard link elsewhere. So each file has a watch too. That ends with its first event,
	// which keeps a busy file from costing anything until the next scan.
	directoryWatch = anyWatch | nameEvents | unix.IN_ONLYDIR
	fileWatch      = anyWatch | writeEvents | unix.IN_ONESHOT
)

// node is a watched file or directory.
type node struct {
	parent *node
	name   string
	watch  int32
	// children is nil for a file.
	children map[string]*node
	// round is the one in which a directory's watch began.
	round uint32
}

func (n *node) path() string {
	if n.parent == nil {
		return ""
	}
	return object.Join(n.parent.path(), n.name)
}

// tree is the watches of one inotify instance.
//
// A path is reported clean only while it and every directory above it are watched. Whatever gains or
// loses its watch goes into the journal, and does so after the new watch has begun.
type tree struct {
	fd       int
	root     string
	rootNode *node
	watches  map[int32]*node
	// budget bounds this tree's watches, and quota those of all the user's trees together.
	budget int
	quota  *watchQuota
	// directoryMask is what a directory's watch reports.
	directoryMask uint32
	// mounts holds the mount points in the workspace, which are never watched.
	mounts map[string]bool

	journal journal
	// round counts the cursors issued.
	round uint32
	// pendingDirs lists the directories that are yet to be watched, each before those in it.
	pendingDirs []string
	// unwatched holds the files in watched directories that lack a watch.
	unwatched map[string]bool
	// crowded holds the number of files in each directory that did not fit the budget.
	crowded map[string]int
	// exhausted says that the user has no watches left.
	exhausted bool
}

func (t *tree) find(path string) *node {
	n := t.rootNode
	for path != "" && n != nil {
		var name string
		name, path, _ = strings.Cut(path, "/")
		n = n.children[name]
	}
	return n
}

func (t *tree) isWatchedDirectory(path string) bool {
	n := t.find(path)
	return n != nil && n.children != nil
}

// reserveWatches reports whether watchCount more watches may be added.
func (t *tree) reserveWatches(watchCount int) bool {
	total := len(t.watches) + watchCount
	return total <= t.budget && t.quota.reserve(total)
}

var errLeftAlone = errors.New("over the budget, or a mount point")

func (t *tree) add(parent *node, path string, mask uint32) (*node, error) {
	if t.exhausted || t.mounts[path] || !t.reserveWatches(1) {
		return nil, errLeftAlone
	}
	watch, err := unix.InotifyAddWatch(t.fd, t.root+"/"+path, mask)
	if err != nil {
		t.exhausted = errors.Is(err, unix.ENOSPC)
		return nil, err
	}
	_, name := object.Split(path)
	n := &node{parent: parent, name: strings.Clone(name), watch: int32(watch), round: t.round}
	if t.watches[n.watch] = n; parent == nil {
		t.rootNode = n
	} else {
		parent.children[n.name] = n
	}
	return n, nil
}

// drop ends the watches at and below a node, which may be nil.
func (t *tree) drop(n *node) {
	if n == nil {
		return
	}
	for _, child := range n.children {
		t.drop(child)
	}
	_, _ = unix.InotifyRmWatch(t.fd, uint32(n.watch)) // The kernel may have ended it already.
	if delete(t.watches, n.watch); n.parent == nil {
		t.rootNode = nil
	} else {
		delete(n.parent.children, n.name)
	}
}

// watchNext watches the first pending directory.
func (t *tree) watchNext() {
	path := t.pendingDirs[0]
	t.pendingDirs = t.pendingDirs[1:]
	var parent *node
	if dir, _ := object.Split(path); path != "" {
		if parent = t.find(dir); parent == nil || parent.children == nil {
			return // The journal has a directory above it.
		}
	}
	if t.isWatchedDirectory(path) {
		return
	}
	t.drop(t.find(path))
	t.watchDirectory(parent, path)
	if parent == nil || parent.round != t.round { // Otherwise no cursor lies between the parent's entry and now.
		t.journal.add(path)
	}
}

// watchDirectory watches a directory with its files, or else leaves it unwatched.
func (t *tree) watchDirectory(parent *node, path string) {
	if !t.reserveWatches(1 + t.crowded[path]) {
		return
	}
	directory, err := t.add(parent, path, t.directoryMask)
	if err != nil {
		return
	}
	files, err := filesIn(filepath.Join(t.root, path))
	if err != nil || !t.reserveWatches(len(files)) {
		t.crowded[path] = len(files)
		t.drop(directory)
		return
	}
	directory.children = make(map[string]*node, len(files))
	for _, file := range files {
		t.watchFile(directory, object.Join(path, file.Name()))
	}
}

func filesIn(path string) ([]os.DirEntry, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	return slices.DeleteFunc(entries, os.DirEntry.IsDir), err
}

func (t *tree) watchFile(directory *node, path string) {
	if _, err := t.add(directory, path, fileWatch); err == nil || errors.Is(err, unix.ENOENT) {
		delete(t.unwatched, path)
	} else {
		t.unwatched[path] = true
	}
}

// renewFiles watches the files that have changed or appeared. Those that it cannot watch stay dirty.
func (t *tree) renewFiles() {
	for path := range t.unwatched {
		dir, name := object.Split(path)
		if directory := t.find(dir); directory != nil && directory.children != nil && directory.children[name] == nil {
			t.watchFile(directory, path)
		} else {
			delete(t.unwatched, path)
		}
		t.journal.add(path)
	}
}

// handle takes in an event of the watch on n. name is empty if the event is about n itself.
func (t *tree) handle(n *node, name string, mask uint32) {
	path, subject, isDirectory := n.path(), n, n.children != nil
	if name != "" {
		path, subject, isDirectory = object.Join(path, name), n.children[name], mask&unix.IN_ISDIR != 0
	}
	if !isDirectory || mask&unix.IN_ATTRIB == 0 {
		t.drop(subject)
	}
	if isDirectory {
		delete(t.crowded, path)
		delete(t.unwatched, path)
		t.journal.add(path)
	} else {
		t.unwatched[path] = true
	}
}
