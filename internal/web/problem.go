package web

import (
	"errors"
	"net/http"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

type errorCode string

const (
	codeDenied      errorCode = "denied"
	codeTooLarge    errorCode = "too_large"
	codeInvalid     errorCode = "invalid"
	codeNotFound    errorCode = "not_found"
	codeConflict    errorCode = "conflict"
	codeHeld        errorCode = "held"
	codeFenced      errorCode = "fenced"
	codeRefused     errorCode = "refused"
	codeUnavailable errorCode = "unavailable"
	codeFailed      errorCode = "failed"
)

// problem is the body of an error.
type problem struct {
	Error     string           `json:"error"`
	Code      errorCode        `json:"code" jsonschema:"denied, too_large, invalid, not_found, conflict, held, fenced, refused, unavailable or failed"`
	Conflicts []belay.PathNote `json:"conflicts,omitempty"`
	Hold      *holdView        `json:"hold,omitempty"`
}

type holdView struct {
	Key      string              `json:"key"`
	Question string              `json:"question" jsonschema:"what to ask the user"`
	MayAsk   bool                `json:"may_ask"`
	Earlier  []belay.LedgerEntry `json:"earlier" jsonschema:"the effects that the call would repeat"`
}

// writeError maps the class of err to a status and a code, and writes the problem.
func writeError(w http.ResponseWriter, err error) {
	status, p := http.StatusConflict, problem{Error: app.DescribeError(err)}
	switch app.ClassifyError(err) {
	case app.ClassConflict:
		conflict, _ := errors.AsType[*belay.ConflictError](err)
		p = problem{Error: err.Error(), Code: codeConflict, Conflicts: conflict.Conflicts} // The hint names command-line flags.
	case app.ClassHeld:
		hold, _ := errors.AsType[*belay.Hold](err)
		p.Code, p.Hold = codeHeld, &holdView{hold.Key(), hold.Question(), hold.MayAsk, emptyIfNil(hold.Earlier)}
	case app.ClassUnavailable:
		status, p.Code, p.Error = http.StatusServiceUnavailable, codeUnavailable, "the database is unavailable, and the request may or may not have taken effect; try again"
	case app.ClassFenced:
		p.Code = codeFenced
	case app.ClassRefused:
		p.Code = codeRefused
	case app.ClassInvalid:
		status, p.Code = http.StatusBadRequest, codeInvalid
	case app.ClassNotFound:
		status, p.Code = http.StatusNotFound, codeNotFound
	default:
		status, p.Code = http.StatusInternalServerError, codeFailed
	}
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		status, p.Code = http.StatusRequestEntityTooLarge, codeTooLarge
	}
	writeJSON(w, status, p)
}

// unroutedWriter replaces the router's plain-text errors with a problem.
type unroutedWriter struct{ http.ResponseWriter }

func (w unroutedWriter) WriteHeader(status int) {
	p := problem{Error: "there is no such route; GET /api/openapi.json lists them", Code: codeNotFound}
	if status == http.StatusMethodNotAllowed {
		p = problem{Error: "this route takes " + w.Header().Get("Allow"), Code: codeInvalid}
	}
	writeJSON(w.ResponseWriter, status, p)
}

func (unroutedWriter) Write(text []byte) (int, error) { return len(text), nil }

// emptyIfNil makes an empty list encode as [] and not as null.
func emptyIfNil[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
