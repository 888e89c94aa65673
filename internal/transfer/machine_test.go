package transfer_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/testutil"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/transfer"
	"github.com/belay/belay/internal/workspace"
)

func TestMain(m *testing.M) { os.Exit(testutil.Main(m)) }

// fileSet maps paths to file contents.
type fileSet = map[string]string

// machine is a store with one workspace: a repository on a laptop, or the roaming workspace on a fleet.
type machine struct {
	*testing.T
	*belay.Workspace
	ctx   context.Context
	store *belay.Store
	// engine is the same workspace, opened through a second connection to the store.
	engine *workspace.Workspace
}

func (m machine) requireNoError(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m machine) requireError(err, kind error, text string) {
	m.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		m.Fatalf("got error %v, expected %v with %q", err, kind, text)
	}
}

// newMachine opens a new store twice. Under the build tag integration, the store is on PostgreSQL.
func newMachine(t *testing.T) (machine, *workspace.Store) {
	m, dir := machine{T: t, ctx: t.Context()}, t.TempDir()
	var db *store.DB
	var err error
	if testutil.OnPostgres {
		database := testutil.Database(t)
		m.store, err = belay.OpenDB(m.ctx, database, dir, belay.Options{})
		m.requireNoError(err)
		db, err = store.Use(m.ctx, database, dir)
	} else {
		m.store, err = belay.Open(m.ctx, dir, belay.Options{})
		m.requireNoError(err)
		db, err = store.Open(m.ctx, dir)
	}
	m.requireNoError(err)
	engineStore := workspace.NewStore(db, m.store.Dir(), workspace.Options{})
	t.Cleanup(func() {
		if report, err := m.store.Check(context.Background()); err != nil || len(report.Problems) > 0 {
			t.Errorf("check: %v %v", report.Problems, err)
		}
		_ = engineStore.Close()
		_ = m.store.Close()
	})
	return m, engineStore
}

func newFleet(t *testing.T) machine {
	m, engineStore := newMachine(t)
	m.Workspace, m.engine = m.store.Roaming(), engineStore.Roaming()
	return m
}

// newLaptop returns a machine with a repository in which all of the files that git does not ignore are committed.
func newLaptop(t *testing.T, files fileSet) machine {
	m, engineStore := newMachine(t)
	dir := t.TempDir()
	m.writeFiles(dir, files)
	m.runGit(dir, "init", "-q", "-b", "main")
	m.runGit(dir, "add", ".")
	m.runGit(dir, "commit", "-q", "--allow-empty", "-m", "start")
	var err error
	m.Workspace, err = m.store.Workspace(m.ctx, dir)
	m.requireNoError(err)
	m.engine, err = engineStore.OpenWorkspace(m.ctx, dir)
	m.requireNoError(err)
	return m
}

func (m machine) runGit(dir string, args ...string) string {
	m.Helper()
	git := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
	// With a fixed date, two laptops that start with the same files start at the same commit.
	git.Env = append(os.Environ(), "GIT_AUTHOR_DATE=1700000000 +0000", "GIT_COMMITTER_DATE=1700000000 +0000")
	out, err := git.CombinedOutput()
	if err != nil {
		m.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// writeFiles deletes the files whose text is empty.
func (m machine) writeFiles(dir string, files fileSet) {
	for name, text := range files {
		if path := filepath.Join(dir, name); text == "" {
			m.requireNoError(os.Remove(path))
		} else {
			m.requireNoError(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)))
		}
	}
}

func (m machine) requireFiles(dir string, expected fileSet) {
	m.Helper()
	files := map[string]string{}
	m.requireNoError(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".git" {
			return fs.SkipDir
		} else if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(data)
		return err
	}))
	if !maps.Equal(files, expected) {
		m.Fatalf("the directory contains %.100q, expected %.100q", files, expected)
	}
}

func (m machine) serveRequest(ctx context.Context, verb string, request []byte) ([]byte, error) {
	if m.engine.IsRoaming() {
		return m.store.Answer(ctx, verb, request, nil)
	}
	return transfer.ServeWorkspace(ctx, m.engine, verb, request)
}

func (m machine) openSession(name string) *belay.Session {
	m.Helper()
	session, err := m.OpenSession(m.ctx, name)
	m.requireNoError(err)
	return session
}

func (m machine) pushSession(destination machine, name string, opts belay.TransferOptions) belay.Transfer {
	m.Helper()
	done, err := m.openSession(name).Push(m.ctx, destination.serveRequest, opts)
	m.requireNoError(err)
	return done
}

func (m machine) pullSession(source machine, name string, opts belay.TransferOptions) belay.Transfer {
	m.Helper()
	done, err := m.Pull(m.ctx, source.serveRequest, name, opts)
	m.requireNoError(err)
	return done
}

