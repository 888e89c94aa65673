package belay_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay"
)

func TestUnknownValuesAreInvalid(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	h.recordTurn(belay.Call{ID: "1", Tool: "http"})
	t.Chdir(t.TempDir())
	errs := map[string]error{
		"delivery":         getError(h.Enqueue(ctx, belay.Prompt{Text: "stop", Delivery: "Steer"})),
		"request kind":     h.Ask(ctx, belay.Request{Text: "may I?"}),
		"scope":            getError(h.Rewind(ctx, belay.RewindOptions{Scope: 3})),
		"decoded hold":     h.EndTool(ctx, "1", belay.Outcome{Held: &belay.Hold{}}),
		"call without id":  h.AddCall(ctx, belay.Call{Tool: "http"}, belay.Intent{}, nil),
		"empty alias":      h.SetAlias(ctx, ""),
		"zero point":       h.Workspace().Label(ctx, belay.Point{}, "label"),
		"empty state dir":  getError(belay.Open(ctx, "", belay.Options{})),
		"nil database":     getError(belay.OpenDB(ctx, nil, t.TempDir(), belay.Options{})),
		"keep":             getError(belay.Open(ctx, t.TempDir(), belay.Options{Retention: belay.Retention{Keep: "Turns"}})),
		"negative max age": getError(belay.Open(ctx, t.TempDir(), belay.Options{Retention: belay.Retention{MaxAge: -1}})),
	}
	for name, intent := range map[string]belay.Intent{
		"class": {Class: "External"}, "policy": {Class: belay.ClassExternal, Effects: "dryrun"}, "targets without class": {Targets: []string{"POST /send"}},
	} {
		errs["Gate, "+name] = getError(h.Gate(ctx, "1", intent))
		errs["BeginTool, "+name] = getError(h.BeginTool(ctx, "1", intent))
		errs["AddCall, "+name] = h.AddCall(ctx, belay.Call{ID: "2", Tool: "http"}, intent, nil)
	}
	for name, err := range errs {
		if !errors.Is(err, belay.ErrInvalid) {
			t.Errorf("%s: got %v, expected ErrInvalid", name, err)
		}
	}
}

func TestDiagnoseErrorReturnsCauseAndSubject(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	h.recordTurn(belay.Call{ID: "1", Tool: "bash"})
	for _, test := range []struct {
		err, kind error
		cause     belay.Cause
		subject   string
	}{
		{getError(h.Workspace().Session(ctx, "other")), belay.ErrNotFound, belay.CauseSessionNotFound, "other"},
		{getError(h.Point(ctx, "other")), belay.ErrNotFound, belay.CauseNameNotFound, "other"},
		{getError(h.Point(ctx, "9")), belay.ErrNotFound, belay.CausePointNotFound, "s"},
		{getError(h.Workspace().Undo(ctx, 2, belay.MergeOptions{})), belay.ErrNotFound, belay.CauseOperationNotFound, "saved/2"},
		{h.RemovePrompt(ctx, 9), belay.ErrNotFound, belay.CausePromptNotFound, "s"},
		{fmt.Errorf("wrapped: %w", h.EndTurn(ctx)), belay.ErrRefused, belay.CausePendingCalls, "s"},
		{getError(h.Pick(ctx, belay.MergeOptions{})), belay.ErrRefused, belay.CauseNotAFork, "s"},
		{h.MovePrompt(ctx, 9, 0), belay.ErrInvalid, "", ""},
	} {
		h.requireError(test.err, test.kind)
		if diagnosis := belay.DiagnoseError(test.err); diagnosis.Cause != test.cause || diagnosis.Subject != test.subject {
			t.Errorf("%v: got %+v, expected the cause %q and the subject %q", test.err, diagnosis, test.cause, test.subject)
		}
		if message := test.err.Error(); strings.Contains(message, "belay ") || strings.Contains(message, " --") {
			t.Errorf("the message %q names a command or a flag", message)
		}
	}
}
