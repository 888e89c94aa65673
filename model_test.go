//go:build unix

package belay_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/watch"
)

var (
	modelSequences = flag.Int("model.sequences", 100, "how many random sequences TestAgainstModel runs")
	modelSeed      = flag.Uint64("model.seed", 1, "the seed of TestAgainstModel's first sequence; each next one adds 1")
)

// TestAgainstModel does random things to a real store and real directories, and the same to a model in memory.
// After each, the files, the head and the conversation must agree, and so must every refusal. For a long run:
//
//	go test -run TestAgainstModel -v -timeout 1h . -model.sequences 10000
func TestAgainstModel(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if testing.Short() {
		t.Skip("skipped under -short")
	}
	actionCounts := map[string]int{}
	for i := range uint64(*modelSequences) {
		seed := *modelSeed + i
		passed := t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{t: t, ctx: t.Context(), seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), actionCounts: actionCounts, git: seed%20 == 0}
			m.runSequence(filepath.Join(base, fmt.Sprint(seed)))
		})
		if !passed {
			return
		}
	}
	for _, what := range slices.Sorted(maps.Keys(actionCounts)) {
		t.Logf("%7d %s", actionCounts[what], what)
	}
}

// model is one sequence.
type model struct {
	t            *testing.T
	ctx          context.Context
	seed         uint64
	rand         *rand.Rand
	actionCounts map[string]int
	actionLog    []string
	// clock gives every value and every moment a number of its own.
	clock int

	store       *belay.Store
	keep        belay.Keep
	git, pruned bool
	directories []*modelDirectory
	watching    context.Context
	watchers    sync.WaitGroup
}

type modelDirectory struct {
	*belay.Workspace
	// captured is the files as of the last capture.
	files, captured modelTree
	sessions        []*modelSession
	operations      []*modelOperation
	// origin and base are set for a fork's directory.
	origin *modelDirectory
	base   modelTree
}

type modelSession struct {
	*belay.Session
	modelPosition
	directory *modelDirectory
	// agent is false for a session that only takes checkpoints.
	agent  bool
	points []*modelPoint
	active int
}

type modelPosition struct {
	head      *modelPoint
	changeSet *modelChangeSet
}

type modelPoint struct {
	name      string
	turn      int
	parent    *modelPoint
	files     modelTree
	changeSet *modelChangeSet
	messages  []string
}

func (p *modelPoint) awaitsTool() bool { return p != nil && strings.HasSuffix(p.name, "a") }

// modelChangeSet is the end of a list of a session's own changes.
type modelChangeSet struct {
	previous *modelChangeSet
	edits    []modelEdit
	carried  bool
}

func (m *model) runSequence(dir string) {
	const length = 20
	var stopWatching func()
	m.watching, stopWatching = context.WithCancel(m.ctx)
	m.setUp(dir)
	actions := []func(*modelDirectory){
		m.editAsUser, m.editAsUser, m.editAsUser, m.recordTurn, m.recordTurn, m.recordTurn, m.recordTurn,
		m.restore, m.rewind, m.rewind, m.rewind, m.revert, m.undo, m.undo, m.fork, m.pick, m.pick, m.runGC,
	}
	m.recordTurn(m.directories[0])
	for range length {
		chooseOne(m, actions)(chooseOne(m, m.directories))
		m.compareFiles()
	}
	m.runGC(nil)
	report, err := m.store.Check(m.ctx)
	m.requireNoError(err)
	if len(report.Problems) > 0 {
		m.fail("Check reports %q", report.Problems)
	}
	for i := 0; m.git && i < len(m.directories); i++ {
		m.runGit(m.directories[i], "", "fsck", "--no-dangling")
	}
	stopWatching()
	m.watchers.Wait()
	m.requireNoError(os.RemoveAll(dir))
}

