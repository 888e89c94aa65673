package app

import (
	"context"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/hooks"
)

// AbortResult is the result of Host.Abort.
type AbortResult struct {
	// DiscardedCount is the number of prompts that moved from the queue to the discard list.
	DiscardedCount int
	// Warning is set for a hooked session, whose agent the user must stop.
	Warning string
}

// Abort stops the session's turn. belay cannot stop a hooked agent, so for such a session it ends the pending calls instead.
func (h *Host) Abort(ctx context.Context, session *belay.Session) (AbortResult, error) {
	hooked, err := hooks.AsRecorded(ctx, h.Dir(), session)
	if err != nil {
		return AbortResult{}, err
	}
	if hooked != nil {
		warning := "belay cannot stop " + hooked.Agent.Title + ", so do that there. No call of the session counts as running any more."
		return AbortResult{Warning: warning}, hooked.EndPendingCalls(ctx)
	}
	discardedCount, err := session.Abort(ctx)
	return AbortResult{DiscardedCount: discardedCount}, err
}

// MatchRequest returns the pending request of a session, for a decision that names none.
// It refuses an answer if the request is an approval, since the call would run and the text would be ignored.
func MatchRequest(info belay.SessionInfo, decision belay.Decision) (belay.Request, error) {
	switch {
	case info.Waiting == nil:
		return belay.Request{}, Errorf(belay.ErrRefused, "session %s is not waiting for an approval or an answer", info.Name)
	case info.Waiting.Kind == belay.Approval && decision.Yes && decision.Text != "":
		return belay.Request{}, Errorf(belay.ErrRefused, "session %s is waiting for an approval, not an answer; use belay approve or belay deny", info.Name)
	}
	return *info.Waiting, nil
}

// Decide stores the decision on request. It refuses an empty answer to a question that a tool call asked.
func Decide(ctx context.Context, session *belay.Session, request belay.Request, decision belay.Decision) error {
	if request.Kind == belay.Question && request.CallID != "" && decision.Yes && decision.Text == "" {
		return Errorf(belay.ErrRefused, "session %s is waiting for an answer, not an approval; use belay answer TEXT or belay deny", session.Name())
	}
	return session.Decide(ctx, request, decision)
}

// DescribeQueueDelivery says when agentName, a harness other than the built-in agent, takes prompts from the queue.
func DescribeQueueDelivery(agentName string) string {
	hooked, err := hooks.Find(agentName)
	switch {
	case err != nil:
		return "They wait for " + agentName + " to take them."
	case !hooked.TakesQueue():
		return hooked.Title + " takes steers after its next tool call. Its hooks cannot hand it a queued prompt, so those stay listed."
	}
	return hooked.Title + " takes steers after its next tool call, and a queued prompt when it next ends a turn."
}
