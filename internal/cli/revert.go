package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
)

func newRevertCommand(c *invocation) *cobra.Command {
	var opts belay.MergeOptions
	command := &cobra.Command{
		Use:     "revert TURN",
		Short:   "Reverse one turn's changes and keep the later ones",
		Example: "  belay revert 2\n  belay revert fix/2 --dry-run",
		Args:    requireArgs(1, 1),
		RunE:    func(_ *cobra.Command, args []string) error { return runRevert(c, opts, args) },
	}
	addMergeFlags(command, &opts)
	return command
}

func runRevert(c *invocation, opts belay.MergeOptions, args []string) (err error) {
	if opts.Keep, err = c.resolveWorkspacePaths(opts.Keep); err != nil {
		return err
	}
	session, point, err := c.openSessionAt(args)
	if err != nil {
		return err
	}
	result, err := c.host.Revert(c.ctx, session, *point, opts)
	if err != nil {
		return err
	}
	return printSessionResult(c, result, opts.DryRun, "Reverted", "revert")
}
