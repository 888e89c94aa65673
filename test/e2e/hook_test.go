//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type hookEvent struct {
	Event        string `json:"hook_event_name"`
	Conversation string `json:"session_id"`
	Transcript   string `json:"transcript_path"`
	Dir          string `json:"cwd"`
	Subagent     string `json:"agent_id,omitempty"`
	Mode         string `json:"permission_mode,omitempty"`
	Prompt       string `json:"prompt,omitempty"`
	Tool         string `json:"tool_name,omitempty"`
	Call         string `json:"tool_use_id,omitempty"`
	Input        struct {
		Command string `json:"command,omitempty"`
	} `json:"tool_input"`
}

// hookedAgent plays an agent's side of its hooks, and keeps a transcript as Claude Code does.
type hookedAgent struct {
	*project
	args         []string
	conversation string
	faults       []string
}

func hooked(p *project, agent, conversation string, flags ...string) *hookedAgent {
	return &hookedAgent{project: p, args: append([]string{"hook", agent, fmt.Sprint("--pid=", os.Getpid())}, flags...), conversation: conversation}
}

func (a *hookedAgent) transcript() string { return "../home/talk/" + a.conversation + ".jsonl" }

func (a *hookedAgent) log(role, content string) {
	old := strings.TrimPrefix(a.read(a.transcript()), "<missing>")
	a.write(a.transcript(), old+fmt.Sprintf(`{"type":%q,"sessionId":%q,"message":{"content":%s}}`+"\n", role, a.conversation, content))
}

// feed runs the hook, which must succeed whatever it is given, and returns its reply.
func (a *hookedAgent) feed(input string) string {
	a.t.Helper()
	cmd := a.with(a.faults...).command(a.args...)
	cmd.Stdin = strings.NewReader(input)
	r := finish(a.t, cmd)
	if r.code != 0 || strings.Contains(r.stdout, `"allow"`) {
		a.t.Fatalf("the hook failed, or approved a call: %v", r)
	}
	return r.stdout
}

func (a *hookedAgent) send(name string, e hookEvent) string {
	a.t.Helper()
	e.Event, e.Conversation, e.Dir, e.Transcript = name, a.conversation, a.dir, filepath.Join(a.dir, a.transcript())
	return a.feed(string(succeeds(json.Marshal(e))(a.t)))
}

func (a *hookedAgent) prompt(text string) string {
	defer a.log("user", fmt.Sprintf("%q", text))
	return a.send("UserPromptSubmit", hookEvent{Prompt: text})
}

func shellCall(id, script string) hookEvent {
	e := hookEvent{Tool: "Bash", Call: id}
	e.Input.Command = script
	return e
}

func (a *hookedAgent) before(call hookEvent) string {
	a.log("assistant", fmt.Sprintf(`[{"type":"tool_use","id":%q,"name":"Bash","input":{}}]`, call.Call))
	return a.send("PreToolUse", call)
}

func (a *hookedAgent) after(call hookEvent) string {
	defer a.log("user", fmt.Sprintf(`[{"type":"tool_result","tool_use_id":%q,"content":"ok"}]`, call.Call))
	return a.send("PostToolUse", call)
}

func (a *hookedAgent) run(call hookEvent) string {
	a.before(call)
	a.sh(call.Input.Command)
	return a.after(call)
}

func (a *hookedAgent) stop() string {
	a.log("assistant", `"done"`)
	return a.send("Stop", hookEvent{})
}

// turn runs a script, which is also the prompt.
func (a *hookedAgent) turn(script string) {
	a.prompt(script)
	a.run(shellCall("call "+script, script))
	a.stop()
}

func (a *hookedAgent) session() string { return a.report("log").Session }

func (a *hookedAgent) conversationNow() string { return a.belay("show", a.report("log").Head).stdout }

func TestHookSurvivesBadInput(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	for _, input := range []string{"", "{", "null", "[]", "\xff\xfe", `{"session_id":3}`, `{"session_id":"x","hook_event_name":"New"}`, strings.Repeat("[", 1<<20)} {
		equal(t, "the reply", a.feed(input), "")
	}
	a.send("PreToolUse", hookEvent{Tool: "Read", Call: "1"})
	equal(t, "sessions", len(a.sessionHeads()), 0)
	contains(t, "the reply", a.feed(`{"session_id":"x","hook_event_name":"Stop","cwd":"/no/such/directory"}`), "not recorded")
	a.belay("hook", "--nonsense")
}

