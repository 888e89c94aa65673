//go:build unix && integration

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/scripted"
	"github.com/belay/belay/internal/shell"
)

// pane is belay in a tmux server of its own.
type pane struct {
	*project
	socket string
}

func (p *project) openPane(args ...string) *pane {
	p.t.Helper()
	dir, err := os.MkdirTemp("", "tmux") // A socket's path must be short, and a test's directory is not.
	if err != nil {
		p.t.Fatal(err)
	}
	n := &pane{p.with("LC_ALL=C.UTF-8", "SHELL=/bin/sh"), filepath.Join(dir, "socket")}
	p.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := asBelay + "=1 " + shell.Join(p.command(args...).Args)
	n.tmux("new-session", "-d", "-x", "100", "-y", "36", "-c", p.dir, command+`; echo "exit code $?"; cat`)
	p.t.Cleanup(func() {
		// belay must have stopped writing before its directories are removed.
		for deadline := time.Now().Add(10 * time.Second); !strings.Contains(n.screen(), "exit code") && time.Now().Before(deadline); {
			n.press("C-c")
			time.Sleep(300 * time.Millisecond)
		}
		n.tmux("kill-server")
	})
	n.tmux("set-option", "remain-on-exit", "on")
	n.await(" belay  ")
	return n
}

func (n *pane) tmux(args ...string) string {
	n.t.Helper()
	cmd := exec.Command("tmux", slices.Concat([]string{"-u", "-f", os.DevNull, "-S", n.socket}, args)...)
	cmd.Env = n.env
	r := finish(n.t, cmd)
	if r.code != 0 {
		n.t.Fatalf("tmux %q: %v", args, r)
	}
	return r.stdout
}

func (n *pane) screen() string       { return n.tmux("capture-pane", "-p", "-J") }
func (n *pane) press(keys ...string) { n.tmux(append([]string{"send-keys"}, keys...)...) }

// enter types text and then presses a key.
func (n *pane) enter(text, key string) {
	n.press("-l", text)
	n.press(key)
}

func (n *pane) until(what string, holds func(screen string) bool) string {
	n.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(30 * time.Millisecond) {
		if screen := n.screen(); holds(screen) {
			return screen
		} else if time.Now().After(deadline) {
			n.t.Fatalf("waited in vain for %s:\n%s", what, screen)
		}
	}
}

// await returns the screen once it shows all of parts.
func (n *pane) await(parts ...string) string {
	n.t.Helper()
	return n.until(strings.Join(parts, " and "), func(screen string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(screen, part) })
	})
}

const idleKeys = "enter send"

func TestTerminalApprovalsQuestionsAndChanges(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	m := p.useModel(plays(map[string][]scripted.Reply{
		"change it": {bashOf("echo new > a.txt"), bashOf("rm b.txt"), callOf("ask_user", "question", "Which colour?"), {Text: "All set."}},
		"thanks":    {{Text: "Welcome."}},
	}))
	n := p.openPane()
	n.enter("change it", "Enter")
	n.await("Allow bash?", "┃ echo new > a.txt")
	n.press("-l", "y")
	n.await("❯ y", "Allow bash?")
	equal(t, "a.txt before the approval", p.read("a.txt"), "a\n")
	n.press("BSpace", "C-y")
	n.await("┃ rm b.txt")
	n.enter("keep that one", "C-n")
	n.await("The agent asks", "Which colour?")
	contains(t, "the denial", lastResult(m.last()), "keep that one")
	n.enter("teal", "Enter")
	n.await("All set.", "View Changes (1 file)", idleKeys)
	equal(t, "the answer", lastResult(m.last()), "teal")
	equal(t, "the files", p.read("a.txt")+p.read("b.txt"), "new\nb\n")

	n.enter("thanks", "Enter")
	n.until("no row for a turn that changed nothing", func(screen string) bool {
		return strings.Contains(screen, "Welcome.") && strings.Contains(screen, idleKeys) && strings.Count(screen, "View Changes") == 1
	})
	n.press("C-o")
	n.await("Turn 1 change it", "-a", "+new")
	n.press("q", "C-c")
	n.await("--session change-it", "exit code 0")
	p.openPane("--continue").await("❯ change it", "View Changes (1 file)", "Welcome.")
}

