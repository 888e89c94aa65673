package belay

import (
	"context"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Request is an input that a session needs from its user before it can continue.
type Request struct {
	Kind RequestKind `json:"kind"`
	// Tool and CallID name the call that it is about, if there is one.
	Tool   string `json:"tool,omitempty"`
	CallID string `json:"call_id,omitempty"`
	// Text is the question, or all that would be approved.
	Text string `json:"text"`
}

func newRequest(r timeline.Request) Request {
	return Request{RequestKind(r.Kind), r.Tool, r.CallID, r.Text}
}

// findWait returns the session's current wait if that is for exactly r, or else nil.
func (r Request) findWait(row timeline.Session) *timeline.Wait {
	if wait := workspace.GetWait(row); wait != nil && newRequest(wait.Request) == r {
		return wait
	}
	return nil
}

// RequestKind is the kind of input that a session waits for.
type RequestKind string

// The kinds of request.
const (
	// Approval asks whether a call may run.
	Approval RequestKind = "approval"
	// Question asks for a free-text answer.
	Question RequestKind = "question"
)

// Validate returns an error unless k is one of the kinds.
func (k RequestKind) Validate() error { return timeline.RequestKind(k).Validate() }

// Decision is the user's reply to a Request.
type Decision struct {
	// Yes is false if the user denied the call or declined to answer.
	Yes bool `json:"yes"`
	// Text is an answer, or the reason for a denial.
	Text string `json:"text,omitempty"`
}

// Ask stores that the session waits for its user. The request outlives the process,
// and expires when the call that it is about begins or ends, or a message is added.
func (r *Recorder) Ask(ctx context.Context, request Request) error {
	if err := request.Kind.Validate(); err != nil {
		return workspace.WrapInvalid(err)
	}
	return r.update(ctx, func(tx *writerTx) error {
		if request.findWait(tx.row) != nil {
			return nil
		}
		stored := timeline.Request{Kind: timeline.RequestKind(request.Kind), Tool: request.Tool, CallID: request.CallID, Text: request.Text}
		tx.row.Wait = &timeline.Wait{Request: stored, Tail: tx.row.Tail}
		return tx.emitEvent(Event{Type: EventType(request.Kind + ".asked"), Tool: request.Tool, CallID: request.CallID, Text: request.Text})
	})
}

// Decision returns the user's decision on exactly this request, or nil if there is none yet.
func (r *Recorder) Decision(ctx context.Context, request Request) (*Decision, error) {
	row, _, err := r.engine.LoadPosition(r.engine.Autocommit(ctx))
	if err != nil {
		return nil, err
	}
	if wait := request.findWait(row); wait != nil {
		return (*Decision)(wait.Decision), nil
	}
	return nil, nil
}

// Decide stores the decision on a request, as SessionInfo.Waiting gave it, from any process.
// If the session no longer waits for exactly that request, it returns ErrNotFound.
func (s *Session) Decide(ctx context.Context, request Request, decision Decision) error {
	return s.updateAsNonWriter(ctx, func(_ store.Tx, row *timeline.Session, _ timeline.Point) (Event, error) {
		wait := request.findWait(*row)
		if wait == nil || wait.Decision != nil {
			return Event{}, workspace.Errorf(ErrNotFound, "session %s is no longer waiting for that", s.Name())
		}
		wait.Decision = (*timeline.Decision)(&decision)
		return Event{Type: EventType(request.Kind + ".decided"), Tool: request.Tool, CallID: request.CallID, Text: decision.Text, Failed: !decision.Yes}, nil
	})
}
