package workspace

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// Step holds the calls of one reply, the session's own or a subagent's, with one pending call selected.
type Step struct {
	Session timeline.Session
	Head    timeline.Point
	Calls   []timeline.Entry
	// Call is the selected element of Calls.
	Call *timeline.Entry
	// Parent is the call whose subagent made Calls, or nil.
	Parent *timeline.Entry
	// PendingChildren are the calls of Call's own subagent that have no result.
	PendingChildren []timeline.Entry

	pendingCount int
}

// IsLastCall reports whether the result of s.Call ends a step of the session itself.
func (s Step) IsLastCall() bool { return s.pendingCount == 1 && s.Parent == nil }

// ListHeadCalls returns the calls that head's reply requested. After a rewind to a reply, they are all planned.
func ListHeadCalls(tx store.Tx, row timeline.Session, head timeline.Point) ([]timeline.Entry, error) {
	if head.Phase != timeline.Replied {
		return nil, nil
	}
	calls, err := tx.CallsAt(row.ID, head.ID)
	if err != nil {
		return nil, fmt.Errorf("read the calls of %s: %w", head.Name(row.Name), err)
	}
	if row.Rewound {
		for i, call := range calls {
			calls[i] = timeline.Entry{Call: call.Call, State: timeline.Planned}
		}
	}
	return calls, nil
}

// LoadStep selects the pending call callID of head or, if parentID is set, of that call's subagent.
func LoadStep(tx store.Tx, row timeline.Session, head timeline.Point, parentID, callID string) (Step, error) {
	calls, err := ListHeadCalls(tx, row, head)
	if err != nil {
		return Step{}, err
	}
	step := Step{Session: row, Head: head, Calls: calls}
	if parentID != "" {
		if err := step.selectCall(tx, parentID); err != nil {
			return Step{}, err
		}
		step = Step{Session: row, Head: head, Calls: step.PendingChildren, Parent: step.Call}
	}
	err = step.selectCall(tx, callID)
	return step, err
}

func (s *Step) selectCall(tx store.Tx, callID string) error {
	for i, call := range s.Calls {
		if call.State.Settled() {
			continue
		}
		s.pendingCount++
		if call.Call.ID == callID {
			s.Call = &s.Calls[i]
		}
	}
	if s.Call == nil {
		return Errorf(ErrInvalid, "no call %q is waiting for its result", callID)
	}
	if s.Call.Tail == 0 {
		return nil
	}
	children, err := tx.CallsUnder(s.Session.ID, s.Head.ID, s.Call.ID)
	if err != nil {
		return fmt.Errorf("read the calls of subagent %s: %w", callID, err)
	}
	s.PendingChildren = slices.DeleteFunc(children, func(child timeline.Entry) bool { return child.State.Settled() })
	return nil
}

// ListPathsChangedBy returns the sorted paths of the files that changed in the window of one of reply's calls.
func (s *Session) ListPathsChangedBy(ctx context.Context, callRowID int64, reply timeline.Point) ([]string, error) {
	row, _, err := s.LoadPosition(s.Autocommit(ctx))
	if err != nil {
		return nil, err
	}
	changeSets, _, err := s.Autocommit(ctx).ListChangeSetsBetween(row.ChangeSet, reply.ChangeSet)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, changeSet := range changeSets {
		if changeSet.Call != callRowID {
			continue
		}
		for _, file := range ListFileChanges(changeSet.Changes) {
			paths = append(paths, file.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