func TestTerminalQueue(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	m := p.useModel(plays(map[string][]scripted.Reply{
		"first":      {bashOf("until [ -e ../go ]; do sleep 0.05; done")},
		"second":     {{Hang: true}},
		"third time": {{Text: "At last."}},
	}))
	n := p.openPane("--yes")
	n.enter("first", "Enter")
	n.await("○ bash until")
	n.enter("second", "Enter")
	n.enter("third", "Enter")
	n.enter("gently", "C-s")
	n.await("2 queued, 1 steering", "steer   gently")
	n.enter("unwanted", "Enter")
	n.await("3 queued")
	n.press("Tab", "Down", "Down", "Down", "d")
	n.await("2 queued")
	n.press("Tab", "Down", "Down", "e")
	n.enter(" time", "Enter")
	n.await("queued  third time")

	p.write("../go", "")
	n.await("❯ gently", "❯ second", "1 queued")
	n.press("Escape")
	n.await("Discarded the rest of the queue (1 prompt); ctrl+r brings it back", "1 discarded", idleKeys)
	n.press("C-r")
	n.await("queued  third time", "ctrl+g runs")
	n.press("C-g")
	n.await("❯ third time", idleKeys)
	equalLists(t, "what the model heard", said(m.last()), "first", "gently", "second", "third time")
	equalLists(t, "the turns", p.timeline("first").turns(), "first", "second", "third time")
}

func TestTerminalResumesParkedSessionAndSurvivesQuit(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.useModel(plays(map[string][]scripted.Reply{
		"park":  {bashOf("touch started; sleep 600"), {Text: "top\n" + strings.Repeat("more\n", 50) + "bottom"}},
		"later": {{Text: "At last."}},
	}))
	p.exits(4, "parked", "run", "park")
	n := p.openPane("--session", "park")
	n.await("Allow bash?")
	n.press("C-y")
	p.awaitFile("started")
	n.enter("later", "Enter")
	n.press("C-t")
	n.await("What turn 1 changed")
	n.press("b")
	n.await("The agent is still running")
	n.press("C-c")
	n.await("To come back", "exit code 0")

	n = p.openPane("--continue")
	n.await("The last turn is unfinished", "queued  later")
	n.press("C-g")
	if screen := n.await("bottom", "At last.", idleKeys); strings.Contains(screen, "top") {
		t.Fatalf("the reply is too short to need scrolling:\n%s", screen)
	}
	n.press("PPage", "PPage")
	n.await("❯ park", "top", "Scrolled back")
}

func TestTerminalPlanMode(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.useModel(plays(map[string][]scripted.Reply{"think": {bashOf("touch planned")}, "do": {bashOf("touch acted")}}))
	n := p.openPane("--yes")
	n.press("BTab")
	n.enter("think", "Enter")
	n.await("plan · reads only", "✗ bash touch planned", "done", idleKeys)
	n.press("BTab")
	n.enter("do", "Enter")
	n.await("View Changes (1 file)")
	equal(t, "the files", p.read("planned")+p.read("acted"), "<missing>")
}

