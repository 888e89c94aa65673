// Package scan turns a workspace's files into a snapshot tree, reading only the files for which its stat cache is invalid.
//
// A scan has four phases: walk the directories in parallel, choose which ignored
// files fit the budget, read the files that changed, and rebuild the trees above them.
package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
)

// The limits on what a snapshot holds. Include patterns lift them.
const (
	MaxFileSize = 100 << 20
	// An ignored file, or a directory that is ignored as a whole, is captured only within these.
	maxIgnoredFiles = 500
	maxIgnoredSize  = 16 << 20
	ignoredBudget   = 64 << 20
)

// Tracker says what git's index holds.
type Tracker interface {
	// Tracks and TracksBelow are asked only about paths that would otherwise be ignored or left out.
	Tracks(path string) bool
	TracksBelow(dir string) bool
	// HiddenRules returns dir's ignore file if a sparse checkout keeps it off the disk, and otherwise a zero id.
	HiddenRules(dir string) (id object.Hash, text func() ([]byte, error))
	// Key changes whenever an answer of Tracks or TracksBelow does, and HiddenRulesKey one of HiddenRules.
	Key() uint64
	HiddenRulesKey() uint64
}

// Request describes one scan.
type Request struct {
	Root    string
	Rules   Rules
	Tracker Tracker
	Cache   *Cache
	Pool    *object.Pool
	// ReadNestedIndex, if set, returns the index of the repository at dir. It is called concurrently.
	ReadNestedIndex func(dir string) PathIndex
	// ChangeSource, if set, lets the scan skip the paths that are not dirty.
	ChangeSource ChangeSource
	// Recall, if set, gives the state of a file that the pool is known to hold, which is then not read.
	Recall func(path string, fileStat disk.FileStat) (object.Entry, bool)
	// HashOnly leaves files' contents out of the pool. The cache must not be saved after such a scan.
	HashOnly bool
	// ForceRead holds paths that are read whatever the cache says.
	ForceRead map[string]bool
	// Progress, if set, is called concurrently as files are read.
	Progress func(done, total int64)
}

// Skipped is something that a snapshot leaves out.
type Skipped struct {
	Path   string
	Reason object.Reason
}

// Result is a finished scan.
type Result struct {
	Tree object.Hash
	// Root lists the root directory through Cache.List.
	Root    Item
	Skipped []Skipped
	// Rules changes whenever an ignore rule does.
	Rules object.Hash
	// Names counts the files, links and directories.
	Names int64
	// Visited lists the directories that were looked at, each before those in it, if there was a change source.
	Visited []string
}

// Item is one name in a directory. It is valid until the cache is closed.
type Item struct {
	Name string
	object.Entry
	// FileStat is a file's or link's. Racy says that an equal FileStat does not prove equal content.
	FileStat disk.FileStat
	Racy     bool

	decision decision
	// record is where a directory's own record starts in the cache.
	record  int64
	summary summary
}

// item is an Item while it is being scanned.
type item struct {
	Item
	// unread marks a file whose content is not known yet.
	unread bool
	// skippedAsClean marks one that the scan has skipped.
	skippedAsClean bool
	sub            *directory
}

// omitItem drops all that is known of the item but its name.
func (it *item) omitItem(reason object.Reason) {
	*it = item{Item: Item{Name: it.Name, Entry: object.Omit(reason), decision: it.decision}}
}

// directory is one directory of the walk.
type directory struct {
	path  string
	zone  zone
	rules *ruleSet
	dirty *dirtyTree
	// nested is the innermost nested repository that the directory is in, or nil.
	nested *nestedRepository
	// old is the directory's record from the last scan, if there is a sound one.
	old      record
	fileStat disk.FileStat
	racy     bool
	// ownsRules says that the directory has a .gitignore.
	ownsRules bool

	// items is nil if the directory's own entries are all as old has them, and none needs a second look.
	items []item
	subs  []*directory
	// unusable, if set, replaces the directory in its parent. It is Absent if the directory has vanished.
	unusable *object.Entry

	hash    object.Hash
	record  int64
	summary summary
}

// candidate is an ignored file or directory that is small enough, and now competes for the budget.
type candidate struct {
	parent *directory
	index  int
	size   int64
}

type scanner struct {
	Request
	root     disk.Dir
	started  time.Time
	patterns patterns
	result   Result
	indexKey func() uint64
	// thorough says that every ignored file must be seen, since some will not fit the budget.
	thorough bool
	// The buffers are reused from directory to directory as trees are built.
	treeBuffer []byte
	itemBuffer []item
}

// Run scans the workspace. The new objects are in req.Pool, and the new cache records in req.Cache.
func Run(ctx context.Context, req Request) (Result, error) {
	root, err := disk.OpenDir(req.Root)
	if err != nil {
		return Result{}, err
	}
	defer root.Close()
	s := &scanner{Request: req, root: root, started: time.Now(), patterns: compilePatterns(req.Rules), indexKey: sync.OnceValue(req.Tracker.Key)}
	start := directory{rules: baseRules(req.Rules), old: req.Cache.root(), dirty: s.findDirtyPaths()}
	if start.fileStat, err = root.Stat("."); err != nil {
		return Result{}, err
	}
	rootDir, err := s.walk(ctx, start)
	if err != nil {
		return Result{}, err
	}
	if rootDir.unusable != nil {
		return Result{}, fmt.Errorf("%s cannot be read", req.Root)
	}
	if err := s.readFiles(ctx, rootDir); err != nil {
		return Result{}, err
	}
	if err := s.build(rootDir); err != nil {
		return Result{}, err
	}
	s.result.Tree, s.result.Names = rootDir.hash, rootDir.summary.names
	s.result.Rules = object.Sum(le.AppendUint64(start.rules.id[:], rootDir.summary.rules))
	s.result.Root = Item{Entry: object.Entry{Kind: object.Dir, Hash: rootDir.hash}, record: rootDir.record}
	if s.ChangeSource != nil && rootDir.summary.traits&indexed != 0 {
		s.Cache.next.index = s.indexKey()
	}
	err = s.listOmitted("", s.result.Root)
	slices.SortFunc(s.result.Skipped, func(a, b Skipped) int { return strings.Compare(a.Path, b.Path) })
	return s.result, err
}

// spendBudget keeps the smallest candidates and leaves out those that no longer fit.
// It cannot, and reports false, if some do not fit and part of the budget is taken by files that the walk skipped.
func spendBudget(candidates []candidate, skippedAsClean int64) bool {
	total := skippedAsClean
	for _, c := range candidates {
		total += c.size
	}
	if total <= ignoredBudget || skippedAsClean > 0 {
		return total <= ignoredBudget
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		if a.size != b.size {
			return cmp.Compare(a.size, b.size)
		}
		return cmp.Or(strings.Compare(a.parent.path, b.parent.path), cmp.Compare(a.index, b.index))
	})
	var spent int64
	for _, c := range candidates {
		if spent += c.size; spent > ignoredBudget {
			it := &c.parent.items[c.index]
			if it.sub != nil {
				it.sub.giveUp(object.Omit(object.IgnoredOverBudget))
			} else {
				it.omitItem(object.IgnoredOverBudget)
			}
		}
	}
	return true
}

func (f *directory) giveUp(instead object.Entry) { f.unusable, f.items, f.subs = &instead, nil, nil }
