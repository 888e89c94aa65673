package belay_test

import (
	"reflect"
	"testing"

	"github.com/belay/belay"
)

func TestEmitPreservesEveryField(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	h.recordTurn()
	expected := belay.Event{
		Type: "custom", CallID: "1", Tool: "bash", Parent: "2", State: belay.Failed, Prompt: 3, Text: "text", Failed: true, Usage: &belay.Usage{Input: 4},
	}
	h.requireError(h.Emit(ctx, expected), nil)
	event := mustGet(h.LastEvents(ctx, 1))(t)[0]
	expected.Seq, expected.Time, expected.Session, expected.Point = 3, event.Time, "s", "s/1.1b"
	if !reflect.DeepEqual(event, expected) || event.Time.IsZero() {
		t.Errorf("got %+v, expected %+v", event, expected)
	}
}
