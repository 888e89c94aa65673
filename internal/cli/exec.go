package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/shell"
)

func newExecCommand(c *invocation) *cobra.Command {
	command := &cobra.Command{
		Use:   "exec -- COMMAND [ARG...]",
		Short: "Run any command as a turn that can be rewound",
		Long:  "Runs a command, such as another agent, as a turn of one step, and exits with its exit code.",
		Example: `  belay exec -- npx codemod upgrade
  belay exec --session fix -- claude -p "fix the tests"`,
		Args: requireArgs(1, unlimited),
		RunE: func(_ *cobra.Command, args []string) error { return runExec(c, args) },
	}
	command.Flags().SetInterspersed(false)
	return command
}

func runExec(c *invocation, args []string) error {
	program := args[0]
	if filepath.Base(program) != program {
		program, _ = filepath.Abs(c.resolvePath(program))
	}
	program, err := exec.LookPath(program)
	if err != nil {
		return commandNotFoundError{err}
	}
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	session, err := c.selector.OpenManualSession(c.ctx)
	if err != nil {
		return err
	}
	recorder, err := session.Record(c.ctx, belay.RecordOptions{Holder: "belay exec"})
	if err != nil {
		return err
	}
	child := &exec.Cmd{Path: program, Args: args, Dir: c.dir, Stdin: c.stdin, Stdout: c.out.stdout.file, Stderr: c.out.stderr.file}
	if sessionDir := session.Workspace().Dir(); c.selector.Name != "" && sessionDir != workspace.Dir() {
		child.Dir = sessionDir
	}
	var startID string
	err = recorder.Exec(c.ctx, shell.Join(args), func(checkpoint belay.Checkpoint) error {
		startID = checkpoint.ID
		return runChild(child, func() bool {
			signals, _ := recorder.Signals(context.WithoutCancel(c.ctx))
			return signals.Abort
		})
	})
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok {
		c.exitCode, err = getShellExitCode(exitErr), nil
	}
	if err := errors.Join(err, recorder.Close()); err != nil {
		return err
	}
	if stderr := c.out.stderr; stderr.isTerminal {
		stderr.printLine("%s", stderr.colorize(dim, "Recorded as "+startID+". To take it back: belay rewind "+startID))
	}
	return nil
}

// runChild runs child until it exits, and forwards signals to it. It sends SIGTERM once isAborted returns true.
func runChild(child *exec.Cmd, isAborted func() bool) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return err
	}
	exited, ticks := make(chan error), time.Tick(100*time.Millisecond)
	go func() { exited <- child.Wait() }()
	for {
		select {
		case err := <-exited:
			return err
		case received := <-signals:
			if received != os.Interrupt || !isTerminal(child.Stdin) { // A terminal sends its interrupt to the child too.
				_ = child.Process.Signal(received)
			}
		case <-ticks:
			if isAborted() {
				_ = child.Process.Signal(syscall.SIGTERM)
				ticks = nil
			}
		}
	}
}

// getShellExitCode returns the exit code that a shell would report.
func getShellExitCode(exitErr *exec.ExitError) int {
	if status, ok := exitErr.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exitErr.ExitCode()
}