func TestTerminalTimeline(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	m := p.useModel(plays(map[string][]scripted.Reply{
		"one": {bashOf("echo 1 > a.txt")}, "two": {bashOf("echo 2 > a.txt")}, "two again": {bashOf("echo 3 > b.txt")},
	}))
	p.belay("run", "--yes", "one")
	p.belay("run", "--continue", "two")
	n := p.openPane("--continue")
	n.await("turn 2")
	n.press("Escape", "Escape")
	n.await("What turn 2 changed", "+2")
	n.press("Left", "Down")
	n.await("What step 1.1 changed", "+1")
	n.press("Right")

	for _, scope := range []struct{ key, preview, file string }{
		{"c", "1 file?", "1\n"}, {"h", "0 files and the conversation?", "2\n"}, {"b", "1 file and the conversation?", "1\n"},
	} {
		n.press(scope.key)
		n.await("Rewind to one/2: " + scope.preview)
		equal(t, "a.txt during the preview", p.read("a.txt"), "2\n")
		n.press("Enter")
		n.await("Rewound to one/2")
		equal(t, "a.txt after "+scope.key, p.read("a.txt"), scope.file)
		n.press("u")
		n.await("enter do it")
		n.press("Enter")
		n.await("Undid")
	}

	n.press("f")
	n.enter("other", "Enter")
	n.await("Forked one/2 as other")
	equal(t, "the fork's a.txt", p.belay("show", "other", "a.txt").stdout, "1\n")

	p.write("a.txt", "mine\n")
	n.press("e")
	n.enter(" again", "Enter")
	n.await("because of conflicts", "a.txt")
	n.press("Enter", "!")
	n.await("enter do it")
	equal(t, "a.txt after a conflict", p.read("a.txt"), "mine\n")
	n.press("Enter")
	n.await("❯ two again", "turn 3", idleKeys)
	equalLists(t, "what the model heard", said(m.last()), "one", "two again")
	equal(t, "the files", p.read("a.txt")+p.read("b.txt"), "1\n3\n")
}

func TestTerminalTimelineOfHookedSession(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	a := hooked(p, "claude", "talk")
	a.turn("echo 1 > a.txt")
	a.turn("echo 2 > a.txt")
	n := p.openPane("timeline")
	n.await("What turn 2 changed", "+2")
	n.press("b")
	n.await("enter do it")
	n.press("Enter")
	n.await("Rewound to")
	equal(t, "a.txt", p.read("a.txt"), "1\n")
	n.press("q")
	n.await("claude --resume", "exit code 0")
}

func TestTerminalText(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	m := p.useModel(plays(map[string][]scripted.Reply{"你好，世界\nsecond line": {
		bashOf(`printf '\033]2;from a tool\007' | tee "$(printf 'x\033[31m')"`),
		{Text: "\x1b]2;from the model\x07 " + strings.Repeat("漢字", 20) + " end"},
	}}))
	n := p.with("NO_COLOR=yes").openPane("--yes")
	n.press("-l", "你好世界")
	n.press("Left", "Left")
	n.press("-l", "，")
	n.await("❯ 你好，世界")
	waitUntil(t, "the cursor after three wide characters", func() bool { return n.tmux("display-message", "-p", "#{cursor_x}") == "9\n" })
	n.press("End")
	n.tmux("set-buffer", "\nsecond line")
	n.tmux("paste-buffer", "-p")
	n.await("   second line")
	equal(t, "requests after a paste", len(m.Requests()), 0)
	n.press("Enter")
	n.await(`\x1b]2;from the model\x07`, "View Changes (1 file)")
	if styled := n.tmux("capture-pane", "-p", "-e"); regexp.MustCompile(`\x1b\[(\d+;)*[349][0-8][;m]`).MatchString(styled) {
		t.Fatalf("there is colour despite NO_COLOR: %q", styled)
	}
	n.press("C-o")
	n.await(`+\x1b]2;from a tool\x07`)
	if title := n.tmux("display-message", "-p", "#{pane_title}"); strings.Contains(title, "from ") {
		t.Fatalf("text has set the terminal's title to %q", title)
	}
	n.press("q")
	n.tmux("resize-window", "-x", "40", "-y", "24")
	n.until("the reply, wrapped anew", func(screen string) bool {
		return strings.Count(screen, "漢") == 20 && strings.Contains(screen, " end") && !strings.Contains(screen, strings.Repeat("漢字", 10))
	})
}

func TestTerminalKeepsPromptWithoutModel(t *testing.T) {
	t.Parallel()
	n := newRepo(t).with("BELAY_MODEL=nowhere/none").openPane()
	n.await("nowhere")
	n.enter("precious", "Enter")
	n.press("C-t")
	n.await("Nothing has been recorded yet")
	n.press("q")
	n.await("❯ precious")
}

func TestTerminalIsNotOpenedOnPipes(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	contains(t, "the help", p.belay().stdout, "Usage:", "timeline")
	p.exits(2, "needs a terminal", "timeline")
	p.exits(2, "unknown command", "rewnid")
}
