// Package agent is a coding agent's loop: it asks a model, runs the tools that the model calls,
// and records both with a belay.Recorder, so that it can be killed at any moment and resumed.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay"
)

// Name is the harness name of sessions whose messages this package wrote.
const Name = "belay"

// The types of the events that the loop adds to the recorder's. Each run ends with one of the four after RunStarted.
const (
	RunStarted  belay.EventType = "run.started"
	RunFinished belay.EventType = "run.finished"
	RunFailed   belay.EventType = "run.failed"
	RunParked   belay.EventType = "run.parked"
	RunAborted  belay.EventType = "run.aborted"
	// RunWaiting says that the run is waiting out a usage limit.
	RunWaiting belay.EventType = "run.waiting"
	// ModelRetry says that a request failed and will be sent again, and ReplyCut that a steer has cut one short.
	// After either, the text that has streamed is void.
	ModelRetry belay.EventType = "model.retry"
	ReplyCut   belay.EventType = "reply.cut"
	// TextDelta is a piece of a reply as it streams. It goes to Agent.OnText, and is not stored.
	TextDelta belay.EventType = "text.delta"
)

// The ways for a run to end before its queue does. After each, Resume carries on.
var (
	// ErrParked means that the session needs an approval or an answer, and that nobody is there to give it.
	ErrParked = errors.New("parked")
	// ErrAborted means that the user stopped the last turn.
	ErrAborted = errors.New("the turn was aborted")
	// ErrCapped means that the run has used up its tokens or its time.
	ErrCapped = errors.New("the run has reached its cap")
	// ErrCutOff means that the last turn ended in a reply that the model could not finish.
	ErrCutOff = errors.New("the reply was cut off at the model's output limit")
	// ErrProviderRefused means that the last turn ended in a refusal by the model's provider.
	ErrProviderRefused = errors.New("the provider refused to go on with this conversation")
)

// Agent runs sessions. Its fields must not change while it does.
type Agent struct {
	Model Model
	// Tools are offered beside the loop's own two, ask_user and subagent.
	Tools []Tool
	// MoreTools, if set, returns tools that may become ready in the course of a run.
	// If wait is set, the model has called one that is not there, so it is worth waiting for.
	MoreTools func(ctx context.Context, wait bool) []Tool
	// System is the system prompt. Keep it the same for a session, since providers cache and sign what follows from it.
	System string
	// Plan lets the model read and think, and refuses every call that could change anything.
	Plan  bool
	Rules Rules
	// Effects says what becomes of external calls that repeat no earlier effect.
	Effects belay.EffectPolicy
	Limits  Limits
	// Ask puts a request to the user. If it is nil, the run parks, and any process can decide the request with Session.Decide.
	Ask func(ctx context.Context, request belay.Request) (belay.Decision, error)
	// ParkHolds parks the run on a call that the gate holds, and does not put it to Ask.
	// Set it if a program may be answering in the user's place.
	ParkHolds bool
	// OnText, if set, receives a TextDelta event for each piece of a reply as it streams.
	OnText func(belay.Event)
	// FormatError, if set, returns the text of a RunFailed event, so that an interface can add its hint to the error's message.
	FormatError func(error) string
	// Poll is how often a run looks in the store for an abort, a steer or a decision, by default 20 times a second.
	Poll time.Duration
}

// Limits bound a run. Zero values mean no cap.
type Limits struct {
	// Tokens caps all that one run uses, cache reads included. The reply that crosses the cap is finished.
	Tokens int64
	// Time caps one run. At its end, a running tool is stopped.
	Time time.Duration
	// WaitOnUsage waits for a provider's usage limit to pass, where otherwise the turn fails.
	WaitOnUsage bool
	// Context is how many tokens the model can take in, by default 200,000. The conversation is compacted near that.
	Context int64
}

// run is one stretch of work on a session.
type run struct {
	*Agent
	rec  *belay.Recorder
	main *thread
	// open says that the turn needs another reply, and aborted that the user has stopped it.
	open, aborted bool
	usage         belay.Usage
}

