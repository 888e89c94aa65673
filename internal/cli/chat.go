package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/tui"
)

type chatOptions struct {
	agentFlags
	continueLatest bool
}

// configureChat makes the root command open the terminal interface. Without a terminal it prints the help.
func configureChat(c *invocation, root *cobra.Command) {
	var opts chatOptions
	opts.register(root)
	root.Flags().BoolVarP(&opts.continueLatest, "continue", "c", false, "open the most recently active session")
	root.RunE = func(*cobra.Command, []string) error {
		if !isInteractive(c) {
			return root.Help()
		}
		return runChat(c, opts)
	}
}

func runChat(c *invocation, opts chatOptions) error {
	return runTUI(c, opts.agentFlags, func(tuiOptions *tui.Options) error {
		tuiOptions.Name = c.selector.Name
		session, err := c.selector.FindSessionToContinue(c.ctx, opts.continueLatest)
		if session == nil || err != nil {
			return err
		}
		info, err := session.Info(c.ctx)
		tuiOptions.Session, tuiOptions.TimelineOnly = session, !app.CanRunAgent(info)
		return err
	})
}

func isInteractive(c *invocation) bool {
	return isTerminal(c.stdin) && c.out.stdout.isTerminal && !c.out.isJSON && os.Getenv("TERM") != "dumb"
}

// runTUI runs the terminal interface on the session that selectSession sets in the options.
func runTUI(c *invocation, flags agentFlags, selectSession func(*tui.Options) error) (err error) {
	// Warnings would corrupt the screen, so the interface shows them. Those that it has not shown are printed afterwards.
	warnings, stderr := make(warningQueue, 64), c.out.stderr
	c.out.stderr = newStream(warnings, true)
	defer func() {
		c.out.stderr = stderr
		for len(warnings) > 0 {
			stderr.printLine("%s", <-warnings)
		}
	}()
	opts := tui.Options{Limits: flags.limits, Warnings: warnings}
	if opts.RunOptions, err = flags.getRunOptions(); err != nil {
		return err
	}
	c.watchInProcess()
	if opts.Workspace, err = c.openWorkspace(); err != nil {
		return err
	}
	opts.Host = c.host
	if err := selectSession(&opts); err != nil {
		return err
	}
	exitMessages, err := tui.Run(c.ctx, opts)
	for _, message := range exitMessages {
		c.out.printLine("%s", render.Safe(message))
	}
	return err
}

// warningQueue queues each write as one warning. It drops a warning if it is full.
type warningQueue chan string

func (q warningQueue) Write(data []byte) (int, error) {
	select {
	case q <- strings.TrimSpace(string(data)):
	default:
	}
	return len(data), nil
}
