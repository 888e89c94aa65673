package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/tui"
)

func newTimelineCommand(c *invocation) *cobra.Command {
	var opts agentFlags
	command := &cobra.Command{
		Use:   "timeline [SESSION]",
		Short: "Browse a session's points and diffs, and rewind or fork from one",
		Long:  "Opens the timeline of any session, including one that was recorded through another agent's hooks.",
		Example: `  belay timeline
  belay timeline fix`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			c.sessionName = cmp.Or(getArg(args, 0), c.sessionName)
			return runTimeline(c, opts)
		},
	}
	opts.register(command)
	return command
}

func runTimeline(c *invocation, opts agentFlags) error {
	if !isInteractive(c) {
		return newUsageError("the timeline needs a terminal; belay log prints it")
	}
	return runTUI(c, opts, func(tuiOptions *tui.Options) (err error) {
		tuiOptions.TimelineOnly = true
		tuiOptions.Session, err = c.openSession(app.ForRead)
		return err
	})
}
