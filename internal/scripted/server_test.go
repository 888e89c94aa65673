package scripted

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// pieces are the messages of a conversation in one format.
type pieces struct{ path, field, user, call, result, empty string }

func allPieces() map[string]pieces {
	const user = `{"role":"user","content":"go"}`
	const empty = `{"role":"user","content":[]}`
	return map[string]pieces{
		Anthropic: {"/v1/messages", "messages", user,
			`{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"bash","input":{}}]}`,
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"ok"}]}`, empty},
		Responses: {"/v1/responses", "input", user,
			`{"type":"function_call","call_id":"a","name":"bash","arguments":"{}"}`,
			`{"type":"function_call_output","call_id":"a","output":"ok"}`, empty},
		Chat: {"/v1/chat/completions", "messages", user,
			`{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"bash","arguments":"{}"}}]}`,
			`{"role":"tool","tool_call_id":"a","content":"ok"}`, empty},
	}
}

// expect posts messages, and wants them accepted if reason is empty, and otherwise rejected for it.
func (p pieces) expect(t *testing.T, status int, reason string, messages ...string) {
	t.Helper()
	body := `{"model":"m","stream":true,"max_tokens":9,"` + p.field + `":[` + strings.Join(messages, ",") + `]}`
	req := httptest.NewRequest(http.MethodPost, p.path, strings.NewReader(body))
	req.Header.Set("Anthropic-Version", "2026-10-21")
	if status != http.StatusUnauthorized {
		req.Header.Set("Authorization", "Bearer made-up")
	}
	server, resp := New(func(Conversation) Reply { return Reply{Text: "Hello."} }), httptest.NewRecorder()
	server.ServeHTTP(resp, req)
	rejected := strings.Join(server.Rejected(), "\n")
	if resp.Code != status || !strings.Contains(rejected, reason) || (reason == "") != (len(server.Requests()) == 1) {
		t.Errorf("%s: status %d, rejected %q; want %d, %q", body, resp.Code, rejected, status, reason)
	}
	if reason != "" && !strings.Contains(resp.Body.String(), `"error":{`) {
		t.Errorf("the body %s is not an error", resp.Body)
	}
}

func TestSharedRules(t *testing.T) {
	for format, p := range allPieces() {
		t.Run(format, func(t *testing.T) {
			p.expect(t, 200, "", p.user, p.call, p.result, p.user)
			p.expect(t, 400, "has no result", p.user, p.call)
			p.expect(t, 400, "has no result", p.user, p.call, p.user, p.result)
			p.expect(t, 400, "has no call", p.user, p.result)
			p.expect(t, 400, "has no call", p.user, p.call, p.result, p.result)
			p.expect(t, 400, "used twice", p.user, p.call, p.result, p.call, p.result)
			p.expect(t, 400, "is empty", p.empty)
			p.expect(t, 400, "at least one message")
			p.expect(t, 400, "not a valid request", "{")
			if format != Chat {
				p.expect(t, 401, "API key", p.user)
			}
			p.path = "/v1/other"
			p.expect(t, 404, "no route", p.user)
		})
	}
}

func TestAnthropicRules(t *testing.T) {
	p := allPieces()[Anthropic]
	const cached = `{"role":"user","content":[{"type":"text","text":"go","cache_control":{"type":"ephemeral"}}]}`
	p.expect(t, 200, "", cached, cached, cached, cached)
	p.expect(t, 400, "cache_control", cached, cached, cached, cached, cached)
	p.expect(t, 400, "text block is empty", `{"role":"user","content":" "}`)
	p.expect(t, 400, "must end with", p.user, `{"role":"assistant","content":"So"}`)
	p.expect(t, 400, "not an object", p.user, strings.Replace(p.call, "{}", `"text"`, 1), p.result)
	p.expect(t, 400, "id of letters", p.user, strings.Replace(p.call, `"a"`, `"a.b"`, 1), p.result)
	p.expect(t, 400, "Invalid `data`", p.user, `{"role":"assistant","content":[{"type":"redacted_thinking","data":"x"}]}`, p.user)
}

func TestResponsesRules(t *testing.T) {
	p := allPieces()[Responses]
	writer := request{Conversation: Conversation{Format: Responses, Model: "m"}}
	reasoning := `{"type":"reasoning","id":"rs_1","encrypted_content":"` + writer.seal("rs_1", false) + `"}`
	call := strings.Replace(p.call, "{", `{"id":"fc_1_1",`, 1)
	p.expect(t, 200, "", p.user, reasoning, call, p.result)
	p.expect(t, 400, "without the 'reasoning' item", p.user, call, p.result)
	p.expect(t, 400, "must follow it", p.user, reasoning, p.user)
	p.expect(t, 404, "not stored", p.user, `{"type":"reasoning","id":"rs_1"}`, call, p.result)
}
