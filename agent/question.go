package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay"
)

const askTool = "ask_user"

func askSpec() ToolSpec {
	return ToolSpec{
		Name: askTool,
		Description: "Ask the user a question and wait for the answer. Use it only for what you cannot find out or sensibly decide yourself, " +
			"since the user may be away for hours.",
		Schema: json.RawMessage(`{"type": "object", "additionalProperties": false, "required": ["question"], "properties": {
	"question": {"type": "string", "description": "The question, with all that is needed to answer it, and the choices if there are any."}}}`),
	}
}

func (t *thread) askUser(ctx context.Context, call belay.Call) error {
	var input struct{ Question string }
	if json.Unmarshal([]byte(call.Input), &input) != nil || strings.TrimSpace(input.Question) == "" {
		return t.refuse(ctx, call, "question is required; call again with it set")
	}
	if t.Rules.denies(call.Tool, Action{}) {
		return t.refuse(ctx, call, "The user takes no questions. Decide for yourself, and say what you decided.")
	}
	decision, err := t.consult(ctx, belay.Request{Kind: belay.Question, Tool: call.Tool, CallID: call.ID, Text: input.Question})
	if err != nil {
		return err
	}
	if !decision.Yes {
		return t.refuse(ctx, call, strings.TrimSpace("The user declined to answer. "+decision.Text))
	}
	if _, err := t.calls.BeginTool(ctx, call.ID, belay.Intent{Class: belay.ClassRead, Summary: input.Question}); err != nil {
		return err
	}
	return t.answer(context.WithoutCancel(ctx), call, belay.Outcome{State: belay.Done, Text: cmp.Or(decision.Text, "Yes.")})
}

// A model is stuck after this many steps in a row in which every call failed, or that were all the same.
const (
	maxMistakes = 6
	maxRepeats  = 8
)

// stuck says how the model is stuck, or returns "". It counts back to the user's last
// words, and goes by the conversation alone, so it holds across a restart.
func (t *thread) stuck() string {
	var mistakes, repeats int
	var step, latest []string
	failing, repeating := true, true
	for _, message := range slices.Backward(t.messages) {
		if message.Role == RoleUser && !message.Notice || !failing && !repeating {
			break
		}
		switch message.Role {
		case RoleTool:
			step, failing = append(step, message.Text), failing && message.Failed
		case RoleAssistant:
			for _, call := range message.Calls {
				step = append(step, call.Tool, call.Input)
			}
			if latest == nil {
				latest = step
			}
			if repeating = repeating && slices.Equal(step, latest); repeating {
				repeats++
			}
			if failing {
				mistakes++
			}
			step = nil
		}
	}
	switch {
	case mistakes >= maxMistakes:
		return fmt.Sprintf("every call of its last %d replies has failed", mistakes)
	case repeats >= maxRepeats:
		return fmt.Sprintf("it has made the same call with the same result %d times in a row", repeats)
	}
	return ""
}

// checkProgress turns to the user when the model is stuck. The answer starts no turn.
func (r *run) checkProgress(ctx context.Context) error {
	how := r.main.stuck()
	if how == "" {
		return nil
	}
	decision, err := r.consult(ctx, belay.Request{Kind: belay.Question, Text: "The agent seems stuck: " + how + ". How should it go on?"})
	if err != nil {
		return err
	}
	if !decision.Yes {
		if _, err := r.rec.Abort(ctx); err != nil {
			return err
		}
		return ErrAborted
	}
	text := cmp.Or(decision.Text, "Carry on.")
	return r.appendNotice(ctx, belay.Notice{Text: text}, Message{Role: RoleUser, Text: text})
}
