package object

import (
	"errors"
	"fmt"

	"github.com/belay/belay/internal/wire"
)

// Change is one path's move from one state to another.
type Change struct {
	Path     string
	Old, New Entry
}

// Reversed returns the change that takes c back.
func (c Change) Reversed() Change { return Change{c.Path, c.New, c.Old} }

// Omission returns why one side of the change is unknown, or zero if both are known.
func (c Change) Omission() Reason {
	if c.Old.Kind == Omitted {
		return c.Old.Reason
	}
	return c.New.Reason
}

// TouchesContent reports whether a file or link is on either side, and neither is omitted.
func (c Change) TouchesContent() bool {
	return c.Omission() == 0 && (c.Old.HasContent() || c.New.HasContent())
}

// Diff lists every path whose state differs between two trees, each directory before what it holds.
// It reads only the trees that differ, and does not look below a path that either side omits.
// A directory whose tree is damaged counts as omitted; only a damaged root is an error.
func (p *Pool) Diff(from, to Hash) ([]Change, error) {
	var changes []Change
	err := p.diff("", from, to, &changes)
	return changes, err
}

func (p *Pool) diff(dir string, from, to Hash, changes *[]Change) error {
	if from == to {
		return nil
	}
	before, err := p.open(from)
	if err != nil {
		return err
	}
	after, err := p.open(to)
	if err != nil {
		return err
	}
	for skipAlike(before, after); before.Name != "" || after.Name != ""; skipAlike(before, after) {
		var name string
		var change Change
		if after.Name == "" || before.Name != "" && before.Name <= after.Name {
			name, change.Old = before.Name, before.Entry
			before.next()
		}
		if name == "" || after.Name == name {
			name, change.New = after.Name, after.Entry
			after.next()
		}
		if change.Old == change.New {
			continue
		}
		change.Path = Join(dir, name)
		if err := p.diffEntry(change, changes); err != nil {
			return err
		}
	}
	return errors.Join(before.err, after.err)
}

// diffEntry appends change, unless only what is below its path differs, and then the changes below it.
func (p *Pool) diffEntry(change Change, changes *[]Change) error {
	start := len(*changes)
	if !change.Old.Same(change.New) {
		*changes = append(*changes, change)
	}
	if change.Omission() != 0 {
		return nil
	}
	err := p.diff(change.Path, change.Old.Subtree(), change.New.Subtree(), changes)
	if IsDamage(err) {
		*changes = append((*changes)[:start], p.omitDamagedTrees(change))
		return nil
	}
	return err
}

// skipAlike moves both cursors past the entries in which they agree.
func skipAlike(a, b *cursor) {
	for a.Name != "" && a.Child == b.Child {
		ahead := a.Reader
		a.next()
		// Reading an entry costs far more than comparing its bytes with those of one that has been read.
		if size := ahead.Len() - a.Len(); size > 0 && a.err == nil && b.TakeIf(ahead.Take(uint64(size))) {
			b.Child = a.Child
		} else {
			b.next()
		}
	}
}

func (p *Pool) open(tree Hash) (*cursor, error) {
	if tree.IsZero() {
		return &cursor{}, nil
	}
	data, err := p.readTree(tree)
	return newCursor(data), err
}

// EncodeChanges returns the stored form of a list of changes.
func EncodeChanges(changes []Change) []byte {
	var buf []byte
	for _, c := range changes {
		buf = appendEntry(appendEntry(wire.AppendBytes(buf, c.Path), c.Old), c.New)
	}
	return packQuickly(buf)
}

// DecodeChanges reads what EncodeChanges wrote.
func DecodeChanges(packed []byte) ([]Change, error) {
	data, err := Unpack(packed)
	if err != nil {
		return nil, err
	}
	var changes []Change
	r := wire.NewReader(data)
	for r.More() {
		changes = append(changes, Change{string(r.Bytes()), readEntry(r), readEntry(r)})
	}
	if r.Err() != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, r.Err())
	}
	return changes, nil
}