func TestHookedRewindWritesTruncatedTranscript(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "old")
	a.turn("echo one > one")
	first := a.read(a.transcript())
	a.write("mine", "x")
	a.turn("rm a.txt")
	whole := a.read(a.transcript())

	resume := a.report("rewind").Resume
	a.expectContents("a.txt", "a", "one", "one", "mine", "x")
	equal(t, "the original", a.read(a.transcript()), whole)
	equalLists(t, "the command", resume[:2], "claude", "--resume")
	next := hooked(a.project, "claude", resume[2])
	equal(t, "the copy", a.read(next.transcript()), strings.ReplaceAll(first, `"old"`, `"`+resume[2]+`"`))

	session := a.session()
	next.turn("echo new > new")
	equal(t, "the session", a.session(), session)
	a.sh("rm ../home/talk/*")
	contains(t, "the stored conversation", a.conversationNow(), "echo one > one", "echo new > new")
	equalLists(t, "the prompt", a.report("rewind", "--edit", "-h; again").Resume[3:], "--", "-h; again")
	a.expectNoDamage()
}

func TestPromptInOldConversationKeepsFilesRewound(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "old")
	a.turn("touch one")
	a.turn("touch two")
	a.belay("rewind")
	contains(t, "what the model is told", a.prompt("go on"), "additionalContext", "two (deleted)")
	a.run(shellCall("3", "touch three"))
	a.stop()
	a.expectContents("two", "<missing>")
	contains(t, "the conversation", a.conversationNow(), "touch two", "go on")
	a.belay("rewind", "--code")
	a.expectContents("one", "", "two", "<missing>", "three", "<missing>")
}

func TestNativeClearAndRewindPreserveEarlierPoints(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "first")
	a.turn("touch one")
	kept := a.read(a.transcript())
	a.turn("touch two")
	session := a.session()
	a.write(a.transcript(), kept)
	a.turn("touch three")
	contains(t, "the conversation before the agent's rewind", a.belay("show", session+"/2.1b").stdout, "touch two")
	if now := a.conversationNow(); strings.Contains(now, "touch two") {
		t.Fatalf("the agent had dropped a turn that is in:\n%s", now)
	}
	hooked(a.project, "claude", "cleared").turn("touch four")
	a.belay("rewind", "--session", a.session())
	a.expectContents("three", "", "four", "<missing>")
	equal(t, "sessions", len(a.sessionHeads()), 2)
}

func TestUnknownTranscriptStillRewindsTheCode(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "codex", "one") // It is given Claude Code's format.
	a.turn("touch one")
	a.exits(1, "--code rewinds the files alone", "rewind", "--chat")
	a.exits(0, "only the files go back", "rewind")
	a.expectContents("one", "<missing>")
}

func TestHooksHandleOverlapSubagentsAndMissingEvents(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	left, right, silent, child := shellCall("1", "touch left"), shellCall("2", "touch right"), shellCall("3", "touch silent"), shellCall("1", "touch child")
	child.Subagent = "helper"
	a.prompt("work")
	a.before(left)
	a.before(right)
	a.sh("touch left right")
	a.after(right)
	a.after(left)
	a.before(silent)
	a.sh("touch silent")
	a.send("UserPromptSubmit", hookEvent{Prompt: "its task", Subagent: "helper"})
	a.send("PreToolUse", child)
	a.stop()
	a.exits(3, "running", "rewind")
	a.sh("touch child")
	a.send("PostToolUse", child)
	a.send("SubagentStop", hookEvent{Subagent: "helper"})
	a.prompt("<task-notification>finished")
	a.stop()
	a.write("mine", "x")

	equalLists(t, "the turns", a.timeline(a.session()).turns(), "work")
	equalLists(t, "taken back", a.report("rewind").changes(), "deleted child", "deleted left", "deleted right", "deleted silent")
	a.expectContents("mine", "x")
}

