package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/belay/belay"
)

const (
	subagentTool   = "subagent"
	subagentSystem = "\n\nYou are a subagent, with one task from the main agent and no way to reach the user. " +
		"Your last message is all that the main agent will see, so make it a full report."
)

func subagentSpec() ToolSpec {
	return ToolSpec{
		Name: subagentTool,
		Description: "Hand a self-contained task to a subagent, which has your tools and workspace but none of this conversation, and get back its report. " +
			"Use it for searches and side jobs whose details would crowd your context.",
		Schema: json.RawMessage(`{"type": "object", "additionalProperties": false, "required": ["prompt"], "properties": {
	"prompt": {"type": "string", "description": "The whole task, and what to report."}}}`),
	}
}

// delegate runs a subagent to its end. If the run ends first, the call stays pending, and a resume goes on inside it.
func (t *thread) delegate(ctx context.Context, call belay.PendingCall) error {
	var input struct{ Prompt string }
	if json.Unmarshal([]byte(call.Input), &input) != nil || strings.TrimSpace(input.Prompt) == "" {
		return t.refuse(ctx, call.Call, "prompt is required; call again with it set")
	}
	if t.Rules.denies(call.Tool, Action{}) {
		return t.refuse(ctx, call.Call, "The user's rules forbid subagents. Do the work yourself.")
	}
	if !call.Started {
		if _, err := t.calls.BeginTool(ctx, call.ID, belay.Intent{Class: belay.ClassRead, Summary: input.Prompt}); err != nil {
			return err
		}
	}
	rec := t.rec.Subagent(call.ID)
	state, err := rec.Load(ctx)
	if err != nil {
		return err
	}
	if len(state.Messages) == 0 {
		state.Messages = [][]byte{encode(Message{Role: RoleUser, Text: input.Prompt})}
		if err := rec.Say(ctx, state.Messages[0]); err != nil {
			return err
		}
	}
	sub, err := t.newThread(rec, state)
	if err != nil {
		return err
	}
	sub.isSub = true
	outcome, err := sub.runSubagentLoop(ctx, rec)
	if err != nil {
		return err
	}
	return t.answer(ctx, call.Call, outcome)
}

// runSubagentLoop runs a subagent's loop. What is the subagent's own failure is an outcome, and what is the run's is an error.
func (t *thread) runSubagentLoop(ctx context.Context, rec *belay.Subagent) (belay.Outcome, error) {
	gaveUp := func(why string) belay.Outcome {
		return belay.Outcome{State: belay.Failed, Text: "The subagent stopped, and may have done part of its task: " + why + "."}
	}
	for {
		if err := t.executePendingCalls(ctx); err != nil {
			return belay.Outcome{}, err
		}
		if last := t.messages[len(t.messages)-1]; last.Role == RoleAssistant {
			return belay.Outcome{State: belay.Done, Text: cmp.Or(last.Text, "The subagent ended without a report.")}, nil
		}
		if how := t.stuck(); how != "" {
			return gaveUp(how), nil
		}
		reply, err := t.reply(ctx, t.request(ctx))
		if errors.Is(err, ErrContextOverflow) {
			return gaveUp("its conversation outgrew the model's context"), nil
		} else if errors.Is(err, ErrRejected) { // Left pending, it would be rejected on every resume.
			return gaveUp(err.Error()), nil
		}
		if err == nil {
			err = rec.RecordReply(ctx, recordOf(reply))
		}
		if err != nil {
			return belay.Outcome{}, err
		}
		if t.take(reply); stopError(reply) != nil && !isEmpty(reply) {
			return gaveUp("its reply was refused or cut off"), nil
		}
	}
}
