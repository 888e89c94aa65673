//go:build unix

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/scripted"
)

func fiveSteps() []scripted.Reply {
	return []scripted.Reply{
		callOf("write", "path", "notes/plan.md", "content", "plan\n"),
		callOf("edit", "path", "errors/errors.go", "old_string", "\npackage errors\n", "new_string", "\npackage errors // edited\n"),
		bashOf("rm -r container/ring && echo three > three.txt"),
		bashOf("echo ran >> ../runs; echo four > four.txt; test -e ../go-on || { touch ../waiting; sleep 600; }"),
		{Text: "All five steps are done."},
	}
}

// goSource returns a repository made from the Go toolchain's src. Only some of its packages are taken if any are named.
func goSource(t *testing.T, packages ...string) *project {
	t.Helper()
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	p := newDirectory(t)
	p.with("SRC=" + strings.TrimSpace(string(goroot)) + "/src").sh(`tar -C "$SRC" -cf - ` + strings.Join(packages, " ") + ` | tar -xf -; chmod -R u+w .
		git init -q -b main; git config gc.auto 0; git -c core.compression=0 add -A; git commit -qm src`)
	return p
}

func TestRunRewindAndForkWorkflow(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for model, packages := range map[string][]string{
		"anthropic/scripted": {mainJobTree}, "openai/scripted": {"errors", "container"}, "ollama/scripted": {"errors", "container"},
	} {
		t.Run(model, func(t *testing.T) {
			t.Parallel()
			theMainJob(t, goSource(t, packages...), model)
		})
	}
}

func theMainJob(t *testing.T, p *project, modelName string) {
	server := p.useModel(plays(map[string][]scripted.Reply{"do five things": fiveSteps()}))
	p.write("AGENTS.md", "\ufeffAlways be brief.\r\n")

	// The run is killed in the middle of step 4's command, and resumed.
	run := p.spawn("run", "--yes", "--session", "job", "--model", modelName, "do five things")
	p.awaitFile("../waiting")
	p.exits(3, "in use by belay run", "resume", "job")
	run.kill()
	resumed := p.belay("resume", "--json")
	types := eventTypes(t, resumed.stdout)
	equal(t, "the first event", types[0], "run.started")
	equal(t, "the last event", types[len(types)-1], "run.finished")
	equal(t, "runs of the killed command", p.read("../runs"), "ran\n")
	contains(t, "what the model learnt", lastResult(server.last()), "outcome is unknown", "four.txt")
	contains(t, "the system prompt", server.last().System, "\nAlways be brief.\n")
	ledger := p.timeline("job").ledger()
	equalLists(t, "the ledger", ledger, "write done", "edit done", "bash done", "bash unknown")

	changes := slices.DeleteFunc(p.report("diff").changes(), func(c string) bool { return strings.HasPrefix(c, "deleted container/ring/") })
	equalLists(t, "the diff", changes, "modified errors/errors.go", "added four.txt", "added notes/plan.md", "added three.txt")
	equalLists(t, "step 2's diff", p.report("diff", "1.1", "1.2").changes(), "modified errors/errors.go")

	// A fork from step 2 carries on from there, in its own directory.
	fork := p.report("fork", "job/1.2", "--name", "other")
	other := p.in(fork.Dir)
	equal(t, "the fork's status", other.sh("git status --short"), " M errors/errors.go\n?? AGENTS.md\n?? notes/")
	other.write("../go-on", "")
	before := len(server.Requests())
	p.belay(fork.Resume[1:]...)
	equal(t, "results that the fork started with", len(textsOf(server.Requests()[before], "tool")), 2)
	equal(t, "the fork's file", other.read("four.txt"), "four\n")
	equal(t, "files that differ between the two", p.belay("diff", "--count", "job", "other").stdout, "0\n")

	// Whose the killed command's changes are is uncertain, so going back over it takes --force.
	p.exits(3, "four.txt", "rewind", "job/1.3")
	equalLists(t, "the rewind", p.report("rewind", "job/1.3", "--force").changes(), "deleted four.txt")
	log := p.timeline("job")
	equal(t, "the head", log.Head, "job/1.3b")
	equalLists(t, "the ledger after the rewind", log.ledger(), ledger...)
	p.write("../go-on", "")
	before = len(server.Requests())
	p.belay("resume", "job")
	equal(t, "results after the rewind", len(textsOf(server.Requests()[before], "tool")), 3)
	equal(t, "the new head", p.timeline("job").Head, "job/1.7b")

	p.belay("rewind", "job/1")
	equal(t, "the status at the start", p.sh("git status --short"), "?? AGENTS.md")
	p.belay("check")
}

