package diff

import (
	"slices"
	"sort"
)

// A text is one side of a comparison.
type text struct {
	ids  []int32 // one for each line; equal lines have equal ids
	kept []bool  // whether the line is paired with one on the other side
}

// A token is a line that may yet be paired.
type token struct{ id, line int32 }

// A pair holds an index into each side of a comparison.
type pair struct{ a, b int }

// align pairs the lines that before and after have in common.
func align(before, after []string) (a, b text) {
	ids := make(map[string]int32, len(before))
	a, b = newText(before, ids), newText(after, ids)
	m := matcher{a: a, b: b}
	m.match(a.sharedWith(b, len(ids)), b.sharedWith(a, len(ids)), true)
	a.slide(b)
	b.slide(a)
	return a, b
}

func newText(lines []string, ids map[string]int32) text {
	t := text{ids: make([]int32, len(lines)), kept: make([]bool, len(lines))}
	for i, line := range lines {
		id, ok := ids[line]
		if !ok {
			id = int32(len(ids))
			ids[line] = id
		}
		t.ids[i] = id
	}
	return t
}

// sharedWith returns the lines that occur in other too. Most edited lines do not, and so cost the search nothing.
func (t text) sharedWith(other text, distinct int) []token {
	occurs := make([]bool, distinct)
	for _, id := range other.ids {
		occurs[id] = true
	}
	tokens := make([]token, 0, len(t.ids))
	for line, id := range t.ids {
		if occurs[id] {
			tokens = append(tokens, token{id, int32(line)})
		}
	}
	return tokens
}

// runEnd returns the index of the first kept line from i on, or the end of the text.
func (t text) runEnd(i int) int {
	for i < len(t.kept) && !t.kept[i] {
		i++
	}
	return i
}

// A matcher marks the kept lines of two texts.
type matcher struct {
	a, b text
	rows []int32 // the search's table, reused
	// advances counts the searches that stopped short of the end.
	advances int
}

func (m *matcher) keep(a, b token) {
	m.a.kept[a.line], m.b.kept[b.line] = true, true
}

// match keeps a longest common subsequence of a and b if they are within maxCost edits of each other. If they are
// not, it cuts them at lines that are unique to both, and failing that advances maxCost edits at a time.
func (m *matcher) match(a, b []token, mayCut bool) {
	for {
		if a, b = m.keepEnds(a, b); len(a) == 0 || len(b) == 0 {
			return
		}
		cost, end := m.search(a, b)
		if mayCut && end != (pair{len(a), len(b)}) {
			m.matchAround(anchors(a, b), a, b)
			return
		}
		m.keepPath(a, b, cost, end)
		if a, b = a[end.a:], b[end.b:]; len(a)+len(b) > 0 {
			m.advances++
		}
	}
}

// keepEnds keeps the common prefix and suffix, and returns what lies between.
func (m *matcher) keepEnds(a, b []token) (restA, restB []token) {
	for len(a) > 0 && len(b) > 0 && a[0].id == b[0].id {
		m.keep(a[0], b[0])
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1].id == b[len(b)-1].id {
		m.keep(a[len(a)-1], b[len(b)-1])
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}

func (m *matcher) matchAround(cuts []pair, a, b []token) {
	var from pair
	for _, cut := range cuts {
		m.match(a[from.a:cut.a], b[from.b:cut.b], false)
		m.keep(a[cut.a], b[cut.b])
		from = pair{cut.a + 1, cut.b + 1}
	}
	m.match(a[from.a:], b[from.b:], false)
}

// anchors returns the longest series of lines that occur once in a, once in b, and in the same order in both.
// It leaves out those with no equal neighbour, which may well be a lone line that has moved far.
func anchors(a, b []token) []pair {
	inA, inB := uniqueIndex(a), uniqueIndex(b)
	var unique []pair
	for i, t := range a {
		j, ok := inB[t.id]
		if !ok || j < 0 || inA[t.id] < 0 {
			continue
		}
		if i > 0 && j > 0 && a[i-1].id == b[j-1].id || i+1 < len(a) && j+1 < len(b) && a[i+1].id == b[j+1].id {
			unique = append(unique, pair{i, j})
		}
	}
	return findLongestIncreasing(unique)
}

// uniqueIndex maps each id to its index in tokens, or to -1 if it has several.
func uniqueIndex(tokens []token) map[int32]int {
	index := make(map[int32]int, len(tokens))
	for i, t := range tokens {
		if _, seen := index[t.id]; seen {
			index[t.id] = -1
		} else {
			index[t.id] = i
		}
	}
	return index
}

// findLongestIncreasing returns a longest subsequence of pairs in which b rises.
func findLongestIncreasing(pairs []pair) []pair {
	tails := []int{-1} // tails[n] is the lowest last pair of any series of length n
	previous := make([]int, len(pairs))
	for i, p := range pairs {
		n := sort.Search(len(tails)-1, func(n int) bool { return pairs[tails[n+1]].b > p.b })
		previous[i] = tails[n]
		if n+1 == len(tails) {
			tails = append(tails, i)
		} else {
			tails[n+1] = i
		}
	}
	var series []pair
	for i := tails[len(tails)-1]; i >= 0; i = previous[i] {
		series = append(series, pairs[i])
	}
	slices.Reverse(series)
	return series
}
