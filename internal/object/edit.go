package object

import (
	"maps"
	"slices"
	"strings"
)

// Edits maps paths to the states that they should have. A directory's Hash is not used.
type Edits map[string]Entry

// Edit returns the tree that results from making edits to root, and the paths that could not be edited.
//
// Missing parents are made. A directory goes only once it is empty, and stays
// silently otherwise. A path is blocked if it or a parent is omitted, if a
// parent is not a directory, or if a directory that is not empty is in the way.
func (p *Pool) Edit(root Hash, edits Edits) (edited Hash, blocked []string, err error) {
	if len(edits) == 0 && !root.IsZero() {
		return root, nil, nil
	}
	rootNode := &editNode{}
	for path, entry := range edits {
		node := rootNode
		for name := range strings.SplitSeq(path, "/") {
			node = node.child(name)
			node.adds = node.adds || entry.Kind != Absent
		}
		node.expected = &entry
	}
	e := editor{pool: p}
	tree, err := e.directory("", root, rootNode)
	if err != nil {
		return Hash{}, nil, err
	}
	edited, err = p.SaveTree(tree)
	return edited, e.blocked, err
}

type editNode struct {
	expected *Entry
	children map[string]*editNode
	// adds says that something is to exist at or below this path.
	adds bool
}

func (n *editNode) child(name string) *editNode {
	if n.children == nil {
		n.children = map[string]*editNode{}
	}
	if n.children[name] == nil {
		n.children[name] = &editNode{}
	}
	return n.children[name]
}

func (n *editNode) addsBelow() bool {
	for _, child := range n.children {
		if child.adds {
			return true
		}
	}
	return false
}

type editor struct {
	pool    *Pool
	blocked []string
}

func (e *editor) directory(dir string, hash Hash, node *editNode) (Tree, error) {
	old, err := e.pool.Tree(hash)
	if err != nil {
		return nil, err
	}
	tree := slices.DeleteFunc(slices.Clone(old), func(c Child) bool { return node.children[c.Name] != nil })
	for _, name := range slices.Sorted(maps.Keys(node.children)) {
		entry, err := e.entry(Join(dir, name), old.Find(name), node.children[name])
		if err != nil {
			return nil, err
		}
		if entry.Kind != Absent {
			tree = append(tree, Child{name, entry})
		}
	}
	slices.SortFunc(tree, func(a, b Child) int { return strings.Compare(a.Name, b.Name) })
	return tree, nil
}

func (e *editor) entry(path string, current Entry, node *editNode) (Entry, error) {
	expected := current
	if node.expected != nil {
		expected = *node.expected
	}
	if current.Kind == Omitted || expected.HasContent() && current.Kind != Dir && node.addsBelow() {
		e.blocked = append(e.blocked, path)
		return current, nil
	}
	inside, err := e.directory(path, current.Subtree(), node)
	switch {
	case err != nil:
		return Entry{}, err
	case expected.Kind == Dir:
	case len(inside) == 0:
		return expected, nil
	case current.Kind == Dir:
		if expected.Kind != Absent {
			e.blocked = append(e.blocked, path)
		}
		expected = current
	default:
		expected = Entry{Kind: Dir, Perm: 0o755}
	}
	expected.Hash, err = e.pool.SaveTree(inside)
	return expected, err
}

// Forget returns root with whatever is at path omitted. If nothing is there, it returns root.
// A damaged tree on the way to path may hide it, and so is omitted whole. If that is root, the result is the zero Hash.
func (p *Pool) Forget(root Hash, path string) (Hash, error) {
	name, rest, deeper := strings.Cut(path, "/")
	tree, err := p.Tree(root)
	if IsDamage(err) {
		return Hash{}, nil
	}
	i := slices.IndexFunc(tree, func(c Child) bool { return c.Name == name })
	if i < 0 || deeper && tree[i].Kind != Dir {
		return root, err
	}
	if tree = slices.Clone(tree); !deeper {
		tree[i].Entry = Omit(Forgotten)
	} else if tree[i].Hash, err = p.Forget(tree[i].Hash, rest); err != nil {
		return root, err
	} else if tree[i].Hash.IsZero() {
		tree[i].Entry = Omit(Damaged)
	}
	return p.SaveTree(tree)
}
