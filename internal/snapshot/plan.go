package snapshot

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
)

// Plan returns the steps from one tree to another, each directory before what it holds.
// A directory that must be made writable for a moment has a step that changes nothing.
func Plan(pool *object.Pool, current, target object.Hash) ([]object.Change, error) {
	steps, err := pool.Diff(current, target)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{"": true}
	for _, step := range steps { // Steps that are appended meanwhile are not visited.
		seen[step.Path] = true
		dir, _ := object.Split(step.Path)
		if seen[dir] {
			continue
		}
		seen[dir] = true
		entry, err := pool.Lookup(current, dir)
		if err != nil {
			return nil, err
		}
		if entry.Perm&ownerAll != ownerAll {
			steps = append(steps, object.Change{Path: dir, Old: entry, New: entry})
		}
	}
	slices.SortFunc(steps, func(a, b object.Change) int { return strings.Compare(a.Path, b.Path) })
	return steps, nil
}

// ToEdits returns the edits that give each path its new state.
func ToEdits(changes []object.Change) object.Edits {
	edits := object.Edits{}
	for _, change := range changes {
		edits[change.Path] = change.New
	}
	return edits
}

// GetDatabasePath returns the database that a file belongs to, if it is one that SQLite keeps beside it, and otherwise path.
func GetDatabasePath(path string) string {
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		if database, ok := strings.CutSuffix(path, suffix); ok {
			return database
		}
	}
	return path
}

// MayBeOpen reports whether path belongs to an ignored SQLite database that is there now.
// A program may have it open, and would not notice a swap. target is what the database is to become.
func MayBeOpen(pool *object.Pool, current object.Hash, path string, target object.Entry) (bool, error) {
	const flags = object.Ignored | object.Database
	database := GetDatabasePath(path)
	actual, err := pool.Lookup(current, database)
	return actual.Kind == object.Omitted && database != path || actual.Kind == object.File && (actual.Flags|target.Flags)&flags == flags, err
}

// FilterKnownChanges drops the changes to paths that a partial snapshot, such as an imported stash, does not cover. repo says what is tracked, and may be nil.
func FilterKnownChanges(changes []object.Change, knows timeline.Knowledge, repo *gitrepo.Repo) []object.Change {
	if knows == timeline.Everything {
		return changes
	}
	var known []object.Change
	tracked, emptyDirectory := newTracker(repo), object.Sum(nil)
	for _, change := range changes {
		old, absent := change.Old, change.New.Kind == object.Absent
		if old.Kind == object.File && change.New.Kind == object.File {
			change.New.Perm = setExecuteBits(old.Perm, change.New.Perm&0o100 != 0)
		}
		switch {
		case old.Same(change.New), old.Kind == object.Dir && change.New.Kind == object.Dir:
		case absent && (old.IsIgnored() || old.Subtree() == emptyDirectory || old.Kind == object.Omitted):
		case absent && knows == timeline.TrackedOnly && !tracked.Tracks(change.Path) && !tracked.TracksBelow(change.Path):
		default:
			known = append(known, change)
		}
	}
	return known
}

func setExecuteBits(perm uint16, executable bool) uint16 {
	switch {
	case executable == (perm&0o100 != 0):
		return perm
	case executable:
		return perm | perm&0o444>>2
	}
	return perm &^ 0o111
}
