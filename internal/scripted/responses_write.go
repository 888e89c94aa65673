package scripted

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// responseWriter writes the output items of one response.
type responseWriter struct {
	out   *stream
	model string
	nonce string
	items []json.RawMessage
}

func (responsesFormat) write(out *stream, req *request, reply Reply, used usage) func() {
	w := &responseWriter{out: out, model: req.Model, nonce: nonce(), items: []json.RawMessage{}}
	w.status("response.created", "in_progress", jsonf("null"), jsonf("null"))
	w.reasoning(req, reply.Bound)
	if reply.Text != "" {
		w.message(reply.Text, itemStatus(reply.Stop != Done && len(reply.Calls) == 0))
	}
	for i, call := range reply.Calls {
		w.call(call, itemStatus(reply.Stop != Done && i == len(reply.Calls)-1))
	}
	return func() { w.finish(reply.Stop, used) }
}

func itemStatus(cut bool) string {
	if cut {
		return "incomplete"
	}
	return "completed"
}

func (w *responseWriter) event(name, fields string, args ...any) {
	w.out.event(name, `,"sequence_number":%s%s`, w.out.sent, jsonf(fields, args...))
}

func (w *responseWriter) status(event, status string, incomplete, used json.RawMessage) {
	w.event(event, `,"response":{"id":%s,"object":"response","status":%s,"error":null,"incomplete_details":%s,`+
		`"model":%s,"output":%s,"usage":%s}`, "resp_"+w.nonce, status, incomplete, w.model, w.items, used)
}

func (w *responseWriter) added(item json.RawMessage) {
	w.event("response.output_item.added", `,"output_index":%s,"item":%s`, len(w.items), item)
}

func (w *responseWriter) done(item json.RawMessage) {
	w.event("response.output_item.done", `,"output_index":%s,"item":%s`, len(w.items), item)
	w.items = append(w.items, item)
}

// change sends an event about the item being written.
func (w *responseWriter) change(name, id, fields string, args ...any) {
	w.event(name, `,"item_id":%s,"output_index":%s%s`, id, len(w.items), jsonf(fields, args...))
}

func (w *responseWriter) itemID(kind string) string {
	return fmt.Sprintf("%s_%s_%d", kind, w.nonce, len(w.items))
}

func (w *responseWriter) reasoning(req *request, bound bool) {
	const item = `{"id":%s,"type":"reasoning","encrypted_content":%s,"summary":[]}`
	id, encrypted := "rs_"+w.nonce, ""
	if req.encrypt {
		encrypted = req.seal(id, bound)
	}
	// As in the real API, only the finished item's content can be replayed.
	w.added(jsonf(item, id, nullable(encrypted[:len(encrypted)/2])))
	w.done(jsonf(item, id, nullable(encrypted)))
}

func (w *responseWriter) message(text, status string) {
	const item = `{"id":%s,"type":"message","status":%s,"content":[%s],"role":"assistant"}`
	const part = `{"type":"output_text","annotations":[],"logprobs":[],"text":%s}`
	id := w.itemID("msg")
	w.added(jsonf(item, id, "in_progress", json.RawMessage{}))
	w.change("response.content_part.added", id, `,"content_index":0,"part":%s`, jsonf(part, ""))
	for _, piece := range splitDeltas(text) {
		w.change("response.output_text.delta", id, `,"content_index":0,"delta":%s,"logprobs":[]`, piece)
	}
	w.change("response.output_text.done", id, `,"content_index":0,"text":%s,"logprobs":[]`, text)
	w.change("response.content_part.done", id, `,"content_index":0,"part":%s`, jsonf(part, text))
	w.done(jsonf(item, id, status, jsonf(part, text)))
}

func (w *responseWriter) call(call Call, status string) {
	const item = `{"id":%s,"type":"function_call","status":%s,"arguments":%s,"call_id":%s,"name":%s}`
	id := w.itemID("fc")
	w.added(jsonf(item, id, "in_progress", "", call.ID, call.Tool))
	for _, piece := range splitDeltas(call.Input) {
		w.change("response.function_call_arguments.delta", id, `,"delta":%s`, piece)
	}
	w.change("response.function_call_arguments.done", id, `,"arguments":%s`, call.Input)
	w.done(jsonf(item, id, status, call.Input, call.ID, call.Tool))
}

func (w *responseWriter) finish(stop Stop, used usage) {
	counts := jsonf(`{"input_tokens":%s,"input_tokens_details":{"cache_write_tokens":%s,"cached_tokens":%s},`+
		`"output_tokens":%s,"output_tokens_details":{"reasoning_tokens":%s},"total_tokens":%s}`,
		used.prompt(), used.cacheWrite, used.cacheRead, used.output, tokens(thought), used.prompt()+used.output)
	switch stop {
	case Length:
		w.status("response.incomplete", "incomplete", jsonf(`{"reason":"max_output_tokens"}`), counts)
	case Refusal:
		w.status("response.incomplete", "incomplete", jsonf(`{"reason":"content_filter"}`), counts)
	case Done:
		w.status("response.completed", "completed", jsonf("null"), counts)
	}
}

func (responsesFormat) writeError(out *stream, cause Error) {
	out.event("response.failed", `,"sequence_number":%s,"response":{"object":"response","status":"failed",`+
		`"error":{"code":%s,"message":%s},"output":[]}`,
		out.sent, cmp.Or(cause.Code, cause.Type, "server_error"), cmp.Or(cause.Message, "Overloaded"))
}
