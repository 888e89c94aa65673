//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

var randomKills = flag.Int("crash.kills", 4, "how many processes TestKillAtRandomMoments kills")

// crashCase is a command whose every write is made to fail in turn.
type crashCase struct {
	name, line string
	// prepare, if set, follows a turn that does crashDamage.
	prepare func(*project)
	// undoable says that belay undo must lead from the new state to the old.
	undoable bool
}

// crashDamage takes every kind of step: it edits, adds and deletes, swaps files with directories, and stages.
const crashDamage = `echo edit >> a.txt; git add a.txt; rm b.txt; mkdir b.txt; echo in > b.txt/in; rm -r src; ln -s a.txt src`

var crashCases = []crashCase{
	{name: "capture", line: "checkpoint --session s", prepare: func(p *project) { p.sh("echo new > new.txt") }},
	{name: "restore", line: "restore s/1", undoable: true},
	{name: "rewind", line: "rewind s/1", undoable: true},
	{name: "undo", line: "undo", prepare: func(p *project) { p.belay("rewind", "s/1") }},
	{name: "pick", line: "pick f", undoable: true, prepare: func(p *project) { p.forkedAs("f", "s").sh("echo f > a.txt; rm -r b.txt; echo f > new") }},
	{name: "fork", line: "fork s/1 --name f"},
	{name: "gc", line: "gc", prepare: func(p *project) {
		p.letDaysPass(40)
		p.shellTurn("t", "echo later > a.txt")
	}},
	{name: "forget", line: "forget s"},
	{name: "forget-fork", line: "forget f", prepare: func(p *project) { p.forkedAs("f", "s/1") }},
	{name: "forget-path", line: "forget --path a.txt"},
}

// crashSite is a prepared project that can be put back again and again.
type crashSite struct {
	*project
	crashCase
	copy     string
	old, new string
	// outcomes counts the runs by whether they left the old state.
	outcomes map[bool]int
}

func newCrashSite(t *testing.T, c crashCase) *crashSite {
	t.Helper()
	s := &crashSite{project: newRepo(t), crashCase: c, copy: t.TempDir(), outcomes: map[bool]int{}}
	s.sh("rm -rf .git/hooks")
	s.shellTurn("s", crashDamage)
	if c.prepare != nil {
		c.prepare(s.project)
	}
	s.old = s.state()
	s.in(s.base).sh("cp -pPR project state " + s.copy)
	s.belay(s.args()...)
	s.new = s.state()
	return s
}

func (s *crashSite) args() []string { return strings.Fields(s.line) }

func (s *crashSite) reset() {
	s.in(s.base).sh(fmt.Sprintf("rm -rf project state; cp -pPR %s/project %[1]s/state .", s.copy))
}

// state runs the next command, and then describes the sessions and the files of the project and its forks.
func (s *crashSite) state() string {
	s.t.Helper()
	parts := []any{slices.Sorted(slices.Values(s.sessionHeads())), s.tree()}
	forks, _ := filepath.Glob(filepath.Join(s.base, "state", "forks", "*"))
	for _, fork := range forks {
		parts = append(parts, s.in(fork).tree(), s.in(fork).sh("git status --short"))
	}
	return fmt.Sprintln(parts...) + s.sh("git ls-files --stage")
}

// expectWhole checks what a run of the command has left, however that ended.
func (s *crashSite) expectWhole(what string, r result) {
	s.t.Helper()
	state := s.state()
	if strings.Contains(r.stderr, "what is staged is not") { // It has said so, as it does when git has the index locked.
		files, _, _ := strings.Cut(s.new, "\n")
		contains(s.t, what, state, files)
	} else if state != s.new && (state != s.old || r.code == 0) {
		s.t.Fatalf("%s: after %v\nthe state is\n%s\nwhere the old is\n%s\nand the new\n%s", what, r, state, s.old, s.new)
	}
	if r.code == -1 {
		s.expectToGoOn(what, state)
	}
	if s.expectNoDamage(); s.t.Failed() {
		s.t.Fatalf("%s: after %v", what, r)
	}
	s.outcomes[state == s.old]++
}

// expectToGoOn checks that nothing, such as a lock, keeps the command from being run again or undone.
func (s *crashSite) expectToGoOn(what, state string) {
	s.t.Helper()
	s.belay("check")
	switch {
	case state == s.old:
		s.belay(s.args()...)
		equal(s.t, what+", then run again", s.state(), s.new)
	case s.undoable:
		s.belay("undo")
		equal(s.t, what+", then undone", s.state(), s.old)
	case s.name == "capture": // It is the next capture that clears what one has left in the repository.
		s.belay(s.args()...)
	}
}

func TestFaultAtEveryWrite(t *testing.T) {
	skipIfShort(t)
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	for _, c := range crashCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newCrashSite(t, c)
			fail := func(action string, n int) (string, result) {
				s.reset()
				fault := fmt.Sprintf("%s::%d", action, n)
				return fault, s.with(faultVar + "=" + fault).try(s.args()...)
			}
			for n := 1; ; n++ {
				what, killed := fail("kill", n)
				if killed.code != -1 {
					equal(t, "the exit code with no fault", killed.code, 0)
					equal(t, "whether it has several writes", n > 3, true)
					t.Logf("%d writes", n-1)
					return
				}
				s.expectWhole(what, killed)
				for action, cause := range map[string]string{"full": "no space left", "denied": "permission denied"} {
					what, failed := fail(action, n)
					if s.expectWhole(what, failed); failed.code != 0 {
						equal(t, what+": the exit code", failed.code, 1)
						contains(t, what, failed.stderr, cause)
					}
				}
			}
		})
	}
}

// TestKillAtRandomMoments also reaches the moments between the named writes. For a long run:
//
//	go test -run TestKillAtRandomMoments -v ./test/e2e -crash.kills 1000
func TestKillAtRandomMoments(t *testing.T) {
	skipIfShort(t)
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	for i, c := range crashCases {
		kills := (*randomKills + len(crashCases) - 1 - i) / len(crashCases)
		if kills == 0 {
			return
		}
		t.Run(c.name, func(t *testing.T) {
			s, random := newCrashSite(t, c), rand.New(rand.NewPCG(1, uint64(i)))
			for span := 200 * time.Millisecond; s.outcomes[false]+s.outcomes[true] < kills; {
				s.reset()
				delay := time.Duration(random.Float64() * float64(span))
				if took, killed := s.killAfter(delay); !killed {
					span = took
					continue
				}
				s.expectWhole(fmt.Sprint("killed after ", delay), result{code: -1})
				span += span / 20 // One quick run must not keep the kills from a slower one's end.
			}
			t.Logf("%d kills left the old state and %d the new", s.outcomes[true], s.outcomes[false])
		})
	}
}

// killAfter kills the command if it runs for that long, and waits for any git process that it leaves.
func (s *crashSite) killAfter(delay time.Duration) (took time.Duration, killed bool) {
	s.t.Helper()
	alive, inherited, err := os.Pipe()
	succeeds(0, err)(s.t)
	defer alive.Close()
	cmd := s.command(s.args()...)
	cmd.ExtraFiles = []*os.File{inherited}
	succeeds(0, cmd.Start())(s.t)
	began := time.Now()
	_ = inherited.Close()
	timer := time.AfterFunc(delay, func() { _ = cmd.Process.Kill() })
	defer timer.Stop()
	succeeds(io.Copy(io.Discard, alive))(s.t)
	if err := cmd.Wait(); err != nil && cmd.ProcessState.ExitCode() != -1 {
		s.t.Fatal(err)
	}
	return time.Since(began), cmd.ProcessState.ExitCode() == -1
}
