package openai

import (
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3/option"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/wire"
)

// NewChat returns a model behind a Chat Completions API. It is safe for concurrent use.
// Mistakes in options are reported by Reply.
func NewChat(options Options) agent.Model {
	return newModel(options, format{"chat", (*exchange).encodeChatRequest, (*exchange).readChatReply}, option.WithMiddleware(toChatCompletions))
}

// toChatCompletions lets the Responses service carry the request. The SDK's own service for it lives in the root
// package, whose initialisation would add 20 MB to the binary and time to every start.
func toChatCompletions(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	req.URL = req.URL.JoinPath("..", "chat", "completions")
	return next(req)
}

type chatRequest struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
	CacheKey            string            `json:"prompt_cache_key,omitempty"`
	MaxTokens           int64             `json:"max_tokens,omitempty"`
	MaxCompletionTokens int64             `json:"max_completion_tokens,omitempty"`
	Tools               []chatTool        `json:"tools,omitempty"`
	Messages            []json.RawMessage `json:"messages"`
}

type chatTool struct {
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
}

// chatMessage has a string as content wherever it can, since not every server reads parts.
type chatMessage[Content string | []chatPart] struct {
	Role    agent.Role `json:"role"`
	Content Content    `json:"content"`
	CallID  string     `json:"tool_call_id,omitempty"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
	chatReasoning
}

// chatReasoning goes back under the name that it came with. Some servers require it after a call.
type chatReasoning struct {
	Reasoning        string `json:"reasoning,omitempty"`
	ReasoningContent string `json:"reasoning_content,omitempty"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	// Extra carries Gemini's thought signature.
	Extra json.RawMessage `json:"extra_content,omitempty"`
}

type chatPart struct {
	Type  string    `json:"type"`
	Text  string    `json:"text,omitempty"`
	Image chatImage `json:"image_url,omitzero"`
	File  chatFile  `json:"file,omitzero"`
}

type chatImage struct {
	URL string `json:"url"`
}

type chatFile struct {
	Name string `json:"filename"`
	Data string `json:"file_data"`
}

func (x *exchange) encodeChatRequest() json.RawMessage {
	body := chatRequest{Model: x.options.Model, Stream: true, CacheKey: x.cacheKey()}
	body.StreamOptions.IncludeUsage = x.include(fieldStreamOptions)
	if limit := x.options.MaxOutputTokens; limit != 0 && x.include(fieldMaxTokens) {
		body.MaxTokens = limit
	} else {
		body.MaxCompletionTokens = limit
	}
	for _, spec := range x.req.Tools {
		body.Tools = append(body.Tools, chatTool{"function", chatFunction{spec.Name, spec.Description, spec.Schema}})
	}
	if !wire.Blank(x.req.System) {
		body.Messages = append(body.Messages, wire.JSON(chatMessage[string]{Role: "system", Content: x.req.System}))
	}
	for _, m := range x.history.Messages() {
		if m.Role == agent.RoleAssistant && m.Native != nil {
			body.Messages = append(body.Messages, m.Native.Items...)
		} else {
			body.Messages = append(body.Messages, encodeChatMessage(m))
		}
	}
	return wire.JSON(body)
}

func encodeChatMessage(m agent.Message) json.RawMessage {
	if m.Role == agent.RoleUser && len(m.Attachments) > 0 {
		return wire.JSON(chatMessage[[]chatPart]{Role: m.Role, Content: chatParts(m)})
	}
	message := chatMessage[string]{Role: m.Role, Content: resultText(m), CallID: m.CallID}
	for _, call := range m.Calls {
		encoded := chatCall{ID: call.ID, Type: "function"}
		encoded.Function.Name, encoded.Function.Arguments = call.Tool, call.Input
		message.Calls = append(message.Calls, encoded)
	}
	return wire.JSON(message)
}

func chatParts(m agent.Message) []chatPart {
	var parts []chatPart
	for _, part := range wire.Parts(m) {
		switch part.Kind {
		case wire.TextPart:
			parts = append(parts, chatPart{Type: "text", Text: part.Text})
		case wire.ImagePart:
			parts = append(parts, chatPart{Type: "image_url", Image: chatImage{part.DataURL()}})
		case wire.PDFPart:
			parts = append(parts, chatPart{Type: "file", File: chatFile{part.Name, part.DataURL()}})
		}
	}
	return parts
}
