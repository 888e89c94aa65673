package acp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// Cancel has nothing left to do: the SDK ends the context of the session's prompt, which runTurn watches.
func (*server) Cancel(context.Context, sdk.CancelNotification) error { return nil }

func (s *server) Prompt(ctx context.Context, req sdk.PromptRequest) (res sdk.PromptResponse, err error) {
	open, err := s.findOpenSession(req.SessionId)
	if err != nil {
		return res, toRPCError(err)
	}
	prompt, err := parsePrompt(req.Prompt)
	if err != nil {
		return res, toRPCError(err)
	}
	open.busy.Lock()
	defer open.busy.Unlock()
	if err = errors.Join(ctx.Err(), open.sessionCtx.Err()); err == nil {
		err = open.handlePrompt(ctx, prompt)
	}
	switch {
	case errors.Is(err, agent.ErrAborted), ctx.Err() != nil, open.sessionCtx.Err() != nil:
		res.StopReason = sdk.StopReasonCancelled
	case err == nil:
		res.StopReason = sdk.StopReasonEndTurn
	case errors.Is(err, agent.ErrParked):
		res.StopReason = sdk.StopReasonEndTurn
		return res, toRPCError(open.notifyPendingRequest(ctx))
	case errors.Is(err, agent.ErrCutOff):
		open.sendMessage(fmt.Sprintf("Stopped: %v.", err))
		res.StopReason = sdk.StopReasonMaxTokens
	case errors.Is(err, agent.ErrRejected), errors.Is(err, agent.ErrContextOverflow):
		return res, toRPCError(fmt.Errorf("%w; /rewind --chat drops this turn and keeps its files", err))
	case errors.Is(err, agent.ErrCapped):
		open.sendMessage(fmt.Sprintf("Stopped: %v. /resume carries on.", err))
		res.StopReason = sdk.StopReasonMaxTokens
	default:
		return res, toRPCError(err)
	}
	return res, nil
}

// handlePrompt treats a prompt as a command, as the answer that the session waits for, or else as a new turn.
func (s *session) handlePrompt(ctx context.Context, prompt belay.Prompt) error {
	if command, args := parseCommand(prompt.Text); command != nil {
		return command.run(s, ctx, args)
	}
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if request := info.Waiting; request != nil && request.Kind == belay.Question && len(prompt.Attachments) == 0 {
		return s.decideRequest(ctx, *request, belay.Decision{Yes: true, Text: prompt.Text})
	}
	return s.runTurn(ctx, func(ctx context.Context, t *turn, rec *belay.Recorder) error {
		if _, err := s.Send(ctx, prompt); err != nil {
			return err
		}
		return t.agent.Run(ctx, rec)
	})
}

// turn is the work on one prompt, with whatever the queue holds after it.
type turn struct {
	*session
	agent *agent.Agent
	// requestCtx ends when the user cancels, or with cancel.
	requestCtx context.Context
	cancel     context.CancelFunc
	// interrupt stops the run and leaves the queue as it is.
	interrupt context.CancelFunc
	// begin signals that the turn has started and can be aborted.
	begin func()
	// prompts counts those that have reached the conversation. The first is the client's own.
	prompts int
	// ran and results are those of the current step, and steps are the finished ones whose diffs have not been sent.
	ran     []belay.Call
	results map[string]string
	steps   []step
}

// runTurn makes the session the writer for the length of work, and aborts the turn if request is cancelled first.
func (s *session) runTurn(request context.Context, work func(context.Context, *turn, *belay.Recorder) error) error {
	plan := s.plan.Load()
	runner, err := s.newRunner(s.sessionCtx, plan)
	if err != nil {
		return err
	}
	ctx, interrupt := context.WithCancel(s.sessionCtx)
	begun := make(chan struct{})
	t := &turn{session: s, agent: &runner.Agent, interrupt: interrupt, results: map[string]string{}, begin: sync.OnceFunc(func() { close(begun) })}
	t.requestCtx, t.cancel = context.WithCancel(request)
	runner.OnEvent, runner.OnText, runner.Ask, runner.Model = t.handleEvent, t.handleEvent, t.requestPermission, diffSendingModel{runner.Model, t}
	runner.ParkHolds = true // The protocol has no request for permission that a client may not grant by itself.

	var watcher sync.WaitGroup
	watcher.Go(func() { t.abortOnCancel(ctx, begun) })
	err = runner.Drive(ctx, s.Session, func(ctx context.Context, rec *belay.Recorder) error {
		s.plan.CompareAndSwap(plan, nil)
		s.addClientTools(t.agent)
		return work(ctx, t, rec)
	})
	if t.requestCtx.Err() != nil {
		err = agent.ErrAborted
	}
	interrupt()
	t.cancel()
	watcher.Wait()
	t.sendDiffs()
	return err
}

func (t *turn) resume(ctx context.Context, rec *belay.Recorder) error {
	t.prompts++
	t.showPending()
	t.begin()
	return t.agent.Resume(ctx, rec)
}

func (t *turn) abortOnCancel(ctx context.Context, begun <-chan struct{}) {
	<-t.requestCtx.Done()
	select {
	case <-t.server.conn.Done(): // The client has gone, which does not abort the turn.
		return
	default:
	}
	select {
	case <-begun:
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		// Between two turns there is nothing to abort, and the next may be about to start.
		if _, err := t.server.host.Abort(ctx, t.Session); err == nil {
			return
		} else if !errors.Is(err, belay.ErrRefused) {
			t.interrupt()
		}
		time.Sleep(10 * time.Millisecond)
	}
}
