package wire_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/anthropic"
	"github.com/belay/belay/agent/openai"
	"github.com/belay/belay/internal/scripted"
)

const key = "sk-made-up-0123456789"

var formats = []string{scripted.Anthropic, scripted.Responses, scripted.Chat}

// rig is one provider, through its SDK, in front of a scripted server.
type rig struct {
	*testing.T
	format  string
	options openai.Options
	server  *scripted.Server

	mu      sync.Mutex
	replies []scripted.Reply
	bodies  [][]byte
	headers []http.Header

	// What the latest request's callbacks saw.
	streamed string
	waits    []time.Duration
}

func newRig(t *testing.T, format string) *rig {
	r := &rig{T: t, format: format, options: openai.Options{Model: "first", APIKey: key}}
	r.restartServer()
	return r
}

// each runs a test for every format, on loopback.
func each(t *testing.T, test func(*rig)) {
	for _, format := range formats {
		t.Run(format, func(t *testing.T) {
			r := newRig(t, format)
			server := httptest.NewServer(r)
			defer server.Close()
			r.options.BaseURL = server.URL
			test(r)
		})
	}
}

// eachInFakeTime runs a test for every format over pipes, so that waits take no real time.
func eachInFakeTime(t *testing.T, test func(*rig)) {
	for _, format := range formats {
		t.Run(format, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, format)
				listener := make(pipeListener)
				server := &http.Server{Handler: r}
				go func() { _ = server.Serve(listener) }()
				defer server.Close()
				r.options.BaseURL = "http://127.0.0.1"
				r.options.HTTPClient = &http.Client{Transport: &http.Transport{DialContext: listener.dial, DisableKeepAlives: true}}
				test(r)
			})
		})
	}
}

type pipeListener chan net.Conn

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	r.mu.Lock()
	r.bodies, r.headers = append(r.bodies, body), append(r.headers, req.Header)
	server := r.server
	r.mu.Unlock()
	server.ServeHTTP(w, req)
}

func (r *rig) restartServer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.server = scripted.New(func(scripted.Conversation) scripted.Reply {
		r.mu.Lock()
		defer r.mu.Unlock()
		reply := r.replies[0]
		if len(r.replies) > 1 {
			r.replies = r.replies[1:]
		}
		return reply
	})
}

func (r *rig) model() agent.Model {
	switch r.format {
	case scripted.Anthropic:
		return anthropic.New(anthropic.Options(r.options))
	case scripted.Responses:
		return openai.NewResponses(r.options)
	}
	return openai.NewChat(r.options)
}

// try sends a request, which the server answers with replies in order, the last one for ever.
func (r *rig) try(ctx context.Context, req agent.Request, replies ...scripted.Reply) (agent.Reply, error) {
	r.mu.Lock()
	r.replies = replies
	r.mu.Unlock()
	r.streamed, r.waits = "", nil
	req.OnText = func(text string) { r.streamed += text }
	req.OnRetry = func(_ error, wait time.Duration) { r.streamed, r.waits = "", append(r.waits, wait) }
	return r.model().Reply(ctx, req)
}

// ask wants a reply, with no request rejected on the way. Its message has been through a store.
func (r *rig) ask(req agent.Request, replies ...scripted.Reply) agent.Reply {
	r.Helper()
	before := len(r.server.Rejected())
	reply, err := r.try(r.Context(), req, replies...)
	if rejected := r.server.Rejected()[before:]; err != nil || len(rejected) > 0 {
		r.Fatalf("error %v, rejected %q", err, rejected)
	}
	data, err := json.Marshal(reply.Message)
	reply.Message = agent.Message{}
	if err != nil || json.Unmarshal(data, &reply.Message) != nil {
		r.Fatalf("the message does not survive encoding: %v", err)
	}
	return reply
}

func (r *rig) seen() scripted.Conversation {
	requests := r.server.Requests()
	return requests[len(requests)-1]
}

func (r *rig) lastBody() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies[len(r.bodies)-1]
}

func equal[T any](r *rig, what string, got, expected T) {
	r.Helper()
	if !reflect.DeepEqual(got, expected) {
		r.Errorf("%s:\n got %+v\nwant %+v", what, got, expected)
	}
}

func request(messages ...agent.Message) agent.Request {
	return agent.Request{
		System:   "Be brief.",
		Tools:    []agent.ToolSpec{{Name: "bash", Description: "Run a command.", Schema: json.RawMessage(`{"type":"object"}`)}, {Name: "read"}},
		CacheKey: "session",
		Messages: messages,
	}
}

func user(text string) agent.Message { return agent.Message{Role: agent.RoleUser, Text: text} }

func result(callID, text string) agent.Message {
	return agent.Message{Role: agent.RoleTool, CallID: callID, Text: text}
}

func newTextReply(text string) scripted.Reply { return scripted.Reply{Text: text} }

func run(inputs ...string) scripted.Reply {
	reply := newTextReply("Running it.")
	for _, input := range inputs {
		reply.Calls = append(reply.Calls, scripted.Call{Tool: "bash", Input: input})
	}
	return reply
}

// answered appends a reply and a result for each of its calls.
func answered(messages []agent.Message, reply agent.Reply) []agent.Message {
	messages = append(messages, reply.Message)
	for _, call := range reply.Message.Calls {
		messages = append(messages, result(call.ID, "ok"))
	}
	return messages
}
