package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

type undoOptions struct {
	belay.MergeOptions
	list bool
}

func newUndoCommand(c *invocation) *cobra.Command {
	var opts undoOptions
	command := &cobra.Command{
		Use:   "undo [N]",
		Short: "Reverse the last restore, rewind, revert or pick",
		Long: `Reverses the workspace's last such operation, conversation included, and merges around edits made since.
Run again, it goes further back. N selects one from --list, where an undo is listed too and so can be undone.`,
		Example: `  belay undo
  belay undo --list
  belay undo 2`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error { return runUndo(c, opts, args) },
	}
	command.Flags().BoolVar(&opts.list, "list", false, "list the backup snapshots, each of which is a point")
	addMergeFlags(command, &opts.MergeOptions)
	return command
}

func runUndo(c *invocation, opts undoOptions, args []string) (err error) {
	number := 0
	if len(args) > 0 {
		if number, err = app.ParseUndoNumber(args[0]); err != nil {
			return err
		}
	}
	workspace, err := c.openTargetWorkspace()
	if err != nil {
		return err
	}
	if opts.list {
		return runUndoList(c, workspace)
	}
	if opts.Keep, err = c.resolveWorkspacePaths(opts.Keep); err != nil {
		return err
	}
	result, err := c.host.Undo(c.ctx, workspace, number, opts.MergeOptions)
	if err != nil {
		return err
	}
	defer printUndoHint(c, result, app.GetUndoArgument(result))
	return printResult(c, resultView{Result: result, DryRun: opts.DryRun}, "Undid", "undo")
}

func runUndoList(c *invocation, workspace *belay.Workspace) error {
	backups, err := workspace.SavedPresents(c.ctx)
	if err != nil {
		return err
	}
	if c.out.isJSON || len(backups) == 0 {
		c.out.printLine("There is no backup snapshot here. Each restore, rewind, revert and pick saves one.")
		return c.out.printJSON(struct {
			Points []belay.SavedPresent `json:"points"`
		}{backups})
	}
	c.out.stdout.startPager()
	return printTable(c.out, "N\tPOINT\tBEFORE\tFILES\tSTATE\tWHEN", backups, func(backup belay.SavedPresent) string {
		return fmt.Sprintf("%d\t%s\t%s\t%d\t%s\t%s", backup.Number, backup.Point, render.OneLine(backup.Before, 60), backup.Files, backup.State, formatAge(backup.Time))
	})
}
