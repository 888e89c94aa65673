package web

import (
	"net/http"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

type abortResult struct {
	Discarded int `json:"discarded" jsonschema:"how many prompts moved from the queue to the discard list"`
}

func (s *Server) abortTurn(r *http.Request, session *belay.Session, _ none) (abortResult, error) {
	aborted, err := s.backend.Host.Abort(r.Context(), session)
	return abortResult{aborted.DiscardedCount}, err
}

type decisionRequest struct {
	Request belay.Request `json:"request" jsonschema:"the session's waiting, exactly as it was shown, so that nothing else is approved"`
	Yes     *bool         `json:"yes" jsonschema:"false denies the call, or declines to answer"`
	Text    string        `json:"text,omitempty" jsonschema:"the answer, or the reason for a denial"`
}

func decideRequest(r *http.Request, session *belay.Session, in decisionRequest) (none, error) {
	if in.Yes == nil {
		return none{}, newInvalidError("yes must be true or false")
	}
	return none{}, app.Decide(r.Context(), session, in.Request, belay.Decision{Yes: *in.Yes, Text: in.Text})
}
