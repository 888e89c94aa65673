package wire_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/scripted"
)

func status(code int, header ...string) scripted.Reply {
	reply := scripted.Reply{Status: code, Header: http.Header{}}
	if len(header) > 0 {
		reply.Header.Set(header[0], header[1])
	}
	return reply
}

func failure(status int, code, message string) scripted.Reply {
	return scripted.Reply{Status: status, Error: scripted.Error{Code: code, Message: message}}
}

func cut(how scripted.Cut, cause scripted.Error) scripted.Reply {
	reply := run(`{}`)
	reply.Cut, reply.Error = how, cause
	return reply
}

func expectError(r *rig, err error, text string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.Errorf("error %v, want one with %q", err, text)
	}
}

func TestPassingFailuresAreRetried(t *testing.T) {
	for name, c := range map[string]struct {
		first scripted.Reply
		// elapsed is zero for the first backoff.
		elapsed time.Duration
	}{
		"overloaded":        {first: status(529)},
		"gateway page":      {first: scripted.Reply{Status: 502, Body: "<html>Bad gateway</html>"}},
		"told to":           {first: status(400, "X-Should-Retry", "true")},
		"unreadable hint":   {first: status(429, "Retry-After", "soon")},
		"seconds":           {status(429, "Retry-After", "90"), 90 * time.Second},
		"milliseconds":      {status(503, "Retry-After-Ms", "1250"), 1250 * time.Millisecond},
		"date":              {status(429, "Retry-After", "Sat, 01 Jan 2000 00:00:07 GMT"), 7 * time.Second},
		"error event":       {first: cut(scripted.CutWithError, scripted.Error{})},
		"hint in an event":  {cut(scripted.CutWithError, scripted.Error{Message: "Please try again in 2.5s."}), 2500 * time.Millisecond},
		"hint in words":     {cut(scripted.CutWithError, scripted.Error{Message: "Try again in 35 seconds."}), 35 * time.Second},
		"broken connection": {first: cut(scripted.CutConnection, scripted.Error{})},
		"no final event":    {first: cut(scripted.CutQuietly, scripted.Error{})},
	} {
		t.Run(name, func(t *testing.T) {
			eachInFakeTime(t, func(r *rig) {
				start := time.Now()
				reply := r.ask(request(user("go")), c.first, newTextReply("Whole."))
				equal(r, "text", []string{reply.Message.Text, r.streamed}, []string{"Whole.", "Whole."})
				equal(r, "calls", len(reply.Message.Calls), 0)
				elapsed := time.Since(start)
				equal(r, "waits", r.waits, []time.Duration{elapsed})
				if c.elapsed != 0 && elapsed != c.elapsed || c.elapsed == 0 && (elapsed == 0 || elapsed > time.Second) {
					r.Errorf("waited %s", elapsed)
				}
			})
		})
	}
}

