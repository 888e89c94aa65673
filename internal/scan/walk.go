package scan

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
)

// walkQueue hands directories to the walkers, and tells them when none is left to come.
type walkQueue struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting []*directory
	busy    int
	err     error
}

func (q *walkQueue) next() *directory {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 && q.busy > 0 && q.err == nil {
		q.changed.Wait()
	}
	if len(q.waiting) == 0 || q.err != nil {
		return nil
	}
	f := q.waiting[len(q.waiting)-1]
	q.waiting, q.busy = q.waiting[:len(q.waiting)-1], q.busy+1
	return f
}

func (q *walkQueue) done(f *directory, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, sub := range f.subs {
		if sub.zone != ignored { // The walker has been through those already.
			q.waiting = append(q.waiting, sub)
		}
	}
	if q.busy--; q.err == nil {
		q.err = err
	}
	q.changed.Broadcast()
}

// walker is one goroutine's share of the walk.
type walker struct {
	*scanner
	// scratch is reused from directory to directory, so an unchanged one costs no memory.
	scratch    []item
	candidates []candidate
	// skippedAsClean is what the items that were skipped take of the budget.
	skippedAsClean int64
}

// walk walks the workspace, and leaves out the ignored files that do not fit the budget.
func (s *scanner) walk(ctx context.Context, start directory) (*directory, error) {
	root := new(start)
	queue := &walkQueue{waiting: []*directory{root}}
	queue.changed.L = &queue.mu
	walkers := make([]walker, parallel.Workers())
	var group sync.WaitGroup
	for i := range walkers {
		w := &walkers[i]
		w.scanner = s
		group.Go(func() {
			for f := queue.next(); f != nil; f = queue.next() {
				queue.done(f, errors.Join(ctx.Err(), w.walkDirectory(f)))
			}
		})
	}
	group.Wait()
	var candidates []candidate
	var skippedAsClean int64
	for _, w := range walkers {
		candidates, skippedAsClean, s.itemBuffer = append(candidates, w.candidates...), skippedAsClean+w.skippedAsClean, w.scratch
	}
	if queue.err != nil || spendBudget(candidates, skippedAsClean) {
		return root, queue.err
	}
	s.thorough = true
	return s.walk(ctx, start)
}

// walkDirectory visits a directory that is not ignored as a whole, and sizes up what it holds that is.
func (w *walker) walkDirectory(f *directory) error {
	if err := w.scanDirectory(f, math.MaxInt); err != nil {
		return err
	}
	for i := range f.items {
		it := &f.items[i]
		if it.skippedAsClean || !it.IsIgnored() || it.decision&matchesInclude != 0 {
			continue
		}
		if it.sub == nil {
			w.candidates = append(w.candidates, candidate{f, i, it.Size})
		} else if it.sub.zone == ignored {
			left := allowance{maxIgnoredFiles, maxIgnoredFiles, maxIgnoredSize}
			if err := w.walkIgnored(it.sub, &left); err != nil {
				return err
			}
			if left.exceeded() {
				it.sub.giveUp(object.Omit(object.IgnoredTooLarge))
			} else {
				w.candidates = append(w.candidates, candidate{f, i, maxIgnoredSize - left.bytes})
			}
		}
	}
	return nil
}

// allowance is what an ignored directory may still hold.
type allowance struct {
	files, directories int
	bytes              int64
}

func (a *allowance) exceeded() bool { return a.files < 0 || a.directories < 0 || a.bytes < 0 }

// walkIgnored walks an ignored directory and stops as soon as it proves too large.
func (w *walker) walkIgnored(f *directory, left *allowance) error {
	if err := w.scanDirectory(f, left.files+left.directories); errors.Is(err, errTooMany) {
		left.files = -1
		return nil
	} else if err != nil {
		return err
	}
	left.directories -= len(f.subs)
	for _, it := range f.items {
		if it.HasContent() && it.decision&matchesInclude == 0 {
			left.files, left.bytes = left.files-1, left.bytes-it.Size
		}
	}
	for _, sub := range f.subs {
		if left.exceeded() {
			break
		}
		if err := w.walkIgnored(sub, left); err != nil {
			return err
		}
	}
	return nil
}

