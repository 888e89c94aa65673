package cli

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/hooks"
)

type hookOptions struct {
	AgentName string
	AgentPID  int
	OnlyKnown bool
	// StartUnixNano is when the hook's process started to read the event.
	StartUnixNano int64
	// LostRequestUnixNano, if not zero, is when the event was sent to a daemon that never answered.
	LostRequestUnixNano int64
}

func newHookCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "hook AGENT",
		Short:   "Record one of an agent's events; belay init sets this up",
		Example: `  belay hook claude <event.json`,
		// Some agents treat exit code 2 as a denial, so no argument may cause a usage error and no failure an exit code.
		DisableFlagParsing: true,
		Run: func(command *cobra.Command, args []string) {
			opts := parseHookArgs(args)
			hookedAgent, err := hooks.Find(opts.AgentName)
			if err != nil {
				c.out.stderr.printLine("%s\nUsage: %s, where AGENT is claude, codex, gemini or opencode", command.Short, command.UseLine())
				return
			}
			event, ok := hookedAgent.ReadEvent(c.stdin, c.out.stdout)
			if !ok {
				return
			}
			if err := dispatchRequest(c, request{Hook: &opts, input: event}); err != nil {
				c.out.warn(err.Error())
			}
		},
	}
}

// parseHookArgs ignores every argument that it does not recognize.
func parseHookArgs(args []string) hookOptions {
	opts := hookOptions{AgentPID: belay.UnknownProcess, StartUnixNano: time.Now().UnixNano()}
	for _, arg := range args {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "--pid":
			if pid, err := strconv.Atoi(value); err == nil && pid > 1 {
				opts.AgentPID = pid
			}
		case "--lost-request-at":
			opts.LostRequestUnixNano, _ = strconv.ParseInt(value, 10, 64)
		case "--only-known":
			opts.OnlyKnown = true
		default:
			if _, err := hooks.Find(arg); err == nil {
				opts.AgentName = arg
			}
		}
	}
	return opts
}

func runHook(c *invocation, opts hookOptions, event []byte) error {
	hookedAgent, err := hooks.Find(opts.AgentName)
	if err != nil {
		return err
	}
	hook := hooks.Invocation{
		Agent: hookedAgent, Process: opts.AgentPID, OnlyKnown: opts.OnlyKnown, WorkingDir: c.dir, StartedAt: time.Unix(0, opts.StartUnixNano),
		FormatError: app.DescribeError,
		Open:        func(ctx context.Context, opts belay.Options) (hooks.Host, error) { return c.open(ctx, opts) },
	}
	if opts.LostRequestUnixNano != 0 {
		hook.LostRequestAt = time.Unix(0, opts.LostRequestUnixNano)
	}
	hook.Run(c.ctx, event, c.out.stdout)
	return nil
}
