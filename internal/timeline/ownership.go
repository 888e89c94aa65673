package timeline

import (
	"slices"

	"github.com/belay/belay/internal/object"
)

// AttributionScope says what a window claims. Where windows overlap, the highest reach wins. The values are stored.
type AttributionScope int

// The kinds of window.
const (
	// AfterCheckpoint lasts from a manual checkpoint to the session's next point.
	AfterCheckpoint AttributionScope = iota + 1
	// DuringExec surrounds a command that may itself be a recorded agent.
	DuringExec
	// DuringShell surrounds a tool that may change any file.
	DuringShell
	// NamedFiles surrounds a tool that said which files it changes, and claims only those.
	NamedFiles
)

// Window is a span of time in which changes count as a session's.
type Window struct {
	Session, Call    int64
	AttributionScope AttributionScope
	Paths            []string
	// Abandoned says that the process died with the window open, so anybody may have made the changes.
	Abandoned bool
}

func (w Window) claims(change object.Change) bool {
	if w.AttributionScope != NamedFiles {
		return true
	}
	makesDirectory := change.Old.Kind == object.Absent && change.New.Kind == object.Dir
	return slices.ContainsFunc(w.Paths, func(path string) bool {
		return object.Under(path, change.Path) || makesDirectory && object.Under(change.Path, path)
	})
}

// Attribution says why a change counts as a session's.
type Attribution string

// The grounds for ownership.
const (
	Named     Attribution = "named"
	Inferred  Attribution = "inferred"
	Uncertain Attribution = "uncertain"
	// Carried marks what a revert or an undo did to the session's changes.
	Carried Attribution = "carried"
)

// ChangeSet is a batch of one session's own changes. Batches form a linked list, as messages do.
type ChangeSet struct {
	ID, Session, Previous int64
	// Call is the ledger entry in whose window the changes were made, if any.
	Call        int64
	Attribution Attribution
	Changes     []object.Change
	// Pruned says that retention dropped the changes, so no rewind can cross this batch.
	Pruned bool
}

// Attribute shares out the changes between two captures among the windows that were open between them.
// A change that no window claims is nobody's.
func Attribute(changes []object.Change, windows []Window) []ChangeSet {
	var changeSets []ChangeSet
	for _, change := range changes {
		claimants := claimantsOf(change, windows)
		for _, window := range claimants {
			attribution := Inferred
			switch {
			case len(claimants) > 1 || window.Abandoned:
				attribution = Uncertain
			case window.AttributionScope == NamedFiles:
				attribution = Named
			}
			i := slices.IndexFunc(changeSets, func(w ChangeSet) bool {
				return w.Session == window.Session && w.Call == window.Call && w.Attribution == attribution
			})
			if i < 0 {
				i, changeSets = len(changeSets), append(changeSets, ChangeSet{Session: window.Session, Call: window.Call, Attribution: attribution})
			}
			changeSets[i].Changes = append(changeSets[i].Changes, change)
		}
	}
	return changeSets
}

// claimantsOf returns one window for each session whose claim has the highest reach.
func claimantsOf(change object.Change, windows []Window) []Window {
	var best []Window
	for _, window := range windows {
		switch {
		case !window.claims(change), len(best) > 0 && window.AttributionScope < best[0].AttributionScope:
		case len(best) == 0 || window.AttributionScope > best[0].AttributionScope:
			best = append(best[:0], window)
		case !slices.ContainsFunc(best, func(w Window) bool { return w.Session == window.Session }):
			best = append(best, window)
		}
	}
	return best
}

// Move is a change to carry over onto the current files.
type Move struct {
	object.Change
	Attribution Attribution
}

// Route lists the moves that take back the batches in undo, which runs from
// newest to oldest, and then make those in redo, which runs the same way.
func Route(undo, redo []ChangeSet) []Move {
	var moves []Move
	for _, changeSet := range undo {
		for _, change := range slices.Backward(changeSet.Changes) {
			moves = append(moves, Move{change.Reversed(), changeSet.Attribution})
		}
	}
	for _, changeSet := range slices.Backward(redo) {
		for _, change := range changeSet.Changes {
			moves = append(moves, Move{change, changeSet.Attribution})
		}
	}
	return moves
}

// Reverse returns the changes that take these back.
func Reverse(changes []object.Change) []object.Change {
	reversed := make([]object.Change, len(changes))
	for i, change := range changes {
		reversed[i] = change.Reversed()
	}
	return reversed
}

// Moves turns changes whose owner is not in question into moves.
func Moves(changes []object.Change) []Move {
	return Route(nil, []ChangeSet{{Attribution: Named, Changes: changes}})
}
