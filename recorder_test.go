package belay_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/testutil"
)

func TestLoadReportsPendingCallsAfterRestart(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	intents := map[string]belay.Intent{
		"done": {}, "shell": {}, "read": {Class: belay.ClassRead}, "keyed": {Class: belay.ClassExternal, Repeatable: true},
	}
	var calls []belay.Call
	for _, id := range []string{"done", "shell", "read", "keyed", "planned"} {
		calls = append(calls, belay.Call{ID: id, Tool: id, Input: `{"b": 1, "a": 10000000000000000001}`})
	}
	h.recordTurn(calls...)
	keys := map[string]string{}
	for _, call := range calls[:4] {
		keys[call.ID] = mustGet(h.BeginTool(ctx, call.ID, intents[call.ID]))(t)
	}
	h.requireError(h.EndTool(ctx, "done", belay.Outcome{Message: []byte("result")}), nil)

	h = h.restartWriter()
	state := mustGet(h.Load(ctx))(t)
	var pending []string
	for _, call := range state.Pending {
		pending = append(pending, fmt.Sprint(call.ID, " ", call.Interrupted))
	}
	if expected := []string{"shell true", "read false", "keyed false", "planned false"}; !slices.Equal(pending, expected) || string(state.Messages[2]) != "result" {
		t.Fatalf("pending %q and messages %q", pending, state.Messages)
	}
	_, err := h.BeginTool(ctx, "shell", belay.Intent{})
	h.requireError(err, belay.ErrRefused)
	_, err = h.BeginTool(ctx, "done", belay.Intent{})
	h.requireError(err, belay.ErrInvalid)
	_, err = h.BeginTurn(ctx, belay.Prompt{}, []byte("too early"))
	h.requireError(err, belay.ErrRefused)
	if key := mustGet(h.BeginTool(ctx, "keyed", intents["keyed"]))(t); key != keys["keyed"] || key == keys["read"] {
		t.Errorf("the key changed from %s to %s, or is another tool's", keys["keyed"], key)
	}
}

// A lock is local to a machine, so it does not exclude a writer on another. The epoch does.
func TestRecordFencesOlderWriter(t *testing.T) {
	ctx, db := t.Context(), testutil.Database(t)
	var writers []harness
	for range 2 {
		store := mustGet(belay.OpenDB(ctx, db, t.TempDir(), belay.Options{}))(t)
		writers = append(writers, newHarnessIn(t, store, mustGet(store.NoFolder(ctx))(t)))
		if len(writers) == 1 {
			writers[0].recordTurn(belay.Call{ID: "1", Tool: "post"})
		}
	}
	old, current := writers[0], writers[1]
	_, err := old.BeginTool(ctx, "1", belay.Intent{})
	old.requireError(err, belay.ErrFenced)
	old.requireError(old.Emit(ctx, belay.Event{Type: "late"}), belay.ErrFenced)
	old.requireError(old.Close(), nil)
	mustGet(current.BeginTool(ctx, "1", belay.Intent{}))(t)
}

func TestRecordRejectsAnotherAgent(t *testing.T) {
	h := newHarness(t)
	h.requireError(h.Close(), nil)
	_, err := h.Record(t.Context(), belay.RecordOptions{Agent: "another"})
	h.requireError(err, belay.ErrRefused)
}

func TestRecorderIsFencedAfterConcurrentCloses(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { _ = h.Close() })
	}
	group.Wait()
	brief := mustGet(h.Record(ctx, belay.RecordOptions{Brief: true}))(t)
	h.requireError(brief.Close(), nil)
	h.requireError(brief.Pause(ctx, true), belay.ErrFenced)
}
