package web

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

type stateView struct {
	Head     string          `json:"head"`
	Messages []string        `json:"messages" jsonschema:"the conversation, as the harness wrote it"`
	Pending  []pendingView   `json:"pending" jsonschema:"the calls that have no result"`
	Open     bool            `json:"open" jsonschema:"the turn has not ended"`
	Aborted  bool            `json:"aborted"`
	Notices  []string        `json:"notices" jsonschema:"what the model must be told before its next reply"`
	Prompt   *app.PromptView `json:"next_prompt,omitempty"`
	Steer    *app.PromptView `json:"next_steer,omitempty"`
}

type pendingView struct {
	belay.Call
	Interrupted bool     `json:"interrupted" jsonschema:"it started and must not run again; end it as unknown"`
	Changed     []string `json:"changed,omitempty"`
}

func loadState(r *http.Request, rec *recorder, _ none) (stateView, error) {
	state, err := rec.Load(r.Context())
	if err != nil {
		return stateView{}, err
	}
	notices, err := rec.Notices(r.Context())
	if err != nil {
		return stateView{}, err
	}
	prompt, hasPrompt, err := rec.NextPrompt(r.Context())
	if err != nil {
		return stateView{}, err
	}
	steering, hasSteer, err := rec.NextSteer(r.Context())
	if err != nil {
		return stateView{}, err
	}
	view := stateView{Head: state.Head.ID, Messages: []string{}, Pending: []pendingView{}, Open: state.Open, Aborted: state.Aborted, Notices: []string{}}
	for _, message := range state.Messages {
		view.Messages = append(view.Messages, string(message))
	}
	for _, call := range state.Pending {
		view.Pending = append(view.Pending, pendingView{call.Call, call.Interrupted, call.Changed})
	}
	for _, notice := range notices {
		view.Notices = append(view.Notices, notice.Text)
	}
	if hasPrompt {
		view.Prompt = new(app.NewPromptView(prompt))
	}
	if hasSteer {
		view.Steer = new(app.NewPromptView(steering))
	}
	return view, nil
}

type signalsView struct {
	Abort bool `json:"abort"`
	Steer bool `json:"steer"`
}

func getSignals(r *http.Request, rec *recorder, _ none) (signalsView, error) {
	pending, err := rec.Signals(r.Context())
	return signalsView(pending), err
}

type promptRequest struct {
	ID      int64  `json:"id,omitempty" jsonschema:"the prompt's id, if it comes from the queue"`
	Text    string `json:"text"`
	Message string `json:"message" jsonschema:"the prompt in the harness's own form"`
}

// resolvePrompt keeps the text that the harness saw, so that the library can tell if it has been edited since.
func (in promptRequest) resolvePrompt(ctx context.Context, rec *recorder) (belay.Prompt, error) {
	prompt := belay.Prompt{ID: in.ID}
	q, err := rec.Queue(ctx)
	if i := slices.IndexFunc(q.Prompts, func(p belay.Prompt) bool { return p.ID == in.ID }); i >= 0 {
		prompt = q.Prompts[i]
	}
	prompt.Text = in.Text
	return prompt, err
}

type checkpointView struct {
	belay.Point
	Ref      string           `json:"ref,omitempty"`
	NoRef    string           `json:"no_ref,omitempty" jsonschema:"why no ref was published"`
	Skipped  []belay.PathNote `json:"skipped"`
	Withheld []belay.PathNote `json:"withheld,omitempty" jsonschema:"private files that the ref leaves out"`
}

func beginTurn(r *http.Request, rec *recorder, in promptRequest) (checkpointView, error) {
	prompt, err := in.resolvePrompt(r.Context(), rec)
	if err != nil {
		return checkpointView{}, err
	}
	c, err := rec.BeginTurn(r.Context(), prompt, []byte(in.Message))
	return checkpointView{c.Point, c.Ref, c.NoRef, emptyIfNil(c.Skipped), c.Withheld}, err
}

func endTurn(r *http.Request, rec *recorder, _ none) (none, error) {
	return none{}, rec.EndTurn(r.Context())
}

func recordSteer(r *http.Request, rec *recorder, in promptRequest) (none, error) {
	prompt, err := in.resolvePrompt(r.Context(), rec)
	if err != nil {
		return none{}, err
	}
	return none{}, rec.Steer(r.Context(), prompt, []byte(in.Message))
}

type noticeRequest struct {
	Notice  string `json:"notice" jsonschema:"the first of the state's notices"`
	Message string `json:"message"`
}

func recordNotice(r *http.Request, rec *recorder, in noticeRequest) (none, error) {
	notices, err := rec.Notices(r.Context())
	if err != nil {
		return none{}, err
	}
	if len(notices) == 0 || notices[0].Text != in.Notice {
		return none{}, newInvalidError("notice is not the first pending notice")
	}
	return none{}, rec.Tell(r.Context(), notices[0], []byte(in.Message))
}

type replyRequest struct {
	Message string       `json:"message" jsonschema:"the reply in the harness's own form"`
	Text    string       `json:"text,omitempty" jsonschema:"what it says, for events"`
	Calls   []belay.Call `json:"calls,omitempty"`
	Usage   belay.Usage  `json:"tokens,omitzero"`
}

func recordReply(r *http.Request, rec *recorder, in replyRequest) (belay.Point, error) {
	return rec.RecordReply(r.Context(), belay.Reply{Message: []byte(in.Message), Calls: in.Calls, Usage: in.Usage, Text: in.Text})
}

type intentRequest struct {
	Class      belay.Class        `json:"class,omitempty" jsonschema:"read, workspace (the default) or external"`
	Paths      []string           `json:"paths,omitempty" jsonschema:"every file that it may change; absent if it may change any"`
	Targets    []string           `json:"targets,omitempty" jsonschema:"what an external call acts on"`
	Repeatable bool               `json:"repeatable,omitempty" jsonschema:"it may run again after a crash"`
	Effects    belay.EffectPolicy `json:"effects,omitempty" jsonschema:"allow, ask or dry-run; default: ask in a fork, allow elsewhere"`
	Approved   bool               `json:"approved,omitempty" jsonschema:"the user has lifted the hold that the last attempt met"`
	Summary    string             `json:"summary,omitempty"`
}

type beginCallResult struct {
	Key string `json:"key" jsonschema:"the call's idempotency key"`
}

func beginCall(r *http.Request, rec *recorder, in intentRequest) (beginCallResult, error) {
	call := r.PathValue("call")
	intent := belay.Intent{Class: in.Class, Paths: in.Paths, Targets: in.Targets, Repeatable: in.Repeatable, Effects: in.Effects, Summary: in.Summary}
	if in.Approved {
		intent.Approved = rec.getHold(call)
	}
	key, err := rec.BeginTool(r.Context(), call, intent)
	if hold, held := errors.AsType[*belay.Hold](err); held || err == nil {
		rec.setHold(call, hold)
	}
	return beginCallResult{key}, err
}

type outcomeRequest struct {
	State   belay.CallState `json:"state,omitempty" jsonschema:"done (the default), failed or unknown; a timeout is unknown"`
	Message string          `json:"message" jsonschema:"the result in the harness's own form"`
	Text    string          `json:"text,omitempty" jsonschema:"what it says, for events and the ledger"`
}

func endCall(r *http.Request, rec *recorder, in outcomeRequest) (none, error) {
	call := r.PathValue("call")
	err := rec.EndTool(detachContext(r), call, belay.Outcome{State: in.State, Held: rec.getHold(call), Message: []byte(in.Message), Text: in.Text})
	if err == nil {
		rec.setHold(call, nil)
	}
	return none{}, err
}
