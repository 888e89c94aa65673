package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/watch"
)

// TestFullScan repeats other tests without a watcher, as they run on macOS and Windows.
func TestFullScan(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	withoutWatcher(t)
	for _, test := range []func(*testing.T){
		TestRoundTrips,
		TestRestoreRecreatesDeletedDirectory,
		TestInheritedGitDirIsIgnored,
		TestRestoreLeavesUnchangedFilesAndLinkTargetsAlone,
		TestHistoryFollowsMovedDirectory,
		TestPublishedTreesEqualGitStash,
		TestRepositoryThatAppearsInMidSession,
		TestRulesThatASparseCheckoutHidesStillHold,
		TestWithdrawalRemovesNewlyIgnoredFiles,
		TestSixteenCheckpointsBesideCommits,
		TestExcludedPathsAreReportedOnceAndNotModified,
		TestIgnoredFilesHaveBudgets,
		TestNestedRepositoryTrackedFilesAreCapturedThoughIgnored,
		TestIncludeAndExcludeOverrideTheRules,
		TestRewindKeepsTheUsersLine,
		TestRewindLeavesWhatGitBroughtIn,
		TestUndoIsReversible,
		TestRepeatedPicks,
		TestForgetPathLeavesNoByte,
		TestHookSurvivesBadInput,
		TestHookedRewindWritesTruncatedTranscript,
		TestHooksDeliverSteersAndQueuedPrompts,
		TestGateAsksOrDeniesThroughTheHook,
		TestDiffShowsEveryChangeAndGitAppliesIt,
	} {
		_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), ".Test")
		t.Run(name, test)
	}
}

func needsWatcher(t *testing.T) {
	t.Helper()
	if err := watch.Supports(os.TempDir()); err != nil {
		t.Skip(err)
	}
}

// newWatchedRepo returns a repository with a checkpoint, and the id of its watcher's process.
func newWatchedRepo(t *testing.T) (*project, int) {
	t.Helper()
	t.Parallel()
	needsWatcher(t)
	p := newRepo(t).with("BELAY_WATCH=")
	p.belay("checkpoint")
	t.Cleanup(func() { p.belay("watch", "--stop") })
	return p, p.watch()
}

func (p *project) watch(args ...string) int {
	p.t.Helper()
	return jsonOf[struct{ PID int }](p, append([]string{"watch"}, args...)...).PID
}

// watcher returns the id of the project's watcher, or zero.
func (p *project) watcher() int {
	pid, _, _ := watch.Find(filepath.Join(p.base, "state"), p.dir).Process()
	return pid
}

func waitUntilTrue(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came to pass that %s", what)
		}
	}
}

func hasEnded(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err != nil || strings.Contains(string(stat), ") Z ")
}

