package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/store"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func writeFile(t *testing.T, w *Workspace, path, content string) {
	t.Helper()
	requireNoError(t, os.WriteFile(filepath.Join(w.Dir(), path), []byte(content), 0o644))
}

// newTestWorkspace returns a repository with one commit, in a new store.
func newTestWorkspace(t *testing.T) *Workspace {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	stateDir, dir := t.TempDir(), t.TempDir()
	requireNoError(t, os.Mkdir(filepath.Join(stateDir, "locks"), 0o700))
	db, err := store.Open(t.Context(), stateDir)
	requireNoError(t, err)
	s := NewStore(db, stateDir, Options{NoWatch: true})
	t.Cleanup(func() { _ = s.Close() })
	runGit(t, dir, "init", "-q")
	runGit(t, dir, "commit", "-q", "--allow-empty", "-m", "first")
	w, err := s.OpenWorkspace(t.Context(), dir)
	requireNoError(t, err)
	return w
}

func TestTxDefersWarningsAfterATxWithoutLocks(t *testing.T) {
	w := newTestWorkspace(t)
	warningCount := 0
	w.Store.opts.Warn = func(string) { warningCount++ }
	w.BeginWithoutLocks(t.Context()).Close()
	wtx, err := w.Begin(t.Context())
	requireNoError(t, err)
	w.Store.Warn("warning")
	countUnderLock := warningCount
	wtx.Close()
	if countUnderLock != 0 || warningCount != 1 {
		t.Fatalf("got %d warnings under the lock and %d in total, expected 0 and 1", countUnderLock, warningCount)
	}
}