func (m *model) setUp(dir string) {
	var err error
	m.keep = chooseOne(m, []belay.Keep{belay.KeepAll, belay.KeepAll, belay.KeepTurns, belay.KeepLatest})
	m.store = openStore(m.t, filepath.Join(dir, "state"), belay.Options{
		Retention: belay.Retention{Keep: m.keep},
		Warn:      func(message string) { m.t.Errorf("seed %d: warning: %s", m.seed, message) },
	})
	m.requireNoError(os.Mkdir(filepath.Join(dir, "project"), 0o755))
	f := &modelDirectory{files: modelTree{}}
	f.Workspace, err = m.store.Workspace(m.ctx, filepath.Join(dir, "project"))
	m.requireNoError(err)
	if m.seed%2 == 1 || m.seed%40 == 0 {
		m.startWatcher(f)
	}
	m.directories = append(m.directories, f)
	for range 6 {
		m.changePath(f, chooseOne(m, modelPaths))
	}
	if m.git {
		m.runGit(f, "", "init", "-q", "--template=", "-b", "main")
		m.runGit(f, "", "add", "-A")
		m.runGit(f, "", "commit", "-q", "--allow-empty", "-m", "first")
	}
	for _, name := range []string{"one", "two", "manual"} {
		session, err := f.OpenSession(m.ctx, name)
		m.requireNoError(err)
		f.sessions = append(f.sessions, &modelSession{Session: session, directory: f, agent: name != "manual"})
	}
}

// startWatcher gives the directory a watcher until the store is closed, on a platform that has them.
func (m *model) startWatcher(f *modelDirectory) {
	started := make(chan struct{})
	m.watchers.Go(func() {
		if err := f.Watch(m.watching, func() { close(started) }); errors.Is(err, watch.ErrUnwatchable) {
			close(started)
		} else if err != nil && m.watching.Err() == nil {
			m.t.Errorf("seed %d: watch: %v", m.seed, err)
		}
	})
	<-started
}

func chooseOne[T any](m *model, choices []T) T { return choices[m.rand.IntN(len(choices))] }

func (m *model) oneIn(n int) bool { return m.rand.IntN(n) == 0 }

func (m *model) advanceClock() int {
	m.clock++
	return m.clock
}

// logAction adds to the actionLog that a failure prints, and counts the action.
func (m *model) logAction(action string, details ...any) {
	m.actionCounts[action]++
	m.actionLog = append(m.actionLog, fmt.Sprintln(action, details))
}

func (m *model) fail(format string, args ...any) {
	m.t.Helper()
	m.t.Fatalf("-model.seed %d -model.sequences 1: %s\n%s", m.seed, fmt.Sprintf(format, args...), strings.Join(m.actionLog, ""))
}

func (m *model) requireNoError(err error) {
	m.t.Helper()
	if err != nil {
		m.fail("%v", err)
	}
}

func (m *model) compareFiles() {
	for _, f := range m.directories {
		actual, err := readModelTree(f.Dir())
		m.requireNoError(err)
		if !maps.Equal(actual, f.files) {
			m.fail("%s differs from the model (path, expected, actual): %v", f.Dir(), f.files.listEditsTo(actual))
		}
	}
}

func (m *model) compareConversation(s *modelSession) {
	head, err := s.Head(m.ctx)
	m.requireNoError(err)
	messages, err := s.directory.Conversation(m.ctx, head)
	same := slices.EqualFunc(messages, s.head.messages, func(got []byte, expected string) bool { return string(got) == expected })
	m.requireNoError(err)
	if head.ID != s.head.name || !same {
		m.fail("the head is %s with %q, expected %s with %q", head.ID, messages, s.head.name, s.head.messages)
	}
}

var modelPaths = []string{"a", "a", "b", "b", "c", "d", "d/x", "d/x", "d/y", "d/e", "d/e/z"}

