package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/daemon"
	"github.com/belay/belay/internal/home"
)

// request is a parsed command that the workspace's daemon may run. Exactly one of the command fields is set.
//
// Commands that write workspace files are absent on purpose: they run in the caller's process, so that its sandbox applies.
type request struct {
	SessionName string
	IsJSON      bool

	Checkpoint *checkpointOptions `json:",omitempty"`
	Diff       *diffOptions       `json:",omitempty"`
	Hook       *hookOptions       `json:",omitempty"`
	Status     bool               `json:",omitempty"`

	// input is a hook's event.
	input []byte
}

func (r request) run(c *invocation) error {
	switch {
	case r.Checkpoint != nil:
		return runCheckpoint(c, *r.Checkpoint)
	case r.Diff != nil:
		return runDiff(c, *r.Diff)
	case r.Hook != nil:
		return runHook(c, *r.Hook, r.input)
	}
	return runStatus(c)
}

// canForward is false on a terminal, where a command may page or show progress, and for arguments that JSON cannot encode.
func canForward(out *printer, args []string) bool {
	return !out.stdout.isTerminal && !out.stderr.isTerminal && !daemon.IsDisabled() &&
		!slices.ContainsFunc(args, func(arg string) bool { return !utf8.ValidString(arg) })
}

// dispatchRequest runs r in the workspace's daemon if that is available, and otherwise in this process.
// A lost request is never replayed, except that a read-only command runs again and a hook records what the daemon did not.
func dispatchRequest(c *invocation, r request) error {
	err := forwardRequest(c, r)
	if lost, ok := errors.AsType[*daemon.LostError](err); ok && !lost.HasOutput && r.Checkpoint == nil {
		if r.Hook != nil {
			r.Hook.LostRequestUnixNano = lost.SentAt.UnixNano()
		}
	} else if !errors.Is(err, daemon.ErrNotRun) {
		return err
	}
	return r.run(c)
}

func forwardRequest(c *invocation, r request) error {
	if !c.canForward {
		return daemon.ErrNotRun
	}
	stateDir, err := home.StateDir()
	if err != nil {
		return daemon.ErrNotRun
	}
	dir, err := filepath.Abs(c.dir)
	if err != nil {
		return daemon.ErrNotRun
	}
	client, err := daemon.Connect(stateDir, dir)
	if err != nil {
		return daemon.ErrNotRun
	}
	defer client.Close()
	r.SessionName, r.IsJSON = c.sessionName, c.out.isJSON
	command, err := json.Marshal(r)
	if err != nil {
		return fmt.Errorf("encode the request: %w", err)
	}
	c.exitCode, err = client.Run(c.ctx, daemon.Request{Dir: dir, Command: command, Env: os.Environ(), Input: r.input}, c.out.stdout.file, c.out.stderr.file)
	return err
}

// newDaemonHandler returns the daemon's side of forwardRequest.
func newDaemonHandler(open app.Opener) daemon.Handler {
	return func(ctx context.Context, forwarded daemon.Request, stdout, stderr io.Writer) int {
		r := request{input: forwarded.Input}
		err := json.Unmarshal(forwarded.Command, &r)
		out := &printer{stdout: newStream(stdout, false), stderr: newStream(stderr, true), isJSON: r.IsJSON}
		c := &invocation{ctx: ctx, out: out, dir: forwarded.Dir, sessionName: r.SessionName, open: open}
		if err != nil {
			return c.finish(fmt.Errorf("decode the request: %w", err))
		}
		return c.finish(r.run(c))
	}
}
