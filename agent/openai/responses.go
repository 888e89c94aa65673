package openai

import (
	"encoding/json"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/wire"
)

// NewResponses returns a model behind the Responses API. It asks the server to store nothing, so reasoning travels
// with the conversation, encrypted. It is safe for concurrent use. Mistakes in options are reported by Reply.
func NewResponses(options Options) agent.Model {
	return newModel(options, format{"responses", (*exchange).encodeResponsesRequest, (*exchange).readResponsesReply})
}

type responsesRequest struct {
	Model           string            `json:"model"`
	Stream          bool              `json:"stream"`
	Store           bool              `json:"store"`
	Include         []string          `json:"include,omitempty"`
	CacheKey        string            `json:"prompt_cache_key,omitempty"`
	MaxOutputTokens int64             `json:"max_output_tokens,omitempty"`
	Instructions    string            `json:"instructions,omitempty"`
	Tools           []responsesTool   `json:"tools,omitempty"`
	Input           []json.RawMessage `json:"input"`
}

type responsesTool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict is sent as false, because otherwise the API makes every optional parameter required.
	Strict bool `json:"strict"`
}

type inputMessage[Content string | []inputPart] struct {
	Type    string     `json:"type"`
	Role    agent.Role `json:"role"`
	Content Content    `json:"content"`
}

type inputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
	Filename string `json:"filename,omitempty"`
	FileData string `json:"file_data,omitempty"`
}

// inputCall is a call or its result.
type inputCall struct {
	Type      string `json:"type"`
	CallID    string `json:"call_id"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Output    string `json:"output,omitempty"`
}

func (x *exchange) encodeResponsesRequest() json.RawMessage {
	body := responsesRequest{
		Model:           x.options.Model,
		Stream:          true,
		CacheKey:        x.cacheKey(),
		MaxOutputTokens: x.options.MaxOutputTokens,
		Instructions:    x.req.System,
	}
	if x.include(fieldInclude) {
		body.Include = []string{"reasoning.encrypted_content"}
	}
	for _, spec := range x.req.Tools {
		body.Tools = append(body.Tools, responsesTool{Type: "function", Name: spec.Name, Description: spec.Description, Parameters: spec.Schema})
	}
	for _, m := range x.history.Messages() {
		switch m.Role {
		case agent.RoleAssistant:
			body.Input = append(body.Input, replyItems(m)...)
		case agent.RoleTool:
			body.Input = append(body.Input, wire.JSON(inputCall{Type: "function_call_output", CallID: m.CallID, Output: resultText(m)}))
		default:
			body.Input = append(body.Input, wire.JSON(inputMessage[[]inputPart]{"message", agent.RoleUser, inputParts(m)}))
		}
	}
	return wire.JSON(body)
}

// replyItems gives rebuilt items no item id, which would make the API ask for their reasoning.
func replyItems(m agent.Message) []json.RawMessage {
	if m.Native != nil {
		return m.Native.Items
	}
	var items []json.RawMessage
	if m.Text != "" {
		items = append(items, wire.JSON(inputMessage[string]{"message", agent.RoleAssistant, m.Text}))
	}
	for _, call := range m.Calls {
		items = append(items, wire.JSON(inputCall{Type: "function_call", CallID: call.ID, Name: call.Tool, Arguments: call.Input}))
	}
	return items
}

func inputParts(m agent.Message) []inputPart {
	var parts []inputPart
	for _, part := range wire.Parts(m) {
		switch part.Kind {
		case wire.TextPart:
			parts = append(parts, inputPart{Type: "input_text", Text: part.Text})
		case wire.ImagePart:
			parts = append(parts, inputPart{Type: "input_image", ImageURL: part.DataURL(), Detail: "auto"})
		case wire.PDFPart:
			parts = append(parts, inputPart{Type: "input_file", Filename: part.Name, FileData: part.DataURL()})
		}
	}
	return parts
}
