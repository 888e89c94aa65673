package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

func newRestoreCommand(c *invocation) *cobra.Command {
	var opts belay.RestoreOptions
	command := &cobra.Command{
		Use:   "restore POINT [-- PATH...]",
		Short: "Make the files exactly what they were at a point",
		Long: `Restores the files of a point, whoever has changed them since, and the index if HEAD has not moved.
The current state is saved first, and belay undo returns to it. HEAD, branches and the stash never move.`,
		Example: `  belay restore 3
  belay restore fix/3.2 -- src/main.go`,
		Args: requireArgs(1, unlimited),
		RunE: func(command *cobra.Command, args []string) error {
			if command.ArgsLenAtDash() == 0 {
				return newUsageError("name the point before --, as in belay restore 3 -- PATH")
			}
			return runRestore(c, opts, args[0], args[1:])
		},
	}
	addDryRunFlag(command, &opts.DryRun)
	return command
}

func runRestore(c *invocation, opts belay.RestoreOptions, pointName string, paths []string) (err error) {
	if opts.Paths, err = c.resolveWorkspacePaths(paths); err != nil {
		return err
	}
	workspace, point, err := c.openPoint(pointName, app.ForWrite)
	if err != nil {
		return err
	}
	if prompter := newPrompter(c); prompter != nil {
		opts.Confirm = func(warning string) bool {
			c.out.warn(warning)
			isConfirmed, _ := prompter.askConfirmation(c.ctx, "Restore the files anyway?")
			return isConfirmed
		}
	}
	result, err := c.host.Restore(c.ctx, workspace, point, opts)
	if err != nil {
		return err
	}
	defer printUndoHint(c, result)
	return printResult(c, resultView{Result: result, DryRun: opts.DryRun}, "Restored", "restore")
}