func TestRewindScopes(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	server := p.useModel(plays(map[string][]scripted.Reply{
		"one": {bashOf("echo 1 > one.txt")}, "two": {bashOf("echo 2 > two.txt")}, "better": {bashOf("echo 3 > better.txt")},
	}))
	p.belay("run", "-y", "one")
	p.belay("run", "--continue", "two")

	p.belay("rewind", "--code")
	equal(t, "two.txt after a code rewind", p.read("two.txt"), "<missing>")
	p.belay("run", "-c", "next")
	equalLists(t, "the kept conversation", said(server.last()), "one", "two", "next")
	contains(t, "the notice", textsOf(server.last(), "user")[2], "two.txt (deleted)")

	p.belay("rewind", "1", "--chat")
	equal(t, "one.txt after a chat rewind", p.read("one.txt"), "1\n")
	p.belay("run", "-c", "afresh")
	equalLists(t, "the cut conversation", said(server.last()), "afresh")
	contains(t, "the notice", textsOf(server.last(), "user")[0], "one.txt")

	edited := p.report("rewind", "2", "--edit", "better")
	equal(t, "the point", edited.Head, "one/2")
	equalLists(t, "the edited conversation", said(server.last()), "one", "better")
	equal(t, "the new turn's file", p.read("better.txt"), "3\n")
	equal(t, "turn numbers only grow", p.timeline("one").Head, "one/5.2b")

	p.belay("fork", "--name", "copy")
	p.belay("run", "--session", "copy", "last")
	equalLists(t, "a fork of a rewound session", said(server.last()), "one", "better", "last")
	shown := p.belay("show", "one/2.end").stdout
	contains(t, "an abandoned conversation", shown, "two", "echo 2 > two.txt")
}

func TestRewindToReplyRerunsItsCalls(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.useModel(plays(map[string][]scripted.Reply{"go": {bashOf("echo x >> a.txt", "echo y >> a.txt")}}))
	p.belay("run", "-y", "go")
	p.belay("rewind", "1.1a")
	equal(t, "a.txt before the calls", p.read("a.txt"), "a\n")
	fork := p.report("fork", "--name", "copy")
	p.belay("resume", "go")
	p.belay("resume", "copy")
	equal(t, "a.txt", p.read("a.txt"), "a\nx\ny\n")
	equal(t, "the fork's a.txt", p.in(fork.Dir).read("a.txt"), "a\nx\ny\n")
	equalLists(t, "the ledger", p.timeline("go").ledger(), "bash done", "bash done", "bash done", "bash done")
}

// Wherever the process dies, no command runs twice, no prompt is lost or doubled, and the server accepts the next request.
func TestResumeAfterAKillAtEveryWrite(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	script := plays(map[string][]scripted.Reply{
		"first":  {bashOf("echo 1 >> ../ran", "echo 2 >> ../ran"), callOf("read", "path", "a.txt"), callOf("subagent", "prompt", "inner")},
		"inner":  {bashOf("echo 3 >> ../ran")},
		"second": {bashOf("echo 4 >> ../ran")},
	})
	for n := 1; ; n++ {
		p := newDirectory(t)
		server := p.useModel(script)
		p.write("a.txt", "a\n")
		p.belay("queue", "add", "--session", "s", "first")
		p.belay("queue", "add", "second")
		killed := p.with(faultAt("kill", "store.commit", n)).try("resume", "--yes")
		p.belay("resume", "--yes")
		ran := strings.Fields(p.read("../ran"))
		equalLists(t, "commands", ran, slices.Compact(slices.Clone(ran))...)
		equal(t, "commands that ran", len(ran), 4) // A kill before a commit comes before a command or after it, never in it.
		equalLists(t, "prompts", said(server.last()), "first", "second")
		if killed.code == 0 {
			t.Logf("killed at each of %d commits", n-1)
			return
		}
	}
}

func TestInterruptStopsTheToolAndKeepsTheQueue(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	server := p.useModel(plays(map[string][]scripted.Reply{"go": {bashOf("sleep 600 & echo $! > ../pid.new; mv ../pid.new ../pid; wait", "echo later > later.txt")}}))
	run := p.spawn("run", "-y", "go")
	p.awaitFile("../pid")
	p.belay("queue", "add", "queued")
	if err := run.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	contains(t, "the message", run.endsWith(t, 130).stderr, "belay resume go")
	waitUntil(t, "the command's child to end", func() bool { return p.sh(`ps -o stat= -p $(cat ../pid) | grep -v Z || true`) == "" })
	equalLists(t, "the queue", p.queue().texts(), "queued")
	p.belay("resume")
	equal(t, "the call that had not started", p.read("later.txt"), "later\n")
	equalLists(t, "prompts", said(server.last()), "go", "queued")
}

