package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/retry"
	"github.com/belay/belay/agent/internal/wire"
)

type chatChunk struct {
	Error   *errorReport `json:"error"`
	Choices []struct {
		Delta  chatDelta `json:"delta"`
		Finish string    `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Prompt     int64       `json:"prompt_tokens"`
		Completion int64       `json:"completion_tokens"`
		Cache      cacheCounts `json:"prompt_tokens_details"`
	} `json:"usage"`
}

type chatDelta struct {
	Content chatText    `json:"content"`
	Refusal string      `json:"refusal"`
	Calls   []callDelta `json:"tool_calls"`
	chatReasoning
}

// chatText is a string, or the text among a list of parts, in which Mistral's reasoning models also send their thinking.
type chatText string

func (t *chatText) UnmarshalJSON(data []byte) error {
	var parts []struct{ Type, Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(t))
	}
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			text.WriteString(part.Text)
		}
	}
	*t = chatText(text.String())
	return nil
}

type callDelta struct {
	Index int `json:"index"`
	chatCall
}

// completion is a reply while it is put together from chunks.
type completion struct {
	text, reasoning, reasoningContent strings.Builder

	calls   []*partialCall
	refused bool
	finish  string
	usage   belay.Usage
}

type partialCall struct {
	callDelta
	arguments strings.Builder
}

// readChatReply takes the finish reason as proof of a whole reply. Not every server sends [DONE], and a proxy may send it
// after a stream that broke.
func (x *exchange) readChatReply(stream ssestream.Decoder) (agent.Reply, error) {
	c := &completion{}
	for stream.Next() {
		data := bytes.TrimSpace(stream.Event().Data)
		if string(data) == "[DONE]" {
			break
		}
		if len(data) == 0 {
			continue
		}
		var chunk chatChunk
		if err := json.Unmarshal(data, &chunk); err != nil {
			return agent.Reply{}, retry.Unfinished(err)
		}
		if chunk.Error != nil || stream.Event().Type == "error" {
			return agent.Reply{}, retry.FromEvent(data)
		}
		x.onText(c.add(chunk))
	}
	switch c.finish {
	case "":
		return agent.Reply{}, retry.Unfinished(stream.Err())
	case "error", "abort", "aborted", "insufficient_system_resource": // These and the next are compatible servers' own.
		return agent.Reply{}, retry.Broken("the server ended the reply early: %s", c.finish)
	case "model_length":
		return agent.Reply{}, retry.Overflowed()
	}
	return x.newChatReply(c), nil
}

// add returns the chunk's text.
func (c *completion) add(chunk chatChunk) string {
	if used := chunk.Usage; used != nil {
		c.usage = used.Cache.usage(used.Prompt, used.Completion)
	}
	if len(chunk.Choices) == 0 {
		return ""
	}
	delta := chunk.Choices[0].Delta
	c.finish = cmp.Or(chunk.Choices[0].Finish, c.finish)
	c.refused = c.refused || delta.Refusal != ""
	c.reasoning.WriteString(delta.Reasoning)
	c.reasoningContent.WriteString(delta.ReasoningContent)
	for _, piece := range delta.Calls {
		call := c.callFor(piece)
		call.ID = cmp.Or(call.ID, piece.ID)
		call.Function.Name = cmp.Or(call.Function.Name, piece.Function.Name)
		call.arguments.WriteString(piece.Function.Arguments)
		if len(piece.Extra) > 0 {
			call.Extra = piece.Extra
		}
	}
	text := string(delta.Content) + delta.Refusal
	c.text.WriteString(text)
	return text
}

// callFor finds the call that a piece continues, or starts one.
func (c *completion) callFor(piece callDelta) *partialCall {
	for _, call := range slices.Backward(c.calls) {
		if call.Index == piece.Index {
			if call.endsBefore(piece) {
				break
			}
			return call
		}
	}
	call := &partialCall{callDelta: piece}
	c.calls = append(c.calls, call)
	return call
}

// endsBefore tells calls apart on servers that give them all one index, and perhaps no id.
func (c *partialCall) endsBefore(piece callDelta) bool {
	if piece.Function.Name == "" {
		return false
	}
	if piece.ID != "" && c.ID != "" && piece.ID != c.ID {
		return true
	}
	return wire.IsObject(piece.Function.Arguments) && wire.IsObject(c.arguments.String())
}

func (c *completion) stop() agent.StopReason {
	switch {
	case c.refused || c.finish == "content_filter":
		return agent.StopRefused
	case c.finish == "length":
		return agent.StopLength
	}
	return agent.StopDone
}

func (x *exchange) newChatReply(c *completion) agent.Reply {
	stop := c.stop()
	message := agent.Message{Role: agent.RoleAssistant, Text: c.text.String()}
	native := chatMessage[string]{Role: message.Role, Content: message.Text}
	native.chatReasoning = chatReasoning{c.reasoning.String(), c.reasoningContent.String()}
	used := usedIDs(x.req.Messages)
	for _, partial := range c.calls {
		call, input := partial.chatCall, partial.arguments.String()
		if stop == agent.StopRefused || stop == agent.StopLength && !wire.IsObject(input) {
			continue
		}
		// Local servers may send no id, or the same ones in every reply.
		if call.ID == "" || used[call.ID] {
			call.ID = wire.NewCallID()
		}
		used[call.ID] = true
		call.Type, call.Function.Arguments = "function", wire.Object(input)
		native.Calls = append(native.Calls, call)
		message.Calls = append(message.Calls, belay.Call{ID: call.ID, Tool: call.Function.Name, Input: cmp.Or(input, "{}")})
	}
	var items []json.RawMessage
	if !wire.Blank(message.Text) || len(message.Calls) > 0 {
		items = append(items, wire.JSON(native))
	}
	message.Native = x.history.Native(items)
	return agent.Reply{Message: message, Stop: stop, Usage: c.usage}
}

func usedIDs(messages []agent.Message) map[string]bool {
	used := map[string]bool{}
	for _, m := range messages {
		for _, call := range m.Calls {
			used[call.ID] = true
		}
	}
	return used
}