// changePath does something to a path, and whatever that takes to the directories above it and the files below.
func (m *model) changePath(f *modelDirectory, name string) {
	node := f.files[name]
	switch roll := m.rand.IntN(12); {
	case roll < 7 && node.kind == modelFile:
		node.slots[m.rand.IntN(len(node.slots))] = m.advanceClock()
	case roll < 7:
		node = modelNode{modelFile, 0o644, [3]int{m.advanceClock(), m.advanceClock(), m.advanceClock()}}
	case roll < 9:
		node = modelNode{}
	case roll == 9 && node.kind == modelFile:
		node.perm ^= chooseOne(m, []fs.FileMode{0o111, 0o044})
	case roll == 10:
		node = modelNode{kind: modelLink, slots: [3]int{m.advanceClock()}}
	default:
		node = modelNode{kind: modelDir, perm: chooseOne(m, []fs.FileMode{0o755, 0o700})}
	}
	nodes := map[string]modelNode{name: node}
	for other := range f.files {
		if other != name && isBelow(name, other) && node.kind != modelDir {
			nodes[other] = modelNode{}
		}
	}
	for dir := path.Dir(name); dir != "." && node.kind != modelAbsent; dir = path.Dir(dir) {
		if f.files[dir].hasContent() {
			nodes[dir] = modelNode{kind: modelDir, perm: 0o755}
		}
	}
	next, _ := f.files.replaceNodes(nodes)
	m.logAction("file operation", f.files.listEditsTo(next))
	m.requireNoError(writeEdits(f.Dir(), f.files.listEditsTo(next)))
	f.files = next
}

func (m *model) editAsUser(f *modelDirectory) {
	m.logAction("edit outside any tool", f.Dir())
	m.changePath(f, chooseOne(m, modelPaths))
	m.runRandomGitCommand(f)
}

func (m *model) runGit(f *modelDirectory, input string, args ...string) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Stdin = f.Dir(), strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		m.fail("git %q: %v: %s", args, err, out)
	}
}

func (m *model) runRandomGitCommand(f *modelDirectory) {
	if !m.git || m.oneIn(3) {
		return
	}
	action := chooseOne(m, []string{"add", "add", "commit", "commit", "pull", "pull", "branch", "prune"})
	m.logAction("git " + action)
	switch name := fmt.Sprint("new", m.advanceClock()); action {
	case "add":
		m.runGit(f, "", "add", "-A")
	case "commit":
		m.runGit(f, "", "commit", "-q", "--allow-empty", "-m", name)
	case "branch":
		m.runGit(f, "", "checkout", "-q", "-b", name)
	case "prune":
		m.runGit(f, "", "prune", "--expire=now")
	case "pull":
		m.pull(f, name)
	}
}

// pull merges a commit that adds a file. Whoever runs it, the file is nobody's own.
func (m *model) pull(f *modelDirectory, name string) {
	node := modelNode{modelFile, 0o644, [3]int{m.advanceClock()}}
	m.runGit(f, fmt.Sprintf("commit refs/upstream\ncommitter a <a@localhost> 1 +0000\ndata 0\nfrom HEAD^0\nM 644 inline %s\ndata %d\n%s\n",
		name, len(node.formatText()), node.formatText()), "fast-import", "--quiet", "--force")
	m.runGit(f, "", "merge", "-q", "--ff-only", "refs/upstream")
	m.requireNoError(os.Chmod(filepath.Join(f.Dir(), name), node.perm))
	f.files, _ = f.files.replaceNodes(map[string]modelNode{name: node})
	f.captured, _ = f.captured.replaceNodes(map[string]modelNode{name: node})
}

// capture gives the changes since the last one to the session whose tool claims them,
// or else to the last active session that stands at a manual checkpoint.
func (f *modelDirectory) capture(tool *modelSession, claims func(modelEdit) bool) {
	var manual *modelSession
	for _, s := range f.sessions {
		if !s.agent && s.head != nil && (manual == nil || s.active > manual.active) {
			manual = s
		}
	}
	owned := map[*modelSession][]modelEdit{}
	for _, edit := range f.captured.listEditsTo(f.files) {
		if tool != nil && claims(edit) {
			owned[tool] = append(owned[tool], edit)
		} else if manual != nil {
			owned[manual] = append(owned[manual], edit)
		}
	}
	for s, edits := range owned {
		s.changeSet = &modelChangeSet{previous: s.changeSet, edits: edits}
	}
	f.captured = f.files
}