func TestExec(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	equal(t, "the output", p.exits(7, "", "exec", "--", "sh", "-c", "echo new > new.txt; echo out; exit 7").stdout, "out\n")
	p.write("b.txt", "mine\n")
	equalLists(t, "the rewind", p.report("rewind").changes(), "deleted new.txt")
	equal(t, "the user's edit", p.read("b.txt"), "mine\n")

	killed := p.spawn("exec", "sh", "-c", "echo $$ > ../pid.new; mv ../pid.new ../pid; exec sleep 600 >/dev/null 2>&1")
	p.awaitFile("../pid")
	_ = killed.Process.Kill()
	p.sh("kill $(cat ../pid)")
	killed.wait()
	equal(t, "a checkpoint after a killed exec", p.report("checkpoint").ID, "manual/3")
	equalLists(t, "the ledger", p.timeline("manual").ledger(), "exec failed", "exec unknown")
}

func TestBadInputChangesNothing(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	p.write("a.txt", "edited\n")
	files, log := p.tree(), p.belay("log", "--json").stdout
	for _, c := range []struct {
		code    int
		message string
		args    []string
	}{
		{1, "no point manual/9", []string{"restore", "9"}},
		{1, "no point manual/1.4", []string{"rewind", "1.4"}},
		{1, `no session named "nobody"`, []string{"diff", "nobody/1"}},
		{1, "not a point, a session or a label", []string{"fork", "what", "--name", "x"}},
		{1, "no nothing.txt", []string{"restore", "1", "--", "nothing.txt"}},
		{1, "set ANTHROPIC_API_KEY", []string{"run", "--model", "anthropic/some-model", "hello"}},
		{1, "set OPENAI_API_KEY", []string{"rewind", "--edit", "hello", "--model", "openai/some-model"}},
		{1, "no model is set up", []string{"run", "hello"}},
		{2, "not PROVIDER/NAME", []string{"run", "--model", "some-model", "hello"}},
		{1, "no such file", []string{"run", "--attach", "nothing.txt", "hello"}},
		{1, "no conversation to resume", []string{"resume"}},
		{1, "is not a directory", []string{"-C", "nowhere", "checkpoint"}},
		{1, "no prompt 7", []string{"queue", "rm", "7"}},
		{2, "the prompt is empty", []string{"run", " "}},
		{2, "cannot name a session", []string{"checkpoint", "--session", "../x"}},
		{2, "cannot be a label", []string{"checkpoint", "-m", "3.2"}},
		{2, "outside the workspace", []string{"restore", "1", "--", "../x"}},
		{2, "unknown flag", []string{"diff", "--nonsense"}},
		{2, "unknown command", []string{"nonsense"}},
		{2, "needs a name", []string{"fork"}},
		{2, "none of the others can be", []string{"rewind", "--code", "--chat"}},
		{2, "--effects takes", []string{"run", "--effects", "maybe", "hello"}},
		{3, "your home directory", []string{"-C", p.base + "/home", "checkpoint"}},
		{3, "the root directory", []string{"-C", "/", "checkpoint"}},
		{3, "not a fork", []string{"pick", "manual"}},
		{3, "not waiting", []string{"approve"}},
		{3, "no turn to abort", []string{"abort"}},
		{127, "not found", []string{"exec", "no-such-program"}},
	} {
		p.exits(c.code, c.message, c.args...)
	}
	p.expectTree(files)
	equal(t, "the log", p.belay("log", "--json").stdout, log)
	equal(t, "sessions", len(jsonOf[struct{ Sessions []struct{} }](p, "sessions").Sessions), 1)
	contains(t, "an error as JSON", p.try("--json", "restore", "9").stdout, `{"type":"error","error":"there is no point`)
	equal(t, "the count with no checkpoint", p.belay("-C", p.base+"/home", "diff", "--count").stdout, "0\n")
}

func TestModelOutputIsEscaped(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	const escape = "\x1b]0;title\a\x1b[2J"
	reply := bashOf("printf 'x' > 'f" + escape + "'; echo '" + escape + "'; false")
	reply.Text = "look " + escape
	p.useModel(plays(map[string][]scripted.Reply{"go" + escape: {reply}}))
	outputs := []result{p.belay("run", "-y", "--session", "s", "go"+escape), p.belay("queue", "add", escape), p.belay("label", "1", escape)}
	for _, args := range []string{"log", "show s", "status", "sessions", "events", "diff --stat", "diff --name-status", "rewind"} {
		outputs = append(outputs, p.belay(strings.Fields(args)...))
	}
	for _, r := range outputs {
		if strings.ContainsAny(r.String(), "\x1b\a") {
			t.Errorf("an escape sequence got through: %q", r)
		}
	}
}
