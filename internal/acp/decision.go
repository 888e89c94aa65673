package acp

import (
	"context"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

// notifyPendingRequest sends the pending request of an unfinished turn, or how to resume it.
func (s *session) notifyPendingRequest(ctx context.Context) error {
	info, err := s.Info(ctx)
	switch request := info.Waiting; {
	case request != nil && request.Kind == belay.Question:
		s.sendMessage(request.Text)
	case request != nil:
		s.sendMessage("This call waits for you:\n\n" + fenceText(request.Text) + "\n\n/approve runs it, and /deny declines it.")
	case info.Activity == belay.Unfinished, info.Activity == belay.Parked:
		s.sendMessage("This turn has not ended. /resume carries on with it.")
	}
	return err
}

func (s *session) resumeTurn(ctx context.Context, args []string) error {
	if len(args) > 0 { // They are meant for the model, which would go on without them.
		s.sendMessage("/resume takes no argument. To tell the agent something, send it as a prompt.")
		return nil
	}
	return s.runTurn(ctx, func(ctx context.Context, t *turn, rec *belay.Recorder) error { return t.resume(ctx, rec) })
}

func (s *session) approve(ctx context.Context, args []string) error {
	if len(args) > 0 { // They may be a condition, which running the call would ignore.
		s.sendMessage("/approve takes no argument. To have the call changed: /deny REASON")
		return nil
	}
	return s.decideCall(ctx, belay.Decision{Yes: true})
}

func (s *session) deny(ctx context.Context, args []string) error {
	return s.decideCall(ctx, belay.Decision{Text: strings.Join(args, " ")})
}

func (s *session) decideCall(ctx context.Context, decision belay.Decision) error {
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if info.Waiting == nil || info.Waiting.Kind != belay.Approval {
		s.sendMessage("No call waits for approval.")
		return s.notifyPendingRequest(ctx)
	}
	return s.decideRequest(ctx, *info.Waiting, decision)
}

// decideRequest stores the decision on request, and resumes the turn.
func (s *session) decideRequest(ctx context.Context, request belay.Request, decision belay.Decision) error {
	return s.runTurn(ctx, func(ctx context.Context, t *turn, rec *belay.Recorder) error {
		if err := app.Decide(ctx, s.Session, request, decision); err != nil {
			return err
		}
		return t.resume(ctx, rec)
	})
}
