// Package diff compares and merges file contents by line, and writes patches in git's format.
//
// Contents are bytes in no particular encoding. A line includes its "\n", so a change of line ending or of the final
// newline is a change like any other.
package diff

import (
	"bytes"
	"slices"
	"strings"
)

// sniffLen is how much of a file git looks at to decide that it is binary.
const sniffLen = 8000

// IsBinary reports whether git would take data for binary: it has a NUL byte near its start.
func IsBinary(data []byte) bool {
	return bytes.IndexByte(data[:min(len(data), sniffLen)], 0) >= 0
}

// Count returns how many lines a patch from before to after adds and removes.
// If either is binary there are no lines to count, and binary is true.
func Count(before, after []byte) (added, removed int, binary bool) {
	if IsBinary(before) || IsBinary(after) {
		return 0, 0, true
	}
	for _, c := range compare(splitLines(before), splitLines(after)) {
		added += len(c.added)
		removed += len(c.removed)
	}
	return added, removed, false
}

// A change replaces the lines removed, which begin at index start of the old text, by the lines added.
type change struct {
	start          int
	removed, added []string
}

func (c change) end() int { return c.start + len(c.removed) }

func splitLines(data []byte) []string {
	lines := make([]string, 0, bytes.Count(data, []byte{'\n'})+1)
	return slices.AppendSeq(lines, strings.Lines(string(data)))
}

// untouchedEnds counts the lines at each end that need no aligning. It leaves slideMargin lines for a change to slide into.
func untouchedEnds(before, after []string) (head, tail int) {
	const slideMargin = 1000
	shorter := min(len(before), len(after))
	for head < shorter && before[head] == after[head] {
		head++
	}
	for tail < shorter-head && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	return max(head-slideMargin, 0), max(tail-slideMargin, 0)
}

// compare returns the changes that turn before into after, in order and with a common line between any two.
func compare(before, after []string) []change {
	head, tail := untouchedEnds(before, after)
	before, after = before[head:len(before)-tail], after[head:len(after)-tail]
	a, b := align(before, after)
	var changes []change
	for i, j := 0, 0; i < len(before) || j < len(after); {
		endA, endB := a.runEnd(i), b.runEnd(j)
		if endA > i || endB > j {
			changes = append(changes, change{start: head + i, removed: before[i:endA], added: after[j:endB]})
		}
		i, j = endA+1, endB+1
	}
	return changes
}