func (m machine) openRecorder(session *belay.Session, opts belay.RecordOptions) (*belay.Recorder, error) {
	if m.engine.IsRoaming() {
		return session.TakeOver(m.ctx, opts)
	}
	return session.Record(m.ctx, opts)
}

// beginCall begins a turn, from the queue if it has a prompt, whose one call has the intent.
func (m machine) beginCall(name string, intent belay.Intent) (*belay.Recorder, error) {
	m.Helper()
	r, err := m.openRecorder(m.openSession(name), belay.RecordOptions{Agent: "test", Holder: "a test"})
	m.requireNoError(err)
	if m.engine.IsRoaming() {
		_, err = r.CheckOut(m.ctx, belay.Checkout{Dir: filepath.Join(m.TempDir(), "work")})
		m.requireNoError(err)
	}
	prompt, _, err := r.NextPrompt(m.ctx)
	m.requireNoError(err)
	_, err = r.BeginTurn(m.ctx, prompt, []byte("prompt "+prompt.Text))
	m.requireNoError(err)
	_, err = r.RecordReply(m.ctx, belay.Reply{Message: []byte("reply"), Calls: []belay.Call{{ID: "c", Tool: "tool", Input: "{}"}}})
	m.requireNoError(err)
	_, err = r.BeginTool(m.ctx, "c", intent)
	return r, err
}

func (m machine) endTurn(r *belay.Recorder, outcome belay.Outcome) {
	m.Helper()
	outcome.Message = []byte("result")
	m.requireNoError(r.EndTool(m.ctx, "c", outcome))
	_, err := r.RecordReply(m.ctx, belay.Reply{Message: []byte("done")})
	m.requireNoError(errors.Join(err, r.Close()))
}

// recordTurn records a turn that writes the files.
func (m machine) recordTurn(name string, files fileSet) {
	m.Helper()
	r, err := m.beginCall(name, belay.Intent{Class: belay.ClassWorkspace})
	m.requireNoError(err)
	m.writeFiles(r.Workspace().Dir(), files)
	m.endTurn(r, belay.Outcome{})
}

// recordEffect records a turn with an external call, and returns its hold, if any.
func (m machine) recordEffect(name, target string) *belay.Hold {
	m.Helper()
	r, err := m.beginCall(name, belay.Intent{Class: belay.ClassExternal, Targets: []string{target}})
	hold, isHeld := errors.AsType[*belay.Hold](err)
	if !isHeld {
		m.requireNoError(err)
	}
	m.endTurn(r, belay.Outcome{Held: hold})
	return hold
}

func (m machine) enqueuePrompts(name string, texts ...string) {
	for _, text := range texts {
		_, err := m.openSession(name).Enqueue(m.ctx, belay.Prompt{Text: text})
		m.requireNoError(err)
	}
}

func (m machine) requireQueue(expected string) {
	m.Helper()
	queue, err := m.openSession("fix").Queue(m.ctx)
	m.requireNoError(err)
	var texts []string
	for _, prompt := range queue.Prompts {
		texts = append(texts, prompt.Text)
	}
	if got := strings.Join(texts, " "); got != expected {
		m.Fatalf("the queue is %q, expected %q", got, expected)
	}
}

// canRun reports whether the machine has the session and can write to it.
func (m machine) canRun(name string) bool {
	m.Helper()
	session, err := m.Session(m.ctx, name)
	if errors.Is(err, belay.ErrNotFound) {
		return false
	}
	r, err := m.openRecorder(session, belay.RecordOptions{})
	if errors.Is(err, belay.ErrRefused) {
		return false
	}
	m.requireNoError(errors.Join(err, r.Close()))
	return true
}

func (m machine) hasObject(content string) bool {
	batch := m.engine.Store.DB.NewBatch(m.ctx)
	defer batch.Close()
	isStored, err := batch.Has(object.Sum([]byte(content)))
	m.requireNoError(err)
	return isStored
}

func (m machine) findPoint(name string) belay.Point {
	m.Helper()
	point, err := m.Point(m.ctx, name)
	m.requireNoError(err)
	return point
}

// loadRow returns the row of the named session.
func (m machine) loadRow(name string) timeline.Session {
	m.Helper()
	row, err := m.engine.Autocommit(m.ctx).SessionNamed(m.engine.Namespace, name)
	m.requireNoError(err)
	return row
}

// loadFirstPoint returns the row of the named session's first point.
func (m machine) loadFirstPoint(name string) timeline.Point {
	m.Helper()
	points, err := m.engine.Autocommit(m.ctx).Points(m.loadRow(name).ID)
	m.requireNoError(err)
	return points[0]
}

func listPaths(notes []belay.PathNote) (paths []string) {
	for _, note := range notes {
		paths = append(paths, note.Path)
	}
	return paths
}

func (m machine) runGC() {
	_, err := m.store.GC(m.ctx)
	m.requireNoError(err)
}
