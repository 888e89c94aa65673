package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strconv"

	"github.com/belay/belay"
)

type eventsQuery struct {
	After int64 `json:"after,omitempty" jsonschema:"start after this sequence number; a Last-Event-ID header overrides it"`
	New   bool  `json:"new,omitempty" jsonschema:"pass over the events that are already stored"`
}

func (s *Server) newEventsRoute() route {
	return route{
		method: http.MethodGet, path: "/sessions/{session}/events", summary: "Follow a session's events, from any process",
		in: reflect.TypeFor[eventsQuery](), out: reflect.TypeFor[belay.Event](), mediaType: "text/event-stream", handler: s.streamEvents,
	}
}

func (s *Server) streamEvents(w http.ResponseWriter, r *http.Request) {
	session, err := s.findSession(r)
	var after int64
	if err == nil {
		after, err = getStreamStart(r, session)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	stream := http.NewResponseController(w)
	if stream.Flush() != nil {
		return
	}
	// Whatever ends the stream, the client learns the cause when it connects again.
	_ = session.Follow(r.Context(), after, func(event belay.Event) error {
		data, err := json.Marshal(event)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "id: %d\ndata: %s\n\n", event.Seq, data)
		return stream.Flush()
	})
}

// getStreamStart returns the sequence number after which the stream starts.
func getStreamStart(r *http.Request, session *belay.Session) (int64, error) {
	in, err := decodeInput[eventsQuery](r)
	if err != nil {
		return 0, err
	}
	if last := r.Header.Get("Last-Event-ID"); last != "" {
		if in.After, err = strconv.ParseInt(last, 10, 64); err != nil {
			return 0, newInvalidError("Last-Event-ID is not a sequence number")
		}
	} else if in.New {
		last, err := session.LastEvents(r.Context(), 1)
		if err != nil || len(last) == 0 {
			return in.After, err
		}
		in.After = max(in.After, last[len(last)-1].Seq)
	}
	return in.After, nil
}