var errTooMany = errors.New("too many names")

// scanDirectory stats and classifies the entries of one directory, of which there may be at most limit.
func (w *walker) scanDirectory(f *directory, limit int) error {
	dir, err := w.root.Sub(cmpOrDot(f.path))
	if err != nil {
		return f.failed(err)
	}
	defer dir.Close()
	f.racy = f.fileStat.Racy(w.started) || f.fileStat.Ctime == 0 // Without a ctime, an mtime that was put back hides a change.
	// A directory in which the change source has seen a change is sure to be rebuilt, so its items get memory of their own at once.
	keep := f.dirty != nil && !f.dirty.isAllDirty
	var items []item
	if keep {
		items = f.old.items(nil)
	} else {
		items = f.old.items(w.scratch[:0])
		w.scratch = items
	}
	same := f.old.sound() && !f.old.racy() && f.old.fileStat() == f.fileStat
	if !same {
		names, err := dir.Names(limit)
		if err != nil {
			return f.failed(err)
		}
		items = relist(items, names)
	}
	if len(items) > limit {
		return errTooMany
	}
	unchanged, err := w.examine(f, dir, items)
	if !same || keep {
		f.items = items
	} else if !unchanged {
		f.items = append(make([]item, 0, len(items)), items...)
	}
	return err
}

func cmpOrDot(path string) string {
	if path == "" {
		return "."
	}
	return path
}

// relist returns an item for each name, sorted, keeping what was known of it.
func relist(known []item, names []string) []item {
	slices.Sort(names)
	items := make([]item, 0, len(names))
	for _, name := range slices.Compact(names) {
		for len(known) > 0 && known[0].Name < name {
			known = known[1:]
		}
		if len(known) > 0 && known[0].Name == name {
			items = append(items, known[0])
		} else {
			items = append(items, item{Item: Item{Name: name}})
		}
	}
	return items
}

func findItem(items []item, name string) *item {
	i, found := slices.BinarySearchFunc(items, name, func(it item, name string) int { return strings.Compare(it.Name, name) })
	if !found {
		return nil
	}
	return &items[i]
}

// examine brings the items up to date, and reports whether the directory's record can stand as it is.
func (w *walker) examine(f *directory, dir disk.Dir, items []item) (unchanged bool, err error) {
	if err := w.adoptRules(f, dir, items); err != nil {
		return false, err
	}
	sameRules := f.old.sound() && f.old.rulesKey() == f.rulesKey()
	unchanged = sameRules
	for i := range items {
		it := &items[i]
		if !sameRules {
			it.decision = 0
		} else if it.skippedAsClean = w.canSkip(f, it); it.skippedAsClean {
			w.skippedAsClean += it.ignoredSize()
			continue
		}
		was := it.Item
		if err := w.refresh(f, dir, it); err != nil {
			return false, err
		}
		unchanged = unchanged && it.Item == was && !it.unread && !it.IsIgnored() // An ignored item still has the budget to pass.
	}
	return unchanged, nil
}

// failed turns an error that is this directory's alone into an omission, and returns any other.
func (f *directory) failed(err error) error {
	instead, err := standIn(f.path, err)
	f.giveUp(instead)
	return err
}

// standIn says what to record for a path that could not be read. An error that
// says nothing lasting about the path, such as a failing disk, fails the scan.
func standIn(path string, err error) (object.Entry, error) {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return object.Entry{}, nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENAMETOOLONG):
		return object.Omit(object.Unreadable), nil
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.EINVAL),
		errors.Is(err, syscall.ENXIO), errors.Is(err, errReplaced):
		return object.Omit(object.Unsteady), nil
	}
	return object.Entry{}, fmt.Errorf("read %s: %w", cmpOrDot(path), err)
}
