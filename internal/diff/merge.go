package diff

import (
	"bytes"
	"slices"
)

// Side says who wins where a merge conflicts.
type Side int

// The sides of a merge.
const (
	Neither Side = iota
	Ours
	Theirs
)

// Merge combines the changes that ours and theirs have each made to base.
//
// As in git, changes conflict if they overlap or touch, unless they are identical, and binary content is one
// indivisible region. On a conflict clean is false, and merged is nil if prefer is Neither; otherwise that side wins
// the conflicting regions, and the other's remaining changes still apply. The result may be one of the arguments.
func Merge(base, ours, theirs []byte, prefer Side) (merged []byte, clean bool) {
	switch {
	case bytes.Equal(base, theirs), bytes.Equal(ours, theirs):
		return ours, true
	case bytes.Equal(base, ours):
		return theirs, true
	case !IsBinary(base) && !IsBinary(ours) && !IsBinary(theirs):
		return mergeLines(splitLines(base), splitLines(ours), splitLines(theirs), prefer)
	case prefer == Ours:
		return ours, false
	case prefer == Theirs:
		return theirs, false
	}
	return nil, false
}

func mergeLines(base, ours, theirs []string, prefer Side) (merged []byte, clean bool) {
	merged, clean = []byte{}, true
	done := 0
	for _, r := range regions(base, compare(base, ours), compare(base, theirs)) {
		lines, agreed := r.resolve(base, prefer)
		if !agreed && prefer == Neither {
			return nil, false
		}
		clean = clean && agreed
		merged = appendLines(appendLines(merged, base[done:r.start]), lines)
		done = r.end
	}
	return appendLines(merged, base[done:]), clean
}

func appendLines(data []byte, lines []string) []byte {
	for _, line := range lines {
		data = append(data, line...)
	}
	return data
}

// A region is a range of base lines, with the changes to it that stand or fall together.
type region struct {
	start, end   int
	ours, theirs []change
}

func regions(base []string, ours, theirs []change) []region {
	var all []region
	for len(ours) > 0 || len(theirs) > 0 {
		var c change
		side := Ours
		if len(theirs) == 0 || len(ours) > 0 && ours[0].start <= theirs[0].start {
			c, ours = ours[0], ours[1:]
		} else {
			c, theirs, side = theirs[0], theirs[1:], Theirs
		}
		if len(all) == 0 || !all[len(all)-1].claims(base, c, side) {
			all = append(all, region{start: c.start})
		}
		all[len(all)-1].add(c, side)
	}
	return all
}

func (r *region) add(c change, side Side) {
	r.end = max(r.end, c.end())
	if side == Ours {
		r.ours = append(r.ours, c)
	} else {
		r.theirs = append(r.theirs, c)
	}
}

// claims reports whether c, the next change in order, belongs to the region.
func (r *region) claims(base []string, c change, side Side) bool {
	others := r.ours
	if side == Ours {
		others = r.theirs
	}
	return c.start <= r.end || len(others) > 0 && c.mayRepeat(others[len(others)-1], base)
}

// mayRepeat reports whether c, a pure insertion or deletion, could slide up to be the tail of an earlier change by the
// other side. Both may then have made the same edit, and applying the two would make it twice.
func (c change) mayRepeat(earlier change, base []string) bool {
	lines, others := c.added, earlier.added
	if len(c.added) == 0 {
		lines, others = c.removed, earlier.removed
	} else if len(c.removed) > 0 {
		return false
	}
	n := len(lines)
	if n > len(others) {
		return false
	}
	between := base[earlier.end():c.start]
	return slices.Equal(slices.Concat(between, lines), slices.Concat(others[len(others)-n:], between))
}

// resolve returns the region's merged lines, which are the preferred side's unless the two agree.
func (r *region) resolve(base []string, prefer Side) (lines []string, agreed bool) {
	ours, theirs := r.apply(base, r.ours), r.apply(base, r.theirs)
	switch {
	case len(r.ours) == 0:
		return theirs, true
	case len(r.theirs) == 0, slices.Equal(ours, theirs):
		return ours, true
	case prefer == Theirs:
		return theirs, false
	}
	return ours, false
}

func (r *region) apply(base []string, changes []change) []string {
	var lines []string
	done := r.start
	for _, c := range changes {
		lines = append(append(lines, base[done:c.start]...), c.added...)
		done = c.end()
	}
	return append(lines, base[done:r.end]...)
}