func signal(t *testing.T, pid int, sig syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

// expectSeen checks that a checkpoint taken now holds the files as they are.
func (p *project) expectSeen() {
	p.t.Helper()
	p.belay("checkpoint")
	equal(p.t, "what a full scan finds changed", p.with("BELAY_WATCH=0").belay("diff", "--name-status").stdout, "")
}

func TestWatchStartsOneWatcherAndStopsIt(t *testing.T) {
	p, pid := newWatchedRepo(t)
	equal(t, "the second start", p.watch(), pid)
	equal(t, "the sockets' modes", p.sh("stat -c %a ../state/watchers ../state/watchers/*"), "700\n600\n600")
	equal(t, "the stopped one", p.watch("--stop"), pid)
	waitUntilTrue(t, "it ended", func() bool { return hasEnded(pid) })
	equal(t, "what it left", p.sh("ls ../state/watchers"), "")
	equal(t, "a second stop", p.watch("--stop"), 0)
	p.with("BELAY_WATCH=0").exits(3, "BELAY_WATCH=0", "watch")
}

func TestWatcherAutostartsOnlyInLargeWorkspace(t *testing.T) {
	t.Parallel()
	needsWatcher(t)
	p := newRepo(t).with("BELAY_WATCH=")
	t.Cleanup(func() { p.belay("watch", "--stop") })
	p.belay("checkpoint")
	p.sh("mkdir many; cd many; seq 1200 | xargs touch")
	p.with("BELAY_WATCH=0").belay("checkpoint")
	equal(t, "a watcher so far", p.sh("ls ../state | grep -c watchers || true"), "0")
	p.with("ANTHROPIC_API_KEY=made-up").belay("checkpoint")
	waitUntilTrue(t, "a watcher started", func() bool { return p.watcher() != 0 })
	equal(t, "the key in its environment", p.sh(fmt.Sprintf("grep -c made-up /proc/%d/environ || true", p.watcher())), "0")
	p.sh("echo new > many/7")
	p.expectSeen()
}

func TestWatcherCountIsLimitedPerStore(t *testing.T) {
	first, firstPID := newWatchedRepo(t)
	another := func(name string) *project {
		first.sh(fmt.Sprintf("mkdir ../%s; cd ../%[1]s; seq 300 | xargs touch", name))
		p := first.in(filepath.Join(first.base, name))
		t.Cleanup(func() { p.belay("watch", "--stop") })
		return p
	}
	first.sh("touch -d '3 minutes ago' ../state/watchers/*")
	for i := range 15 {
		another(fmt.Sprint("other", i)).watch()
	}
	late := another("late")
	equal(t, "a welcome while all are in use", watch.Welcome(filepath.Join(first.base, "state"), late.dir), false)

	first.sh("touch -d '6 minutes ago' $(find ../state/watchers -mmin +2)")
	late.belay("checkpoint")
	waitUntilTrue(t, "the idle one gave way", func() bool { return hasEnded(firstPID) && late.watcher() != 0 })
	first.watch()
	equal(t, "the watchers after one was asked for", first.sh("ls ../state/watchers | grep -c watch"), "16")
}

func TestWatcherInheritsNoFileDescriptors(t *testing.T) {
	p, _ := newWatchedRepo(t)
	p.watch("--stop")
	self, _ := os.Executable()
	p.with(asBelay + "=1").sh(fmt.Sprintf("flock ../lock %q watch; flock -n ../lock true", self))
}

func TestWatcherFailureNeverYieldsStaleSnapshot(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	events, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
	for name, trouble := range map[string]func(p *project, pid int){
		"killed":  func(p *project, pid int) { signal(p.t, pid, syscall.SIGKILL) },
		"stopped": func(p *project, pid int) { signal(p.t, pid, syscall.SIGSTOP) },
		"its queue overflows": func(p *project, pid int) {
			signal(p.t, pid, syscall.SIGSTOP)
			for range min(events, 1<<16)/2 + 1 {
				_ = os.Rename(p.dir+"/a.txt", p.dir+"/away")
				_ = os.Rename(p.dir+"/away", p.dir+"/a.txt")
			}
			p.sh("echo unreported > src/c.txt")
			signal(p.t, pid, syscall.SIGCONT)
		},
		"its cache is deleted":       func(p *project, _ int) { p.sh("rm -r ../state/cache") },
		"an ignore rule comes":       func(p *project, _ int) { p.sh("echo new > src/new; echo new > .git/info/exclude") },
		"the store is deleted":       func(p *project, _ int) { p.sh("rm -r ../state") },
		"the database is replaced":   func(p *project, _ int) { p.sh("rm ../state/belay.db*") },
		"the workspace is made anew": func(p *project, _ int) { p.sh("cp -a . ../copy; rm -r ../project; mv ../copy ../project") },
	} {
		t.Run(name, func(t *testing.T) {
			p, pid := newWatchedRepo(t)
			defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
			p.belay("checkpoint")
			trouble(p, pid)
			p.sh("echo changed > b.txt")
			p.expectSeen()
			p.sh("echo again > src/c.txt")
			p.expectSeen()
			p.belay("check")
		})
	}
}

func TestWatcherExitsWhenWorkspaceOrStoreIsRemoved(t *testing.T) {
	t.Parallel()
	for _, directory := range []string{"project", "state"} {
		t.Run(directory, func(t *testing.T) {
			p, pid := newWatchedRepo(t)
			p.in(p.base).sh("rm -r " + directory)
			waitUntilTrue(t, "it ended", func() bool { return hasEnded(pid) })
			p.in(p.base).sh("mkdir -p project")
		})
	}
}

func TestWatcherIsReplacedByDifferentBuild(t *testing.T) {
	p, old := newWatchedRepo(t)
	self, _ := os.Executable()
	p.sh(fmt.Sprintf("cp %q ../other", self))
	other := p.with(asBelay + "=1")
	other.sh("echo new > a.txt; ../other checkpoint")
	waitUntilTrue(t, "the old one ended", func() bool { return hasEnded(old) })
	other.sh("../other watch")
	replaced := p.watcher()
	other.sh("cp ../other ../next; mv ../next ../other; ../other exec -- true")
	waitUntilTrue(t, "the one whose file was replaced ended", func() bool { return replaced != 0 && hasEnded(replaced) })
}

// A fault is injected only into the process that the test starts, so it tells who did the work.
func TestWatcherRunsCommandsOnlyForMatchingCallers(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	p, _ := newWatchedRepo(t)
	faulty := p.with(faultVar + "=full:store.commit:1")
	faulty.with("BELAY_SESSION=mine").in(filepath.Join(p.dir, "src")).belay("checkpoint")
	equal(t, "the caller's session", p.sh("git for-each-ref --format='%(refname)' refs/belay/checkpoints/mine"), "refs/belay/checkpoints/mine/1")
	equal(t, "the next caller's", p.report("checkpoint").Session, "manual")

	command := faulty.command("checkpoint")
	stricter := exec.Command("sh", append([]string{"-c", `umask 0177; exec "$@"`, "sh"}, command.Args...)...)
	stricter.Dir, stricter.Env = command.Dir, command.Env
	contains(t, "a caller with another umask", finish(t, stricter).stderr, "no space left")
}

func TestWatcherCommandUsesCallerTimeZone(t *testing.T) {
	p, _ := newWatchedRepo(t)
	for _, zone := range []string{"TZ=Asia/Tokyo", "TZ=America/Lima"} {
		active := func(p *project) string {
			return jsonOf[struct{ Session struct{ Active string } }](p.with(zone), "status").Session.Active
		}
		equal(t, "the time with "+zone, active(p), active(p.with("BELAY_WATCH=0")))
	}
}

func TestWatcherUsesCurrentRetentionSettings(t *testing.T) {
	p, pid := newWatchedRepo(t)
	p.sh("mkdir -p ../settings/belay; printf '[retention]\\nmax_gib = 1' > ../settings/belay/config.toml")
	status := jsonOf[struct{ Space struct{ Limit int64 } }](p.with("XDG_CONFIG_HOME="+p.base+"/settings"), "status")
	equal(t, "the limit", status.Space.Limit, 1<<30)
	waitUntilTrue(t, "it ended", func() bool { return hasEnded(pid) })
}

// Neither change touches the directory whose snapshot it changes.
func TestWatchedCheckpointTracksGitIndex(t *testing.T) {
	t.Parallel()
	for name, scripts := range map[string][2]string{
		"a dependency becomes tracked": {"mkdir src/node_modules; echo x > src/node_modules/x", "git add -f src/node_modules"},
		"a hidden ignore file comes": {
			"git config core.sparseCheckout true; mkdir src/vendor; echo x > src/vendor/x; echo vendor > ../rules",
			`git update-index --add --cacheinfo "100644,$(git hash-object -w ../rules),src/.gitignore"; git update-index --skip-worktree src/.gitignore`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newWatchedRepo(t)
			p.sh(scripts[0])
			for range 2 {
				p.belay("checkpoint")
			}
			before := p.skipped()
			p.sh(scripts[1])
			if after := p.skipped(); after == before || after != p.with("BELAY_WATCH=0").skipped() {
				t.Errorf("left out before: %s; after: %s", before, after)
			}
		})
	}
}

