package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
)

type recoverOptions struct{ rollBack, dryRun bool }

func newRecoverCommand(c *invocation) *cobra.Command {
	var opts recoverOptions
	command := &cobra.Command{
		Use:   "recover --finish|--rollback",
		Short: "Finish or roll back a restore that was killed and whose files have changed since",
		Long: `A restore that is killed is finished by the next command. If its files or HEAD have changed meanwhile,
it is left as it is until you choose. Either way, the files that have been changed stay as they are.`,
		Example: `  belay recover --finish --dry-run
  belay recover --rollback`,
		Args: requireArgs(0, 0),
		RunE: func(*cobra.Command, []string) error { return runRecover(c, opts) },
	}
	command.Flags().Bool("finish", false, "write its remaining files")
	command.Flags().BoolVar(&opts.rollBack, "rollback", false, "restore the files that it overwrote")
	addDryRunFlag(command, &opts.dryRun)
	command.MarkFlagsMutuallyExclusive("finish", "rollback")
	command.MarkFlagsOneRequired("finish", "rollback")
	return command
}

func runRecover(c *invocation, opts recoverOptions) error {
	workspace, err := c.openTargetWorkspace()
	if err != nil {
		return err
	}
	result, err := workspace.Recover(c.ctx, belay.Direction(opts.rollBack), opts.dryRun)
	if err != nil {
		return err
	}
	view := resultView{Result: result, DryRun: opts.dryRun}
	if opts.rollBack {
		return printResult(c, view, "Rolled back", "roll back")
	}
	defer printUndoHint(c, result)
	return printResult(c, view, "Finished", "finish")
}
