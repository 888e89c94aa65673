package scripted

import (
	"cmp"
	"encoding/json"
	"net/http"
)

const statusOverloaded = 529

func (anthropicFormat) write(out *stream, req *request, reply Reply, used usage) func() {
	out.event("message_start", `,"message":{"id":%s,"type":"message","role":"assistant","model":%s,"content":[],`+
		`"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":%s,"cache_creation_input_tokens":%s,`+
		`"cache_read_input_tokens":%s,"output_tokens":1}}`,
		"msg_"+nonce(), req.Model, used.input, used.cacheWrite, used.cacheRead)
	out.event("ping", "")
	blocks := blockWriter{out: out}
	blocks.write(jsonf(`{"type":"thinking","thinking":"","signature":""}`), append(
		blockDeltas("thinking_delta", "thinking", thought),
		jsonf(`{"type":"signature_delta","signature":%s}`, req.seal(thought, reply.Bound))))
	if reply.Redacted {
		blocks.write(jsonf(`{"type":"redacted_thinking","data":%s}`, req.seal("redacted_thinking", reply.Bound)), nil)
	}
	if reply.Text != "" {
		blocks.write(jsonf(`{"type":"text","text":""}`), blockDeltas("text_delta", "text", reply.Text))
	}
	for _, call := range reply.Calls {
		blocks.write(jsonf(`{"type":"tool_use","id":%s,"name":%s,"input":{},"caller":{"type":"direct"}}`, call.ID, call.Tool),
			blockDeltas("input_json_delta", "partial_json", call.Input))
	}
	return func() {
		out.event("message_delta", `,"delta":{"stop_reason":%s,"stop_sequence":null},"usage":{"output_tokens":%s}`,
			reply.getStopReason("max_tokens", "refusal", "tool_use", "end_turn"), used.output)
		out.event("message_stop", "")
	}
}

// blockWriter numbers the content blocks of one reply.
type blockWriter struct {
	out   *stream
	index int
}

func (w *blockWriter) write(start json.RawMessage, changes []json.RawMessage) {
	w.out.event("content_block_start", `,"index":%s,"content_block":%s`, w.index, start)
	for _, delta := range changes {
		w.out.event("content_block_delta", `,"index":%s,"delta":%s`, w.index, delta)
	}
	w.out.event("content_block_stop", `,"index":%s`, w.index)
	w.index++
}

func blockDeltas(kind, field, text string) (changes []json.RawMessage) {
	for _, piece := range splitDeltas(text) {
		changes = append(changes, jsonf(`{"type":%s,%s:%s}`, kind, field, piece))
	}
	return changes
}

func (f anthropicFormat) writeError(out *stream, cause Error) {
	out.send("error", f.errorBody(statusOverloaded, cause))
}

func (anthropicFormat) errorBody(status int, cause Error) json.RawMessage {
	var details json.RawMessage
	if cause.Code != "" {
		details = jsonf(`,"details":{"error_code":%s}`, cause.Code)
	}
	return jsonf(`{"type":"error","error":{"type":%s,"message":%s%s},"request_id":%s}`,
		cmp.Or(cause.Type, anthropicErrorType(status)), cmp.Or(cause.Message, http.StatusText(status), "Overloaded"),
		details, "req_"+nonce())
}

func anthropicErrorType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusPaymentRequired:
		return "billing_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	case statusOverloaded:
		return "overloaded_error"
	}
	if status >= http.StatusInternalServerError {
		return "api_error"
	}
	return "invalid_request_error"
}
