package acp

import (
	"context"
	"encoding/base64"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// replayConversation sends the conversation as the model has it, without belay's notices.
func (s *session) replayConversation(ctx context.Context) error {
	stored, err := s.Conversation(ctx)
	if err != nil {
		return err
	}
	messages, err := agent.Decode(stored)
	if err != nil {
		return err
	}
	for _, message := range messages {
		s.replayMessage(message)
	}
	return s.notifyPendingRequest(ctx)
}

func (s *session) replayMessage(message agent.Message) {
	switch {
	case message.Notice:
	case message.Role == agent.RoleUser:
		s.sendUpdate(sdk.UpdateUserMessageText(message.Text))
		for _, file := range message.Attachments {
			if strings.HasPrefix(file.MediaType, "image/") {
				s.sendUpdate(sdk.UpdateUserMessage(sdk.ImageBlock(base64.StdEncoding.EncodeToString(file.Data), file.MediaType)))
			}
		}
	case message.Role == agent.RoleTool:
		s.finishCall(belay.Call{ID: message.CallID}, message.Text, message.Failed)
	case message.Text != "":
		s.sendUpdate(sdk.UpdateAgentMessageText(message.Text))
	}
	for _, call := range message.Calls {
		s.showCall(call, "")
	}
}
