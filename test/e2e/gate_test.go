//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/scripted"
)

const (
	postURLVar    = "E2E_POST_URL"
	postCommand   = "curl -d hi https://mail.example.invalid/send"
	otherPost     = "curl -d bye https://mail.example.invalid/send"
	putCommand    = "curl -X PUT -d hi https://mail.example.invalid/draft"
	failingSuffix = "; false"
)

// runAsCurl ignores its arguments and sends one POST to the test's loopback server, so that these tests need no curl.
func runAsCurl() int {
	response, err := http.Post(os.Getenv(postURLVar), "text/plain", nil)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
	return 0
}

// postCounter counts the requests that a project's curl sends.
type postCounter struct {
	t     *testing.T
	count atomic.Int64
}

func (p *project) countPosts() *postCounter {
	counter := &postCounter{t: p.t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "receipt ", counter.count.Add(1))
	}))
	p.t.Cleanup(server.Close)
	p.sh(fmt.Sprintf("mkdir ../curlbin; ln -s %q ../curlbin/curl", succeeds(os.Executable())(p.t)))
	p.env = append(p.env, "PATH="+p.base+"/curlbin:"+p.sh("echo $PATH"), postURLVar+"="+server.URL)
	return counter
}

func (c *postCounter) expectCount(expected int64) {
	c.t.Helper()
	equal(c.t, "requests at the server", c.count.Load(), expected)
}

// newPostingProject returns a project whose model runs each prompt as a shell command. The prompt "overflow" causes one compaction.
func newPostingProject(t *testing.T) (*project, *model, *postCounter) {
	p := newRepo(t)
	posts := p.countPosts()
	replies := map[string][]scripted.Reply{"overflow": nil}
	for _, command := range []string{postCommand, otherPost, putCommand, postCommand + failingSuffix} {
		replies[command] = []scripted.Reply{bashOf(command)}
	}
	script := plays(replies)
	return p, p.useModel(func(c scripted.Conversation) scripted.Reply {
		prompts := said(c)
		switch {
		case len(c.Tools) == 0:
			return scripted.Reply{Text: "a summary that omits the effects"}
		case prompts[len(prompts)-1] == "overflow" && len(prompts) > 1:
			return scripted.Reply{Status: http.StatusBadRequest, Error: scripted.Error{Message: "prompt is too long: 9 tokens > 8 maximum"}}
		}
		return script(c)
	}), posts
}

func (p *project) runPrompt(session, prompt string, flags ...string) {
	p.t.Helper()
	p.belay(append([]string{"run", "--yes", "--session", session, prompt}, flags...)...)
}

func (p *project) allowLatestEffect(session string) {
	p.t.Helper()
	effects := p.effects(session)
	p.belay("effects", "allow", "--session", session, effects[len(effects)-1].Key[:8])
}

func TestAbandonedPostHoldsNewSessionsUntilOneApproval(t *testing.T) {
	t.Parallel()
	p, server, posts := newPostingProject(t)
	p.runPrompt("first", postCommand)
	p.belay("rewind")
	p.belay("run", "--yes", otherPost)
	contains(t, "the call's result", lastResult(server.last()), "Held", "first/1.1a", "receipt 1")
	p.runPrompt("third", postCommand)
	posts.expectCount(1)

	p.allowLatestEffect("third")
	p.runPrompt("fourth", postCommand)
	posts.expectCount(2)
	p.runPrompt("first", postCommand) // Its own hold is not the workspace's.
	posts.expectCount(2)
}

func TestWorkspaceHoldFollowsHistory(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for name, test := range map[string]struct {
		command  string
		history  []string
		expected string
	}{
		"no rewind":           {postCommand, nil, "done"},
		"idempotent":          {putCommand, []string{"rewind"}, "done"},
		"code only":           {postCommand, []string{"rewind --code"}, "done"},
		"chat only":           {postCommand, []string{"rewind --chat"}, "held"},
		"unknown outcome":     {postCommand + failingSuffix, []string{"rewind"}, "held"},
		"rewind to the reply": {postCommand, []string{"rewind 1.1a"}, "held"},
		"rewind after it":     {postCommand, []string{"rewind 1.1b"}, "done"},
		"undone":              {postCommand, []string{"rewind", "undo"}, "done"},
		"undo undone":         {postCommand, []string{"rewind", "undo", "undo 2"}, "held"},
		"forgotten":           {postCommand, []string{"forget first"}, "done"},
		"rewound, forgotten":  {postCommand, []string{"rewind", "forget first"}, "held"},
		"undone, forgotten":   {postCommand, []string{"rewind", "undo", "forget first"}, "done"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, _, posts := newPostingProject(t)
			p.runPrompt("first", test.command)
			for _, command := range test.history {
				p.belay(strings.Fields(command)...)
			}
			p.runPrompt("second", test.command)
			equalLists(t, "the new session's ledger", p.effectStates("second"), test.expected)
			posts.expectCount(map[string]int64{"held": 1, "done": 2}[test.expected])
		})
	}
}

