package app

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/hooks"
)

// CatchUp records what no hook has reported for a hooked session. It does nothing for any other session.
func (h *Host) CatchUp(ctx context.Context, session *belay.Session) error {
	_, err := h.catchUp(ctx, session, false)
	return err
}

// ReadLog returns the timeline of a built-in or hooked session.
func (h *Host) ReadLog(ctx context.Context, session *belay.Session) (belay.Log, error) {
	if err := h.CatchUp(ctx, session); err != nil {
		return belay.Log{}, err
	}
	return session.Log(ctx)
}

// ReadConversation returns the messages up to point for display, whichever harness wrote them.
// A message in an unknown format is returned as text.
func (h *Host) ReadConversation(ctx context.Context, workspace *belay.Workspace, point belay.Point) ([]agent.Message, error) {
	if session, err := workspace.Session(ctx, point.Session); err == nil { // A backup snapshot has no session.
		hooked, err := h.catchUp(ctx, session, false)
		if err != nil {
			return nil, err
		}
		if hooked != nil {
			return readHookedConversation(ctx, hooked, point)
		}
	}
	stored, err := workspace.Conversation(ctx, point)
	messages := make([]agent.Message, len(stored))
	for i, data := range stored {
		if m := &messages[i]; json.Unmarshal(data, m) != nil || m.Role == "" || m.Text == "" && m.Native == nil && m.CallID == "" {
			*m = agent.Message{Role: "message", Text: string(data)}
		}
		messages[i].Native = nil
	}
	return messages, err
}

func readHookedConversation(ctx context.Context, session *hooks.Recorded, point belay.Point) ([]agent.Message, error) {
	cut, err := session.CutAt(ctx, point)
	if err != nil {
		return nil, fmt.Errorf("show the conversation at %s: %w", point.ID, err)
	}
	messages := []agent.Message{}
	for _, message := range cut.Messages() {
		messages = append(messages, agent.Message{Role: agent.Role(message.Role), Text: message.Text})
	}
	return messages, nil
}