func TestHookPairsCallsWithoutIDs(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "gemini", "one")
	call := shellCall("", "echo x >> a.txt")
	call.Tool = "run_shell_command"
	a.send("BeforeAgent", hookEvent{Prompt: "work"})
	for _, event := range []string{"BeforeTool", "BeforeTool", "AfterTool", "AfterTool", "AfterAgent"} {
		equal(t, "the reply", a.send(event, call), "")
	}
	equalLists(t, "the ledger", a.timeline(a.session()).ledger(), "run_shell_command done", "run_shell_command done")
}

func TestFailedCaptureIsAGap(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	a.turn("touch one")
	a.prompt("second")
	a.write("a.txt", "changed, so that there is something to store")
	call := shellCall("2", "touch two")
	a.faults = []string{faultAt("full", "", 1)}
	contains(t, "what the user is shown", a.before(call), "systemMessage", "no space left")
	a.faults = nil
	a.sh("touch two")
	a.after(call)
	a.stop()
	contains(t, "the log", a.belay("log").stdout, "gap", "no space left")
	a.refusesUntouched("gap in the record", "rewind")
	a.belay("rewind", "--force")
	a.expectContents("one", "", "two", "<missing>")
}

func TestBusyStoreLetsTheToolRun(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	a.prompt("work")
	db := a.openDatabase()
	defer db.Close()
	busy := succeeds(db.Conn(t.Context()))(t)
	succeeds(busy.ExecContext(t.Context(), "BEGIN IMMEDIATE"))(t)
	contains(t, "what the user is shown", a.before(shellCall("1", "true")), "busy")
	succeeds(busy.ExecContext(t.Context(), "ROLLBACK"))(t)
	equal(t, "closing", busy.Close(), nil)
	a.stop()
	contains(t, "the log", a.belay("log").stdout, "gap", "busy")
}

func TestGateAsksOrDeniesThroughTheHook(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ agent, mode, decision string }{{"claude", "default", "ask"}, {"claude", "bypassPermissions", "deny"}, {"codex", "default", "deny"}} {
		a := hooked(newRepo(t), c.agent, "one")
		send := shellCall("1", "curl -X POST http://mail.example.invalid/send -d hi") // It is only ever reported.
		send.Mode = c.mode
		a.write(a.transcript(), `{"type":"response_item","payload":{"role":"user"}}`+"\n") // Codex needs a line of its own kind.
		a.prompt("send it")
		equal(t, "the first time", a.before(send), "")
		a.after(send)
		a.stop()
		contains(t, "what the user is told", a.belay("rewind", "--dry-run").stdout, "mail.example.invalid")
		resume := a.report("rewind").Resume
		a = hooked(a.project, c.agent, resume[len(resume)-1])
		contains(t, "what the model is told", a.prompt("again"), "mail.example.invalid")
		send.Call = "2"
		contains(t, "the second time", a.before(send), `"permissionDecision":"`+c.decision+`"`, "already happened")
		a.stop()

		a.belay("effects", "allow", a.effects(a.session())[0].Key)
		a.prompt("really")
		send.Call = "3"
		equal(t, "once allowed", a.before(send), "")
	}
}

func TestHooksDeliverSteersAndQueuedPrompts(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	a.prompt("work")
	a.enqueue("later")
	a.enqueue("--steer", "use tabs")
	contains(t, "after the tool", a.run(shellCall("1", "touch one")), "additionalContext", "use tabs")
	contains(t, "at the stop", a.stop(), `"decision":"block"`, `"reason":"later"`)
	a.run(shellCall("2", "touch two"))
	equal(t, "at the next stop", a.stop(), "")
	equalLists(t, "the turns", a.timeline(a.session()).turns(), "work", "later")
	equal(t, "prompts left", len(a.queue().Prompts), 0)
	equalLists(t, "the queued turn", a.report("diff").changes(), "added two")
}

