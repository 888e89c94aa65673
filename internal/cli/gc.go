package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/render"
)

type gcOptions struct{ refsOnly, isBackground bool }

func newGCCommand(c *invocation) *cobra.Command {
	var opts gcOptions
	command := &cobra.Command{
		Use:   "gc",
		Short: "Apply the retention settings now",
		Long:  "Prunes old snapshots and their refs in every workspace, and frees the space. This also runs automatically, about once a day.",
		Example: `  belay gc
  belay gc --refs`,
		Args: requireArgs(0, 0),
		RunE: func(*cobra.Command, []string) error { return runGC(c, opts) },
	}
	command.Flags().BoolVar(&opts.refsOnly, "refs", false, "only delete the checkpoints published in this repository; the points stay")
	command.Flags().BoolVar(&opts.isBackground, "background", false, "")
	command.Flag("background").Hidden = true
	return command
}

func runGC(c *invocation, opts gcOptions) error {
	const backgroundTimeout = 30 * time.Minute // No user can interrupt a background run that waits for a lock.
	if opts.refsOnly {
		return runDropRefs(c)
	}
	if err := c.openHost(); err != nil {
		return err
	}
	ctx := c.ctx
	if opts.isBackground {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, backgroundTimeout)
		defer cancel()
	}
	report, err := c.host.GC(ctx)
	if err != nil {
		return err
	}
	c.out.printLine("Pruned %s, deleted %s and freed %s. The store takes %s.",
		render.Count(report.Points, "snapshot"), render.Count(report.Refs, "ref"), formatSize(report.Freed), formatSize(report.Size))
	return c.out.printJSON(report)
}

func runDropRefs(c *invocation) error {
	workspace, err := c.openTargetWorkspace()
	if err != nil {
		return err
	}
	refCount, err := workspace.DropRefs(c.ctx)
	if err != nil {
		return err
	}
	c.out.printLine("Deleted %s. Every point can still be restored.", render.Count(refCount, "ref"))
	return c.out.printJSON(struct {
		Refs int `json:"refs"`
	}{refCount})
}