func TestLastingFailures(t *testing.T) {
	for name, c := range map[string]struct {
		reply    scripted.Reply
		sentinel error
		text     string
		attempts int
	}{
		"bad key":          {failure(401, "", "Incorrect key "+key), agent.ErrAuth, "Incorrect key [key]", 1},
		"quota":            {failure(429, "insufficient_quota", "No more"), agent.ErrUsageLimit, "No more", 1},
		"spend limit":      {failure(429, "enforced_spend_limit_reached", "No more"), agent.ErrUsageLimit, "HTTP 429", 1},
		"no credit":        {failure(400, "", "Your credit balance is too low"), agent.ErrUsageLimit, "too low", 1},
		"quota event":      {cut(scripted.CutWithError, scripted.Error{Code: "insufficient_quota", Message: key}), agent.ErrUsageLimit, "[key]", 1},
		"long hint":        {status(429, "Retry-After", "10800"), agent.ErrUsageLimit, "try again in 3h0m0s", 1},
		"huge hint":        {status(429, "Retry-After", "1e30"), agent.ErrUsageLimit, "try again in", 1},
		"ever throttled":   {status(429), agent.ErrUsageLimit, "HTTP 429", 8},
		"too long":         {failure(400, "", "prompt is too long: 9 tokens > 8 maximum"), agent.ErrContextOverflow, "9 tokens", 1},
		"too long, coded":  {failure(400, "context_length_exceeded", "No room"), agent.ErrContextOverflow, "No room", 1},
		"over the rate":    {failure(429, "rate_limit_exceeded", "Limit 30000, Requested 30601. The input or output tokens must be reduced"), agent.ErrContextOverflow, "30601", 1},
		"too long, xAI":    {failure(400, "", "This model's maximum prompt length is 8"), agent.ErrContextOverflow, "is 8", 1},
		"too long, listed": {scripted.Reply{Status: 400, Body: `[{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)"}}]`}, agent.ErrContextOverflow, "(9)", 1},
		"bad request":      {failure(400, "", "Bad\n\x1b[2Jfield"), agent.ErrRejected, "ask first: the provider rejected the request: Bad [2Jfield (HTTP 400", 1},
		"invalid event":    {cut(scripted.CutWithError, scripted.Error{Type: "invalid_request_error", Message: "Bad"}), agent.ErrRejected, "Bad", 1},
		"plain error":      {scripted.Reply{Status: 404, Body: `{"error":"no such model"}`}, agent.ErrRejected, "no such model (HTTP 404)", 1},
		"told not to":      {status(500, "X-Should-Retry", "false"), nil, "HTTP 500", 1},
		"ever down":        {status(500), nil, "gave up after 8 attempts", 8},
		"a web page":       {scripted.Reply{Status: 200, Body: "<html>Hello</html>"}, nil, "not an event stream", 1},
		"redirect":         {status(307, "Location", "/elsewhere"), nil, "redirects to /elsewhere", 1},
		"never starts":     {scripted.Reply{Hang: true}, nil, "sent nothing for 5m0s", 2},
		"stalls":           {cut(scripted.CutAndHang, scripted.Error{}), nil, "sent nothing for 5m0s", 2},
	} {
		t.Run(name, func(t *testing.T) {
			eachInFakeTime(t, func(r *rig) {
				reply, err := r.try(r.Context(), request(user("go")), c.reply)
				expectError(r, err, c.text)
				equal(r, "reply", reply, agent.Reply{})
				equal(r, "requests", len(r.server.Requests())+len(r.server.Rejected()), c.attempts)
				equal(r, "the key shows", strings.Contains(fmt.Sprintf("%+v", err), key), false)
				for _, sentinel := range []error{agent.ErrAuth, agent.ErrUsageLimit, agent.ErrContextOverflow, agent.ErrRejected} {
					equal(r, sentinel.Error(), errors.Is(err, sentinel), errors.Is(c.sentinel, sentinel))
				}
			})
		})
	}
}

func TestShortHintsDoNotUseUpTheAttempts(t *testing.T) {
	eachInFakeTime(t, func(r *rig) {
		start := time.Now()
		_, err := r.try(r.Context(), request(user("go")), status(429, "Retry-After-Ms", "20"))
		expectError(r, err, "HTTP 429")
		equal(r, "the first wait", r.waits[0], 20*time.Millisecond)
		equal(r, "tried for most of a minute", time.Since(start) > 40*time.Second, true)
	})
}

func TestStreamRejectsIncompleteReply(t *testing.T) {
	passing := map[string][]string{
		scripted.Anthropic: {"pause_turn", "schema_enforcement_failed"},
		scripted.Chat:      {"error", "abort", "aborted", "insufficient_system_resource"},
	}
	full := map[string]string{scripted.Anthropic: "model_context_window_exceeded", scripted.Chat: "model_length"}
	eachInFakeTime(t, func(r *rig) {
		if r.format == scripted.Responses {
			r.Skip("the format ends such replies with an event of their own")
		}
		for _, reason := range passing[r.format] {
			reply := r.ask(request(user("go")), scripted.Reply{Text: "Ha", Reason: reason}, newTextReply("Whole."))
			equal(r, "the text after "+reason, reply.Message.Text, "Whole.")
		}
		_, err := r.try(r.Context(), request(user("go")), scripted.Reply{Text: "Ha", Reason: full[r.format]})
		equal(r, "overflow", errors.Is(err, agent.ErrContextOverflow), true)
	})
}

func TestReasoningRefusedInMidStreamIsGivenUp(t *testing.T) {
	each(t, func(r *rig) {
		if r.format == scripted.Chat {
			r.Skip("the format has no signed reasoning")
		}
		first := r.ask(request(user("go")), newTextReply("Hello."))
		refusal := cut(scripted.CutWithError, scripted.Error{Type: "invalid_request_error", Message: "Bad thinking or encrypted content"})
		r.ask(request(user("go"), first.Message, user("more")), refusal, newTextReply("Done."))
		equal(r, "replayed", strings.Contains(string(r.lastBody()), string(first.Message.Native.Items[0])), false)
	})
}