func (p *project) skipped() string {
	return fmt.Sprint(jsonOf[struct{ Skipped []struct{ Path string } }](p, "checkpoint"))
}

func TestWatcherDoesNoWorkWhenIdle(t *testing.T) {
	p, pid := newWatchedRepo(t)
	p.expectSeen()
	wakings := func() string { return p.sh(fmt.Sprintf("cat /proc/%d/task/*/status | grep ctxt_switches", pid)) }
	waitUntilTrue(t, "it slept for a second on end", func() bool {
		before := wakings()
		time.Sleep(time.Second)
		return wakings() == before
	})
}

// A second write to a mapped page leaves the file's stamp as it was.
func TestForkContentMatchesPointDespiteStaleFileStat(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	file := succeeds(os.OpenFile(filepath.Join(p.dir, "a.txt"), os.O_RDWR, 0))(t)
	defer file.Close()
	data := succeeds(syscall.Mmap(int(file.Fd()), 0, 1, syscall.PROT_WRITE|syscall.PROT_READ, syscall.MAP_SHARED))(t)
	defer func() { _ = syscall.Munmap(data) }()
	data[0] = '1'
	time.Sleep(50 * time.Millisecond)
	p.belay("checkpoint")
	data[0] = '2'
	equal(t, "the fork's file", p.forkedAs("f", "1").read("a.txt"), "1\n")
}
