//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

func TestInvalidSettingsBlockNoRecoveryAndExposeNothing(t *testing.T) {
	t.Parallel()
	const userFiles = "../home/Library/*/belay/config.toml ../home/.config/belay/config.toml"
	for _, path := range []string{".belay.toml", userFiles} {
		for _, command := range []string{"restore 1", "rewind 1", "revert 1"} {
			t.Run(filepath.Base(path)+" "+command, func(t *testing.T) {
				t.Parallel()
				p := newRepo(t)
				if path == ".belay.toml" {
					p.write(path, "snapshots.exclude = ['earlier']\n")
				} else {
					p.userSettings("snapshots.exclude = ['earlier']\n")
				}
				p.write("../agent.sh", `echo bad > a.txt; echo EARLIERSECRET > earlier; echo LATERSECRET > later
					echo "snapshots.exclude = ['later'" | tee `+path+"\n")
				p.shellTurn("s", "sh -e ../agent.sh")
				for _, reading := range []string{"log", "diff", "status", "sessions", "show 1 a.txt"} {
					output := p.belay(strings.Fields(reading)...)
					equal(t, "whether "+reading+" shows an excluded file", strings.Contains(output.stdout, "SECRET"), false)
				}
				p.exits(1, "no restore was interrupted", "recover", "--finish")
				contains(t, "the warning", p.belay(strings.Fields(command)...).stderr, filepath.Base(path))
				equal(t, "the files", p.sh("cat a.txt earlier later"), "a\nEARLIERSECRET\nLATERSECRET")
				equal(t, "whether an excluded file was captured", p.stateContains("RSECRET"), false)
				if path == ".belay.toml" {
					p.write(path, "<<<<<<<")
					p.sh("rm later")
					p.belay("undo", "--force")
				} else {
					p.exits(1, "config.toml", "gc")
					p.belay("undo")
				}
				equal(t, "a.txt after undo", p.read("a.txt"), "bad\n")
				equal(t, "whether an excluded file was captured by undo", p.stateContains("RSECRET"), false)
			})
		}
	}
}

func TestHooksRecordWithoutPublishingUnderInvalidSettings(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`echo MADEUPSECRET > private; echo "snapshots.exclude = 'private'" > .belay.toml`)
	agent := hooked(p, "claude", "one")
	contains(t, "the reply", agent.prompt("go"), ".belay.toml")
	agent.send("PreToolUse", shellCall("1", "echo bad > a.txt"))
	p.write("a.txt", "bad")
	agent.send("PostToolUse", shellCall("1", "echo bad > a.txt"))
	agent.send("Stop", hookEvent{})
	p.belay("rewind", "--code")
	equal(t, "a.txt", p.read("a.txt"), "a\n")
	equal(t, "refs", p.sh("git for-each-ref refs/belay"), "")
	equal(t, "whether the excluded file was captured", p.stateContains("MADEUPSECRET"), false)
}

// The host is that of a chat, of belay ui and of an editor's agent.
func TestOpenRecorderReloadsSettings(t *testing.T) {
	for _, userFile := range []bool{false, true} {
		p := newRepo(t)
		t.Setenv("HOME", filepath.Join(p.base, "home"))
		t.Setenv("XDG_CONFIG_HOME", "")
		t.Setenv("BELAY_HOME", filepath.Join(p.base, "state"))
		h := succeeds(app.OpenUsers(t.Context(), belay.Options{NoWatch: true}))(t)
		workspace := succeeds(h.Workspace(t.Context(), p.dir))(t)
		session := succeeds(workspace.OpenSession(t.Context(), "chat"))(t)
		recorder := succeeds(session.Record(t.Context(), belay.RecordOptions{}))(t)
		p.write("private", "MADEUPSECRET")
		succeeds(recorder.BeginTurn(t.Context(), belay.Prompt{Text: "first"}, []byte("first")))(t)
		if settings := "snapshots = { exclude = ['private'], publish = false }"; userFile {
			p.userSettings(settings)
		} else {
			p.write(".belay.toml", settings)
		}
		p.belay("forget", "--path", "private")
		checkpoint := succeeds(recorder.BeginTurn(t.Context(), belay.Prompt{Text: "second"}, []byte("second")))(t)
		equal(t, "the ref", checkpoint.Ref, "")
		equal(t, "whether the file was captured again", p.stateContains("MADEUPSECRET"), false)
		equal(t, "paths that status leaves out", len(succeeds(workspace.Status(t.Context(), nil))(t).Skipped), 1)
		equal(t, "closing the recorder", recorder.Close(), nil)
		equal(t, "closing the store", h.Close(), nil)
	}
}

func TestHookWarnsOnceOfInvalidSettings(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write(".belay.toml", "[[[")
	agent := hooked(p, "claude", "one")
	agent.prompt("go")
	reply := agent.send("PreToolUse", shellCall("1", "make test"))
	equal(t, "the warning count", strings.Count(reply, "nothing is published"), 1)
}
