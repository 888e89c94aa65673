package operation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// excludeLastCopies returns undo, which runs from newest to oldest, without the changes whose reversal would delete
// the last copy of data that target omits. It reports those paths as kept, and the data as lost.
func (p *planner) excludeLastCopies(target timeline.Point, undo []timeline.ChangeSet) ([]timeline.ChangeSet, error) {
	changeSets := slices.Clone(undo)
	slices.Reverse(changeSets)
	copies, err := p.findLastCopies(target, changeSets)
	if err != nil {
		return nil, err
	}
	for index := range changeSets {
		changeSets[index].Changes = slices.DeleteFunc(slices.Clone(changeSets[index].Changes), func(change object.Change) bool {
			isLastCopy := copies.Keeps(index, change.Path)
			if isLastCopy {
				p.spared[change.Path] = true
			}
			return isLastCopy
		})
	}
	slices.Reverse(changeSets)
	return changeSets, nil
}

// spareLastCopies is excludeLastCopies for a restore, whose edits are already set.
func (p *planner) spareLastCopies(target timeline.Point, paths workspace.Selection) error {
	if target.Knows != timeline.Everything { // A stash does not record what it omits.
		return nil
	}
	changes, err := p.wtx.Pool.Diff(target.Tree, p.wtx.State.Tree)
	if err != nil {
		return fmt.Errorf("compare the files with %s: %w", p.op.Subject, err)
	}
	copies, err := p.findLastCopies(target, []timeline.ChangeSet{{Session: target.Session, Attribution: timeline.Inferred, Changes: changes}})
	if err != nil {
		return err
	}
	maps.DeleteFunc(p.edits, func(path string, _ object.Entry) bool { return copies.Keeps(0, path) })
	isUnselected := func(note workspace.PathNote) bool { return !paths.Allows(note.Path) && !paths.ReachesInto(note.Path) }
	p.result.Kept, p.result.Lost = slices.DeleteFunc(p.result.Kept, isUnselected), slices.DeleteFunc(p.result.Lost, isUnselected)
	return nil
}

// findLastCopies finds and reports the last copies among changeSets, which run from oldest to newest.
func (p *planner) findLastCopies(target timeline.Point, changeSets []timeline.ChangeSet) (snapshot.LastCopies, error) {
	wtx := p.wtx
	session, err := workspace.Optional(wtx.Autocommit().Session(target.Session))
	if err != nil {
		return snapshot.LastCopies{}, fmt.Errorf("read the session of %s: %w", p.op.Subject, err)
	}
	isForkPoint := session.Origin != 0 && target.Parent == 0 && session.PickInto != 0
	copies, err := wtx.Directory.FindLastCopies(wtx.Pool, snapshot.LastCopyRequest{
		Current: wtx.State.Tree, Target: target, TargetIsLocal: target.Workspace == wtx.Row.ID && !isForkPoint && !wtx.Row.Roams,
		ChangeSets: changeSets, LeftOut: wtx.LastCapture.Skipped, GetCommand: newCommandLookup(wtx.Autocommit(), target),
	})
	if err != nil {
		return copies, fmt.Errorf("look for last copies of left-out data: %w", err)
	}
	for _, path := range slices.Sorted(maps.Keys(copies.Kept)) {
		parent, _ := object.Split(path)
		if _, isInKeptDirectory := copies.Kept[parent]; isInKeptDirectory {
			continue
		}
		reason := "moved here from a path that no snapshot holds, so this is the last copy"
		if source := copies.Kept[path].Source; source != "" {
			reason = fmt.Sprintf("it may be the last copy of %s, which no snapshot holds", source)
		}
		p.reportKept(path, reason)
	}
	for _, lost := range copies.Lost {
		if current, err := p.lookUpCurrent(lost.Path); err == nil && current.Kind == object.Absent {
			p.reportOmission(lost.Path, lost.Reason)
		} else {
			p.reportLost(lost.Path, "some or all of its data may be gone, and the snapshot left it out: "+lost.Reason.String())
		}
	}
	return copies, nil
}

// newCommandLookup returns a function that gives the input of the call that made a change set.
// For a change set that is not stored, that is the input of all of the session's calls since target.
func newCommandLookup(tx store.Tx, target timeline.Point) func(timeline.ChangeSet) string {
	loadCommands := sync.OnceValue(func() map[int64]string {
		calls, _ := tx.Calls(target.Session) // Without the commands, the other evidence decides.
		commands := map[int64]string{}
		var allCommands []string
		for _, call := range calls {
			if call.Class != timeline.ClassRead && call.Point >= target.ID {
				commands[call.ID] = decodeCallInput(call.Input)
				allCommands = append(allCommands, commands[call.ID])
			}
		}
		commands[0] = strings.Join(allCommands, "\n")
		return commands
	})
	return func(changeSet timeline.ChangeSet) string {
		if changeSet.ID != 0 && changeSet.Call == 0 {
			return ""
		}
		return loadCommands()[changeSet.Call]
	}
}

// decodeCallInput returns the values of a JSON object, one per line, and any other input unchanged.
func decodeCallInput(input string) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(input), &fields) != nil {
		return input
	}
	var values []string
	for _, raw := range fields {
		value := string(raw)
		_ = json.Unmarshal(raw, &value) // A value that is not a string stays encoded.
		values = append(values, value)
	}
	return strings.Join(values, "\n")
}
