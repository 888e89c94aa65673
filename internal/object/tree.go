package object

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"github.com/belay/belay/internal/wire"
)

// Child is a named entry of a directory.
type Child struct {
	Name string
	Entry
}

// Tree lists a directory, sorted by the bytes of its names.
type Tree []Child

// Find returns the entry called name, which may be Absent.
func (t Tree) Find(name string) Entry {
	i, found := slices.BinarySearchFunc(t, name, func(c Child, name string) int { return strings.Compare(c.Name, name) })
	if !found {
		return Entry{}
	}
	return t[i].Entry
}

// Encode returns the tree's stored form.
func (t Tree) Encode() []byte {
	buf := make([]byte, 0, 56*len(t))
	for _, child := range t {
		buf = AppendChild(buf, child.Name, child.Entry)
	}
	return buf
}

// AppendChild adds one entry to a tree's stored form.
func AppendChild(buf []byte, name string, entry Entry) []byte {
	return appendEntry(wire.AppendBytes(buf, name), entry)
}

// cursor reads a stored tree one entry at a time. It rejects any name that could lead a restore astray.
type cursor struct {
	wire.Reader
	// Child's name is empty at the end. It points into the tree's data.
	Child
	err error
}

func newCursor(data []byte) *cursor {
	c := &cursor{Reader: *wire.NewReader(data)}
	c.next()
	return c
}

func (c *cursor) next() {
	previous := c.Name
	if c.Child = (Child{}); !c.More() || c.err != nil {
		return
	}
	name := c.Bytes()
	if c.Child = (Child{unsafe.String(unsafe.SliceData(name), len(name)), readEntry(&c.Reader)}); c.Err() != nil || c.Name <= previous || !c.valid() {
		c.Child, c.err = Child{}, fmt.Errorf("%w: bad tree entry %q", ErrCorrupt, name)
	}
}

// DecodeTree reads what Encode wrote. The tree's names point into data, which must not change.
func DecodeTree(data []byte) (Tree, error) {
	tree := make(Tree, 0, len(data)/48)
	c := newCursor(data)
	for ; c.Name != ""; c.next() {
		tree = append(tree, c.Child)
	}
	return tree, c.err
}

func (c Child) valid() bool {
	if c.Name == "" || c.Name == "." || c.Name == ".." || strings.IndexByte(c.Name, 0) >= 0 ||
		strings.IndexByte(c.Name, '/') >= 0 || filepath.Separator != '/' && strings.IndexByte(c.Name, filepath.Separator) >= 0 {
		return false
	}
	return c.Kind == Omitted || c.Kind > Absent && c.Kind < Omitted && !IsGitName(c.Name)
}

// IsGitName reports whether name is .git on a file system that ignores case.
func IsGitName(name string) bool { return len(name) == 4 && strings.EqualFold(name, ".git") }

// Join returns the path of name in dir. The root directory's path is empty.
func Join(dir, name string) string {
	if dir == "" {
		return strings.Clone(name) // name may point into a mapped cache.
	}
	return dir + "/" + name
}

// Split is the inverse of Join.
func Split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

// Under reports whether path is dir or lies below it.
func Under(dir, path string) bool {
	return dir == "" || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// Tree loads a tree. The zero Hash reads as an empty one. The caller must not change the result.
func (p *Pool) Tree(hash Hash) (Tree, error) {
	if hash.IsZero() {
		return nil, nil
	}
	if tree, ok := p.trees.Load(hash); ok {
		return tree.(Tree), nil
	}
	data, err := p.readTree(hash)
	if err != nil {
		return nil, err
	}
	tree, err := DecodeTree(data)
	if err == nil {
		p.trees.Store(hash, tree)
	}
	return tree, err
}

// Lookup returns the entry at path below root. Below an omitted directory, everything is omitted.
func (p *Pool) Lookup(root Hash, path string) (Entry, error) {
	entry := Entry{Kind: Dir, Hash: root}
	if path == "" {
		return entry, nil
	}
	for name := range strings.SplitSeq(path, "/") {
		if entry.Kind == Omitted {
			break
		}
		tree, err := p.Tree(entry.Subtree())
		if err != nil {
			return Entry{}, err
		}
		entry = tree.Find(name)
	}
	return entry, nil
}