func TestColdModelGetsFiveMinutes(t *testing.T) {
	eachInFakeTime(t, func(r *rig) {
		reply := r.ask(request(user("go")), scripted.Reply{Text: "Awake.", Delay: 5*time.Minute - time.Second})
		equal(r, "text", reply.Message.Text, "Awake.")
		equal(r, "retries", len(r.waits), 0)
	})
}

func TestCancellationIsPrompt(t *testing.T) {
	for name, reply := range map[string]scripted.Reply{
		"before the first byte": {Hang: true},
		"in the stream":         cut(scripted.CutAndHang, scripted.Error{}),
		"between attempts":      status(429, "Retry-After", "60"),
	} {
		t.Run(name, func(t *testing.T) {
			eachInFakeTime(t, func(r *rig) {
				ctx, cancel := context.WithCancel(r.Context())
				time.AfterFunc(time.Second, cancel)
				start := time.Now()
				_, err := r.try(ctx, request(user("go")), reply)
				equal(r, "cancelled", errors.Is(err, context.Canceled), true)
				equal(r, "elapsed", time.Since(start), time.Second)
			})
		})
	}
}

func TestBrokenConnectionOnLoopback(t *testing.T) {
	t.Parallel()
	each(t, func(r *rig) {
		reply := r.ask(request(user("go")), cut(scripted.CutConnection, scripted.Error{}), newTextReply("Whole."))
		equal(r, "text", reply.Message.Text, "Whole.")
	})
}

func TestUntrustedCertificateIsNotRetried(t *testing.T) {
	each(t, func(r *rig) {
		server := httptest.NewTLSServer(r)
		defer server.Close()
		r.options.BaseURL = server.URL
		_, err := r.try(r.Context(), request(user("go")), newTextReply("No."))
		expectError(r, err, "certificate")
		equal(r, "retries", len(r.waits), 0)
	})
}

func TestEnvironmentIsIgnored(t *testing.T) {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
		t.Setenv(name, "leaked")
	}
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Custom: leaked")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Custom: leaked")
	each(t, func(r *rig) {
		r.options.APIKey = ""
		_, err := r.try(r.Context(), request(user("go")), newTextReply("Hello."))
		if r.format == scripted.Chat {
			equal(r, "error", err, nil)
		} else {
			equal(r, "refused for want of a key", errors.Is(err, agent.ErrAuth), true)
		}
		equal(r, "authorization", r.headers[0].Values("Authorization"), nil)
		equal(r, "leak", strings.Contains(fmt.Sprint(r.headers), "leaked"), false)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestAddresses(t *testing.T) {
	t.Setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1/leaked")
	t.Setenv("OPENAI_BASE_URL", "http://127.0.0.1/leaked")
	paths := map[string]string{scripted.Anthropic: "/v1/messages", scripted.Responses: "/v1/responses", scripted.Chat: "/v1/chat/completions"}
	each(t, func(r *rig) {
		own := "https://api.openai.com"
		if r.format == scripted.Anthropic {
			own = "https://api.anthropic.com"
		}
		for base, expected := range map[string]string{
			"":                           own,
			"http://127.0.0.1/v1":        "http://127.0.0.1",
			"http://127.0.0.1/proxy/v1/": "http://127.0.0.1/proxy",
		} {
			r.options.BaseURL = base
			r.options.HTTPClient = &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
				equal(r, "address", req.URL.String(), expected+paths[r.format])
				return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
			})}
			_, err := r.try(r.Context(), request(user("go")))
			expectError(r, err, "HTTP 401")
		}
	})
}

func TestMistakesAreCaughtBeforeSending(t *testing.T) {
	for text, spoil := range map[string]func(*rig, *agent.Request){
		"none is set":       func(r *rig, _ *agent.Request) { r.options.BaseURL, r.options.APIKey = "", "" },
		"base URL":          func(r *rig, _ *agent.Request) { r.options.BaseURL = "localhost:11434" },
		"line break":        func(r *rig, _ *agent.Request) { r.options.APIKey += "\n" },
		"not a JSON object": func(_ *rig, req *agent.Request) { req.Tools[0].Schema = []byte(`{`) },
	} {
		t.Run(text, func(t *testing.T) {
			eachInFakeTime(t, func(r *rig) {
				req := request(user("go"))
				spoil(r, &req)
				_, err := r.try(r.Context(), req, newTextReply("No."))
				expectError(r, err, text)
				equal(r, "requests", len(r.bodies), 0)
			})
		})
	}
}
