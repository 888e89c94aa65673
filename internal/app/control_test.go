package app

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/hooks"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openHookedSession records a Claude Code conversation called "talk" whose last call has started and not ended.
func openHookedSession(t *testing.T) (*Host, *belay.Session) {
	t.Helper()
	stateDir, rootDir := t.TempDir(), t.TempDir()
	open := func(ctx context.Context) (*Host, error) {
		return Open(ctx, stateDir, config.Config{}, belay.Options{NoWatch: true})
	}
	claude, err := hooks.Find("claude")
	requireNoError(t, err)
	invocation := hooks.Invocation{Agent: claude, Process: belay.UnknownProcess, FormatError: DescribeError}
	invocation.Open = func(ctx context.Context, _ belay.Options) (hooks.Host, error) { return open(ctx) }
	for _, fields := range []string{
		`"hook_event_name":"UserPromptSubmit","prompt":"build"`,
		`"hook_event_name":"PreToolUse","tool_name":"Bash","tool_use_id":"1","tool_input":{"command":"touch a"}`,
	} {
		invocation.Run(t.Context(), fmt.Appendf(nil, `{"session_id":"talk","cwd":%q,%s}`, rootDir, fields), io.Discard)
	}
	h, err := open(t.Context())
	requireNoError(t, err)
	t.Cleanup(func() { _ = h.Close() })
	session, err := h.SessionByAlias(t.Context(), "claude:talk")
	requireNoError(t, err)
	return h, session
}

func TestAbortEndsPendingCallsOfHookedSession(t *testing.T) {
	h, session := openHookedSession(t)
	expectPending := func(expected int) {
		t.Helper()
		pending, err := session.Pending(t.Context())
		if err != nil || len(pending) != expected {
			t.Fatalf("got %d pending calls and error %v, expected %d", len(pending), err, expected)
		}
	}
	expectPending(1)
	aborted, err := h.Abort(t.Context(), session)
	requireNoError(t, err)
	expectPending(0)
	if !strings.Contains(aborted.Warning, "cannot stop Claude Code") {
		t.Errorf("got warning %q", aborted.Warning)
	}
}

func TestGetPromptCommandResumesHookedAgent(t *testing.T) {
	_, session := openHookedSession(t)
	info, err := session.Info(t.Context())
	requireNoError(t, err)
	command := GetPromptCommand(info, "go ahead")
	if !slices.Equal(command.Args, []string{"claude", "--resume", "talk", "--", "go ahead"}) || command.Dir != info.Dir {
		t.Errorf("got %s", command)
	}
	if command := GetPromptCommand(belay.SessionInfo{Name: "s", Agent: "other"}, "go"); command.Args != nil {
		t.Errorf("got %s for an unknown harness", command)
	}
	if command := GetPromptCommand(belay.SessionInfo{Name: "s"}, "go"); command.String() != "belay run --session s go" {
		t.Errorf("got %s for the built-in agent", command)
	}
}

func TestMatchRequestRefusesAnswerToApproval(t *testing.T) {
	approval := belay.SessionInfo{Waiting: &belay.Request{Kind: belay.Approval}}
	for _, c := range []struct {
		info      belay.SessionInfo
		decision  belay.Decision
		isRefused bool
	}{
		{belay.SessionInfo{}, belay.Decision{Yes: true}, true},
		{approval, belay.Decision{Yes: true, Text: "only half"}, true},
		{approval, belay.Decision{Yes: true}, false},
		{approval, belay.Decision{Text: "not now"}, false},
	} {
		if _, err := MatchRequest(c.info, c.decision); (ClassifyError(err) == ClassRefused) != c.isRefused {
			t.Errorf("%+v for %+v: got %v", c.decision, c.info.Waiting, err)
		}
	}
}

func TestDecideRefusesEmptyAnswer(t *testing.T) {
	_, session := openHookedSession(t)
	err := Decide(t.Context(), session, belay.Request{Kind: belay.Question, CallID: "1"}, belay.Decision{Yes: true})
	if ClassifyError(err) != ClassRefused {
		t.Errorf("got %v, expected a refusal", err)
	}
}
