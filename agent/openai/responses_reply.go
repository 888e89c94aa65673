package openai

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/retry"
	"github.com/belay/belay/agent/internal/wire"
)

type responseEvent struct {
	Type     string          `json:"type"`
	Delta    string          `json:"delta"`
	Item     json.RawMessage `json:"item"`
	Response response        `json:"response"`
	Error    *errorReport    `json:"error"`
}

// errorReport is an error of any shape. Behind a pointer, it is nil for null.
type errorReport = json.RawMessage

type response struct {
	Output     []json.RawMessage `json:"output"`
	Error      json.RawMessage   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input  int64       `json:"input_tokens"`
		Output int64       `json:"output_tokens"`
		Cache  cacheCounts `json:"input_tokens_details"`
	} `json:"usage"`
}

type outputItem struct {
	Type      string `json:"type"`
	Status    string `json:"status"`
	Encrypted string `json:"encrypted_content"`
	CallID    string `json:"call_id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Content   []struct {
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	} `json:"content"`
}

// readResponsesReply prefers items as their own events gave them, because some servers leave them out of the last event.
func (x *exchange) readResponsesReply(stream ssestream.Decoder) (agent.Reply, error) {
	var items []json.RawMessage
	for stream.Next() {
		data := stream.Event().Data
		if wire.Blank(string(data)) {
			continue
		}
		var event responseEvent
		if err := json.Unmarshal(data, &event); err != nil {
			return agent.Reply{}, retry.Unfinished(err)
		}
		if event.Type == "error" || event.Error != nil {
			return agent.Reply{}, retry.FromEvent(data)
		}
		switch event.Type {
		case "response.output_text.delta", "response.refusal.delta":
			x.onText(event.Delta)
		case "response.output_item.done":
			items = append(items, event.Item)
		case "response.failed":
			return agent.Reply{}, retry.FromEvent(event.Response.Error)
		case "response.incomplete":
			event.Response.Incomplete.Reason = cmp.Or(event.Response.Incomplete.Reason, "unknown")
			fallthrough
		case "response.completed":
			if len(items) >= len(event.Response.Output) {
				event.Response.Output = items
			}
			return event.Response.reply(x.history)
		}
	}
	return agent.Reply{}, retry.Unfinished(stream.Err())
}

func (r *response) reply(history *wire.History) (agent.Reply, error) {
	items := make([]outputItem, len(r.Output))
	for i, raw := range r.Output {
		if err := json.Unmarshal(raw, &items[i]); err != nil {
			return agent.Reply{}, retry.Unfinished(err)
		}
	}
	stop := r.stop(items)
	message, native := r.message(items, stop)
	// With nothing stored, reasoning that is not encrypted cannot go back, nor can the items that came with it.
	unencrypted := func(item outputItem) bool { return item.Type == "reasoning" && item.Encrypted == "" }
	if stop == agent.StopRefused || slices.ContainsFunc(items, unencrypted) {
		native = nil
	}
	message.Native = history.Native(native)
	return agent.Reply{Message: message, Stop: stop, Usage: r.Usage.Cache.usage(r.Usage.Input, r.Usage.Output)}, nil
}

func (r *response) stop(items []outputItem) agent.StopReason {
	for _, item := range items {
		for _, part := range item.Content {
			if part.Refusal != "" {
				return agent.StopRefused
			}
		}
	}
	switch r.Incomplete.Reason {
	case "":
		return agent.StopDone
	case "content_filter":
		return agent.StopRefused
	}
	return agent.StopLength
}

// message also returns the items that the API will take back. It refuses reasoning with nothing after it.
func (r *response) message(items []outputItem, stop agent.StopReason) (agent.Message, []json.RawMessage) {
	message := agent.Message{Role: agent.RoleAssistant}
	var native []json.RawMessage
	said := 0
	for i, item := range items {
		switch item.Type {
		case "message":
			for _, part := range item.Content {
				message.Text += part.Text + part.Refusal
			}
			if len(item.Content) == 0 {
				continue
			}
		case "function_call":
			cut := stop == agent.StopLength && (item.Status == "incomplete" || !wire.IsObject(item.Arguments))
			if cut || stop == agent.StopRefused {
				continue
			}
			message.Calls = append(message.Calls, belay.Call{ID: item.CallID, Tool: item.Name, Input: cmp.Or(item.Arguments, "{}")})
		}
		if native = append(native, r.Output[i]); item.Type != "reasoning" {
			said = len(native)
		}
	}
	return message, native[:said]
}
