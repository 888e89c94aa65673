package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay"
)

func (t *thread) executePendingCalls(ctx context.Context) error {
	for ; len(t.pending) > 0; t.pending = t.pending[1:] {
		if err := t.checkAbort(ctx); err != nil {
			return err
		}
		if err := t.executeCall(ctx, t.pending[0]); err != nil {
			return err
		}
	}
	return nil
}

// executeCall gives a pending call its result: by running it, or by saying why it was not run.
func (t *thread) executeCall(ctx context.Context, call belay.PendingCall) error {
	switch {
	case call.Interrupted:
		return t.answer(ctx, call.Call, belay.Outcome{State: belay.Unknown, Text: interruptedText(call)})
	case call.Tool == askTool && !t.isSub:
		return t.askUser(ctx, call.Call)
	case call.Tool == subagentTool && !t.isSub:
		return t.delegate(ctx, call)
	}
	action, err := t.prepare(ctx, call.Call)
	if err != nil {
		return t.refuse(ctx, call.Call, err.Error())
	}
	if action.Run == nil {
		return fmt.Errorf("%w: tool %s returned an Action whose Run is nil", belay.ErrInvalid, call.Tool)
	}
	key, refusal, err := t.begin(ctx, call, action)
	switch {
	case err != nil:
		return err
	case refusal != nil:
		return t.answer(ctx, call.Call, *refusal)
	}
	output, err := action.Run(context.WithValue(ctx, keyOfKey{}, key))
	// What has happened is recorded even if the run is being stopped.
	return t.answer(context.WithoutCancel(ctx), call.Call, outcomeOf(ctx, action, output, err))
}

func outcomeOf(ctx context.Context, action Action, output string, err error) belay.Outcome {
	if err == nil {
		return belay.Outcome{State: belay.Done, Text: output}
	}
	outcome := belay.Outcome{State: belay.Failed, Text: strings.TrimSpace(output + "\n" + err.Error())}
	stopped := ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded)
	switch {
	case errors.Is(err, ErrNotDone):
	case action.Class == belay.ClassExternal:
		outcome.State = belay.Unknown
		outcome.Text += "\nThe outcome is unknown: the call may have taken effect all the same. Check before you make it again."
	case stopped:
		outcome.State = belay.Unknown
	}
	return outcome
}

func (t *thread) prepare(ctx context.Context, call belay.Call) (Action, error) {
	var names []string
	for _, wait := range []bool{false, true} {
		names = nil
		for _, tool := range t.tools(ctx, wait) {
			if names = append(names, tool.Spec().Name); tool.Spec().Name == call.Tool {
				return tool.Prepare(call.Input)
			}
		}
	}
	return Action{}, fmt.Errorf("there is no tool named %q; the tools are %s", call.Tool, strings.Join(names, ", "))
}

func (t *thread) refuse(ctx context.Context, call belay.Call, why string) error {
	return t.answer(ctx, call, belay.Outcome{State: belay.NotRun, Text: why})
}

func (t *thread) answer(ctx context.Context, call belay.Call, outcome belay.Outcome) error {
	outcome.Text = strings.ToValidUTF8(outcome.Text, "\uFFFD")
	message := Message{Role: RoleTool, CallID: call.ID, Text: outcome.Text, Failed: outcome.State != belay.Done}
	outcome.Message = encode(message)
	if err := t.calls.EndTool(ctx, call.ID, outcome); err != nil {
		return err
	}
	t.messages = append(t.messages, message)
	return nil
}

// dropPending answers the pending calls without running them, because the user has moved on.
func (t *thread) dropPending(ctx context.Context, because string) error {
	for ; len(t.pending) > 0; t.pending = t.pending[1:] {
		outcome := belay.Outcome{State: belay.NotRun, Text: "This call was not run, because " + because + "."}
		switch call := t.pending[0]; {
		case call.Interrupted:
			outcome = belay.Outcome{State: belay.Unknown, Text: interruptedText(call)}
		case call.Started:
			outcome = belay.Outcome{State: belay.Unknown, Text: "This call was stopped part of the way, because " + because + ". It may have done some of its work."}
		}
		if err := t.answer(ctx, t.pending[0].Call, outcome); err != nil {
			return err
		}
	}
	return nil
}

func interruptedText(call belay.PendingCall) string {
	const maxListedPaths = 50
	text := "This call was interrupted, so its outcome is unknown: it may have done none, some or all of its work. It was not run again. "
	if len(call.Changed) == 0 {
		return text + "No file in the workspace changed after it started."
	}
	changed := slices.Clone(call.Changed[:min(len(call.Changed), maxListedPaths)])
	if len(call.Changed) > maxListedPaths {
		changed = append(changed, fmt.Sprintf("%d more", len(call.Changed)-maxListedPaths))
	}
	return text + "These files changed after it started: " + strings.Join(changed, ", ") + "."
}
