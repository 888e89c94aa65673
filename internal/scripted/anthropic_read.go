package scripted

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

const maxBreakpoints = 4

type anthropicFormat struct{}

type anthropicRequest struct {
	envelope
	MaxTokens int                     `json:"max_tokens"`
	System    content[anthropicBlock] `json:"system"`
	Tools     []struct {
		Name         string          `json:"name"`
		Schema       json.RawMessage `json:"input_schema"`
		CacheControl *struct{}       `json:"cache_control"`
	} `json:"tools"`
	Messages []anthropicMessage `json:"messages"`
}

type anthropicMessage struct {
	Role    string                  `json:"role"`
	Content content[anthropicBlock] `json:"content"`
}

type anthropicBlock struct {
	Type         string                  `json:"type"`
	Text         string                  `json:"text,omitempty"`
	Thinking     string                  `json:"thinking,omitempty"`
	Signature    string                  `json:"signature,omitempty"`
	Data         string                  `json:"data,omitempty"`
	ID           string                  `json:"id,omitempty"`
	Name         string                  `json:"name,omitempty"`
	Input        json.RawMessage         `json:"input,omitempty"`
	ToolUseID    string                  `json:"tool_use_id,omitempty"`
	IsError      bool                    `json:"is_error,omitempty"`
	Content      content[anthropicBlock] `json:"content,omitempty"`
	Source       struct{ Data []byte }   `json:"source,omitzero"`
	CacheControl *struct{}               `json:"cache_control,omitempty"`
}

func (b anthropicBlock) isThinking() bool {
	return b.Type == "thinking" || b.Type == "redacted_thinking"
}

func (anthropicFormat) read(header http.Header, data []byte) (*request, *rejection) {
	if !hasBearer(header) && header.Get("X-Api-Key") == "" {
		return nil, refuse(http.StatusUnauthorized, "", "an API key is required")
	}
	if header.Get("Anthropic-Version") == "" {
		return nil, invalid("anthropic-version: the header is required")
	}
	var body anthropicRequest
	if why := decode(data, &body); why != nil {
		return nil, why
	}
	req := &request{Conversation: Conversation{Format: Anthropic, Model: body.Model}}
	if why := req.readAnthropicPreamble(body); why != nil {
		return nil, why
	}
	for i, message := range body.Messages {
		if why := req.readAnthropicMessage(message); why != nil {
			return nil, invalid("messages.%d: %s", i, why.cause.Message)
		}
	}
	if why := req.checkCalls(); why != nil {
		return nil, why
	}
	return req, req.checkAnthropicEnd(body.Messages)
}

func (r *request) readAnthropicPreamble(body anthropicRequest) *rejection {
	if body.MaxTokens < 1 {
		return invalid("max_tokens: a positive value is required")
	}
	for _, tool := range body.Tools {
		if why := r.addTool(tool.Name, tool.Schema); why != nil {
			return why
		}
		if tool.CacheControl != nil {
			r.setBreakpoint()
		}
	}
	for _, block := range body.System {
		if strings.TrimSpace(block.Text) == "" {
			return invalid("system: a text block is empty")
		}
		r.System += block.Text
		r.extendByBlock(block)
	}
	return nil
}

func (r *request) extendByBlock(block anthropicBlock) {
	breakpoint := block.CacheControl != nil
	block.CacheControl = nil
	r.extend(string(encode(block)))
	if breakpoint {
		r.setBreakpoint()
	}
}

func (r *request) readAnthropicMessage(message anthropicMessage) (why *rejection) {
	if len(message.Content) == 0 {
		return invalid("the content is empty")
	}
	for _, block := range slices.Concat(message.Content, resultBlocks(message.Content)) {
		if block.Type == "text" && strings.TrimSpace(block.Text) == "" {
			return invalid("a text block is empty")
		}
	}
	switch message.Role {
	case roleUser:
		why = r.readAnthropicUser(message.Content)
	case roleAssistant:
		why = r.readAnthropicAssistant(message.Content)
	case "system":
		for _, block := range message.Content {
			r.System += block.Text
		}
	default:
		why = invalid("the role %q is unknown", message.Role)
	}
	for _, block := range message.Content {
		r.extendByBlock(block)
	}
	return why
}

func resultBlocks(blocks []anthropicBlock) (inner []anthropicBlock) {
	for _, block := range blocks {
		inner = append(inner, block.Content...)
	}
	return inner
}

func (r *request) readAnthropicUser(blocks []anthropicBlock) *rejection {
	for _, block := range blocks {
		switch block.Type {
		case "text":
			r.addUserText(block.Text)
		case "image", "document":
			if len(block.Source.Data) == 0 {
				return invalid("the %s is empty", block.Type)
			}
			r.attachments++
		case "tool_result":
			result := Message{Role: roleTool, CallID: block.ToolUseID, Failed: block.IsError}
			for _, inner := range block.Content {
				result.Text += inner.Text
			}
			if result.Failed && result.Text == "" {
				return invalid("the content of a failed tool_result is empty")
			}
			r.Messages = append(r.Messages, result)
		default:
			return invalid("a user cannot send a block of the type %q", block.Type)
		}
	}
	r.endUserMessage()
	return nil
}

func (r *request) readAnthropicAssistant(blocks []anthropicBlock) *rejection {
	reply := Message{Role: roleAssistant}
	for _, block := range blocks {
		switch {
		case block.isThinking():
			if why := r.checkThinking(block); why != nil {
				return why
			}
		case block.Type == "text":
			reply.Text += block.Text
		case block.Type != "tool_use":
			return invalid("an assistant cannot send a block of the type %q", block.Type)
		case !isName(block.ID) || block.Name == "":
			return invalid("the tool_use %q needs a name, and an id of letters, digits, _ and -", block.ID)
		case !isObject(string(block.Input)):
			return invalid("the input of the tool_use %q is not an object", block.ID)
		default:
			reply.Calls = append(reply.Calls, Call{block.ID, block.Name, string(block.Input)})
		}
	}
	if blocks[len(blocks)-1].isThinking() {
		return invalid("a reply cannot end with a `thinking` block")
	}
	r.Messages = append(r.Messages, reply)
	return nil
}

func (r *request) checkThinking(block anthropicBlock) *rejection {
	switch {
	case block.CacheControl != nil:
		return invalid("cache_control is not allowed on this type of block")
	case block.Type == "thinking" && !r.sealed(block.Thinking, block.Signature):
		return invalid("Invalid `signature` in `thinking` block")
	case block.Type == "redacted_thinking" && !r.sealed(block.Type, block.Data):
		return invalid("Invalid `data` in `redacted_thinking` block")
	}
	return nil
}

// checkAnthropicEnd applies the rules that concern the request as a whole.
// Thinking is required only before calls that this model made, since another model's replies come without it.
func (r *request) checkAnthropicEnd(messages []anthropicMessage) *rejection {
	if n := r.breakpoints(); n > maxBreakpoints {
		return invalid("%d blocks have cache_control, and the limit is %d", n, maxBreakpoints)
	}
	if messages[len(messages)-1].Role == roleAssistant {
		return invalid("the conversation must end with a message from the user")
	}
	for i, message := range slices.Backward(messages) {
		if message.Role != roleAssistant {
			continue
		}
		own := slices.ContainsFunc(message.Content, func(b anthropicBlock) bool { return r.ownsCall(b.ID) })
		if own && !message.Content[0].isThinking() {
			return invalid("messages.%d: the latest reply with a tool_use must start with its `thinking` block", i)
		}
		break
	}
	return nil
}