func TestWorkspaceHoldIsLimitedToOneWorkspaceAndOneDay(t *testing.T) {
	t.Parallel()
	p, _, posts := newPostingProject(t)
	p.runPrompt("first", postCommand)
	p.belay("rewind")
	p.sh("git init -q ../other")
	p.in(p.base+"/other").runPrompt("elsewhere", postCommand)
	posts.expectCount(2)

	for _, step := range []struct {
		elapsed       time.Duration
		expectedCount int64
	}{{23 * time.Hour, 2}, {2 * time.Hour, 3}} {
		db := p.openDatabase()
		succeeds(db.ExecContext(t.Context(), "UPDATE operations SET created = created - ?", step.elapsed.Nanoseconds()))(t)
		equal(t, "closing the database", db.Close(), nil)
		p.runPrompt(fmt.Sprint("later", step.expectedCount), postCommand)
		posts.expectCount(step.expectedCount)
	}
	p.runPrompt("first", postCommand) // The session's own hold never expires.
	posts.expectCount(3)
}

// tryShellCall runs a shell call unless the hook stops it, and returns the hook's replies.
func (a *hookedAgent) tryShellCall(call hookEvent) string {
	a.t.Helper()
	if reply := a.before(call); strings.Contains(reply, "ecision") {
		return reply
	}
	a.sh(call.Input.Command)
	return a.after(call)
}

func TestAbandonedPostHoldsOtherAgents(t *testing.T) {
	t.Parallel()
	p, _, posts := newPostingProject(t)
	p.runPrompt("first", postCommand)
	p.belay("rewind")

	gemini, call := hooked(p, "gemini", "g"), shellCall("", postCommand)
	call.Tool = "run_shell_command"
	contains(t, "Gemini's reply", gemini.send("BeforeTool", call), `"deny"`, "receipt 1")

	declined := hooked(p, "claude", "declined")
	declined.prompt("send")
	contains(t, "Claude's reply", declined.tryShellCall(shellCall("1", postCommand)), `"ask"`)
	declined.stop()
	posts.expectCount(1)

	approved := hooked(p, "claude", "approved")
	approved.prompt("send")
	contains(t, "the reply after a declined prompt", approved.before(shellCall("1", postCommand)), `"ask"`)
	approved.after(shellCall("1", postCommand))
	p.runPrompt("last", postCommand)
	posts.expectCount(2)
}

func TestCompactionHoldsIdenticalPost(t *testing.T) {
	t.Parallel()
	p, server, posts := newPostingProject(t)
	p.runPrompt("s", postCommand)
	p.runPrompt("s", putCommand)
	p.runPrompt("s", "overflow")
	contains(t, "the compacted conversation", strings.Join(textsOf(server.last(), "user"), "\n"), "omits the effects", postCommand, "receipt 1")

	p.runPrompt("s", postCommand)
	contains(t, "the call's result", lastResult(server.last()), "Held", "receipt 1")
	posts.expectCount(2)
	p.runPrompt("s", putCommand)
	p.runPrompt("s", otherPost)
	p.runPrompt("s", otherPost) // The model has the result of the previous one.
	posts.expectCount(5)

	p.belay("effects", "allow", p.effects("s")[0].Key)
	p.runPrompt("s", postCommand)
	posts.expectCount(6)
}

func TestRewindToBeforeCompactionEndsItsHold(t *testing.T) {
	t.Parallel()
	p, _, posts := newPostingProject(t)
	p.runPrompt("s", postCommand)
	p.runPrompt("s", "overflow")
	p.belay("rewind")
	p.runPrompt("s", postCommand)
	posts.expectCount(2)
}

func (a *hookedAgent) appendTranscriptLine(line string) {
	a.write(a.transcript(), a.read(a.transcript())+line+"\n")
}

