package scripted

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

const maxResponsesIDLength = 64

type responsesFormat struct{ openaiFormat }

type responsesRequest struct {
	openaiEnvelope
	Instructions string           `json:"instructions"`
	Include      []string         `json:"include"`
	Tools        []openaiFunction `json:"tools"`
	Input        []responsesItem  `json:"input"`
}

type responsesItem struct {
	Type      string              `json:"type,omitempty"`
	ID        string              `json:"id,omitempty"`
	Role      string              `json:"role,omitempty"`
	Content   content[openaiPart] `json:"content,omitempty"`
	Encrypted string              `json:"encrypted_content,omitempty"`
	CallID    string              `json:"call_id,omitempty"`
	Name      string              `json:"name,omitempty"`
	Arguments string              `json:"arguments,omitempty"`
	Output    content[openaiPart] `json:"output,omitempty"`
}

func (item responsesItem) fromAssistant() bool {
	return item.Role == roleAssistant || item.Type == "function_call" || item.Type == "reasoning"
}

func (responsesFormat) read(header http.Header, data []byte) (*request, *rejection) {
	if !hasBearer(header) {
		return nil, refuse(http.StatusUnauthorized, "", "an API key is required")
	}
	var body responsesRequest
	if why := decode(data, &body); why != nil {
		return nil, why
	}
	req := &request{
		Conversation: Conversation{Format: Responses, Model: body.Model, System: body.Instructions},
		cacheKey:     body.CacheKey,
		encrypt:      slices.Contains(body.Include, "reasoning.encrypted_content"),
	}
	for _, tool := range body.Tools {
		if tool.Type == "namespace" { // It groups other tools, and has no schema of its own.
			continue
		}
		if why := req.addTool(tool.Name, tool.Parameters); why != nil {
			return nil, why
		}
	}
	req.extend(body.Instructions)
	for items := body.Input; len(items) > 0; {
		n := messageLength(items)
		if why := req.readResponsesMessage(items[:n]); why != nil {
			return nil, why
		}
		req.extend(string(encode(items[:n])))
		items = items[n:]
	}
	return req, req.endOpenAI()
}

// messageLength counts the leading items that make one Message. Only a reply has several.
func messageLength(items []responsesItem) int {
	n := 1
	for items[0].fromAssistant() && n < len(items) && items[n].fromAssistant() && items[n].Type != "reasoning" {
		n++
	}
	return n
}

func (r *request) readResponsesMessage(items []responsesItem) *rejection {
	switch item := items[0]; {
	case item.fromAssistant():
		return r.readResponsesReply(items)
	case item.Role == roleUser:
		return r.readOpenAIUser(item.Content)
	case item.Role == "system" || item.Role == "developer":
		r.System += joinText(item.Content)
	case item.Type != "function_call_output":
		return invalid("input: an item of the type %q and the role %q is unknown", item.Type, item.Role)
	case item.Output == nil:
		return invalid("input: the result for %q has no output", item.CallID)
	default:
		r.addMarkedResult(item.CallID, joinText(item.Output))
	}
	return nil
}

func (r *request) readResponsesReply(items []responsesItem) *rejection {
	reasoning := ""
	if items[0].Type == "reasoning" {
		if why := r.checkReasoning(items[0], len(items) > 1); why != nil {
			return why
		}
		reasoning, items = items[0].ID, items[1:]
	}
	reply := Message{Role: roleAssistant}
	for _, item := range items {
		needed := reasoningFor(item.ID)
		switch {
		case needed != "" && needed != reasoning, reasoning == "" && r.ownsCall(item.CallID):
			return invalid("input: the item %q came without the 'reasoning' item that it requires", cmp.Or(item.ID, item.CallID))
		case item.Role == roleAssistant && len(item.Content) == 0:
			return invalid("input: the content is empty")
		case item.Role == roleAssistant:
			reply.Text += joinText(item.Content)
		case item.CallID == "" || len(item.CallID) > maxResponsesIDLength || !isName(item.Name):
			return invalid("input: the call %q needs a valid name, and an id of 1 to %d characters", item.CallID, maxResponsesIDLength)
		default:
			reply.Calls = append(reply.Calls, Call{item.CallID, item.Name, item.Arguments})
		}
	}
	r.Messages = append(r.Messages, reply)
	return nil
}

func (r *request) checkReasoning(item responsesItem, followed bool) *rejection {
	switch {
	case item.Encrypted == "":
		return refuse(http.StatusNotFound, "", "the item %q is not stored, and came without its encrypted content", item.ID)
	case !r.sealed(item.ID, item.Encrypted):
		return refuse(http.StatusBadRequest, "invalid_encrypted_content", "the encrypted content of %q does not verify", item.ID)
	case !followed:
		return invalid("input: the 'reasoning' item %q came without the item that must follow it", item.ID)
	}
	return nil
}

// reasoningFor names the reasoning item that came with an output item: the ids of one reply share a nonce.
func reasoningFor(itemID string) string {
	parts := strings.Split(itemID, "_")
	if len(parts) != 3 {
		return ""
	}
	return "rs_" + parts[1]
}
