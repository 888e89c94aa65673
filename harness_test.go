package belay_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/testutil"
)

func TestMain(c *testing.M) { os.Exit(testutil.Main(c)) }

// openStore opens an empty store for the length of the test: on PostgreSQL under the build tag integration.
func openStore(t *testing.T, dir string, opts belay.Options) *belay.Store {
	t.Helper()
	if testutil.OnPostgres {
		return mustGet(belay.OpenDB(t.Context(), testutil.Database(t), dir, opts))(t)
	}
	store := mustGet(belay.Open(t.Context(), dir, opts))(t)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// harness is a session with its recorder, in a store and a directory of its own.
type harness struct {
	*belay.Recorder
	t     *testing.T
	store *belay.Store
}

// mustGet returns a function that fails the test on an error, and otherwise returns value.
func mustGet[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newHarness(t *testing.T) harness {
	store := openStore(t, t.TempDir(), belay.Options{})
	return newHarnessIn(t, store, mustGet(store.Workspace(t.Context(), t.TempDir()))(t))
}

func newHarnessIn(t *testing.T, store *belay.Store, workspace *belay.Workspace) harness {
	session := mustGet(workspace.OpenSession(t.Context(), "s"))(t)
	h := harness{mustGet(session.Record(t.Context(), belay.RecordOptions{Agent: "test"}))(t), t, store}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func (h harness) requireError(err, expected error) {
	h.t.Helper()
	if !errors.Is(err, expected) {
		h.t.Fatalf("got the error %v, expected %v", err, expected)
	}
}

func (h harness) recordTurn(calls ...belay.Call) {
	h.t.Helper()
	mustGet(h.BeginTurn(h.t.Context(), belay.Prompt{Text: "prompt"}, []byte("prompt")))(h.t)
	mustGet(h.RecordReply(h.t.Context(), belay.Reply{Message: []byte("reply"), Calls: calls}))(h.t)
}

// restartWriter simulates a kill and the next process.
func (h harness) restartWriter() harness {
	h.requireError(h.Close(), nil)
	return newHarnessIn(h.t, h.store, h.Workspace())
}

// openSharedStore always uses SQLite, so that two stores in one state directory have the same database.
func openSharedStore(t *testing.T, stateDir string, opts belay.Options) *belay.Store {
	t.Helper()
	store := mustGet(belay.Open(t.Context(), stateDir, opts))(t)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// requireUnlocked fails unless another store can capture the workspace, which needs its lock.
func requireUnlocked(t *testing.T, stateDir, dir string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	workspace := mustGet(openSharedStore(t, stateDir, belay.Options{}).Workspace(ctx, dir))(t)
	session := mustGet(workspace.OpenSession(ctx, "other"))(t)
	if _, err := session.Checkpoint(ctx, ""); err != nil {
		t.Errorf("capture during a callback: %v", err)
	}
}

func getError[T any](_ T, err error) error { return err }

// cluster is one database, with the roaming session s, for any number of stores that share no directory.
type cluster struct {
	t  *testing.T
	db *sql.DB
}

func newCluster(t *testing.T) cluster {
	c := cluster{t, testutil.Database(t)}
	files := []belay.File{{Path: "src/a.txt", Data: []byte("a\n")}, {Path: ".gitignore", Data: []byte("node_modules\n")}}
	mustGet(c.openMachine().StartRoaming(t.Context(), belay.RoamingOptions{Name: "s", Agent: "test", Files: files}))(t)
	return c
}

func (c cluster) openMachine() *belay.Store {
	return mustGet(belay.OpenDB(c.t.Context(), c.db, c.t.TempDir(), belay.Options{Retention: belay.Retention{Keep: belay.KeepLatest}}))(c.t)
}

func (c cluster) findSession(name string) *belay.Session {
	return mustGet(c.openMachine().Roaming().Session(c.t.Context(), name))(c.t)
}

// takeOver moves a session to a new machine, or to the directory of an earlier checkout.
func (c cluster) takeOver(name string, checkout belay.Checkout) (harness, belay.Checkout) {
	if checkout.Dir == "" {
		checkout.Dir = filepath.Join(c.t.TempDir(), "work")
	}
	h := harness{Recorder: mustGet(c.findSession(name).TakeOver(c.t.Context(), belay.RecordOptions{}))(c.t), t: c.t}
	c.t.Cleanup(func() { _ = h.Close() })
	return h, mustGet(h.CheckOut(c.t.Context(), checkout))(c.t)
}

func (h harness) runShell(command string) string {
	h.t.Helper()
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = h.Workspace().Dir()
	return string(mustGet(cmd.CombinedOutput())(h.t))
}

// recordCommand records a whole turn that runs one command.
func (h harness) recordCommand(command string) {
	h.t.Helper()
	h.recordTurn(belay.Call{ID: "1", Tool: "bash"})
	mustGet(h.BeginTool(h.t.Context(), "1", belay.Intent{}))(h.t)
	h.runShell(command)
	h.requireError(h.EndTool(h.t.Context(), "1", belay.Outcome{Message: []byte("ok")}), nil)
	mustGet(h.RecordReply(h.t.Context(), belay.Reply{Message: []byte("done")}))(h.t)
}

func (h harness) requireOutput(command, expected string) {
	h.t.Helper()
	if out := h.runShell(command); out != expected {
		h.t.Fatalf("%s printed %q, expected %q", command, out, expected)
	}
}