// Resume carries on with an unfinished turn, and then runs a turn for each prompt in the queue, even if that was paused.
func (a *Agent) Resume(ctx context.Context, rec *belay.Recorder) error {
	return a.run(ctx, rec, func(ctx context.Context, r *run) error {
		if err := rec.Pause(ctx, false); err != nil {
			return err
		}
		if r.aborted { // The user stopped it while no process was there to notice.
			if err := r.endAborted(ctx); !errors.Is(err, ErrAborted) {
				return err
			}
		}
		return r.drain(ctx, r.finishTurn(ctx))
	})
}

// Run leaves an unfinished turn as it is, and runs a turn for each prompt in the queue.
func (a *Agent) Run(ctx context.Context, rec *belay.Recorder) error {
	return a.run(ctx, rec, func(ctx context.Context, r *run) error { return r.drain(ctx, nil) })
}

// RunOne is Run for the prompt at the front of the queue alone.
func (a *Agent) RunOne(ctx context.Context, rec *belay.Recorder) error {
	return a.run(ctx, rec, func(ctx context.Context, r *run) error {
		_, err := r.nextTurn(ctx)
		return err
	})
}

// run brackets fn with the events that say that it started and how it ended.
func (a *Agent) run(outer context.Context, rec *belay.Recorder, fn func(context.Context, *run) error) error {
	if err := a.validate(); err != nil {
		return fmt.Errorf("%w: %w", belay.ErrInvalid, err)
	}
	r := &run{Agent: a, rec: rec}
	if err := rec.Emit(outer, belay.Event{Type: RunStarted}); err != nil {
		return err
	}
	ctx := outer
	if a.Limits.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(outer, a.Limits.Time, fmt.Errorf("%w of %v", ErrCapped, a.Limits.Time))
		defer cancel()
	}
	err := r.load(ctx)
	if err == nil {
		err = fn(ctx, r)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	ctx, end := context.WithoutCancel(ctx), belay.Event{Type: RunFinished, Usage: &r.usage}
	switch {
	case err == nil:
		return rec.Emit(ctx, end)
	case errors.Is(err, belay.ErrUnavailable): // Nothing is wrong with the turn, so the next run is to go on with it.
		return err
	case outer.Err() != nil, errors.Is(err, ErrAborted):
		end.Type = RunAborted
	case errors.Is(err, ErrParked):
		end.Type = RunParked
	default:
		end.Type, end.Failed = RunFailed, true
		_ = rec.Pause(ctx, true) // The store may be what has failed, and err says more.
	}
	end.Text = err.Error()
	if end.Failed && a.FormatError != nil {
		end.Text = a.FormatError(err)
	}
	_ = rec.Emit(ctx, end)
	return err
}

func (r *run) load(ctx context.Context) error {
	state, err := r.rec.Load(ctx)
	if err != nil {
		return err
	}
	r.open, r.aborted = state.Open, state.Aborted
	r.main, err = r.newThread(r.rec, state)
	return err
}

// checkTokens ends the run once it has used its tokens.
func (r *run) checkTokens() error {
	if limit := r.Limits.Tokens; limit > 0 && r.usage.Total() >= limit {
		return fmt.Errorf("%w of %d tokens, having used %d", ErrCapped, limit, r.usage.Total())
	}
	return nil
}

// watch returns a context that ends, with the cause that stop returns, once a signal from another process calls for that.
func (r *run) watch(ctx context.Context, stop func(belay.Signals) error) (context.Context, context.CancelFunc) {
	return r.poll(ctx, func(ctx context.Context) error {
		signals, _ := r.rec.Signals(ctx) // If the store is failing, the next write says so.
		return stop(signals)
	})
}

// poll returns a context that ends with the first error of check. Its cancel function waits until check is no longer called.
func (a *Agent) poll(ctx context.Context, check func(context.Context) error) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sleep(ctx, cmp.Or(a.Poll, 50*time.Millisecond)) == nil {
			if cause := check(ctx); cause != nil {
				cancel(cause)
			}
		}
	}()
	return ctx, func() { cancel(nil); <-done }
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
