package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
)

func newPickCommand(c *invocation) *cobra.Command {
	var opts belay.MergeOptions
	command := &cobra.Command{
		Use:   "pick SESSION",
		Short: "Merge a fork's changes into the workspace that it came from",
		Long:  "Merges what has changed in the fork's directory since the last pick, or else since the fork. On a conflict nothing is changed.",
		Example: `  belay pick other-way --dry-run
  belay pick other-way --keep go.sum`,
		Args: requireArgs(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return runPick(c, opts, args[0]) },
	}
	addMergeFlags(command, &opts)
	return command
}

func runPick(c *invocation, opts belay.MergeOptions, forkName string) error {
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	if opts.Keep, err = c.resolveWorkspacePaths(opts.Keep); err != nil {
		return err
	}
	fork, err := workspace.Session(c.ctx, forkName)
	if err != nil {
		return err
	}
	result, err := c.host.Pick(c.ctx, workspace, fork, opts)
	if err != nil {
		return err
	}
	if !c.out.isJSON && len(opts.Keep) == 0 {
		result.Kept = nil // It would list every change in the workspace since the fork.
	}
	defer printUndoHint(c, result)
	return printResult(c, resultView{Result: result, DryRun: opts.DryRun}, "Picked", "pick")
}
