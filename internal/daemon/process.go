package daemon

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/watch"
)

// newDetachedCommand returns a command that runs this executable on the store in stateDir, and can outlive this process.
func newDetachedCommand(stateDir string, args ...string) *exec.Cmd {
	executable, _ := os.Executable() // On an error, the command fails to start.
	command := exec.Command(executable, args...)
	command.Dir, command.Env = stateDir, append(os.Environ(), "BELAY_HOME="+stateDir)
	detach(command)
	return command
}

// newServerCommand returns the command of a daemon. The process is long-lived, so it inherits no key or token.
func newServerCommand(stateDir, rootDir string) *exec.Cmd {
	command := newDetachedCommand(stateDir, "watch", "--serve", "-C", rootDir)
	inherited := []string{"BELAY_HOME", "HOME", "PATH", "TZ", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"}
	command.Env = slices.DeleteFunc(command.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(inherited, name)
	})
	return command
}

func startInBackground(command *exec.Cmd) {
	if command.Start() == nil {
		go func() { _ = command.Wait() }()
	}
}

// Spawn starts a daemon for the workspace at rootDir. It does not wait, and ignores a failure.
func Spawn(stateDir, rootDir string) { startInBackground(newServerCommand(stateDir, rootDir)) }

// SpawnGC applies retention in a detached process, so that no command waits for it.
func SpawnGC(stateDir string) { startInBackground(newDetachedCommand(stateDir, "gc", "--background")) }

// Start starts a daemon for workspace unless it has a watcher, waits until the watcher is ready, and returns its process id.
func Start(ctx context.Context, stateDir string, workspace *belay.Workspace) (pid int, err error) {
	const answerTimeout, startTimeout, pollInterval = 20 * time.Second, 10 * time.Minute, 5 * time.Millisecond
	rootDir := workspace.Dir()
	if err := watch.Supports(rootDir); err != nil {
		return 0, err
	}
	if client, err := Connect(stateDir, rootDir); err == nil { // A daemon of another build exits on a connection.
		client.Close()
	}
	if err := workspace.Prepare(ctx); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("the watcher of %s was not ready after %s", rootDir, startTimeout))
	defer cancel()
	var exited <-chan error
	answeredAt := time.Now()
	for ticks := time.Tick(pollInterval); ; {
		pid, isReady, err := watch.Find(stateDir, rootDir).Process()
		switch {
		case isReady:
			return pid, nil
		case err == nil:
			answeredAt = time.Now()
		case time.Since(answeredAt) > answerTimeout:
			return 0, fmt.Errorf("the watcher of %s did not answer for %s", rootDir, answerTimeout)
		case exited == nil:
			exited = launchServer(stateDir, rootDir)
		}
		select {
		case err := <-exited:
			if err != nil {
				return 0, err
			}
			exited = nil
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-ticks:
		}
	}
}

// launchServer starts a daemon. The channel receives its exit status.
func launchServer(stateDir, rootDir string) <-chan error {
	exited, command := make(chan error, 1), newServerCommand(stateDir, rootDir)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	go func() {
		err := command.Run()
		if err != nil {
			err = fmt.Errorf("the watcher of %s exited (%w): %s", rootDir, err, strings.TrimSpace(strings.TrimPrefix(stderr.String(), "belay: ")))
		}
		exited <- err
	}()
	return exited
}

// FindPID returns the id of the process that watches the workspace at rootDir, or zero.
func FindPID(stateDir, rootDir string) int {
	pid, _, _ := watch.Find(stateDir, rootDir).Process()
	return pid
}

// Stop stops the watcher of the workspace at rootDir. It returns the id of its process, or zero if there was none.
func Stop(stateDir, rootDir string) int {
	pid, _ := watch.Find(stateDir, rootDir).Stop()
	return pid
}
