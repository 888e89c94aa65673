package acp

import (
	"context"
	"fmt"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
)

const (
	actMode  sdk.SessionModeId = "act"
	planMode sdk.SessionModeId = "plan"
)

func newModeState(plan bool) *sdk.SessionModeState {
	state := &sdk.SessionModeState{CurrentModeId: actMode, AvailableModes: []sdk.SessionMode{
		{Id: actMode, Name: "Act", Description: new("Change files and run commands")},
		{Id: planMode, Name: "Plan", Description: new("Only read, and answer with a plan")},
	}}
	if plan {
		state.CurrentModeId = planMode
	}
	return state
}

func (s *server) SetSessionMode(ctx context.Context, req sdk.SetSessionModeRequest) (res sdk.SetSessionModeResponse, err error) {
	open, err := s.findOpenSession(req.SessionId)
	switch {
	case err != nil:
	case req.ModeId != actMode && req.ModeId != planMode:
		err = fmt.Errorf("%w: the modes are act and plan, not %q", belay.ErrInvalid, req.ModeId)
	default:
		err = open.setMode(ctx, req.ModeId == planMode)
	}
	return res, toRPCError(err)
}

// setMode saves the mode at once if it can, since the next prompt may come through another process.
func (s *session) setMode(ctx context.Context, plan bool) error {
	if !s.busy.TryLock() {
		s.plan.Store(&plan)
		s.sendMessage("The new mode holds from your next prompt. This turn goes on as it began, unless you cancel it.")
		return nil
	}
	defer s.busy.Unlock()
	runner, err := s.newRunner(ctx, &plan)
	if err == nil {
		err = runner.SaveRunOptions(ctx, s.Session)
	}
	if err == nil {
		s.plan.Store(nil)
	}
	return err
}
