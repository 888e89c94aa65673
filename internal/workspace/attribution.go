package workspace

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/process"
	"github.com/belay/belay/internal/timeline"
)

// UnknownProcess is the process id of a call that outlives its writer in a process whose id is not known.
const UnknownProcess = -1

// attributeChanges assigns the changes between the last known state and LastCapture to the open windows.
func (t *Tx) attributeChanges() (*pendingChanges, error) {
	windows, abandonedCalls, err := t.listWindows()
	if err != nil {
		return nil, err
	}
	pending := &pendingChanges{baseTree: t.Row.Tree, abandonedCalls: abandonedCalls}
	if t.Row.Tree.IsZero() {
		return pending, nil
	}
	pending.changes, err = t.Pool.Diff(t.Row.Tree, t.LastCapture.Tree)
	if object.IsDamage(err) { // The new capture itself is complete.
		t.Store.Warn("the previous snapshot of %s is damaged, so a rewind cannot take back the changes made since then", t.Dir())
		return newUnknownChanges(windows, abandonedCalls), nil
	}
	if err != nil || len(windows) == 0 || len(pending.changes) == 0 {
		return pending, err
	}
	certain, uncertain, err := t.LastCapture.WithoutImports(slices.Clone(pending.changes), t.Row)
	if err != nil {
		return nil, err
	}
	pending.changeSets = timeline.Attribute(certain, windows)
	for _, changeSet := range timeline.Attribute(uncertain, windows) {
		changeSet.Attribution = timeline.Uncertain
		pending.changeSets = append(pending.changeSets, changeSet)
	}
	return pending, nil
}

// newUnknownChanges gives each window a pruned change set, which no rewind may cross, because its changes cannot be determined.
func newUnknownChanges(windows []timeline.Window, abandonedCalls []int64) *pendingChanges {
	pending := &pendingChanges{abandonedCalls: abandonedCalls}
	for _, window := range windows {
		pending.changeSets = append(pending.changeSets, timeline.ChangeSet{Session: window.Session, Call: window.Call, Pruned: true})
	}
	return pending
}

// listWindows returns the windows that have been open since the last capture, and the calls among them whose process has died.
func (t *Tx) listWindows() (windows []timeline.Window, abandonedCalls []int64, err error) {
	calls, err := t.Autocommit().OpenWindows(t.Row.ID)
	if err != nil {
		return nil, nil, fmt.Errorf("list the open calls: %w", err)
	}
	for _, call := range calls {
		isRunning, err := t.isCallRunning(call)
		if err != nil {
			return nil, nil, err
		}
		if !isRunning {
			abandonedCalls = append(abandonedCalls, call.ID)
		}
		windows = append(windows, timeline.Window{Session: call.Session, Call: call.ID, AttributionScope: call.AttributionScope, Paths: call.Paths, Abandoned: !isRunning})
	}
	manualSessionID, err := Optional(t.Autocommit().ManualSession(t.Row.ID))
	if err != nil {
		return nil, nil, fmt.Errorf("find the latest manual checkpoint: %w", err)
	}
	if manualSessionID != 0 {
		windows = append(windows, timeline.Window{Session: manualSessionID, AttributionScope: timeline.AfterCheckpoint})
	}
	return windows, abandonedCalls, nil
}

// isCallRunning reports whether the process that runs call is alive.
func (t *Tx) isCallRunning(call timeline.Entry) (bool, error) {
	if call.Process != 0 {
		return call.Process == UnknownProcess || process.Exists(call.Process), nil
	}
	session, err := t.Autocommit().Session(call.Session)
	if err != nil || session.Epoch != call.Epoch {
		return false, err
	}
	return t.Store.GetSessionLock(call.Session).Held()
}
