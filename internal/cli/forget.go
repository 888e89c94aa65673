package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/render"
)

type forgetOptions struct {
	path  string
	force bool
}

func newForgetCommand(c *invocation) *cobra.Command {
	var opts forgetOptions
	command := &cobra.Command{
		Use:   "forget SESSION | --path PATH",
		Short: "Delete a session, or one file from all history",
		Long: `Deletes a session with its points, conversation and refs; the record of its external effects stays.
With --path, deletes a file or directory from every snapshot and published checkpoint. Neither can be undone.`,
		Example: `  belay forget other-way
  belay forget --path .env`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error { return runForget(c, opts, args) },
	}
	command.Flags().StringVar(&opts.path, "path", "", "the file or directory `PATH` to delete from history")
	command.Flags().BoolVar(&opts.force, "force", false, "forget a fork even if that deletes unpicked changes or the only copy of a commit")
	return command
}

func runForget(c *invocation, opts forgetOptions, args []string) error {
	if (len(args) == 0) == (opts.path == "") {
		return newUsageError("name a session, or a path with --path")
	}
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	if opts.path != "" {
		return runForgetPath(c, workspace, opts.path)
	}
	session, err := workspace.Session(c.ctx, args[0])
	if err != nil {
		return err
	}
	report, err := c.host.Forget(c.ctx, session, opts.force)
	if _, isLastCopy := errors.AsType[*belay.LastCopyError](err); isLastCopy {
		return fmt.Errorf("%w\nFetch or copy what you need from there, or add --force to delete it", err)
	}
	if err != nil {
		return err
	}
	c.out.printLine("Forgot %s, deleted %s and freed %s.", session.Name(), render.Count(report.Refs, "ref"), formatSize(report.Freed))
	return c.out.printJSON(report)
}

func runForgetPath(c *invocation, workspace *belay.Workspace, path string) error {
	paths, err := c.resolveWorkspacePaths([]string{path})
	if err != nil {
		return err
	}
	report, err := c.host.ForgetPath(c.ctx, workspace, paths[0])
	if err != nil {
		return err
	}
	c.out.printLine("Deleted %s from %s, and freed %s.", render.Safe(paths[0]), render.Count(report.Points, "snapshot"), formatSize(report.Freed))
	c.out.printHint("It stays on the disk, in commits and in conversations that quote it, and git drops its own copies at git gc --prune=now.")
	c.out.printHint("To keep it out of new snapshots, add it to snapshots.exclude in %s.", config.WorkspaceFile)
	return c.out.printJSON(report)
}
