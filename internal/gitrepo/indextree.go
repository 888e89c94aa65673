package gitrepo

import (
	"slices"
	"strings"
)

// Directory is the part of the index below one directory. It reads entries only when asked, so
// walking to a few paths costs little however large the index is. It is not safe for concurrent use.
type Directory struct {
	*directoryView
	// prefix is the directory's path and a slash, or empty at the root.
	prefix string
	lo, hi int
	cached *cachedTree
	tree   *OID
	list   []Child
}

// directoryView is what all the directories under one root share.
type directoryView struct {
	index     *Index
	overrides map[string]Blob
	// amended holds the prefix of each directory above an override.
	amended map[string]bool
	// unwritten holds the trees that were worked out here, and that the repository may lack.
	unwritten []Named
}

// Child is a name in a Directory: a subdirectory if Directory is set, and otherwise an entry.
// Of a conflict it shows our side.
type Child struct {
	Name string
	Entry
	Directory *Directory
}

// Root returns the whole index as a directory, in which overrides replace entries. A zero Blob removes one.
// The caller holds the workspace's lock, since a cached index gives the same directory to all.
func (x *Index) Root(overrides map[string]Blob) *Directory {
	if len(overrides) > 0 {
		return x.newRoot(overrides)
	}
	return x.root()
}

// PrivateRoot is Root for a caller without the lock.
func (x *Index) PrivateRoot() *Directory { return x.newRoot(nil) }

func (x *Index) newRoot(overrides map[string]Blob) *Directory {
	shared := &directoryView{index: x, overrides: overrides, amended: map[string]bool{}}
	for path := range overrides {
		for end := len(path); end >= 0; {
			end = strings.LastIndexByte(path[:end], '/')
			shared.amended[path[:end+1]] = true
		}
	}
	return &Directory{directoryView: shared, hi: len(x.slots), cached: x.cached}
}

// List returns the directory's children, sorted by name. A nil Directory has none.
func (f *Directory) List() []Child {
	if f == nil {
		return nil
	}
	if f.list == nil {
		f.list = f.read()
	}
	return f.list
}

func (f *Directory) read() []Child {
	cached := map[string]*cachedTree{}
	if f.cached != nil {
		for i := range f.cached.subs {
			cached[f.cached.subs[i].name] = &f.cached.subs[i]
		}
	}
	expected := f.hi - f.lo
	for _, sub := range cached {
		expected -= sub.entries - 1
	}
	list := make([]Child, 0, min(max(expected, 0), f.hi-f.lo, 1024))
	for i := f.lo; i < f.hi; {
		path := f.index.path(i)
		rest, inside := strings.CutPrefix(path, f.prefix)
		if !inside { // The index is damaged, and out of order.
			i++
			continue
		}
		name, _, isDirectory := strings.Cut(rest, "/")
		if isDirectory {
			end := f.index.searchNear(i+1, f.hi, f.prefix+name+"0") // '0' is the byte after '/'.
			sub := &Directory{directoryView: f.directoryView, prefix: path[:len(f.prefix)+len(name)+1], lo: i, hi: end, cached: cached[name]}
			list, i = addChild(list, Child{Name: name, Directory: sub}), end
			continue
		}
		entry := f.index.entry(i)
		for i++; i < f.hi && f.index.path(i) == path; i++ {
			if side := f.index.entry(i); side.Stage() == 2 {
				entry = side
			}
		}
		if blob, overridden := f.overrides[path]; overridden {
			entry = Entry{Path: path, Blob: blob}
		}
		if entry.Mode != 0 {
			list = addChild(list, Child{Name: name, Entry: entry})
		}
	}
	return list
}

// addChild keeps a list sorted by name. Git's order is nearly that, so a child nearly always goes last.
func addChild(list []Child, child Child) []Child {
	if len(list) == 0 || list[len(list)-1].Name < child.Name {
		return append(list, child)
	}
	at, taken := slices.BinarySearchFunc(list, child.Name, func(c Child, name string) int { return strings.Compare(c.Name, name) })
	if taken { // In a conflict, one name can be a file on one side and a directory on the other. A tree can hold only one.
		return list
	}
	return slices.Insert(list, at, child)
}

// Tree returns the id of the tree that git write-tree would make of the directory, or "" if that would be empty.
func (f *Directory) Tree() OID {
	if f == nil {
		return ""
	}
	if f.tree == nil {
		f.tree = new(f.hashTree())
	}
	return *f.tree
}

func (f *Directory) hashTree() OID {
	if f.cached != nil && f.cached.entries == f.hi-f.lo && f.hi > f.lo && !f.amended[f.prefix] {
		return f.cached.oid
	}
	entries := make([]TreeEntry, 0, len(f.List()))
	for _, child := range f.List() {
		if child.Directory == nil && !child.IntentToAdd() {
			entries = append(entries, TreeEntry{child.Name, child.Blob})
		} else if oid := child.Directory.Tree(); oid != "" {
			entries = append(entries, TreeEntry{child.Name, Blob{ModeTree, oid}})
		}
	}
	if len(entries) == 0 {
		return ""
	}
	tree := f.index.format.NameTree(entries)
	f.unwritten = append(f.unwritten, tree)
	return tree.OID
}

// Unwritten returns every tree whose id was worked out for a directory under the same root. The repository may lack them.
func (f *Directory) Unwritten() []Named { return f.unwritten }
