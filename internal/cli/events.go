package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

type eventsOptions struct {
	follow   bool
	afterSeq int64
}

func newEventsCommand(c *invocation) *cobra.Command {
	var opts eventsOptions
	command := &cobra.Command{
		Use:   "events",
		Short: "Print a session's events",
		Example: `  belay events --follow
  belay events --session fix --json --after 120`,
		Args: requireArgs(0, 0),
		RunE: func(*cobra.Command, []string) error { return runEvents(c, opts) },
	}
	command.Flags().BoolVarP(&opts.follow, "follow", "f", false, "keep printing events as they occur")
	command.Flags().Int64Var(&opts.afterSeq, "after", 0, "skip the events up to number `SEQ`")
	return command
}

func runEvents(c *invocation, opts eventsOptions) error {
	session, err := c.openSession(app.ForRead)
	if err != nil {
		return err
	}
	printEvent := func(event belay.Event) error {
		prefix := fmt.Sprintf("%4d %s", event.Seq, event.Time.Local().Format(time.TimeOnly))
		detail := strings.Join([]string{event.Point, event.Tool, string(event.State), event.Text}, " ")
		c.out.printLine("%s %-22s %s", c.out.colorize(dim, prefix), render.OneLine(string(event.Type), 40), render.OneLine(detail, 140))
		c.out.stdout.flush()
		return c.out.printJSON(event)
	}
	if opts.follow {
		if err := session.Follow(c.ctx, opts.afterSeq, printEvent); c.ctx.Err() == nil {
			return err
		}
		c.exitCode = exitInterrupted
		return nil
	}
	events, err := session.Events(c.ctx, opts.afterSeq)
	for i := 0; err == nil && i < len(events); i++ {
		err = printEvent(events[i])
	}
	return err
}
