package belay_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/belay/belay"
)

func TestRecordReplyStoresEachMessageOnce(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	const steps, size = 100, 20 << 10
	mustGet(h.BeginTurn(ctx, belay.Prompt{}, []byte("prompt")))(t)
	for range steps {
		message := make([]byte, size)
		mustGet(rand.Read(message))(t)
		mustGet(h.RecordReply(ctx, belay.Reply{Message: message, Calls: []belay.Call{{ID: "1", Tool: "read"}}}))(t)
		h.requireError(h.EndTool(ctx, "1", belay.Outcome{Message: []byte("result")}), nil)
	}
	mustGet(h.Workspace().Fork(ctx, mustGet(h.Head(ctx))(t), belay.ForkOptions{Name: "copy"}))(t)
	space := mustGet(h.store.Space(ctx))(t)
	if used := space.Snapshots + space.Conversations; used < steps*size || used > steps*size*3/2 {
		t.Errorf("%d bytes of messages take %d", steps*size, used)
	}
}

func TestBeginTurnRejectsEditedPrompt(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	prompt := mustGet(h.Enqueue(ctx, belay.Prompt{Text: "old"}))(t)
	h.requireError(h.EditPrompt(ctx, prompt.ID, "new"), nil)
	_, err := h.BeginTurn(ctx, prompt, []byte("old"))
	h.requireError(err, belay.ErrNotFound)
	if log := mustGet(h.Log(ctx))(t); len(log.Points) > 0 || mustGet(h.Queue(ctx))(t).Prompts[0].Text != "new" {
		t.Errorf("the failed turn left %v", log.Points)
	}
	if checkpoint := mustGet(h.BeginTurn(ctx, mustGet(h.Queue(ctx))(t).Prompts[0], []byte("new")))(t); checkpoint.ID != "s/1" {
		t.Errorf("the turn is %s", checkpoint.ID)
	}
}

func TestCompactQueuesNoticeAndHoldsRepeat(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	if hold := h.tryPost("http"); hold != nil {
		t.Fatalf("the first POST was held: %v", hold)
	}
	mustGet(h.Compact(ctx, [][]byte{[]byte("summary")}, belay.Usage{}))(t)
	if notices := mustGet(h.Notices(ctx))(t); len(notices) != 1 || !strings.Contains(notices[0].Text, "receipt 42") {
		t.Errorf("the notices are %v, expected one with the POST's result", notices)
	}
	if h.tryPost("http") == nil {
		t.Error("the POST was repeated after the compaction")
	}
}
