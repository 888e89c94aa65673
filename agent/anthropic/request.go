package anthropic

import (
	"encoding/json"
	"slices"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/wire"
)

type request struct {
	Model     string    `json:"model"`
	MaxTokens int64     `json:"max_tokens"`
	Tools     []tool    `json:"tools,omitempty"`
	System    []block   `json:"system,omitempty"`
	Messages  []message `json:"messages"`
}

type tool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	Schema       json.RawMessage `json:"input_schema"`
	CacheControl cacheControl    `json:"cache_control,omitzero"`
}

type message struct {
	Role    agent.Role        `json:"role"`
	Content []json.RawMessage `json:"content"`
}

type block struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	Source       source          `json:"source,omitzero"`
	Title        string          `json:"title,omitempty"`
	ID           string          `json:"id,omitempty"`
	Name         string          `json:"name,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	ToolUseID    string          `json:"tool_use_id,omitempty"`
	Content      []block         `json:"content,omitempty"`
	IsError      bool            `json:"is_error,omitempty"`
	CacheControl cacheControl    `json:"cache_control,omitzero"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

type cacheControl struct {
	Type string `json:"type"`
}

func breakpoint() cacheControl { return cacheControl{Type: "ephemeral"} }

// body ends the tools and system prompt with a cache breakpoint, so that other sessions can share them.
func (x *exchange) body() request {
	body := request{
		Model:     x.options.Model,
		MaxTokens: x.options.MaxOutputTokens,
		Messages:  encodeMessages(x.history.Messages()),
	}
	for _, spec := range x.req.Tools {
		body.Tools = append(body.Tools, tool{Name: spec.Name, Description: spec.Description, Schema: spec.Schema})
	}
	if !wire.Blank(x.req.System) {
		body.System = []block{{Type: "text", Text: x.req.System, CacheControl: breakpoint()}}
	} else if len(body.Tools) > 0 {
		body.Tools[len(body.Tools)-1].CacheControl = breakpoint()
	}
	return body
}

// encodeMessages joins neighbours of one side, since the results of a reply's calls must come in a single message.
func encodeMessages(history []agent.Message) []message {
	messages := []message{}
	breakpoints := lastTwoRequestEnds(history)
	for i, m := range history {
		next := message{Role: agent.RoleUser}
		if m.Role == agent.RoleAssistant {
			next = message{Role: agent.RoleAssistant, Content: assistantContent(m)}
		} else {
			next.Content = userContent(m, slices.Contains(breakpoints, i))
		}
		if last := len(messages) - 1; last >= 0 && messages[last].Role == next.Role {
			messages[last].Content = slices.Concat(messages[last].Content, next.Content)
		} else {
			messages = append(messages, next)
		}
	}
	return messages
}

// lastTwoRequestEnds finds where this request and the one before it end. The earlier end needs its own breakpoint:
// the API looks back only 20 blocks for a cached prefix, and one reply with many calls adds more.
func lastTwoRequestEnds(history []agent.Message) []int {
	var ends []int
	for i := len(history) - 1; i >= 0 && len(ends) < 2; i-- {
		if history[i].Role != agent.RoleAssistant && (i == len(history)-1 || history[i+1].Role == agent.RoleAssistant) {
			ends = append(ends, i)
		}
	}
	return ends
}

func assistantContent(m agent.Message) []json.RawMessage {
	if m.Native != nil {
		return m.Native.Items
	}
	var content []json.RawMessage
	if m.Text != "" {
		content = append(content, wire.JSON(block{Type: "text", Text: m.Text}))
	}
	for _, call := range m.Calls {
		content = append(content, toolUse(call))
	}
	return content
}

func toolUse(call belay.Call) json.RawMessage {
	return wire.JSON(block{Type: "tool_use", ID: call.ID, Name: call.Tool, Input: json.RawMessage(wire.Object(call.Input))})
}

func userContent(m agent.Message, cached bool) []json.RawMessage {
	blocks := userBlocks(m)
	if cached {
		blocks[len(blocks)-1].CacheControl = breakpoint()
	}
	content := make([]json.RawMessage, len(blocks))
	for i, b := range blocks {
		content[i] = wire.JSON(b)
	}
	return content
}

func userBlocks(m agent.Message) []block {
	if m.Role == agent.RoleTool {
		return []block{{Type: "tool_result", ToolUseID: m.CallID, IsError: m.Failed, Content: []block{{Type: "text", Text: m.Text}}}}
	}
	var blocks []block
	for _, part := range wire.Parts(m) {
		file := source{Type: "base64", MediaType: part.MediaType, Data: part.Base64}
		switch part.Kind {
		case wire.TextPart:
			blocks = append(blocks, block{Type: "text", Text: part.Text})
		case wire.ImagePart:
			blocks = append(blocks, block{Type: "image", Source: file})
		case wire.PDFPart:
			blocks = append(blocks, block{Type: "document", Source: file, Title: part.Name})
		}
	}
	return blocks
}
