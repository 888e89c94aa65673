package wire_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/scripted"
)

// inProcess gives the rig's model a handler in place of a network.
func (r *rig) inProcess(handler http.Handler) {
	r.options.BaseURL = "http://127.0.0.1"
	r.options.HTTPClient = &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, req)
		return recorder.Result(), nil
	})}
}

// FuzzRoundTrip checks that any reply arrives as it was written, and that the API takes it back.
func FuzzRoundTrip(f *testing.F) {
	f.Add("Line\r\n\ndata: [DONE]\n\u2028", "bash", awkward, `{"cut":`)
	f.Add(" ", "no such.tool", "", "[1]")
	f.Fuzz(func(t *testing.T, text, tool, first, second string) {
		for _, s := range []string{text, tool, first, second} {
			if !utf8.ValidString(s) {
				return
			}
		}
		for _, format := range formats {
			r := newRig(t, format)
			r.inProcess(r)
			reply := r.ask(request(user("go")), scripted.Reply{Text: text, Calls: []scripted.Call{{Tool: tool, Input: first}, {Tool: "bash", Input: second}}})
			equal(r, format+" text", []string{reply.Message.Text, r.streamed}, []string{text, text})
			equal(r, format+" calls", len(reply.Message.Calls), 2)
			for i, expected := range []string{first, second} {
				if expected != "" {
					equal(r, format+" input", reply.Message.Calls[i].Input, expected)
				}
			}
			r.ask(request(answered([]agent.Message{user("go")}, reply)...), newTextReply("Done."))
		}
	})
}

// FuzzStream damages a stream. What still counts as a reply must be one that can be recorded and sent again.
func FuzzStream(f *testing.F) {
	for i, format := range formats {
		r := &rig{format: format, replies: []scripted.Reply{run(`{"a":1}`, `{}`)}}
		r.options.Model, r.options.APIKey = "first", key
		r.restartServer()
		r.inProcess(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			recorder := httptest.NewRecorder()
			r.ServeHTTP(recorder, req)
			f.Add(uint8(i), recorder.Body.String())
			f.Add(uint8(i), strings.ReplaceAll(recorder.Body.String(), `id":`, `x":`))
			f.Add(uint8(i), recorder.Body.String()[:recorder.Body.Len()/2])
		}))
		_, _ = r.once(f.Context(), request(user("go")))
	}
	f.Fuzz(func(t *testing.T, format uint8, stream string) {
		r := newRig(t, formats[int(format)%len(formats)])
		r.inProcess(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(stream)) }))
		reply, err := r.once(t.Context(), request(user("go")))
		if err != nil {
			equal(r, "the reply beside an error", reply, agent.Reply{})
			return
		}
		ids := map[string]bool{"": true}
		for _, call := range reply.Message.Calls {
			if ids[call.ID] || call.Input == "" || reply.Stop == agent.StopRefused {
				t.Errorf("the call %+v in %+v", call, reply)
			}
			ids[call.ID] = true
		}
		_, err = r.once(t.Context(), request(answered([]agent.Message{user("go")}, reply)...))
		equal(r, "the next request's error", err, nil)
	})
}

// once asks without trying again.
func (r *rig) once(ctx context.Context, req agent.Request) (agent.Reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	req.OnRetry = func(error, time.Duration) { cancel() }
	return r.model().Reply(ctx, req)
}
