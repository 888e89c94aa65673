package tui

import (
	"net/http/httptest"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/scripted"
)

// headlessUI is the interface with no terminal, on a real store.
type headlessUI struct {
	*model
	t       *testing.T
	updates chan update
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openParkedSession opens a session that a headless run has left waiting with the call.
func openParkedSession(t *testing.T, call scripted.Call) *headlessUI {
	provider := httptest.NewServer(scripted.New(func(c scripted.Conversation) scripted.Reply {
		if len(c.Messages) == 1 {
			return scripted.Reply{Calls: []scripted.Call{call}}
		}
		return scripted.Reply{Text: "Done."}
	}))
	t.Cleanup(provider.Close)
	t.Setenv("ANTHROPIC_BASE_URL", provider.URL)
	t.Setenv("ANTHROPIC_API_KEY", "made-up")
	ctx, opts := t.Context(), Options{RunOptions: app.RunOptions{Model: "anthropic/scripted"}}
	var err error
	opts.Host, err = app.Open(ctx, t.TempDir(), config.Config{}, belay.Options{NoWatch: true, GCDue: func() {}})
	requireNoError(t, err)
	t.Cleanup(func() { _ = opts.Host.Close() })
	opts.Workspace, err = opts.Host.Workspace(ctx, t.TempDir())
	requireNoError(t, err)
	session, err := opts.Workspace.OpenSession(ctx, "s")
	requireNoError(t, err)
	_, err = session.Send(ctx, belay.Prompt{Text: "first"})
	requireNoError(t, err)
	runner, err := opts.Host.NewRunner(ctx, opts.Workspace, session, app.RunnerOptions{RunOptions: opts.RunOptions})
	requireNoError(t, err)
	if err := runner.Drive(ctx, session, runner.Run); err == nil || !strings.Contains(err.Error(), "parked") {
		t.Fatalf("the run ended with %v", err)
	}
	d := &headlessUI{&model{opts: opts, ctx: ctx, session: session, counts: map[string]changeCount{}}, t, make(chan update, 1000)}
	d.post = func(change update) { d.updates <- change }
	d.Init()
	d.waitUntilIdle()
	return d
}

// waitUntilIdle lets all that is under way come to its end.
func (d *headlessUI) waitUntilIdle() {
	for d.busy || d.isDriving || d.counting {
		d.Update(<-d.updates)
	}
}

func (d *headlessUI) submitText(text string) {
	d.Update(tea.PasteMsg{Content: text})
	d.Update(tea.KeyPressMsg{Code: tea.KeyEnter})
}

func (d *headlessUI) expectConversation(expected string) {
	d.t.Helper()
	d.waitUntilIdle()
	var texts []string
	for _, message := range d.state.messages {
		texts = append(texts, strings.TrimSpace(message.Text))
	}
	if got := strings.Join(texts, "|"); got != expected {
		d.t.Fatalf("the conversation is %q, expected %q", got, expected)
	}
}

var echoCall = scripted.Call{Tool: "bash", Input: `{"command":"echo ran | tee out"}`}

func TestSubmitPromptQueuesBehindParkedApproval(t *testing.T) {
	d := openParkedSession(t, echoCall)
	d.submitText("later")
	d.expectConversation("first|")
	if d.state.info.Waiting == nil || d.state.info.Queued != 1 {
		t.Fatalf("after the prompt: %+v", d.state.info)
	}
	d.Update(tea.KeyPressMsg{Code: 'y', Mod: tea.ModCtrl})
	d.expectConversation("first||ran|Done.|later|Done.")
}

func TestSubmitPromptAfterApprovalKeepsCall(t *testing.T) {
	d := openParkedSession(t, echoCall)
	d.Update(tea.KeyPressMsg{Code: 'y', Mod: tea.ModCtrl})
	d.submitText("later")
	d.expectConversation("first||ran|Done.|later|Done.")
}

func TestDecideRequestRestoresLateAnswer(t *testing.T) {
	d := openParkedSession(t, scripted.Call{Tool: "ask_user", Input: `{"question":"Which colour?"}`})
	requireNoError(t, d.session.Decide(d.ctx, *d.state.info.Waiting, belay.Decision{Yes: true, Text: "from another shell"}))
	d.submitText("a long answer")
	d.waitUntilIdle()
	if d.input.String() != "a long answer" || !strings.Contains(d.note.text, "no longer waiting") {
		t.Fatalf("the editor holds %q, under the note %q", d.input.String(), d.note.text)
	}
}
