package scripted

import (
	"encoding/json"
	"net/http"
	"time"
)

const maxChatIDLength = 40

type chatFormat struct{ openaiFormat }

type chatRequest struct {
	openaiEnvelope
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Tools []struct {
		Function openaiFunction `json:"function"`
	} `json:"tools"`
	Messages []chatMessage `json:"messages"`
}

type chatMessage struct {
	Role    string              `json:"role"`
	Content content[openaiPart] `json:"content,omitempty"`
	CallID  string              `json:"tool_call_id,omitempty"`
	Calls   []struct {
		ID       string `json:"id"`
		Function struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
}

func (chatFormat) read(_ http.Header, data []byte) (*request, *rejection) {
	var body chatRequest
	if why := decode(data, &body); why != nil {
		return nil, why
	}
	req := &request{
		Conversation: Conversation{Format: Chat, Model: body.Model},
		cacheKey:     body.CacheKey,
		reportUsage:  body.StreamOptions.IncludeUsage,
	}
	for _, tool := range body.Tools {
		if why := req.addTool(tool.Function.Name, tool.Function.Parameters); why != nil {
			return nil, why
		}
	}
	for i, message := range body.Messages {
		if why := req.readChatMessage(message); why != nil {
			return nil, invalid("messages[%d]: %s", i, why.cause.Message)
		}
		req.extend(string(encode(message)))
	}
	return req, req.endOpenAI()
}

func (r *request) readChatMessage(message chatMessage) *rejection {
	if len(message.Content) == 0 && len(message.Calls) == 0 {
		return invalid("the content is empty")
	}
	switch message.Role {
	case "system", "developer":
		r.System += joinText(message.Content)
	case roleUser:
		return r.readOpenAIUser(message.Content)
	case roleAssistant:
		return r.readChatReply(message)
	case roleTool:
		r.addMarkedResult(message.CallID, joinText(message.Content))
	default:
		return invalid("the role %q is unknown", message.Role)
	}
	return nil
}

// readChatReply is as strict as OpenAI about ids, and as Ollama about arguments.
func (r *request) readChatReply(message chatMessage) *rejection {
	reply := Message{Role: roleAssistant, Text: joinText(message.Content)}
	for _, call := range message.Calls {
		if call.ID == "" || len(call.ID) > maxChatIDLength || !isName(call.Function.Name) {
			return invalid("the call %q needs a valid name, and an id of 1 to %d characters", call.ID, maxChatIDLength)
		}
		if !isObject(call.Function.Arguments) {
			return invalid("the arguments of the call %q are not an object", call.ID)
		}
		reply.Calls = append(reply.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
	}
	r.Messages = append(r.Messages, reply)
	return nil
}

func (chatFormat) write(out *stream, req *request, reply Reply, used usage) func() {
	head := jsonf(`"id":%s,"object":"chat.completion.chunk","created":%s,"model":%s`, "chatcmpl-"+nonce(), time.Now().Unix(), req.Model)
	chunk := func(delta json.RawMessage, finish string) {
		out.send("", jsonf(`{%s,"choices":[{"index":0,"delta":%s,"finish_reason":%s}],"usage":null}`, head, delta, nullable(finish)))
	}
	chunk(jsonf(`{"role":"assistant","content":"","refusal":null}`), "")
	for _, piece := range splitDeltas(reply.Text) {
		chunk(jsonf(`{"content":%s}`, piece), "")
	}
	for i, call := range reply.Calls {
		chunk(jsonf(`{"tool_calls":[{"index":%s,"id":%s,"type":"function","function":{"name":%s,"arguments":""}}]}`, i, call.ID, call.Tool), "")
		for _, piece := range splitDeltas(call.Input) {
			chunk(jsonf(`{"tool_calls":[{"index":%s,"function":{"arguments":%s}}]}`, i, piece), "")
		}
	}
	return func() {
		chunk(jsonf("{}"), reply.getStopReason("length", "content_filter", "tool_calls", "stop"))
		if req.reportUsage {
			out.send("", jsonf(`{%s,"choices":[],"usage":{"prompt_tokens":%s,"completion_tokens":%s,"total_tokens":%s,`+
				`"prompt_tokens_details":{"cached_tokens":%s,"cache_write_tokens":%s}}}`,
				head, used.prompt(), used.output, used.prompt()+used.output, used.cacheRead, used.cacheWrite))
		}
		out.send("", []byte("[DONE]"))
	}
}

func (f chatFormat) writeError(out *stream, cause Error) {
	out.send("", f.errorBody(statusOverloaded, cause))
}
