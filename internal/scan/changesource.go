package scan

import "strings"

// Cursor is a position in one ChangeSource's journal. The zero Cursor is invalid.
type Cursor struct{ ChangeSource, Position uint64 }

// A ChangeSource watches a workspace, so that a scan need look only where something may have changed.
type ChangeSource interface {
	// Since returns the current cursor and the dirty paths: those at or below which something may have
	// changed after the given cursor. The empty path stands for the whole workspace.
	Since(Cursor) (current Cursor, dirtyPaths []string)
	// Cover asks it to watch these directories, each listed before those in it. One that it was not
	// watching yet counts as changed. If Cover fails, no Cursor is valid for them.
	Cover(directories []string) error
}

// dirtyTree is a trie of the paths below a directory that a scan must read. A nil dirtyTree is empty.
type dirtyTree struct {
	isAllDirty bool
	children   map[string]*dirtyTree
}

func (d *dirtyTree) child(name string) *dirtyTree {
	if d == nil || d.isAllDirty {
		return d
	}
	return d.children[name]
}

func (d *dirtyTree) add(path string) {
	for path != "" && !d.isAllDirty {
		var name string
		if name, path, _ = strings.Cut(path, "/"); d.children == nil {
			d.children = map[string]*dirtyTree{}
		}
		if d.children[name] == nil {
			d.children[name] = &dirtyTree{}
		}
		d = d.children[name]
	}
	d.isAllDirty, d.children = true, nil
}

// findDirtyPaths returns the paths that may have changed since the cached scan, and records this scan's cursor in the cache.
func (s *scanner) findDirtyPaths() *dirtyTree {
	if s.ChangeSource == nil {
		return &dirtyTree{isAllDirty: true}
	}
	last, hidden := s.Cache.last, s.Tracker.HiddenRulesKey()
	now, dirtyPaths := s.ChangeSource.Since(last.cursor)
	s.Cache.next.cursor, s.Cache.next.hidden = now, hidden
	root := &dirtyTree{isAllDirty: hidden != last.hidden}
	for _, path := range dirtyPaths {
		root.add(path)
	}
	for path := range s.ForceRead {
		root.add(path)
	}
	return root
}

// canSkip reports whether the cache is valid for it and everything below it. The directory's rules must not have changed.
func (s *scanner) canSkip(f *directory, it *item) bool {
	if f.dirty.child(it.Name) != nil || f.zone == ignored { // An ignored directory is measured as a whole.
		return false
	}
	traits := it.traits()
	return traits&volatile == 0 && (traits&indexed == 0 || f.nested == nil && !s.thorough && s.indexKey() == s.Cache.last.index)
}
