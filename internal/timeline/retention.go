package timeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/object"
)

// Keep says which points keep their snapshots.
type Keep string

// The choices of what to keep.
const (
	KeepAll    Keep = "all"
	KeepTurns  Keep = "turns"
	KeepLatest Keep = "latest"
)

// Validate returns an error unless k is one of the choices or empty.
func (k Keep) Validate() error {
	if !slices.Contains([]Keep{"", KeepAll, KeepTurns, KeepLatest}, k) {
		return fmt.Errorf("keep must be all, turns or latest, got %q", k)
	}
	return nil
}

const (
	// graceTime is how long a snapshot is safe from the limit on size.
	graceTime = 24 * time.Hour
	// liveTime is how long a session counts as live after it was last active.
	liveTime = 7 * 24 * time.Hour
)

// Held is a point that still has its snapshot, with what retention needs to know of it.
type Held struct {
	ID, Workspace, Session, ChangeSet int64
	Turn, Step                        int
	Phase                             Phase
	Tree, Staged                      object.Hash
	Labelled                          bool
	Created                           time.Time
}

// RetentionClass says how safe a snapshot is.
type RetentionClass int

// The standings, from the least safe.
const (
	// Expired snapshots are dropped.
	Expired RetentionClass = iota
	// Spare snapshots are dropped, oldest first, while the store is too large.
	Spare
	// Protected snapshots are never dropped for size.
	Protected
	// RestoreOnly snapshots are past their age and kept all the same. The changes that lead on from them are not.
	RestoreOnly
)

// Policy judges snapshots at one moment.
type Policy struct {
	Keep   Keep
	MaxAge time.Duration
	Now    time.Time
	// Unfinished holds the backup snapshots of operations that may yet be rolled back.
	Unfinished map[int64]bool
}

// Judge returns the retention class of each point, by id. points are oldest first.
func (p Policy) Judge(points []Held, sessions []Session) map[int64]RetentionClass {
	byID, origins := map[int64]Session{}, map[int64]bool{}
	for _, session := range sessions {
		byID[session.ID], origins[session.Origin] = session, true
	}
	first, headTurn := map[int64]int64{}, map[int64]int{}
	for _, point := range slices.Backward(points) {
		if first[point.Session] = point.ID; byID[point.Session].Head == point.ID {
			headTurn[point.Session] = point.Turn
		}
	}
	retentionClasses := make(map[int64]RetentionClass, len(points))
	for _, point := range points {
		session, age := byID[point.Session], p.Now.Sub(point.Created)
		isHead, isFirst := session.Head == point.ID, first[point.Session] == point.ID && point.Session != 0
		live := p.Now.Sub(session.Active) < min(liveTime, p.MaxAge)
		lasting := point.Labelled || p.Unfinished[point.ID] || live && (isHead || isFirst)
		landmark := point.Phase == Saved || origins[point.ID] || isFirst && session.Origin != 0
		switch {
		case lasting && age > p.MaxAge:
			retentionClasses[point.ID] = RestoreOnly
		case age > p.MaxAge, !lasting && !landmark && !isHead && !p.wants(point, headTurn[point.Session]):
			retentionClasses[point.ID] = Expired
		case lasting, landmark, age < graceTime:
			retentionClasses[point.ID] = Protected
		default:
			retentionClasses[point.ID] = Spare
		}
	}
	return retentionClasses
}

func (p Policy) wants(point Held, headTurn int) bool {
	switch p.Keep {
	case KeepTurns:
		return point.Step == 0
	case KeepLatest:
		return point.Step == 0 && point.Turn == headTurn
	}
	return true
}

// Link is a change set's position in its list.
type Link struct {
	ID, Previous int64
	Attribution  Attribution
	Pruned       bool
}

// PruneChangeSets sorts one session's batches, given oldest first. stops holds each position that a rewind can
// be asked to reach, and is true for the anchors: those between which it must succeed.
//
// It returns the batches that no rewind between anchors crosses, and the runs of batches,
// each oldest first, that can be folded into one because no rewind stops inside them.
func PruneChangeSets(links []Link, stops map[int64]bool) (unneeded []int64, runs [][]int64) {
	anchors := 0
	for _, isAnchor := range stops {
		if isAnchor {
			anchors++
		}
	}
	// A batch is crossed if some anchors lie after it and some do not.
	after, next := map[int64]int{}, map[int64][]Link{}
	for _, link := range slices.Backward(links) {
		if stops[link.ID] {
			after[link.ID]++
		}
		if after[link.Previous] += after[link.ID]; after[link.ID] > 0 {
			next[link.Previous] = append(next[link.Previous], link)
		}
	}
	runOf := map[int64]int{}
	for _, link := range links {
		_, isStop := stops[link.ID]
		switch following := next[link.ID]; {
		case link.Pruned:
		case after[link.ID] == 0 || after[link.ID] == anchors:
			unneeded = append(unneeded, link.ID)
		case !isStop && len(following) == 1 && !following[0].Pruned && link.Attribution.foldsWith(following[0].Attribution):
			i, begun := runOf[link.ID]
			if !begun {
				i, runs = len(runs), append(runs, []int64{link.ID})
			}
			runs[i], runOf[following[0].ID] = append(runs[i], following[0].ID), i
		}
	}
	return unneeded, runs
}

func (b Attribution) foldsWith(other Attribution) bool {
	return (b == Named || b == Inferred) && (other == Named || other == Inferred)
}

// Fold joins batches that follow one another into the last of them, dropping the states that a path only passed through.
func Fold(run []ChangeSet) ChangeSet {
	folded, last := run[len(run)-1], map[string]int{}
	var changes []object.Change
	for _, changeSet := range run {
		if changeSet.Attribution == Inferred {
			folded.Attribution = Inferred
		}
		for _, change := range changeSet.Changes {
			if i, ok := last[change.Path]; ok && changes[i].New.Same(change.Old) {
				changes[i].New = change.New
			} else {
				last[change.Path], changes = len(changes), append(changes, change)
			}
		}
	}
	folded.Changes = slices.DeleteFunc(changes, func(c object.Change) bool { return c.Old.Same(c.New) })
	return folded
}