func TestForgetDeletesExportedTranscripts(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	a.prompt("work")
	a.write("../scan.pdf", "%PDF-1.4 private")
	a.enqueue("--attach", "../scan.pdf", "read this")
	contains(t, "at the stop", a.stop(), "handed-over")
	a.stop()
	const count = "find ../state/handed-over -type f | wc -l | tr -d ' '"
	equal(t, "the files before", a.sh(count), "1")
	a.belay("forget", a.session())
	equal(t, "the files after", a.sh(count), "0")
}

func TestPromptContainingQueuedTextStartsTurn(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	a.prompt("work")
	a.enqueue("test")
	a.stop()
	a.stop()
	a.prompt("fix the test")
	equalLists(t, "the turns", a.timeline(a.session()).turns(), "work", "test", "fix the test")

	echoing := hooked(newRepo(t), "gemini", "one")
	echoing.send("BeforeAgent", hookEvent{Prompt: "work"})
	echoing.enqueue("test")
	for range 2 { // It reports the queued prompt as the user's, who then types the same.
		echoing.send("AfterAgent", hookEvent{})
		echoing.send("BeforeAgent", hookEvent{Prompt: "test"})
	}
	equalLists(t, "the turns", echoing.timeline(echoing.session()).turns(), "work", "test", "test")
}

// opencodeAgent plays opencode, whose plugin sends the whole transcript with a prompt and at a stop.
type opencodeAgent struct {
	*hookedAgent
	lines []string
}

func hookedOpencode(p *project) *opencodeAgent {
	return &opencodeAgent{hooked(p, "opencode", "one"), []string{`{"id":"one"}`}}
}

func (a *opencodeAgent) event(name string) string {
	return a.feed(fmt.Sprintf(`{"hook_event_name":%q,"session_id":"one","cwd":%q,"prompt":"go","transcript":[%s]}`, name, a.dir, strings.Join(a.lines, ",")))
}

// answer ends a turn in which the user and the model have both said text.
func (a *opencodeAgent) answer(text string) {
	for _, role := range []string{"user", "assistant"} {
		a.lines = append(a.lines, fmt.Sprintf(`{"info":{"id":"%s %s","role":%[1]q},"parts":[{"type":"text","text":%[2]q}]}`, role, text))
	}
	a.event("Stop")
}

func (a *opencodeAgent) turn(text string) {
	a.event("UserPromptSubmit")
	a.answer(text)
}

func TestOpencodeNativeUndoPreservesEarlierPoints(t *testing.T) {
	t.Parallel()
	a := hookedOpencode(newRepo(t))
	a.turn("kept")
	a.turn("undone")
	a.lines = a.lines[:3]
	a.turn("instead")
	a.lines = a.lines[:3]
	a.answer("replaced") // Its prompt is not reported, so the transcript is as long as before.
	contains(t, "the conversation before the undo", a.belay("show", "2.end").stdout, "undone")
	now := a.conversationNow()
	if contains(t, "the conversation", now, "kept", "replaced"); strings.Contains(now, "undone") || strings.Contains(now, "instead") {
		t.Fatalf("the agent had dropped a turn that is in:\n%s", now)
	}
}

func TestMissedPromptStartsTurnAtPreviousTranscriptPosition(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	a := hookedOpencode(newRepo(t))
	a.turn("kept")
	a.turn("undone")
	a.lines = a.lines[:3]
	a.turn("instead")
	a.write("a.txt", "changed, so that there is something to store")
	a.faults = []string{faultAt("full", "", 1)}
	contains(t, "what the user is shown", a.event("UserPromptSubmit"), "no space left")
	a.faults = nil
	a.answer("late")
	start := a.belay("show", "4").stdout
	if contains(t, "the conversation at the turn's start", start, "kept", "instead"); strings.Contains(start, "late") {
		t.Fatalf("the turn's own messages are in:\n%s", start)
	}
}

func TestHookedForkReportsOmissions(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	a.sh("echo node_modules > .gitignore; mkdir node_modules; touch node_modules/x")
	a.belay("init", "claude")
	a.turn("touch one")
	fork := a.belay("fork", a.session()+"/1.1b", "--name", "side")
	contains(t, "the fork's report", fork.stdout+fork.stderr, "node_modules", "trust", "&& claude --resume ")
}