func (a *hookedAgent) sendSessionStart(source string) string {
	return a.feed(fmt.Sprintf(`{"hook_event_name":"SessionStart","session_id":%q,"cwd":%q,"source":%q}`, a.conversation, a.dir, source))
}

const claudeCompactionLine = `{"type":"system","subtype":"compact_boundary"}`

func TestCompactionEventNotifiesModelOnceAndHoldsPost(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	posts, a := p.countPosts(), hooked(p, "claude", "one")
	equal(t, "the reply at startup", a.sendSessionStart("startup"), "")
	equal(t, "sessions", len(a.sessionHeads()), 0)
	a.turn(postCommand)
	a.prompt("go on")
	contains(t, "the reply at the compaction", a.sendSessionStart("compact"), "additionalContext", postCommand)
	equal(t, "the reply to a new post", a.tryShellCall(shellCall("2", otherPost)), "")
	a.appendTranscriptLine(claudeCompactionLine) // It is written late, and is not a second compaction.
	equal(t, "the reply to its repeat", a.tryShellCall(shellCall("3", otherPost)), "")
	contains(t, "the reply to the first post", a.tryShellCall(shellCall("4", postCommand)), `"ask"`)
	posts.expectCount(3)
}

func TestCompactionIsFoundInTranscript(t *testing.T) {
	t.Parallel()
	for agent, line := range map[string]string{"claude": claudeCompactionLine, "codex": `{"type":"compacted","payload":{}}`} {
		t.Run(agent, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			posts, a := p.countPosts(), hooked(p, agent, "one")
			a.turn(postCommand)
			a.turn(putCommand)
			a.log("user", "["+line+"]") // Quoted in a message, it is no compaction.
			equal(t, "the reply before the compaction", a.prompt("go on"), "")
			a.appendTranscriptLine(line)
			contains(t, "the reply to an idempotent call", a.tryShellCall(shellCall("3", putCommand)), "additionalContext", postCommand)
			contains(t, "the reply to the post", a.tryShellCall(shellCall("4", postCommand)), "permissionDecision")
			posts.expectCount(3)
		})
	}
}

func TestSubagentPostIsNotRepeatedByMainAgent(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	posts := p.countPosts()
	p.useModel(plays(map[string][]scripted.Reply{
		"delegate": {callOf("subagent", "prompt", "send"), bashOf(postCommand)}, "send": {bashOf(postCommand)},
	}))
	p.runPrompt("s", "delegate")
	equalLists(t, "the ledger", p.effectStates("s"), "done", "held")

	a, subagentCall := hooked(p, "claude", "one"), shellCall("1", postCommand)
	subagentCall.Subagent = "a1"
	a.prompt("delegate")
	a.tryShellCall(subagentCall)
	contains(t, "the reply to the main agent", a.tryShellCall(shellCall("2", postCommand)), `"ask"`)
	posts.expectCount(2)
}

func TestAllowRunsOneCallUnderEveryPolicy(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"dry-run", "ask"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			p, _, posts := newPostingProject(t)
			p.runPrompt("s", postCommand, "--effects", policy)
			p.runPrompt("s", postCommand)
			p.allowLatestEffect("s")
			p.allowLatestEffect("s")
			p.runPrompt("s", otherPost)
			posts.expectCount(0)
			p.runPrompt("s", postCommand)
			posts.expectCount(1)
			p.exits(1, "has not run since", "effects", "allow", p.effects("s")[0].Key)
			p.runPrompt("s", postCommand)
			equalLists(t, "the ledger", p.effectStates("s"), "dry-run", "dry-run", "dry-run", "done", "dry-run")
		})
	}
}

func TestResolveAppliesToOneCall(t *testing.T) {
	t.Parallel()
	p, _, posts := newPostingProject(t)
	const command = postCommand + failingSuffix
	p.runPrompt("s", command)
	for range 2 {
		p.runPrompt("s", command)
		p.allowLatestEffect("s")
		p.runPrompt("s", command)
	}
	posts.expectCount(3)
	key := p.effects("s")[0].Key[:8]
	p.belay("effects", "resolve", key, "failed")
	equalLists(t, "the ledger", p.effectStates("s"), "unknown", "held", "unknown", "held", "failed")
	p.belay("effects", "resolve", key+"@1.1a", "done")
	equalLists(t, "the ledger", p.effectStates("s"), "done", "held", "unknown", "held", "failed")
	p.exits(1, "unknown outcome", "effects", "resolve", key+"@s/1.1a", "failed")
}
