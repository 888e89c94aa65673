package disk

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// startLockHolder runs script in a process that holds a new lock, and returns the lock and the process's id.
func startLockHolder(t *testing.T, script string) (Lock, int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "lock")
	holder := exec.Command("flock", "--no-fork", path, "sh", "-c", "echo locked; "+script)
	output, err := holder.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = holder.Process.Kill()
		_ = holder.Wait()
	})
	if _, err := output.Read(make([]byte, 16)); err != nil {
		t.Fatal(err)
	}
	return NewLock(path), holder.Process.Pid
}

func TestLockTimeoutNamesTheStoppedHolder(t *testing.T) {
	t.Parallel()
	lock, pid := startLockHolder(t, "kill -STOP $$")
	err := lock.Share(WithLockTimeouts(t.Context(), LockTimeouts{Idle: time.Second, Total: time.Hour}))
	if _, isTimeout := errors.AsType[*LockTimeoutError](err); !isTimeout {
		t.Fatalf("got %v, expected a *LockTimeoutError", err)
	}
	if expected := fmt.Sprintf("%s, held by stopped process %d", lock.Path(), pid); !strings.Contains(err.Error(), expected) {
		t.Fatalf("got %q, expected it to contain %q", err, expected)
	}
}

func TestActiveHolderIsAwaitedUntilTheTotalTimeout(t *testing.T) {
	t.Parallel()
	lock, _ := startLockHolder(t, "while :; do :; done")
	timeouts := LockTimeouts{Idle: time.Second, Total: 3 * time.Second}
	err := lock.Acquire(WithLockTimeouts(t.Context(), timeouts))
	if timeout, isTimeout := errors.AsType[*LockTimeoutError](err); !isTimeout || timeout.Elapsed < timeouts.Total {
		t.Fatalf("got %v, expected a timeout after at least %s", err, timeouts.Total)
	}
}
