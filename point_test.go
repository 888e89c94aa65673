package belay_test

import (
	"encoding/json"
	"io"
	"testing"

	"github.com/belay/belay"
)

func TestDecodedPointIsResolved(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	workspace := h.Workspace()
	h.runShell("echo one > file")
	h.recordTurn()
	var point belay.Point
	h.requireError(json.Unmarshal(mustGet(json.Marshal(mustGet(h.Head(ctx))(t)))(t), &point), nil)
	h.runShell("echo two > file")
	h.recordTurn()

	h.requireError(workspace.Label(ctx, point, "first"), nil)
	if labelled := mustGet(workspace.Point(ctx, "first"))(t); labelled.ID != point.ID {
		t.Errorf("the label names %s, expected %s", labelled.ID, point.ID)
	}
	diff := mustGet(workspace.Diff(ctx, belay.DiffOptions{From: point}))(t)
	diff.Close()
	for name, counts := range map[string][2]int{
		"Conversation":           {len(mustGet(workspace.Conversation(ctx, point))(t)), 2},
		"ConversationWithPrompt": {len(mustGet(workspace.ConversationWithPrompt(ctx, point))(t)), 2},
		"Status":                 {len(mustGet(workspace.Status(ctx, &point))(t).Changed), 1},
		"Diff":                   {len(diff.Files), 1},
	} {
		if counts[0] != counts[1] {
			t.Errorf("%s returned %d items, expected %d", name, counts[0], counts[1])
		}
	}
	h.requireError(workspace.CopyFile(ctx, io.Discard, point, "file"), nil)
	h.requireError(h.Close(), nil)
	mustGet(workspace.Fork(ctx, point, belay.ForkOptions{Name: "side", ChatOnly: true}))(t)
	mustGet(h.Rewind(ctx, belay.RewindOptions{To: &point}))(t)
	mustGet(workspace.Restore(ctx, point, belay.RestoreOptions{}))(t)

	other := newHarness(t)
	other.recordTurn()
	h.requireError(workspace.Label(ctx, mustGet(other.Head(ctx))(t), "foreign"), belay.ErrNotFound)
}
