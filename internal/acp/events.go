package acp

import (
	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
)

// handleEvent passes an event on to the client.
func (t *turn) handleEvent(event belay.Event) {
	switch event.Type {
	case agent.TextDelta:
		t.sendUpdate(sdk.UpdateAgentMessageText(event.Text))
	case belay.TurnStarted, belay.Steered:
		t.prompts++
		if t.prompts > 1 { // It came from the queue, so the client has not seen it.
			t.sendUpdate(sdk.UpdateUserMessageText(event.Text))
		}
		t.begin()
	case belay.ReplyRecorded:
		t.showPending()
	case belay.ToolStarted:
		call := t.showCall(belay.Call{ID: event.CallID, Tool: event.Tool}, event.Text)
		if kind := getToolKind(call.Tool); event.Parent == "" && kind != sdk.ToolKindRead && kind != sdk.ToolKindSearch {
			t.ran = append(t.ran, call)
		}
		t.sendUpdate(sdk.UpdateToolCall(sdk.ToolCallId(call.ID), sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress)))
	case belay.ToolFinished:
		t.finishCall(t.showCall(belay.Call{ID: event.CallID, Tool: event.Tool}, ""), event.Text, event.Failed)
		t.results[event.CallID] = event.Text
	case belay.StepFinished:
		t.steps = append(t.steps, step{event.Point, t.ran, t.results})
		t.ran, t.results = nil, map[string]string{}
	case belay.TurnEnded:
		if event.Text != "" {
			t.sendMessage(event.Text)
		}
		if t.requestCtx.Err() != nil { // The client waits for its answer, so the queue must not go on.
			t.interrupt()
		}
	case belay.Compacted:
		t.sendMessage("The conversation was compacted. Earlier points keep it in full.")
	case agent.ReplyCut:
		t.sendMessage("A steer cut this reply short.")
	case agent.ModelRetry, agent.RunWaiting, app.ServerDropped:
		t.sendMessage(event.Text)
	}
}
