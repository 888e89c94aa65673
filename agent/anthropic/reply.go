package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/retry"
	"github.com/belay/belay/agent/internal/wire"
)

// received is a whole message.
type received struct {
	sdk.Message
	// inputs holds each call's input by block, as it was streamed. The SDK discards one that is not valid JSON.
	inputs map[int][]byte
}

func receive(stream *ssestream.Stream[sdk.MessageStreamEventUnion], onText func(string)) (*received, error) {
	message := &received{inputs: map[int][]byte{}}
	for stream.Next() {
		event := stream.Current()
		if err := message.Accumulate(event); err != nil {
			return nil, retry.Broken("read the reply: %v", err)
		}
		if text := event.ContentBlock.Text + event.Delta.Text; text != "" && onText != nil {
			onText(text)
		}
		if event.Delta.PartialJSON != "" {
			message.inputs[int(event.Index)] = append(message.inputs[int(event.Index)], event.Delta.PartialJSON...)
		}
		if event.Type == "message_stop" && message.StopReason != "" {
			return message, nil
		}
	}
	return nil, streamError(stream.Err())
}

func streamError(err error) error {
	if event, ok := errors.AsType[*sdk.Error](err); ok {
		failure := retry.FromEvent([]byte(event.RawJSON()))
		failure.RequestID = event.RequestID
		return failure
	}
	return retry.Unfinished(err)
}

func (r *received) reply(history *wire.History) (agent.Reply, error) {
	stop := agent.StopDone
	switch r.StopReason {
	case sdk.StopReasonMaxTokens:
		stop = agent.StopLength
	case sdk.StopReasonModelContextWindowExceeded:
		return agent.Reply{}, retry.Overflowed()
	case sdk.StopReasonPauseTurn: // Only the provider's own tools pause a turn, and none is offered.
		return agent.Reply{}, retry.Broken("the provider paused the reply")
	case sdk.StopReasonRefusal:
		stop = agent.StopRefused
	case sdk.StopReasonSchemaEnforcementFailed:
		return agent.Reply{}, retry.Broken("the provider withdrew a reply that did not match its schema")
	}
	message, items := r.message(stop)
	message.Native = history.Native(items)
	return agent.Reply{Message: message, Stop: stop, Usage: belay.Usage{
		Input:      r.Usage.InputTokens,
		Output:     r.Usage.OutputTokens,
		CacheRead:  r.Usage.CacheReadInputTokens,
		CacheWrite: r.Usage.CacheCreationInputTokens,
	}}, nil
}

// message also returns the blocks that the API will take back. It refuses blank text, unsigned thinking,
// and thinking with nothing after it.
func (r *received) message(stop agent.StopReason) (agent.Message, []json.RawMessage) {
	message := agent.Message{Role: agent.RoleAssistant}
	var items []json.RawMessage
	said := 0
	for i, content := range r.Content {
		item := json.RawMessage(content.RawJSON())
		switch content.Type {
		case "thinking", "redacted_thinking":
			if content.Signature != "" || content.Data != "" {
				items = append(items, item)
			}
			continue
		case "text":
			if message.Text += content.Text; wire.Blank(content.Text) {
				continue
			}
		case "tool_use":
			if stop == agent.StopRefused || stop == agent.StopLength && i == len(r.Content)-1 {
				continue
			}
			call := belay.Call{ID: content.ID, Tool: content.Name, Input: cmp.Or(string(r.inputs[i]), string(content.Input), "{}")}
			if message.Calls = append(message.Calls, call); !wire.IsObject(call.Input) {
				item = toolUse(call)
			}
		}
		items = append(items, item)
		said = len(items)
	}
	if stop == agent.StopRefused {
		return message, nil
	}
	return message, items[:said]
}
