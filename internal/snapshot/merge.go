package snapshot

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/timeline"
)

// Cause says why a path cannot be merged.
type Cause string

// The causes of a conflict.
const (
	Overlap      Cause = "changed on both sides"
	UnknownOwner Cause = "changed while no single session was active, so its author is unknown"
	InTheWay     Cause = "a file or directory is in the way"
)

// Conflict is a path that cannot be merged.
type Conflict struct {
	Path  string
	Cause Cause
}

// Merged is the outcome of applying moves to a tree.
type Merged struct {
	Edits object.Edits
	// Conflicts is filled in even if they were resolved by force.
	Conflicts []Conflict
	// Skipped lists the paths of which a snapshot lacks one side.
	Skipped []scan.Skipped
	// Inferred holds the paths whose owner is known only from timing.
	Inferred map[string]bool
}

// Merge computes what the moves make of current, by a three-way merge wherever a
// path is not as a move expects it. force resolves conflicts in favour of the moves' side.
func Merge(pool *object.Pool, current object.Hash, moves []timeline.Move, force bool) (Merged, error) {
	byPath := map[string][]timeline.Move{}
	for _, move := range moves {
		byPath[move.Path] = append(byPath[move.Path], move)
	}
	m := merger{pool, force, Merged{Edits: object.Edits{}, Inferred: map[string]bool{}}}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		actual, err := pool.Lookup(current, path)
		if err != nil {
			return Merged{}, err
		}
		if err := m.mergePath(path, actual, byPath[path]); err != nil {
			return Merged{}, err
		}
	}
	return m.Merged, nil
}

type merger struct {
	pool  *object.Pool
	force bool
	Merged
}

func (m *merger) mergePath(path string, actual object.Entry, moves []timeline.Move) error {
	entry, cause := actual, Cause("")
	for len(moves) > 0 {
		var run []timeline.Move
		run, moves = cutContiguousMoves(moves)
		combined := object.Change{Old: run[0].Old, New: run[len(run)-1].New}
		if combined.Old.Same(combined.New) || entry.Same(combined.New) {
			continue
		}
		if reason := max(combined.Omission(), entry.Reason); reason != 0 {
			m.Skipped = append(m.Skipped, scan.Skipped{Path: path, Reason: reason})
			return nil
		}
		// A path that has been put back part of the way is not a foreign change.
		if i := slices.IndexFunc(run, func(move timeline.Move) bool { return move.Old.Same(entry) }); i >= 0 {
			run, combined.Old = run[i:], entry
		}
		merged, clean, err := m.mergeEntries(combined.Old, entry, combined.New)
		switch entry = merged; {
		case object.IsDamage(err):
			m.Skipped = append(m.Skipped, scan.Skipped{Path: path, Reason: object.Damaged})
			return nil
		case err != nil:
			return err
		case hasAttribution(run, timeline.Uncertain) && combined.TouchesContent():
			cause = UnknownOwner
		case !clean:
			cause = Overlap
		}
		m.Inferred[path] = m.Inferred[path] || hasAttribution(run, timeline.Inferred)
	}
	if cause != "" {
		m.Conflicts = append(m.Conflicts, Conflict{path, cause})
	}
	if !entry.Same(actual) && (cause == "" || m.force) {
		m.Edits[path] = entry
	}
	return nil
}

// cutContiguousMoves splits off the first moves that follow on from one another, with nobody else's change between them.
func cutContiguousMoves(moves []timeline.Move) (run, rest []timeline.Move) {
	n := 1
	for n < len(moves) && moves[n-1].New.Same(moves[n].Old) {
		n++
	}
	return moves[:n], moves[n:]
}

func hasAttribution(run []timeline.Move, on timeline.Attribution) bool {
	return slices.ContainsFunc(run, func(move timeline.Move) bool { return move.Attribution == on })
}

// mergeEntries applies the change from base to theirs to ours. Where that conflicts, theirs wins.
func (m *merger) mergeEntries(base, ours, theirs object.Entry) (merged object.Entry, clean bool, err error) {
	switch {
	case ours.Same(base), ours.Kind == object.Dir && base.Kind == object.Dir && theirs.Kind != object.Dir:
		return theirs, true, nil
	case theirs.Kind == object.Dir && (ours.Kind == object.Dir || base.Kind == object.Dir):
		return ours, true, nil
	case ours.Kind != object.File || theirs.Kind != object.File:
		return theirs, false, nil
	case base.Kind != object.File:
		return theirs, ours.Hash == theirs.Hash, nil
	}
	merged, clean = ours, true
	switch {
	case ours.Hash == base.Hash:
		merged = theirs
	case theirs.Hash != base.Hash && theirs.Hash != ours.Hash:
		merged, clean, err = m.mergeContents(base, ours, theirs)
	}
	flipped := base.Perm ^ theirs.Perm
	merged.Perm = ours.Perm&^flipped | theirs.Perm&flipped
	return merged, clean, err
}

func (m *merger) mergeContents(base, ours, theirs object.Entry) (merged object.Entry, clean bool, err error) {
	var sides [3][]byte
	for i, entry := range [...]object.Entry{base, ours, theirs} {
		if sides[i], err = m.pool.Bytes(entry.Hash); err != nil {
			return ours, false, err
		}
	}
	data, clean := diff.Merge(sides[0], sides[1], sides[2], diff.Theirs)
	ours.Size = int64(len(data))
	ours.Hash, err = m.pool.Save(data)
	return ours, clean, err
}
