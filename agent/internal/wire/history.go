package wire

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// restartItem leads the native items of a reply that was written without the reasoning of earlier replies.
// Later requests must leave that reasoning out too, or they would be refused again. It is never sent.
const restartItem = `{"type":"belay_restart"}`

// History is a conversation as one model can read it.
type History struct {
	format, model string
	source        []agent.Message
	restarted     bool
}

// NewHistory prepares messages, which it never changes, for a model that speaks format.
func NewHistory(format, model string, messages []agent.Message) *History {
	return &History{format: format, model: model, source: messages}
}

// Messages returns the conversation in a form that needs no further checks:
//   - a reply with Native is to be replayed, and any other rebuilt from Text and Calls;
//   - calls to be rebuilt have a valid name, a unique id and an object as input;
//   - no message is empty, and only the user's have attachments.
//
// What it returns for a message depends only on earlier ones, until a restart. Prompt caches rely on that.
func (h *History) Messages() []agent.Message {
	var out []agent.Message
	var files []belay.Attachment
	ids := callIDs{used: map[string]bool{}}
	start := h.replayFrom()
	for i, m := range h.source {
		switch m.Role {
		case agent.RoleAssistant:
			m = h.reply(m, i >= start, &ids)
			if m.Native == nil && m.Text == "" && len(m.Calls) == 0 {
				continue
			}
		case agent.RoleTool:
			files = append(files, m.Attachments...)
			m.CallID, m.Attachments = ids.answer(m.CallID), nil
			if Blank(m.Text) {
				m.Text = "(no output)"
			}
		default:
			if Blank(m.Text) && len(m.Attachments) == 0 {
				m.Text = "(empty message)"
			}
		}
		out = append(out, m)
		if len(files) > 0 && len(ids.open) == 0 {
			out = append(out, agent.Message{Role: agent.RoleUser, Attachments: files})
			files = nil
		}
	}
	return out
}

// Restart gives up replaying, for when the API no longer accepts its own reasoning: that can be tied to an account,
// or to a system prompt, tools and earlier messages that have changed since. It reports whether anything was replayed.
func (h *History) Restart() bool {
	replayed := slices.ContainsFunc(h.Messages(), func(m agent.Message) bool { return m.Native != nil })
	h.restarted = h.restarted || replayed
	return replayed
}

// Native records the items of the reply to this history. With no items, the reply will be rebuilt.
func (h *History) Native(items []json.RawMessage) *agent.Native {
	if h.restarted {
		items = append([]json.RawMessage{json.RawMessage(restartItem)}, items...)
	}
	return &agent.Native{Format: h.format, Model: h.model, Items: items}
}

func (h *History) owns(native *agent.Native) bool {
	return native != nil && native.Format == h.format && native.Model == h.model
}

func (h *History) replayFrom() int {
	if h.restarted {
		return len(h.source)
	}
	for i, m := range slices.Backward(h.source) {
		if h.owns(m.Native) && slices.ContainsFunc(m.Native.Items, isRestart) {
			return i
		}
	}
	return 0
}

// isRestart allows for the indentation that a store may have added.
func isRestart(item json.RawMessage) bool {
	return len(item) < 4*len(restartItem) && string(bytes.Join(bytes.Fields(item), nil)) == restartItem
}

func restartsIn(items []json.RawMessage) []json.RawMessage {
	return slices.DeleteFunc(items, func(item json.RawMessage) bool { return !isRestart(item) })
}

func (h *History) reply(m agent.Message, mayReplay bool, ids *callIDs) agent.Message {
	if mayReplay && h.owns(m.Native) {
		items := slices.DeleteFunc(slices.Clone(m.Native.Items), isRestart)
		damaged := slices.ContainsFunc(items, func(item json.RawMessage) bool { return !json.Valid(item) })
		if len(items) > 0 && !damaged && ids.keepAll(m.Calls) {
			m.Native = &agent.Native{Format: h.format, Model: h.model, Items: items}
			return m
		}
	}
	rebuilt := agent.Message{Role: m.Role}
	if !Blank(m.Text) {
		rebuilt.Text = m.Text
	}
	for _, call := range m.Calls {
		// A provider's id is not sent without the items that it came with, since the API may expect those.
		id := ids.assign(call.ID, m.Native == nil)
		rebuilt.Calls = append(rebuilt.Calls, belay.Call{ID: id, Tool: name(call.Tool, maxNameLength), Input: Object(call.Input)})
	}
	return rebuilt
}
