package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/belay/belay"
)

// recorder is a session's writer, held for a harness between its requests.
type recorder struct {
	*belay.Recorder
	id string

	mu sync.Mutex
	// holds has, by call, why the gate last stopped it. An approval covers only the hold that the harness was shown.
	holds map[string]*belay.Hold
}

// recorders are those that are open. The zero value is ready for use.
type recorders struct {
	mu  sync.Mutex
	all []*recorder
}

type openRequest struct {
	Session  string `json:"session"`
	Agent    string `json:"agent" jsonschema:"the harness's name; a session keeps the first that it is given"`
	TakeOver bool   `json:"take_over,omitempty" jsonschema:"close the recorder that this server holds for the session, as after the harness has crashed"`
}

type openResult struct {
	ID  string `json:"id"`
	Dir string `json:"dir" jsonschema:"the directory that the session's tools must work in"`
}

func (rs *recorders) open(r *http.Request, workspace *belay.Workspace, in openRequest) (openResult, error) {
	if in.Agent == "" {
		return openResult{}, newInvalidError("agent must name the harness")
	}
	session, err := workspace.OpenSession(r.Context(), in.Session)
	if err == nil && in.TakeOver {
		err = rs.closeWhere(func(rec *recorder) bool { return rec.Name() == session.Name() })
	}
	if err != nil {
		return openResult{}, err
	}
	writer, err := session.Record(detachContext(r), belay.RecordOptions{Agent: in.Agent, Holder: in.Agent + " through belay ui"})
	if err != nil {
		return openResult{}, err
	}
	rec := &recorder{Recorder: writer, id: rand.Text(), holds: map[string]*belay.Hold{}}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.all = append(rs.all, rec)
	return openResult{rec.id, session.Workspace().Dir()}, nil
}

func (rs *recorders) find(r *http.Request) (*recorder, error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, rec := range rs.all {
		if rec.id == r.PathValue("recorder") {
			return rec, nil
		}
	}
	return nil, fmt.Errorf("this recorder is not open: %w", belay.ErrFenced)
}

func (rs *recorders) close(_ *http.Request, rec *recorder, _ none) (none, error) {
	return none{}, rs.closeWhere(func(other *recorder) bool { return other == rec })
}

func (rs *recorders) closeAll() error {
	return rs.closeWhere(func(*recorder) bool { return true })
}

func (rs *recorders) closeWhere(selected func(*recorder) bool) (err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, rec := range rs.all {
		if selected(rec) {
			err = errors.Join(err, rec.Close())
		}
	}
	rs.all = slices.DeleteFunc(rs.all, selected)
	return err
}

func (rec *recorder) getHold(call string) *belay.Hold {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.holds[call]
}

// setHold forgets the call's hold if it is given nil.
func (rec *recorder) setHold(call string, hold *belay.Hold) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if hold == nil {
		delete(rec.holds, call)
	} else {
		rec.holds[call] = hold
	}
}
