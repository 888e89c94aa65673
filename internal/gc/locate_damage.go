package gc

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// damageLocation is one reference to a damaged object. Path is empty if no point or session refers to the object.
type damageLocation struct {
	DamagedPath
	hash      object.Hash
	namespace string
	// commit is the HEAD commit of the last of Points.
	commit string
	staged bool
}

// String describes the location for a report.
func (l *damageLocation) String() string {
	if l.Path == "" {
		return "data outside any snapshot"
	}
	text := diff.QuotePath(l.Path)
	if l.Path == "." {
		text = "the root directory"
	}
	if l.staged {
		text += " (staged)"
	}
	if l.Dir != "" {
		text += " in " + l.Dir
	}
	if len(l.Points) == 0 {
		return fmt.Sprintf("%s, in the changes of %s", text, workspace.FormatList(l.Sessions))
	}
	return fmt.Sprintf("%s, at %s", text, workspace.FormatList(l.Points))
}

// damagedEntry is a damaged object at a path below some tree.
type damagedEntry struct {
	hash object.Hash
	path string
}

type locationKey struct {
	damagedEntry
	workspaceID int64
	staged      bool
}

// damageLocator finds the paths, points and sessions that refer to damaged objects.
type damageLocator struct {
	tx      store.Tx
	pool    *object.Pool
	damaged map[object.Hash]error
	// entriesByTree memoizes findDamagedEntries.
	entriesByTree map[object.Hash][]damagedEntry
	workspaces    map[int64]timeline.Workspace
	locations     map[locationKey]*damageLocation
	// located holds the objects that have a location, and their chunks.
	located map[object.Hash]bool
}

// locateDamage returns every reference to the damaged objects, sorted by workspace and path.
func locateDamage(ctx context.Context, s *workspace.Store, damaged map[object.Hash]error) ([]*damageLocation, error) {
	if len(damaged) == 0 {
		return nil, nil
	}
	scratch := s.DB.NewScratch(ctx)
	defer scratch.Close()
	l := &damageLocator{
		tx: s.DB.Autocommit(ctx), pool: object.NewPool(scratch), damaged: damaged, entriesByTree: map[object.Hash][]damagedEntry{},
		workspaces: map[int64]timeline.Workspace{}, locations: map[locationKey]*damageLocation{}, located: map[object.Hash]bool{},
	}
	if err := l.searchHistory(); err != nil {
		return nil, fmt.Errorf("locate damaged objects: %w", err)
	}
	var locations []*damageLocation
	for _, location := range l.locations {
		locations = append(locations, location)
		packed, _ := scratch.Get(location.hash) // An object that cannot be read has no known chunks.
		for _, chunk := range object.Chunks(packed) {
			l.located[chunk] = true
		}
	}
	for hash := range damaged {
		if !l.located[hash] {
			locations = append(locations, &damageLocation{hash: hash})
		}
	}
	slices.SortFunc(locations, func(a, b *damageLocation) int {
		return cmp.Or(strings.Compare(a.Dir, b.Dir), strings.Compare(a.Path, b.Path), strings.Compare(a.Object, b.Object))
	})
	return locations, nil
}

func (l *damageLocator) searchHistory() error {
	workspaces, err := l.tx.Workspaces()
	if err != nil {
		return err
	}
	for _, row := range workspaces {
		l.workspaces[row.ID] = row
	}
	points, err := l.tx.HeldPoints(0)
	if err != nil {
		return err
	}
	for _, point := range points {
		if err := l.searchPoint(point); err != nil {
			return err
		}
	}
	sessions, err := l.tx.AllSessions()
	if err != nil {
		return err
	}
	for _, session := range sessions {
		if err := l.searchChangeSets(session); err != nil {
			return err
		}
	}
	return nil
}

func (l *damageLocator) searchPoint(held timeline.Held) error {
	files, err := l.findDamagedEntries(held.Tree)
	if err != nil {
		return err
	}
	staged, err := l.findDamagedEntries(held.Staged)
	if err != nil || len(files)+len(staged) == 0 {
		return err
	}
	point, err := workspace.Optional(l.tx.Point(held.ID))
	if err != nil {
		return err
	}
	session, err := workspace.Optional(l.tx.Session(held.Session))
	if err != nil {
		return err
	}
	for i, entry := range slices.Concat(files, staged) {
		isStaged := i >= len(files)
		if isStaged {
			_, entry.path, _ = strings.Cut(entry.path, "/") // The first component is the stage.
		}
		location := l.addLocation(locationKey{entry, held.Workspace, isStaged}, session.Name)
		location.Points, location.commit = append(location.Points, point.Name(session.Name)), point.Head.Commit
	}
	return nil
}

// searchChangeSets finds the damaged contents that a rewind of session would need.
func (l *damageLocator) searchChangeSets(session timeline.Session) error {
	links, err := l.tx.Links(session.ID)
	if err != nil {
		return err
	}
	for _, link := range links {
		changeSet, err := workspace.Optional(l.tx.ChangeSet(link.ID))
		if err != nil && !object.IsDamage(err) {
			return err
		}
		for _, change := range changeSet.Changes {
			for _, side := range [...]object.Entry{change.Old, change.New} {
				if side.HasContent() && l.damaged[side.Hash] != nil {
					l.addLocation(locationKey{damagedEntry{side.Hash, change.Path}, session.Workspace, false}, session.Name)
				}
			}
		}
	}
	return nil
}

func (l *damageLocator) addLocation(key locationKey, session string) *damageLocation {
	location := l.locations[key]
	if location == nil {
		row := l.workspaces[key.workspaceID]
		location = &damageLocation{hash: key.hash, namespace: row.Namespace, staged: key.staged}
		location.DamagedPath = DamagedPath{row.Path, cmp.Or(key.path, "."), key.hash.String(), []string{}, []string{}}
		l.locations[key], l.located[key.hash] = location, true
	}
	if session != "" && !slices.Contains(location.Sessions, session) {
		location.Sessions = append(location.Sessions, session)
	}
	return location
}

// findDamagedEntries lists the damaged objects at and below the tree with that hash.
func (l *damageLocator) findDamagedEntries(hash object.Hash) ([]damagedEntry, error) {
	entries, isCached := l.entriesByTree[hash]
	if isCached || hash.IsZero() {
		return entries, nil
	}
	if l.damaged[hash] != nil {
		entries = append(entries, damagedEntry{hash, ""})
	}
	tree, err := l.pool.Tree(hash)
	if err != nil && !object.IsDamage(err) {
		return nil, err
	}
	for _, child := range tree {
		if child.HasContent() && l.damaged[child.Hash] != nil {
			entries = append(entries, damagedEntry{child.Hash, child.Name})
		}
		nested, err := l.findDamagedEntries(child.Subtree())
		if err != nil {
			return nil, err
		}
		for _, entry := range nested {
			entries = append(entries, damagedEntry{entry.hash, path.Join(child.Name, entry.path)})
		}
	}
	l.entriesByTree[hash] = entries
	return entries, nil
}
