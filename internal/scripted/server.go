package scripted

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxRequestBytes = 32 << 20

// format is one API's way to read a request and to write a reply or an error.
type format interface {
	read(header http.Header, body []byte) (*request, *rejection)
	// write sends the reply up to the events that finish it, and returns a function that sends those.
	write(out *stream, req *request, reply Reply, used usage) (finish func())
	writeError(out *stream, cause Error)
	errorBody(status int, cause Error) json.RawMessage
}

// Server is an http.Handler for POST /v1/messages, /v1/responses and /v1/chat/completions.
// Any key will do, and Chat Completions needs none.
type Server struct {
	script Script

	mu       sync.Mutex
	requests []Conversation
	rejected []string
	cache    promptCache
}

// New returns a server that answers from script.
func New(script Script) *Server {
	return &Server{script: script, cache: promptCache{}}
}

// Requests returns the requests that reached the script, oldest first.
func (s *Server) Requests() []Conversation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Rejected says why each of the other requests was refused, oldest first.
func (s *Server) Rejected() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rejected)
}

// ServeHTTP checks a request and plays the script's reply to it.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api := route(r)
	if api == nil {
		s.reject(w, chatFormat{}, refuse(http.StatusNotFound, "", "no route for %s %s", r.Method, r.URL.Path))
		return
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes+1))
	if err != nil {
		return // The client left, which is no fault of its request.
	}
	if len(body) > maxRequestBytes {
		s.reject(w, api, refuse(http.StatusRequestEntityTooLarge, "", "the request is over %d bytes", maxRequestBytes))
		return
	}
	req, why := api.read(r.Header, body)
	if why != nil {
		s.reject(w, api, why)
		return
	}
	s.mu.Lock()
	s.requests = append(s.requests, req.Conversation)
	s.mu.Unlock()
	s.play(r.Context(), w, api, req, s.script(req.Conversation))
}

func route(r *http.Request) format {
	switch r.Method + " " + r.URL.Path {
	case "POST /v1/messages":
		return anthropicFormat{}
	case "POST /v1/responses":
		return responsesFormat{}
	case "POST /v1/chat/completions":
		return chatFormat{}
	}
	return nil
}

func (s *Server) reject(w http.ResponseWriter, api format, why *rejection) {
	s.mu.Lock()
	s.rejected = append(s.rejected, why.cause.Message)
	s.mu.Unlock()
	fail(w, api, Reply{Status: why.status, Error: why.cause})
}

func fail(w http.ResponseWriter, api format, reply Reply) {
	body := []byte(reply.Body)
	if reply.Body == "" {
		body = api.errorBody(reply.Status, reply.Error)
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(reply.Status)
	_, _ = w.Write(body)
}

func (s *Server) play(ctx context.Context, w http.ResponseWriter, api format, req *request, reply Reply) {
	if reply.Hang {
		<-ctx.Done()
		return
	}
	select {
	case <-time.After(reply.Delay):
	case <-ctx.Done():
		return
	}
	maps.Copy(w.Header(), reply.Header)
	if reply.Status != 0 {
		fail(w, api, reply)
		return
	}
	reply.Calls = callsToSend(req, reply)
	out := newStream(w)
	finish := api.write(out, req, reply, s.meter(req, reply))
	switch reply.Cut {
	case Whole:
		finish()
	case CutConnection:
		panic(http.ErrAbortHandler)
	case CutWithError:
		api.writeError(out, reply.Error)
	case CutAndHang:
		<-ctx.Done()
	case CutQuietly:
	}
}

// callsToSend gives every call an id, and cuts the last one short if the reply hits the token limit.
func callsToSend(req *request, reply Reply) []Call {
	calls := slices.Clone(reply.Calls)
	for i := range calls {
		if calls[i].ID == "" {
			calls[i].ID = req.newCallID()
		}
	}
	if reply.Stop == Length && len(calls) > 0 {
		last := &calls[len(calls)-1]
		last.Input = strings.ToValidUTF8(last.Input[:len(last.Input)/2], "")
	}
	return calls
}

func (s *Server) meter(req *request, reply Reply) usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	used := s.cache.use(req.cacheKey, req.prefixes)
	used.output = tokens(thought + reply.Text)
	for _, call := range reply.Calls {
		used.output += tokens(call.Tool + call.Input)
	}
	return used
}
