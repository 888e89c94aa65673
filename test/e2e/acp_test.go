//go:build unix

package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/scripted"
)

func acpProject(t *testing.T, replies map[string][]scripted.Reply) (*project, *model) {
	t.Helper()
	t.Parallel()
	p := newRepo(t)
	return p, p.useModel(plays(replies))
}

func TestACPShowsCallsWithDiffsAndRewinds(t *testing.T) {
	both := bashOf("echo new > new.txt; rm b.txt; echo KEY=$((6*7)) > .env")
	both.Calls = append(both.Calls, callOf("write", "path", "src/c.txt", "content", "sea\n").Calls...)
	p, m := acpProject(t, map[string][]scripted.Reply{
		"change": {callOf("read", "path", "a.txt"), callOf("edit", "path", "a.txt", "old_string", "a", "new_string", "one"), both},
	})
	e := p.acp().open("new", "", p.dir)
	equal(t, "the reply", e.prompt("change"), "done")
	equalLists(t, "the calls", e.calls(), "read: read a.txt, completed", "edit: edit a.txt, completed [/a.txt a>one]",
		"execute: echo new > new.txt; rm b.txt; echo KEY=$((6*7)) > .env, completed [/b.txt b>] [/new.txt >new]", "edit: write src/c.txt, completed [/src/c.txt c>sea]")
	equal(t, "permissions asked", len(e.asked), 3)
	equal(t, "the previews", e.diffs(e.asked[0])+e.diffs(e.asked[2]), " [/a.txt a>one] [/src/c.txt c>sea]")
	equalLists(t, "the commands", e.commands, "rewind", "undo", "turns", "resume", "approve", "deny")

	p.write("mine", "mine\n")
	contains(t, "the dry run", e.prompt("/rewind --dry-run"), "Would rewind to editor/1", "deleted new.txt")
	p.expectContents("a.txt", "one")
	contains(t, "the rewind", e.prompt("/rewind"), "Rewound to editor/1", "/undo 1")
	p.expectContents("a.txt", "a", "b.txt", "b", "new.txt", "<missing>", "mine", "mine")
	contains(t, "the turns", e.prompt("/turns"), "1  change (taken back)")
	contains(t, "the undo", e.prompt("/undo"), "Undid")
	p.expectContents("a.txt", "one", "new.txt", "new")

	p.write("a.txt", "the user's\n")
	contains(t, "the conflict", e.prompt("/rewind 1"), "a.txt", "--force")
	contains(t, "a wrong flag", e.prompt("/rewind --all"), "unknown flag")
	e.prompt("/rewind 1 --keep a.txt")
	p.expectContents("a.txt", "the user's", "new.txt", "<missing>")
	e.prompt("/usr/bin is no command")
	equalLists(t, "the conversation", said(m.last()), "/usr/bin is no command")
	equal(t, "the exit code", e.quit(), 0)
}

func TestACPExcludesUserEditsFromCallDiffs(t *testing.T) {
	p, _ := acpProject(t, map[string][]scripted.Reply{"change": {bashOf(`echo one > a.txt; printf '\0' > binary; seq 99999 > large`)}})
	e := p.acp().open("new", "", p.dir)
	e.meanwhile = func() { p.write("b.txt", "the user's\n") }
	e.prompt("change")
	equalLists(t, "the calls", e.calls(), `execute: echo one > a.txt; printf '\0' > binary; seq 99999 > large, completed [/a.txt a>one]`)
	contains(t, "the updates", fmt.Sprintf("%s", e.updates), "added binary", "added large")
}

func TestACPShowsSubagentCalls(t *testing.T) {
	p, _ := acpProject(t, map[string][]scripted.Reply{"delegate": {callOf("subagent", "prompt", "help")}, "help": {bashOf("echo one > a.txt")}})
	e := p.acp().open("new", "", p.dir)
	equal(t, "the reply", e.prompt("delegate"), "done")
	equalLists(t, "the calls", e.calls(), "other: subagent, completed [/a.txt a>one]", "execute: bash echo one > a.txt, completed")
}

func TestACPAcceptsModeAndApprovalDuringTurn(t *testing.T) {
	p, m := acpProject(t, map[string][]scripted.Reply{"make": {bashOf("touch made")}})
	e := p.acp().open("new", "", p.dir)
	e.outcome, e.meanwhile = acpReject, func() {
		e.call("session/set_mode", fmt.Sprintf(`{"sessionId":%q,"modeId":"plan"}`, e.session))
		p.belay("approve")
		p.awaitFile("made")
	}
	e.prompt("make")
	e.prompt("make")
	contains(t, "the next turn's result", lastResult(m.last()), "Plan mode is on")
}

