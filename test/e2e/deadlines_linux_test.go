package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// setCleanFilter makes script the clean filter of a new untracked file.
func (p *project) setCleanFilter(script string) {
	p.write("../filter.sh", script)
	p.sh(fmt.Sprintf("git config filter.test.clean 'sh %s/filter.sh'; echo '*.dat filter=test' > .gitattributes; echo x > x.dat", p.base))
}

func TestBlockedFilterIsKilledAndThePointIsSaved(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	a := hooked(newRepo(t), "claude", "one")
	// It starts an orphan, and a child in another session that ignores SIGTERM.
	a.setCleanFilter(`(sleep 300 & echo $! >> ../pids); trap '' TERM; setsid sleep 300 & echo $! $$ >> ../pids; wait`)
	contains(t, "the hook's warning", a.prompt("first"), "has no git ref", "without progress")
	for pid := range strings.FieldsSeq(a.read("../pids")) {
		waitUntilTrue(t, "process "+pid+" ended", func() bool { return hasEnded(succeeds(strconv.Atoi(pid))(t)) })
	}
	_, elapsed, _ := strings.Cut(a.prompt("second"), "killed after ")
	elapsed, _, _ = strings.Cut(elapsed, " ")
	equal(t, "the next turn's timeout is shorter", succeeds(time.ParseDuration(elapsed))(t) < 10*time.Second, true)
	a.write("x.dat", "overwritten")
	a.belay("restore", "1")
	equal(t, "the filtered file", a.read("x.dat"), "x\n")
	a.write("../filter.sh", "cat")
	equal(t, "the next checkpoint has a ref", a.report("checkpoint").Ref != nil, true)
}

func TestSlowFilterThatMakesProgressIsNotKilled(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	p := newRepo(t)
	p.setCleanFilter("for second in $(seq 12); do head -c 100000 /dev/zero > ../download; sleep 1; done; cat")
	equal(t, "the checkpoint has a ref", p.report("checkpoint").Ref != nil, true)
}

func TestSpecialFilesBlockNoHook(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	paths := []string{
		".git/info/exclude", ".git/info/attributes", ".gitignore", ".gitattributes", ".belay.toml", ".git/HEAD", ".git/MERGE_HEAD", ".git/config", ".git/index",
		".git/commondir", ".git/refs/heads/main", "../home/.gitconfig", "../home/.config/git/ignore", "../home/talk/one.jsonl",
	}
	for _, path := range paths {
		for fileType, create := range map[string]string{"FIFO": "mkfifo", "device": "ln -s /dev/zero"} {
			t.Run(fileType+" at "+path, func(t *testing.T) {
				t.Parallel()
				a := hooked(newRepo(t), "claude", "one")
				a.sh(fmt.Sprintf("mkdir -p $(dirname %[1]s); rm -f %[1]s; %[2]s %[1]s", path, create))
				reply := a.send("UserPromptSubmit", hookEvent{Prompt: "work"})
				if path == ".belay.toml" && reply != "" {
					contains(t, "the reply", reply, "not a regular file")
					return
				}
				if strings.Contains(reply, "not recorded") || strings.Contains(reply, "without progress") {
					t.Fatalf("the hook waited or failed: %s", reply)
				}
				equal(t, "the number of sessions", len(a.sessionHeads()), 1)
			})
		}
	}
}

func TestHookRespondsWhileStdinIsOpen(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	runHook := func(p *project, input string) string {
		reader, writer, err := os.Pipe()
		if err != nil {
			p.t.Fatal(err)
		}
		defer reader.Close()
		defer writer.Close()
		succeeds(io.WriteString(writer, input))(p.t)
		cmd := p.command("hook", "claude")
		cmd.Stdin = reader
		return finish(p.t, cmd).stdout
	}
	const event = `{"session_id":"one","hook_event_name":"UserPromptSubmit","prompt":"left open"}`
	t.Run("incomplete event", func(t *testing.T) {
		t.Parallel()
		contains(t, "the reply", runHook(newRepo(t), event[:20]), "timed out")
	})
	t.Run("complete event", func(t *testing.T) {
		t.Parallel()
		p := newRepo(t)
		equal(t, "the reply", runHook(p, event), "")
		contains(t, "the log", p.belay("log").stdout, "left open")
	})
	t.Run("complete event with a watcher", func(t *testing.T) {
		p, _ := newWatchedRepo(t)
		equal(t, "the reply", runHook(p, event), "")
		contains(t, "the log", p.belay("log").stdout, "left open")
	})
}

// holdLock starts a stopped process that holds the one lock file that pattern matches, and returns it.
func (p *project) holdLock(pattern string) *exec.Cmd {
	paths := succeeds(filepath.Glob(filepath.Join(p.base, "state", "locks", pattern)))(p.t)
	equal(p.t, "the number of lock files", len(paths), 1)
	holder := exec.Command("flock", "--no-fork", paths[0], "sh", "-c", "echo locked; kill -STOP $$")
	output := succeeds(holder.StdoutPipe())(p.t)
	if err := holder.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { releaseLock(holder) })
	succeeds(output.Read(make([]byte, 16)))(p.t)
	return holder
}

