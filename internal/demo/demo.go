// Package demo is the tour that belay demo gives: a small project, a model's script, and the commands that a user would type.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Stage runs and shows the tour.
type Stage interface {
	Say(text string)
	// Show presents a shell command that has been run, with its output.
	Show(command, output string)
	// Belay runs a belay command in the project.
	Belay(args ...string) error
}

const (
	prices   = "apple 3\npear 4\nplum 2\n"
	total    = "#!/bin/sh\nawk '{ sum += $2 } END { print sum }' prices.txt\n"
	notes    = "Ask the grower about quinces.\n"
	secret   = "SHOP_TOKEN=not-a-real-token\n"
	laterTip = "Shop\n\nRun total.sh for the price of one of everything.\n"
)

type tour struct {
	Stage
	ctx context.Context
	dir string
	err error
}

// Run gives the tour in a new directory, and fails if belay does not do what the tour says.
func Run(ctx context.Context, dir string, stage Stage) error {
	t := &tour{Stage: stage, ctx: ctx, dir: dir, err: os.Mkdir(dir, 0o777)}
	t.setUp()
	t.goWrong()
	t.rewind()
	t.forkAndPick()
	t.say("That was the tour, and its scratch directory is gone. In your own project, start with one of:\n" +
		"  belay checkpoint\n  belay exec -- YOUR-AGENT\n  belay run \"a task\"")
	return t.err
}

func (t *tour) setUp() {
	t.write("prices.txt", prices)
	t.write("total.sh", total)
	t.write("README.md", "Shop\n")
	t.write(".gitignore", ".env\n")
	t.shell("git init -q && git add . && git -c user.name=demo -c user.email=demo@localhost commit -q -m 'Open the shop'")
	t.write("notes.txt", notes)
	t.write(".env", secret)
	t.say("This is a scratch repository. The model is a script; the agent, its shell, git and the store are real.\n" +
		"Git has no copy of two files here: notes.txt is untracked, and .env is ignored.")
	t.showShell("git status --short --ignored")
}

func (t *tour) goWrong() {
	t.say("The agent gets a task, and goes wrong through the shell.")
	t.belay("run", "--yes", "--session", "tidy", tidyPrompt)
	t.expect("notes.txt", "")
	t.say("Meanwhile you edit README.md yourself. Then you look at what happened.")
	t.write("README.md", laterTip)
	t.belay("log")
	t.belay("diff", "--mine", "--stat")
}

func (t *tour) rewind() {
	t.say("A rewind takes back the agent's changes and leaves yours.")
	t.belay("rewind")
	t.showShell("cat notes.txt .env")
	t.expect("notes.txt", notes)
	t.expect(".env", secret)
	t.expect("prices.txt", prices)
	t.expect("README.md", laterTip)
}

func (t *tour) forkAndPick() {
	t.say("Try two other ways from the same point, each in a directory of its own.")
	t.belay("fork", "tidy/1", "--name", "by-price")
	t.belay("fork", "tidy/1", "--name", "by-name")
	t.belay("run", "--session", "by-price", byPricePrompt)
	t.belay("run", "--session", "by-name", byNamePrompt)
	t.expect("prices.txt", prices)
	t.say("Compare them, and pick one. Only now does anything reach your directory.")
	t.belay("diff", "by-name", "by-price")
	t.belay("pick", "by-price")
	t.expect("prices.txt", "plum 2\napple 3\npear 4\n")
	t.expect("README.md", laterTip)
	t.say("Each turn's start is also a stash-shaped commit, which plain git can read.")
	t.showShell("git for-each-ref --format='%(refname)' 'refs/belay/checkpoints/**'")
	t.showShell("git ls-tree -r --name-only 'refs/belay/checkpoints/tidy/1^3'")
}

func (t *tour) say(text string) {
	if t.err == nil {
		t.Say(text)
	}
}

func (t *tour) belay(args ...string) {
	if t.err == nil {
		t.err = t.Belay(args...)
	}
}

func (t *tour) write(name, content string) {
	if t.err == nil {
		t.err = os.WriteFile(filepath.Join(t.dir, name), []byte(content), 0o666)
	}
}

// expect checks a file's content. A missing file counts as empty.
func (t *tour) expect(name, expected string) {
	got, err := os.ReadFile(filepath.Join(t.dir, name))
	if t.err == nil && (string(got) != expected || err != nil && !errors.Is(err, os.ErrNotExist)) {
		t.err = fmt.Errorf("the demo went wrong: %s holds %q and not %q", name, got, expected)
	}
}

func (t *tour) shell(command string) string {
	if t.err != nil {
		return ""
	}
	cmd := exec.CommandContext(t.ctx, "sh", "-c", command)
	// The user's own git settings, hooks and variables stay out of it.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GIT_") })
	cmd.Dir, cmd.Env = t.dir, append(cmd.Env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.err = fmt.Errorf("the demo needs sh and git: %s: %w\n%s", command, err, output)
	}
	return string(output)
}

func (t *tour) showShell(command string) {
	if output := t.shell(command); t.err == nil {
		t.Show(command, output)
	}
}
