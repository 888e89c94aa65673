//go:build unix

package belay_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

type modelKind int

const (
	modelAbsent modelKind = iota
	modelFile
	modelLink
	modelDir
)

// modelNode is what is at a path. A file has three slots, far enough apart for their edits to merge.
type modelNode struct {
	kind  modelKind
	perm  fs.FileMode
	slots [3]int
}

const modelText = "first %d\n-\n--\nsecond %d\n---\n----\nthird %d\n"

func (n modelNode) formatText() string {
	return fmt.Sprintf(modelText, n.slots[0], n.slots[1], n.slots[2])
}

func (n modelNode) hasContent() bool { return n.kind == modelFile || n.kind == modelLink }

// modelTree holds no absent node, and never changes once it is made.
type modelTree map[string]modelNode

type modelEdit struct {
	path     string
	from, to modelNode
}

func (t modelTree) listEditsTo(other modelTree) (edits []modelEdit) {
	all := modelTree{}
	maps.Copy(all, t)
	maps.Copy(all, other)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if t[name] != other[name] {
			edits = append(edits, modelEdit{name, t[name], other[name]})
		}
	}
	return edits
}

func reverseEdits(edits []modelEdit) (back []modelEdit) {
	for _, edit := range slices.Backward(edits) {
		back = append(back, modelEdit{edit.path, edit.to, edit.from})
	}
	return back
}

// replaceNodes returns the tree with some nodes replaced. A directory stays, or is made, as long as anything is in it.
// It is blocked if something would have to lie below a file.
func (t modelTree) replaceNodes(nodes map[string]modelNode) (next modelTree, blocked bool) {
	next = modelTree{}
	maps.Copy(next, t)
	maps.Copy(next, nodes)
	maps.DeleteFunc(next, func(_ string, n modelNode) bool { return n.kind == modelAbsent })
	for _, name := range slices.Sorted(maps.Keys(next)) {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			switch {
			case next[dir].kind != modelAbsent:
				blocked = blocked || next[dir].kind != modelDir
			case t[dir].kind == modelDir:
				next[dir] = t[dir]
			default:
				next[dir] = modelNode{kind: modelDir, perm: 0o755}
			}
		}
	}
	return next, blocked
}

// modelMerge is the outcome of carrying edits over onto a tree. Conflicts are resolved for the edits' side.
type modelMerge struct {
	tree      modelTree
	conflicts []string
	blocked   bool
	// usesIntermediateState says that the outcome rests on a state that a path only passed through.
	usesIntermediateState bool
}

func (t modelTree) merge(edits []modelEdit, keep string) (m modelMerge) {
	byPath, nodes := map[string][]modelEdit{}, map[string]modelNode{}
	for _, edit := range edits {
		if keep == "" || !isBelow(keep, edit.path) {
			byPath[edit.path] = append(byPath[edit.path], edit)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		node, clean := t[name], true
		for _, states := range splitContiguousRuns(byPath[name]) {
			from, to := states[0], states[len(states)-1]
			switch {
			case from == to, node == to:
			case slices.Contains(states, node):
				node, m.usesIntermediateState = to, m.usesIntermediateState || node != from
			default:
				var merged bool
				node, merged = mergeNodes(from, node, to)
				clean = clean && merged
			}
		}
		if nodes[name] = node; !clean {
			m.conflicts = append(m.conflicts, name)
		}
	}
	m.tree, m.blocked = t.replaceNodes(nodes)
	return m
}

func isBelow(dir, name string) bool { return strings.HasPrefix(name+"/", dir+"/") }

// splitContiguousRuns returns the states that one path went through, cut wherever somebody else changed it.
func splitContiguousRuns(edits []modelEdit) (runs [][]modelNode) {
	for i, edit := range edits {
		if i == 0 || edits[i-1].to != edit.from {
			runs = append(runs, []modelNode{edit.from})
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], edit.to)
	}
	return runs
}

func mergeNodes(base, ours, theirs modelNode) (merged modelNode, clean bool) {
	switch {
	case theirs.kind == modelDir && (ours.kind == modelDir || base.kind == modelDir):
		return ours, true // A directory's mode is not worth a conflict.
	case ours.kind == modelDir && base.kind == modelDir:
		return theirs, true
	case ours.kind != modelFile || theirs.kind != modelFile:
		return theirs, false
	case base.kind != modelFile:
		return theirs, ours.slots == theirs.slots
	}
	clean = true
	for i, slot := range theirs.slots {
		if slot != base.slots[i] {
			clean = clean && (ours.slots[i] == base.slots[i] || ours.slots[i] == slot)
			ours.slots[i] = slot
		}
	}
	flipped := base.perm ^ theirs.perm
	ours.perm = ours.perm&^flipped | theirs.perm&flipped
	return ours, clean
}

// writeEdits changes a directory on the disk as a program would: files are written in place.
func writeEdits(dir string, edits []modelEdit) (err error) {
	for _, edit := range slices.Backward(edits) {
		if edit.from.kind != modelAbsent && (edit.from.kind != edit.to.kind || edit.from.kind == modelLink) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, edit.path)))
		}
	}
	for _, edit := range edits {
		switch name := filepath.Join(dir, edit.path); edit.to.kind {
		case modelFile:
			err = errors.Join(err, os.WriteFile(name, []byte(edit.to.formatText()), 0o600), os.Chmod(name, edit.to.perm))
		case modelLink:
			err = errors.Join(err, os.Symlink(edit.to.formatText(), name))
		case modelDir:
			err = errors.Join(err, os.MkdirAll(name, 0o700), os.Chmod(name, edit.to.perm))
		}
	}
	return err
}

func readModelTree(dir string) (modelTree, error) {
	tree := modelTree{}
	return tree, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == dir {
			return err
		}
		node, text := modelNode{kind: modelDir, perm: info.Mode().Perm()}, ""
		switch {
		case info.Name() == ".git":
			return fs.SkipDir
		case info.Mode().IsRegular():
			var data []byte
			data, err = os.ReadFile(name)
			node.kind, text = modelFile, string(data)
		case !info.IsDir():
			node = modelNode{kind: modelLink}
			text, err = os.Readlink(name)
		}
		if node.hasContent() {
			if _, _ = fmt.Sscanf(text, modelText, &node.slots[0], &node.slots[1], &node.slots[2]); node.formatText() != text {
				return errors.Join(err, fmt.Errorf("%s holds %q", name, text))
			}
		}
		tree[name[len(dir)+1:]] = node
		return err
	})
}
