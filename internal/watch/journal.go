package watch

import (
	"math/rand/v2"
	"slices"

	"github.com/belay/belay/internal/scan"
)

// allPaths is the dirty path list that requires a full scan.
var allPaths = []string{""}

// journal lists, in order, the paths that have become dirty. A cursor is a position in it.
type journal struct {
	id uint64
	// droppedCount counts the paths that were dropped from the front.
	droppedCount uint64
	paths        []string
}

func newJournal() journal { return journal{id: rand.Uint64() | 1} }

func (j *journal) add(path string) {
	const maxPaths = 1 << 17 // With more dirty paths than half of this, a full scan costs little more.
	if len(j.paths) == maxPaths {
		j.paths, j.droppedCount = slices.Delete(j.paths, 0, maxPaths/2), j.droppedCount+maxPaths/2
	}
	j.paths = append(j.paths, path)
}

func (j *journal) since(cursor scan.Cursor) (scan.Cursor, []string) {
	now := scan.Cursor{ChangeSource: j.id, Position: j.droppedCount + uint64(len(j.paths))}
	if cursor.ChangeSource != j.id || cursor.Position < j.droppedCount || cursor.Position > now.Position {
		return now, allPaths
	}
	return now, slices.Clone(j.paths[cursor.Position-j.droppedCount:])
}