// addPoint notes the point that the session has just taken, with the messages that were added before it.
func (m *model) addPoint(s *modelSession, messages ...string) {
	s.directory.capture(nil, nil)
	head, err := s.Head(m.ctx)
	m.requireNoError(err)
	if s.head != nil {
		messages = slices.Concat(s.head.messages, messages)
	}
	s.head, s.active = &modelPoint{head.ID, head.Turn, s.head, s.directory.files, s.changeSet, messages}, m.advanceClock()
	s.points = append(s.points, s.head)
}

func (m *model) recordTurn(f *modelDirectory) {
	s := chooseOne(m, f.sessions)
	if !s.agent {
		m.logAction("checkpoint", s.Name())
		_, err := s.Checkpoint(m.ctx, "")
		m.requireNoError(err)
		m.addPoint(s)
		m.changePath(f, chooseOne(m, modelPaths))
		return
	}
	m.logAction("turn", s.Name())
	rec, err := s.Record(m.ctx, belay.RecordOptions{Agent: "model"})
	m.requireNoError(err)
	if s.head.awaitsTool() {
		m.requireNoError(rec.EndTool(m.ctx, "call", belay.Outcome{Message: []byte("not run")}))
		m.addPoint(s, "not run")
	}
	prompt := fmt.Sprint("prompt ", m.advanceClock())
	_, err = rec.BeginTurn(m.ctx, belay.Prompt{Text: prompt}, []byte(prompt))
	m.requireNoError(err)
	m.addPoint(s)
	m.recordStep(s, rec, prompt)
	if m.oneIn(3) {
		m.recordStep(s, rec)
	}
	m.requireNoError(rec.Close())
	m.compareConversation(s)
}

// recordStep runs one tool: a shell command, or one that names its file while somebody else changes another.
func (m *model) recordStep(s *modelSession, rec *belay.Recorder, messages ...string) {
	f, reply := s.directory, fmt.Sprint("reply ", m.advanceClock())
	_, err := rec.RecordReply(m.ctx, belay.Reply{Message: []byte(reply), Calls: []belay.Call{{ID: "call", Tool: "tool"}}})
	m.requireNoError(err)
	m.addPoint(s, append(messages, reply)...)
	var intent belay.Intent
	name := chooseOne(m, modelPaths)
	if m.oneIn(2) {
		intent.Paths = []string{name}
	}
	m.logAction("tool", s.head.name, intent.Paths)
	m.requireNoError(beginModelTool(m.ctx, rec, intent))
	m.changePath(f, name)
	if m.oneIn(2) {
		m.changePath(f, chooseOne(m, modelPaths))
		m.runRandomGitCommand(f)
	}
	m.requireNoError(rec.EndTool(m.ctx, "call", belay.Outcome{Message: []byte("done")}))
	f.capture(s, func(edit modelEdit) bool {
		makesDirectory := edit.from.kind == modelAbsent && edit.to.kind == modelDir && isBelow(edit.path, name)
		return intent.Paths == nil || isBelow(name, edit.path) || makesDirectory
	})
	m.addPoint(s, "done")
}

func beginModelTool(ctx context.Context, rec *belay.Recorder, intent belay.Intent) error {
	_, err := rec.BeginTool(ctx, "call", intent)
	return err
}

func (m *model) runGC(*modelDirectory) {
	m.logAction("gc", m.keep)
	report, err := m.store.GC(m.ctx)
	m.requireNoError(err)
	m.pruned = true
	if report.Points > 0 && m.keep == belay.KeepAll {
		m.fail("gc dropped %d snapshots", report.Points)
	}
}
