package operation

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// spareOpenDatabases drops the edits to databases that a process has open, and marks those paths and such conflicts as spared.
func (p *planner) spareOpenDatabases(conflicts []snapshot.Conflict) error {
	candidates := object.Edits{}
	for _, conflict := range conflicts {
		candidates[conflict.Path] = object.Entry{}
	}
	maps.Copy(candidates, p.edits)
	databases, err := p.wtx.FindOpenDatabases(candidates)
	if err != nil {
		return err
	}
	for path, database := range databases {
		delete(p.edits, path)
		p.spared[path] = true
		p.reportSkipped(database, workspace.ReasonOpenDatabase)
	}
	return nil
}

// spareIgnoredDatabases drops the edits to ignored databases that may be in use, except those that named lists.
func (p *planner) spareIgnoredDatabases(named workspace.Selection) error {
	// Whether a file is a database can depend on another file's edit, so none is dropped until all are tested.
	var skippedPaths []string
	for path := range p.edits {
		if slices.ContainsFunc(named, func(name string) bool { return snapshot.GetDatabasePath(name) == snapshot.GetDatabasePath(path) }) {
			continue
		}
		isSkipped, err := p.skipIgnoredDatabase(path)
		if err != nil {
			return err
		}
		if isSkipped {
			skippedPaths = append(skippedPaths, path)
		}
	}
	for _, path := range skippedPaths {
		delete(p.edits, path)
	}
	return nil
}

// skipIgnoredDatabase reports path's database as skipped if it may be in use, and returns whether it did.
// An undo skips none: it restores only what the user has just had replaced.
func (p *planner) skipIgnoredDatabase(path string) (bool, error) {
	if p.op.Kind == timeline.Undo {
		return false, nil
	}
	database := snapshot.GetDatabasePath(path)
	mayBeOpen, err := snapshot.MayBeOpen(p.wtx.Pool, p.wtx.State.Tree, path, p.edits[database])
	if mayBeOpen {
		p.reportSkipped(database, "a database that may be in use; name it to belay restore to put it back")
	}
	return mayBeOpen, err
}

// belongsToNamedDatabase reports whether change affects a companion file, such as a write-ahead log, of a database that named lists.
func (p *planner) belongsToNamedDatabase(named workspace.Selection, change object.Change) bool {
	database := snapshot.GetDatabasePath(change.Path)
	if !slices.Contains(named, database) {
		return false
	}
	current, err := p.lookUpCurrent(database)
	return change.Old.IsIgnored() || change.New.IsIgnored() || err == nil && current.Flags&object.Database != 0
}