func releaseLock(holder *exec.Cmd) {
	_ = holder.Process.Kill() // It may have been killed already.
	_ = holder.Wait()
}

// rewindPastPost returns an agent whose session has sent a POST and been rewound, and that call. No test runs the call.
func rewindPastPost(p *project) (*hookedAgent, hookEvent) {
	a := hooked(p, "claude", "one")
	post := shellCall("1", "curl -X POST http://mail.example.invalid/send -d hi")
	post.Mode = "bypassPermissions"
	a.prompt("send it")
	a.before(post)
	a.after(post)
	a.stop()
	resume := a.report("rewind").Resume
	a = hooked(p, "claude", resume[len(resume)-1])
	a.prompt("again")
	post.Call = "2"
	return a, post
}

// blockStore makes every hook time out until release is called, and returns what the hook's warning must name.
func (a *hookedAgent) blockStore(lockPattern string) (expectedWarning []string, release func()) {
	if lockPattern != "" {
		holder := a.holdLock(lockPattern)
		return []string{fmt.Sprint("process ", holder.Process.Pid), "stopped", "locks/" + strings.TrimSuffix(lockPattern, "*")}, func() { releaseLock(holder) }
	}
	db := a.openDatabase()
	conn := succeeds(db.Conn(a.t.Context()))(a.t)
	succeeds(conn.ExecContext(a.t.Context(), "BEGIN IMMEDIATE"))(a.t)
	return []string{"belay.db was busy"}, func() {
		succeeds(conn.ExecContext(a.t.Context(), "ROLLBACK"))(a.t)
		_, _ = conn.Close(), db.Close()
	}
}

func TestCallsAreGatedAndRecordedWhileALockIsHeld(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for name, lockPattern := range map[string]string{"workspace lock": "workspace-*", "session lock": "session-*", "database": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, repeat := rewindPastPost(newRepo(t))
			a.write("mine.txt", "the user's")
			fresh := shellCall("3", "curl -X POST http://chat.example.invalid/send -d hi")
			expectedWarning, release := a.blockStore(lockPattern)
			freshReply := make(chan string, 1)
			go func() {
				defer close(freshReply)
				freshReply <- a.send("PreToolUse", fresh)
			}()
			contains(t, "the reply to the repeat", a.send("PreToolUse", repeat), append(expectedWarning, `"permissionDecision":"deny"`)...)
			equal(t, "the new call is held", strings.Contains(<-freshReply, "permissionDecision"), false)
			release()
			a.after(fresh)
			a.stop()
			contains(t, "the effects", a.belay("effects").stdout, "chat.example.invalid")
			a.refusesUntouched("gap in the record", "rewind")
		})
	}
}

// startWatcher starts a dedicated watcher with more environment variables, and returns its process's id once it is ready.
func (p *project) startWatcher(env ...string) int {
	watcher := p.with(env...).bareCommand("watch", "--serve")
	if err := watcher.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() {
		_ = watcher.Process.Kill()
		_ = watcher.Wait()
	})
	waitUntilTrue(p.t, "the watcher answered", func() bool { return p.watcher() == watcher.Process.Pid })
	return p.watch()
}

func TestRequestIsNotReplayedAfterTheWatcherDies(t *testing.T) {
	t.Parallel()
	needsWatcher(t)
	p := newRepo(t).with("BELAY_WATCH=")
	p.belay("checkpoint")
	p.startWatcher(faultAt("kill", "git.ref", 1))
	p.exits(1, "may have completed", "checkpoint")
	equal(t, "the head", p.report("log").Head, "manual/2")

	pid := p.startWatcher(faultAt("kill", "git.ref", 1))
	a := hooked(p, "claude", "one")
	equal(t, "the hook's reply", a.prompt("only once"), "")
	waitUntilTrue(t, "the watcher died", func() bool { return hasEnded(pid) })
	equal(t, "the hooked session's head", a.report("log").Head, a.session()+"/1")
}

func TestHookToleratesWatcherStoppedDuringRequest(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	needsWatcher(t)
	a := hooked(newRepo(t).with("BELAY_WATCH="), "claude", "one")
	a.prompt("first")
	pid := a.startWatcher()
	a.setCleanFilter(fmt.Sprintf("kill -%d %d 2> /dev/null; cat", syscall.SIGSTOP, pid))
	equal(t, "the hook's reply", a.prompt("second"), "")
	waitUntilTrue(t, "the watcher has ended", func() bool { return hasEnded(pid) })
	equal(t, "the head", a.report("log").Head, a.session()+"/2")
}
