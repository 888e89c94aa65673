package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app"
)

func newResumeCommand(c *invocation) *cobra.Command {
	var opts agentFlags
	command := &cobra.Command{
		Use:   "resume [SESSION]",
		Short: "Continue after a kill, an error, a rewind or a fork",
		Long: `Continues from the session's head with its saved model and approvals, and then runs its queue.
A command that had started is not run again: the model learns that its outcome is unknown.`,
		Example: `  belay resume
  belay resume fix --yes --max-time 2h`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			c.sessionName = cmp.Or(getArg(args, 0), c.sessionName)
			return runResume(c, opts)
		},
	}
	opts.register(command)
	return command
}

func runResume(c *invocation, opts agentFlags) error {
	session, err := c.openSession(app.ForWrite)
	if err != nil {
		return err
	}
	if err := app.CheckResumable(c.ctx, session); err != nil {
		return err
	}
	runnerOptions, err := opts.getRunnerOptions(c)
	if err != nil {
		return err
	}
	runner, err := c.host.NewRunner(c.ctx, session.Workspace(), session, runnerOptions)
	if err != nil {
		return err
	}
	return driveRunner(c.ctx, runner, session, runner.Resume)
}
