package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

func newAbortCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "abort",
		Short: "Stop the running turn",
		Long: `Stops the turn and its running tool. If you sent that turn directly, the queue then runs.
If the queue started it, the rest of the queue is discarded, and belay queue restore requeues it.`,
		Example: `  belay abort
  belay abort --session fix`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return runAbort(c) },
	}
}

func runAbort(c *invocation) error {
	session, err := c.openSession(app.ForWrite)
	if err != nil {
		return err
	}
	result, err := c.host.Abort(c.ctx, session)
	if err != nil {
		return err
	}
	if result.Warning != "" {
		c.out.warn(result.Warning)
	} else {
		c.out.printLine("Aborting the turn, with %s discarded.", render.Count(result.DiscardedCount, "queued prompt"))
	}
	return printQueue(c, session, 0)
}