func TestACPRejectsAndHolds(t *testing.T) {
	p, m := acpProject(t, map[string][]scripted.Reply{"charge": {bashOf("touch ledger")}})
	p.write(".belay.toml", "[effects]\nexternal = [\"touch ledger\"]\n")
	e := p.acp().open("new", "", p.dir)
	for _, e.outcome = range []string{acpReject, `{"outcome":"selected","optionId":"unheard-of"}`} {
		e.prompt("charge")
		equalLists(t, "the calls", e.calls(), "execute: touch ledger, failed")
		contains(t, "the result", lastResult(m.last()), "declined")
	}
	e.outcome = `{"outcome":"cancelled"}`
	e.start("session/prompt", e.promptOf("charge"))
	e.expectStop(t, "cancelled")
	p.expectContents("ledger", "<missing>")

	e = p.acp("--yes").open("new", "", p.dir)
	e.prompt("charge")
	equal(t, "permissions asked under --yes", len(e.asked), 0)
	contains(t, "the rewind", e.prompt("/rewind"), "cannot be taken back", "touch ledger")
	contains(t, "the hold", e.prompt("charge"), "touch ledger", "already", "/approve")
	equal(t, "holds put to a client that grants everything", len(e.asked), 0)
	contains(t, "a condition", e.prompt("/approve but only half"), "takes no argument")
	equal(t, "the reply", e.prompt("/deny once is enough"), "done")
	contains(t, "the result", lastResult(m.last()), "once is enough")
	contains(t, "a late approval", e.prompt("/approve"), "No call waits")
	e.prompt("charge")
	e.quit()
	e = p.acp().open("load", e.session, p.dir)
	contains(t, "the replay", e.heard("agent_message_chunk"), "/approve")
	p.expectContents("ledger", "<missing>")
	equal(t, "the reply", e.prompt("/approve"), "done")
	p.expectContents("ledger", "")
}

func TestACPCancelKeepsTheQueue(t *testing.T) {
	p, m := acpProject(t, map[string][]scripted.Reply{"wait": {bashOf("touch began; sleep 600")}, "hang": {{Hang: true}}})
	e := p.acp("--yes").open("new", "", p.dir)
	cancel := fmt.Sprintf(`{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":%q}}`, e.session)
	e.start("session/prompt", e.promptOf("wait"))
	p.awaitFile("began")
	p.belay("queue", "add", "later")
	fmt.Fprintln(e.in, cancel)
	e.expectStop(t, "cancelled")
	equal(t, "prompts left", len(p.queue().Prompts), 1)
	contains(t, "the session", p.belay("sessions").stdout, "idle")

	e.prompt("next")
	equalLists(t, "the conversation", said(m.last()), "wait", "next", "later")
	equal(t, "the queued prompt", e.heard("user_message_chunk"), "later")
	for range 5 {
		e.start("session/prompt", e.promptOf("hang"))
		fmt.Fprintln(e.in, cancel)
		e.expectStop(t, "cancelled")
		equal(t, "prompts left by a cancel that came at once", len(p.queue().Prompts), 0)
	}
}

func TestACPResumesAfterEditorDisconnects(t *testing.T) {
	p, _ := acpProject(t, map[string][]scripted.Reply{"wait": {bashOf("echo once >> ran; touch began; sleep 600"), bashOf("touch after")}})
	e := p.acp("--yes").open("new", "", p.dir)
	e.start("session/prompt", e.promptOf("wait"))
	p.awaitFile("began")
	equal(t, "the exit code", e.quit(), 0)

	e = p.acp().open("load", e.session, p.dir)
	contains(t, "the replay", e.heard("agent_message_chunk"), "/resume")
	contains(t, "the reply to a condition", e.prompt("/resume but touch nothing"), "takes no argument")
	p.expectContents("after", "<missing>")
	e.prompt("/resume")
	p.expectContents("ran", "once", "after", "")
}

func TestACPLoadsListsAndKeepsTheMode(t *testing.T) {
	p, m := acpProject(t, map[string][]scripted.Reply{"make": {bashOf("touch made")}})
	first := p.acp().open("new", "", p.dir)
	equal(t, "the first mode", first.mode, "act")
	setMode := func(e *acpEditor, mode string) {
		e.call("session/set_mode", fmt.Sprintf(`{"sessionId":%q,"modeId":%q}`, e.session, mode))
	}
	setMode(first, "plan")
	first.quit()

	e := p.acp().open("resume", first.session, filepath.Join(p.dir, "src"))
	equal(t, "the mode after a restart", e.mode, "plan")
	e.prompt("make")
	contains(t, "the result", lastResult(m.last()), "Plan mode is on")
	p.expectContents("made", "<missing>")
	setMode(e, "act")
	e.prompt("make")
	p.expectContents("made", "")

	p.belay("run", "from the shell")
	p.belay("checkpoint")
	var titles []string
	for _, session := range e.call("session/list", `{}`).Result.Sessions {
		titles = append(titles, session.Title)
		e.open("resume", session.SessionID, p.dir)
		equal(t, "what a resume replays", e.heard("user_message_chunk"), "")
	}
	equalLists(t, "the sessions", titles, "from-shell: from the shell", "editor: make")

	e = p.acp().open("load", first.session, p.dir)
	equal(t, "the replay", e.heard("user_message_chunk")+" "+e.heard("agent_message_chunk"), "makemake donedone")
	equalLists(t, "its calls", e.calls(), "execute: touch made, failed", "execute: touch made, completed")
}

