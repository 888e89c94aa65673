package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/group"
	"github.com/belay/belay/internal/shell"
)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = 10 * time.Minute
	// maxCommand is just under what Linux lets one argument of a program be.
	maxCommand = 127 << 10
	// stopGrace is how long a command has to clean up, removing its lock files for one, before it is killed.
	stopGrace = time.Second
	// outputGrace is how long output is awaited once the shell has gone. A background process may never close it.
	outputGrace = 250 * time.Millisecond
)

// Bash returns the tool that runs a shell command, with bash or else sh.
//
// The command and all that it started end on a time-out, on cancellation, and if this process dies meanwhile. The error
// of a time-out matches context.DeadlineExceeded. After a normal finish, background processes are left running.
//
// A command that is seen to reach outside the workspace is external. Commands do not inherit the providers' API keys,
// and get the call's idempotency key, if it has one, as BELAY_IDEMPOTENCY_KEY.
func Bash(dir string, options Options) agent.Tool {
	return tool[bashInput]{
		preset: bashInput{options: options},
		dir:    dir,
		name:   "bash",
		description: `Run a shell command and return its output, stdout and stderr together. A non-zero exit status is reported as an error.
Each call is a new shell at the top of the workspace, so cd and variables do not carry over. There is no terminal and no input: pass the flags that stop a program from asking questions.
Of output longer than 30 KiB, only the start and the end are returned.
To leave a server running, put it in the background and send its output to a file: "cmd >/tmp/cmd.log 2>&1 &".
Use read, grep, glob, edit and write for files, rather than cat, find or sed.`,
		schema: `{"type": "object", "additionalProperties": false, "required": ["command"], "properties": {
	"command": {"type": "string", "description": "The command. It may have several lines."},
	"timeout": {"type": "number", "description": "Seconds until the command is ended. Default 120, at most 600."}}}`,
	}
}

type bashInput struct {
	Command string  `json:"command"`
	Timeout float64 `json:"timeout"`
	options Options
}

func (in bashInput) prepare(dir string) (agent.Action, error) {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return agent.Action{}, missing("command")
	case len(in.Command) > maxCommand:
		return agent.Action{}, tooLong("the command", maxCommand, "put long text in a file with write")
	case strings.ContainsRune(in.Command, 0):
		return agent.Action{}, errors.New(`command holds a NUL byte; produce one with printf '\0'`)
	case in.Timeout < 0:
		return agent.Action{}, errors.New("timeout cannot be negative; give a number of seconds")
	}
	analysis := shell.Analyze(in.Command, shell.Options{Patterns: in.options.External, RootDir: dir, WorkingDir: dir})
	run := func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, in.timeout(), timeoutError(in.timeout()))
		defer cancel()
		text, err := runShell(ctx, dir, in.Command, in.options.Secrets)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok &&
			(analysis.FailedForCertain(exit.ExitCode()) || analysis.Rejected(exit.ExitCode(), text)) {
			err = notDoneError{err}
		}
		if text == "" && err == nil {
			text = "[No output.]"
		}
		return text, err
	}
	class := belay.ClassWorkspace
	if len(analysis.Targets) > 0 {
		class = belay.ClassExternal
	}
	return agent.Action{
		Class: class, Targets: analysis.Targets, Commands: analysis.Commands, Opaque: analysis.Opaque,
		Summary: in.Command, Run: run,
	}, nil
}

// A notDoneError matches agent.ErrNotDone, and does not say so: a script that hit no target may still have changed files.
type notDoneError struct{ error }

func (e notDoneError) Unwrap() []error { return []error{e.error, agent.ErrNotDone} }

func (in bashInput) timeout() time.Duration {
	if in.Timeout == 0 {
		return defaultTimeout
	}
	return time.Duration(min(in.Timeout, maxTimeout.Seconds()) * float64(time.Second))
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("timed out after %s; raise timeout (at most %.0f seconds) or run it in the background",
		time.Duration(e), maxTimeout.Seconds())
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

func runShell(ctx context.Context, dir, command string, secrets []string) (string, error) {
	if ctx.Err() != nil {
		return "", notDoneError{fmt.Errorf("command not started: %w", context.Cause(ctx))}
	}
	sh, err := startShell(dir, command, agent.IdempotencyKey(ctx), secrets)
	if err != nil {
		return "", notDoneError{fmt.Errorf("start the shell: %w", err)}
	}
	select {
	case <-sh.exited:
		return sh.finish()
	case <-ctx.Done():
		return sh.stop(), fmt.Errorf("command ended early: %w", context.Cause(ctx))
	}
}

// A process is a running command. Exactly one of finish and stop must be called.
type process struct {
	group   *group.Group
	pipe    *os.File
	output  output
	drained chan struct{} // closed once no process holds the pipe
	exited  chan struct{} // closed once status is set
	status  error
}

func startShell(dir, command, key string, secrets []string) (*process, error) {
	program, err := exec.LookPath("bash")
	if err != nil {
		if program, err = exec.LookPath("sh"); err != nil {
			return nil, errors.New("neither bash nor sh is on the PATH")
		}
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	cmd := exec.Command(program, "-c", "--", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, w, w
	cmd.Env = commandEnv(cmd.Environ(), key, secrets)
	g, err := group.Start(cmd, program)
	if err != nil {
		r.Close()
		return nil, err
	}
	sh := &process{group: g, pipe: r, drained: make(chan struct{}), exited: make(chan struct{})}
	go func() {
		defer close(sh.drained)
		_, _ = io.Copy(&sh.output, r) // The only error is that of closing the pipe early, on purpose.
	}()
	go func() {
		defer close(sh.exited)
		sh.status = cmd.Wait()
	}()
	return sh, nil
}

// finish collects the result of a shell that has exited, and leaves its background processes running.
func (sh *process) finish() (string, error) {
	sh.group.Release()
	if within(outputGrace, sh.drained) {
		sh.pipe.Close()
		return sh.output.String(), sh.status
	}
	text := sh.output.String()
	group.DiscardRest(sh.pipe, sh.drained)
	return text + "\n[A background process is still running. Its further output is discarded.]", sh.status
}

// stop ends the whole group, and returns its output so far.
func (sh *process) stop() string {
	sh.group.Interrupt()
	if within(stopGrace, sh.exited) {
		within(outputGrace, sh.drained)
	}
	sh.group.Kill()
	within(outputGrace, sh.drained)
	sh.pipe.Close()
	return sh.output.String()
}

func within(d time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}
