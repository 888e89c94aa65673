package scan

import (
	"slices"

	"github.com/belay/belay/internal/object"
)

// build gives f its tree and its cache record, reusing both if nothing in or below it has changed.
func (s *scanner) build(f *directory) error {
	if s.ChangeSource != nil {
		s.result.Visited = append(s.result.Visited, f.path)
	}
	reusable := f.items == nil && f.path != "" // A directory's summary is kept by its parent, and the root has none.
	for _, sub := range f.subs {
		if sub.unusable == nil {
			if err := s.build(sub); err != nil {
				return err
			}
		}
		reusable = reusable && sub.unusable == nil && sub.old.sound() && sub.record == sub.old.offset
	}
	if reusable {
		f.hash, f.record = f.old.tree(), f.old.offset
		return nil
	}
	items := s.finalItems(f)
	encoded := slices.Grow(s.treeBuffer[:0], 64*len(items))
	for i := range items {
		it := &items[i]
		if it.Kind != object.Absent {
			encoded = object.AppendChild(encoded, it.Name, it.Entry)
		}
	}
	s.treeBuffer = encoded
	if f.hash = object.Sum(encoded); !f.old.sound() || f.old.tree() != f.hash {
		if _, err := s.Pool.SaveEncodedTree(encoded); err != nil {
			return err
		}
	}
	f.record, f.summary, f.items = s.Cache.add(f, items), summarize(f, items), nil
	return nil
}

// finalItems returns the directory's items with what became of its subdirectories filled in.
func (s *scanner) finalItems(f *directory) []item {
	items := f.items
	if items == nil {
		items = f.old.items(s.itemBuffer[:0])
		s.itemBuffer = items
	}
	subs := f.subs
	for i := 0; len(subs) > 0; i++ {
		it, sub := &items[i], subs[0]
		if _, name := object.Split(sub.path); it.Name != name {
			continue
		}
		if subs = subs[1:]; sub.unusable != nil {
			it.omitItem(0)
			it.Entry = *sub.unusable
		} else {
			it.Hash, it.record, it.summary = sub.hash, sub.record, sub.summary
		}
	}
	return items
}
