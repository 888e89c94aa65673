package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay"
)

// begin takes a call through the mode, the rules, the gate and the user, and records its intent.
// It returns the call's idempotency key, or the outcome to give it in place of running it.
func (t *thread) begin(ctx context.Context, call belay.PendingCall, action Action) (key string, refusal *belay.Outcome, err error) {
	switch {
	case t.Rules.denies(call.Tool, action):
		return "", notRun("The user's rules forbid this call. Do not try to reach the same end another way."), nil
	case t.Plan && action.Class != belay.ClassRead:
		return "", notRun("Plan mode is on, so this call was not run. Use the tools that only read, and answer with a plan."), nil
	}
	intent := belay.Intent{
		Class: action.Class, Paths: action.Paths, Targets: action.Targets, Repeatable: action.Repeatable, Effects: t.Effects, Summary: action.Summary,
	}
	for {
		if intent.Approved, err = t.calls.Gate(ctx, call.ID, intent); err != nil {
			return "", nil, err
		}
		if refusal, err = t.permit(ctx, call, action, intent.Approved); refusal != nil || err != nil {
			return "", refusal, err
		}
		key, err = t.calls.BeginTool(ctx, call.ID, intent)
		if _, held := errors.AsType[*belay.Hold](err); !held { // Otherwise a related fork has got in first.
			return key, nil, err
		}
	}
}

func notRun(why string) *belay.Outcome { return &belay.Outcome{State: belay.NotRun, Text: why} }

// permit returns nil if the call may run.
func (t *thread) permit(ctx context.Context, call belay.PendingCall, action Action, hold *belay.Hold) (*belay.Outcome, error) {
	request := belay.Request{Kind: belay.Approval, Tool: call.Tool, CallID: call.ID, Text: action.Summary}
	if hold == nil {
		if call.Started || t.Rules.allows(call.Tool, action) {
			return nil, nil
		}
		decision, err := t.consult(ctx, request)
		if err != nil || decision.Yes {
			return nil, err
		}
		return notRun(declined(decision)), nil
	}
	withheld := &belay.Outcome{State: belay.NotRun, Held: hold, Text: hold.Error()}
	request.Text += "\n\n" + hold.Question()
	switch decided, err := t.rec.Decision(ctx, request); {
	case err != nil, !hold.MayAsk:
		return withheld, err
	case decided != nil:
	case t.ParkHolds:
		return nil, cmp.Or(t.rec.Ask(ctx, request), parked(request))
	case t.Ask == nil: // The model learns why, and goes on with the rest.
		return withheld, nil
	}
	decision, err := t.consult(ctx, request)
	if err != nil || decision.Yes {
		return nil, err
	}
	withheld.Text = declined(decision) + " " + withheld.Text
	return withheld, nil
}

func declined(decision belay.Decision) string {
	if decision.Text != "" {
		return "The user declined this call, so it was not run. They say: " + decision.Text
	}
	return "The user declined this call, so it was not run. Do not try to reach the same end another way; ask what they want."
}

var errDecided = errors.New("another process has decided the request")

// consult returns the user's decision on a request: one given earlier, or else the first
// that comes, from Ask or from another process. With nobody to ask, it parks the run.
func (r *run) consult(ctx context.Context, request belay.Request) (belay.Decision, error) {
	for {
		if decided, err := r.rec.Decision(ctx, request); err != nil {
			return belay.Decision{}, err
		} else if decided != nil {
			return *decided, nil
		}
		if err := r.rec.Ask(ctx, request); err != nil {
			return belay.Decision{}, err
		}
		if r.Ask == nil {
			return belay.Decision{}, parked(request)
		}
		asking, stop := r.poll(ctx, func(ctx context.Context) error {
			if decided, _ := r.rec.Decision(ctx, request); decided != nil {
				return errDecided
			}
			return nil
		})
		decision, err := r.Ask(asking, request)
		if errors.Is(context.Cause(asking), errDecided) {
			err = nil
		} else if err == nil {
			err = r.rec.Decide(ctx, request, decision)
		}
		if stop(); err != nil && !errors.Is(err, belay.ErrNotFound) {
			return belay.Decision{}, err
		}
		if err := r.checkAbort(ctx); err != nil {
			return belay.Decision{}, err
		}
	}
}

func parked(request belay.Request) error {
	if request.Kind == belay.Question {
		return fmt.Errorf("%w on a question: %s", ErrParked, request.Text)
	}
	summary, _, _ := strings.Cut(request.Text, "\n")
	return fmt.Errorf("%w until you approve %s: %s", ErrParked, request.Tool, summary)
}
