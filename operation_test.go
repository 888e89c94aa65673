package belay_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/belay/belay"
)

func runGitScript(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=test -c user.email=test@localhost "$@"; }; `+script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func TestRestoreConfirmsWithoutLockAndAgainIfHeadMoves(t *testing.T) {
	stateDir, dir := t.TempDir(), t.TempDir()
	runGitScript(t, dir, "git init -q; echo old > a; git add a; git commit -qm first")
	store := openSharedStore(t, stateDir, belay.Options{})
	workspace := mustGet(store.Workspace(t.Context(), dir))(t)
	point := mustGet(mustGet(workspace.OpenSession(t.Context(), "s"))(t).Checkpoint(t.Context(), ""))(t).Point
	runGitScript(t, dir, "echo new > a; git commit -qa --amend -m second")
	questionCount := 0
	result := mustGet(workspace.Restore(t.Context(), point, belay.RestoreOptions{Confirm: func(string) bool {
		requireUnlocked(t, stateDir, dir)
		questionCount++
		if questionCount == 1 {
			runGitScript(t, dir, "git commit -q --amend -m third")
		}
		return true
	}}))(t)
	if questionCount != 2 || len(result.Files) != 1 {
		t.Fatalf("got %d questions and the files %v, expected 2 and one file", questionCount, result.Files)
	}
}
