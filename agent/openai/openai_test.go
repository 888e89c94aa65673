package openai

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/agent"
)

// quirky is a compatible server. It streams events, unless the request holds a key of refusals.
type quirky struct {
	events   []string
	refusals map[string]string
	bodies   []string
}

func (q *quirky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	q.bodies = append(q.bodies, string(body))
	for trigger, message := range q.refusals {
		if strings.Contains(string(body), trigger) {
			http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, message), http.StatusBadRequest)
			return
		}
	}
	for _, event := range q.events {
		fmt.Fprintf(w, ": keep-alive\n\ndata: %s\n\n", event)
	}
}

func (q *quirky) start(t *testing.T) Options {
	server := httptest.NewServer(q)
	t.Cleanup(server.Close)
	return Options{BaseURL: server.URL, MaxOutputTokens: 100}
}

func (q *quirky) expectSent(t *testing.T, sent bool, texts ...string) {
	t.Helper()
	body := q.bodies[len(q.bodies)-1]
	for _, text := range texts {
		if strings.Contains(body, text) != sent {
			t.Errorf("want %s sent: %t, in %s", text, sent, body)
		}
	}
}

// twice asks for a reply, and sends it back with results.
func twice(t *testing.T, model agent.Model) (first, second agent.Reply) {
	t.Helper()
	req := agent.Request{CacheKey: "session", Messages: []agent.Message{{Role: agent.RoleUser, Text: "go"}}}
	first, err := model.Reply(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	req.Messages = append(req.Messages, first.Message)
	for _, call := range first.Message.Calls {
		req.Messages = append(req.Messages, agent.Message{Role: agent.RoleTool, CallID: call.ID})
	}
	if second, err = model.Reply(t.Context(), req); err != nil {
		t.Fatal(err)
	}
	return first, second
}

const (
	chatEnd      = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	responsesEnd = `{"type":"response.completed","response":{"output":[]}}`
)

func TestChatSeparatesCallsWithoutIndexOrID(t *testing.T) {
	server := &quirky{events: []string{
		`{"choices":[{"delta":{"reasoning_content":"Hm, "}}],"error":null}`,
		`{"choices":[{"delta":{"reasoning_content":"so."}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"id":"0","function":{"name":"a","arguments":"{}"},"extra_content":{"sig":"x"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"b","arguments":"{\"n\":1}"}}]}}]}`,
		chatEnd,
	}}
	first, second := twice(t, NewChat(server.start(t)))
	ids, got := map[string]bool{}, ""
	for _, call := range append(first.Message.Calls, second.Message.Calls...) {
		ids[call.ID], got = true, got+call.Tool+call.Input
	}
	if got != `a{}b{"n":1}a{}b{"n":1}` || len(ids) != 4 || ids[""] {
		t.Errorf("calls %s with the ids %v", got, ids)
	}
	server.expectSent(t, true, `"reasoning_content":"Hm, so."`, `"extra_content":{"sig":"x"}`, `"max_tokens":100`, `"prompt_cache_key":"session"`)
}

func TestChatReadsContentInParts(t *testing.T) {
	server := &quirky{events: []string{
		`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]},{"type":"text","text":"Ye"}]}}]}`,
		`{"choices":[{"delta":{"content":null}}]}`, `{"choices":[{"delta":{"content":"s."}}]}`, chatEnd,
	}}
	if first, _ := twice(t, NewChat(server.start(t))); first.Message.Text != "Yes." {
		t.Errorf("got %q", first.Message.Text)
	}
}

func TestChatLearnsWhichFieldsAreRefused(t *testing.T) {
	server := &quirky{events: []string{chatEnd}, refusals: map[string]string{
		"prompt_cache_key": "unknown field prompt_cache_key",
		"stream_options":   "unknown field stream_options",
		`"max_tokens"`:     "use max_completion_tokens",
	}}
	twice(t, NewChat(server.start(t)))
	if len(server.bodies) != 5 {
		t.Errorf("%d requests, want three refused and two answered", len(server.bodies))
	}
	server.expectSent(t, true, `"max_completion_tokens":100`)
}

func TestResponsesWithoutEncryption(t *testing.T) {
	server := &quirky{refusals: map[string]string{`"include"`: "Encrypted content is not supported with this model."}, events: []string{
		`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","summary":[]}}`,
		`{"type":"response.output_item.done","item":{"type":"function_call","id":"fc_1","call_id":"c","name":"a","arguments":"{}"}}`,
		responsesEnd,
	}}
	twice(t, NewResponses(server.start(t)))
	server.expectSent(t, true, `"store":false`, `"max_output_tokens":100`, `"prompt_cache_key":"session"`, `"name":"a"`)
	server.expectSent(t, false, "rs_1", "fc_1")
}

func TestRefusalInWords(t *testing.T) {
	chat := &quirky{events: []string{`{"choices":[{"delta":{"refusal":"No."}}]}`, chatEnd}}
	responses := &quirky{events: []string{
		`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}]}}`,
	}}
	for _, model := range []agent.Model{NewChat(chat.start(t)), NewResponses(responses.start(t))} {
		if reply, _ := twice(t, model); reply.Stop != agent.StopRefused || reply.Message.Text != "No." {
			t.Errorf("%T: %+v", model, reply)
		}
	}
}
