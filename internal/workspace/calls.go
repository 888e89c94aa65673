package workspace

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// PlanCalls inserts calls as planned calls of reply, and returns their ledger entries.
// parent is the id of the call whose subagent made them, or zero for the session's own calls.
func PlanCalls(tx store.Tx, reply timeline.Point, parent int64, calls []timeline.Call) ([]timeline.Entry, error) {
	planned := make([]timeline.Entry, len(calls))
	for i, call := range calls {
		planned[i] = timeline.Entry{Session: reply.Session, Point: reply.ID, Parent: parent, Call: call, State: timeline.Planned}
		if err := tx.AddCall(&planned[i]); err != nil {
			return nil, err
		}
	}
	return planned, nil
}

// ListCalls returns the call of each ledger entry.
func ListCalls(entries []timeline.Entry) []timeline.Call {
	calls := make([]timeline.Call, len(entries))
	for i, entry := range entries {
		calls[i] = entry.Call
	}
	return calls
}

// GetWait returns the session's pending request, or nil if the conversation has advanced since it was made.
func GetWait(row timeline.Session) *timeline.Wait {
	if row.Wait == nil || row.Wait.Tail != row.Tail {
		return nil
	}
	return row.Wait
}

// LoadLine returns the session's line as if its head were point. isOpen says that point's own calls are in progress.
// The line extends back only as far as is needed to tell whether it contains calls.
func LoadLine(tx store.Tx, row timeline.Session, point int64, isOpen bool, calls []timeline.Entry) (timeline.Line, error) {
	oldest := point
	for _, call := range calls {
		if call.Session == row.ID {
			oldest = min(oldest, call.Point)
		}
	}
	line := timeline.Line{Session: row.ID, Epoch: row.Epoch, Fork: row.Lineage != row.ID, Replies: map[int64]bool{point: isOpen}}
	replies, compaction, err := tx.RepliesOnLine(point, oldest)
	for _, reply := range replies {
		line.Replies[reply] = true
	}
	line.CompactionPoint = compaction
	return line, err
}

// ListAbandonedEffects returns the effects that the workspace's recent rewinds and undos abandoned, and that are still abandoned.
func ListAbandonedEffects(tx store.Tx, workspaceID int64, now time.Time) ([]timeline.AbandonedEffect, error) {
	operations, err := tx.ListOperationsSince(workspaceID, now.Add(-timeline.WorkspaceHoldDuration))
	if err != nil {
		return nil, err
	}
	var effects []timeline.AbandonedEffect
	for _, op := range operations {
		calls, err := listCallsAbandonedBy(tx, op)
		if err != nil {
			return nil, err
		}
		for _, call := range calls {
			effects = append(effects, timeline.AbandonedEffect{Entry: call, AbandonedAt: op.Created})
		}
	}
	return effects, nil
}

// listCallsAbandonedBy returns the external calls that op took off its session's line, less those that are back on it.
func listCallsAbandonedBy(tx store.Tx, op timeline.Operation) ([]timeline.Entry, error) {
	if op.Session == 0 {
		return getCalls(tx, op.AbandonedCalls)
	}
	calls, err := tx.ListEffectsAfterDivergence(op.Session, op.From.Head, op.To.Head)
	if err != nil || len(calls) == 0 {
		return nil, err
	}
	row, err := Optional(tx.PeekSession(op.Session))
	if err != nil || row.ID == 0 {
		return nil, err
	}
	var lines [3]timeline.Line
	for i, position := range []timeline.Position{op.From, op.To, row.Position} {
		lines[i], err = LoadLine(tx, row, position.Head, !position.Rewound, calls)
		if err != nil {
			return nil, err
		}
	}
	before, after, current := lines[0], lines[1], lines[2]
	return slices.DeleteFunc(calls, func(call timeline.Entry) bool {
		return !before.Contains(call) || after.Contains(call) || current.Contains(call)
	}), nil
}

func getCalls(tx store.Tx, ids []int64) (calls []timeline.Entry, err error) {
	calls = make([]timeline.Entry, len(ids))
	for i, id := range ids {
		calls[i], err = tx.GetCall(id)
		if err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// ForgetSession deletes a session. Its points determine which effects were abandoned, so that list is first saved with its recent operations.
func ForgetSession(tx store.Tx, session timeline.Session) error {
	operations, err := tx.ListOperationsSince(session.Workspace, time.Now().Add(-timeline.WorkspaceHoldDuration))
	if err != nil {
		return fmt.Errorf("list the recent operations: %w", err)
	}
	for _, op := range operations {
		if op.Session != session.ID {
			continue
		}
		calls, err := listCallsAbandonedBy(tx, op)
		if err != nil {
			return fmt.Errorf("list the abandoned effects: %w", err)
		}
		for _, call := range calls {
			op.AbandonedCalls = append(op.AbandonedCalls, call.ID)
		}
		if err := tx.SaveMetadataUpdate(op); err != nil {
			return fmt.Errorf("save the abandoned effects: %w", err)
		}
	}
	return tx.ForgetSession(session)
}