func TestACPForks(t *testing.T) {
	p, m := acpProject(t, map[string][]scripted.Reply{"one": {bashOf("touch one")}, "two": {bashOf("touch two")}})
	e := p.acp().open("new", "", p.dir)
	origin, side := e.session, p.in(filepath.Join(p.base, "side"))
	e.prompt("one")
	e.open("fork", origin, side.dir).prompt("two")
	equalLists(t, "the fork's conversation", said(m.last()), "one", "two")
	side.expectContents("one", "", "two", "")
	p.expectContents("two", "<missing>")
	contains(t, "a rewind to another session's point", e.prompt("/rewind editor/1.1"), "not a point of session editor-fork-1")

	e = p.acp().open("fork", origin, p.dir)
	e.prompt("two")
	p.expectContents("two", "")
	e.open("resume", origin, p.dir).prompt("three")
	equalLists(t, "the original's conversation", said(m.last()), "one", "three")
}

func TestACPTreatsNextPromptAsAnswer(t *testing.T) {
	p, m := acpProject(t, map[string][]scripted.Reply{"choose": {callOf("ask_user", "question", "Which colour?")}})
	e := p.acp().open("new", "", p.dir)
	contains(t, "the question", e.prompt("choose"), "Which colour?")
	equal(t, "the reply", e.prompt("green"), "done")
	equal(t, "the answer", lastResult(m.last()), "green")
	equalLists(t, "the turns", p.timeline("editor").turns(), "choose")
}

func TestACPForwardsContentAndRejectsInvalidInput(t *testing.T) {
	p, m := acpProject(t, map[string][]scripted.Reply{"fail": {{Status: http.StatusUnauthorized}}})
	e := p.acp().open("new", "", p.dir)
	image := func(data string) string {
		return fmt.Sprintf(`{"type":"image","mimeType":"image/png","data":%q}`, base64.StdEncoding.EncodeToString([]byte(data)))
	}
	e.prompt("look", image("\x89PNG\r\n\x1a\n"), `{"type":"resource_link","name":"a b","uri":"file:///src/a%20b.go"}`,
		`{"type":"resource","resource":{"uri":"file:///src/unsaved.go#L1:2","text":"package unsaved"}}`)
	prompt := m.last().Messages[len(m.last().Messages)-1]
	contains(t, "the prompt", prompt.Text, "look", "[a b](/src/a b.go)", "/src/unsaved.go#L1:2")
	equal(t, "its attachments", prompt.Attachments, 2)

	const invalid, notFound, internal = -32602, -32002, -32603
	e.fails(invalid, "empty", "session/prompt", e.promptOf(" "))
	e.fails(invalid, "not UTF-8 text", "session/prompt", e.promptOf("look", image("\x00\x01")))
	e.fails(invalid, "5 MiB", "session/prompt", e.promptOf("look", image(strings.Repeat("x", 5<<20+1))))
	e.fails(invalid, "nothing else", "session/prompt", e.promptOf("hear", `{"type":"audio","mimeType":"audio/wav","data":""}`))
	e.fails(invalid, "absolute", "session/new", acpPlace("", "src"))
	e.fails(invalid, "act and plan", "session/set_mode", fmt.Sprintf(`{"sessionId":%q,"modeId":"fly"}`, e.session))
	e.fails(notFound, "editor@0", "session/load", acpPlace("editor@0", p.dir))
	e.fails(internal, "API key", "session/prompt", e.promptOf("fail"))
	e.call("session/close", acpPlace(e.session, p.dir))
	e.fails(notFound, "load or resume", "session/prompt", e.promptOf("hello"))
	p.with("ANTHROPIC_API_KEY=").acp().fails(internal, "ANTHROPIC_API_KEY", "session/new", acpPlace("", p.dir))
}

func TestACPUsesTheClientsMCPServers(t *testing.T) {
	p, m := acpProject(t, map[string][]scripted.Reply{"greet": {callOf("web__greet", "name", "you")}})
	type greeting struct {
		Name string `json:"name"`
	}
	tools := mcp.NewServer(&mcp.Implementation{Name: "web", Version: "1"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "greet"}, func(_ context.Context, req *mcp.CallToolRequest, in greeting) (*mcp.CallToolResult, greeting, error) {
		return nil, greeting{req.Extra.Header.Get("X-Word") + " " + in.Name}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	t.Cleanup(web.Close)

	e := p.acp().open("new", "", p.dir,
		fmt.Sprintf(`{"type":"http","name":"web","url":%q,"headers":[{"name":"X-Word","value":"hello"}]}`, web.URL),
		`{"name":"brief","command":"sh","args":["-c","echo $GIVEN-$ANTHROPIC_API_KEY > seen"],"env":[{"name":"GIVEN","value":"$HOME"}]}`)
	p.awaitFile("seen")
	contains(t, "the reply", e.prompt("greet"), "MCP server brief is left out")
	contains(t, "the result", lastResult(m.last()), "hello you")
	equal(t, "the tool was asked for", slices.ContainsFunc(e.asked, func(call acpUpdate) bool { return strings.HasPrefix(call.Title, "web__greet") }), true)
	p.expectContents("seen", "$HOME-")
}
