package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/render"
)

type checkOptions struct{ repair bool }

func newCheckCommand(c *invocation) *cobra.Command {
	var opts checkOptions
	command := &cobra.Command{
		Use:   "check",
		Short: "Verify every hash and reference in the store",
		Long:  "Names the path and the points that each problem affects, and exits with 1 while one remains.",
		Example: `  belay check
  belay check --repair`,
		Args: requireArgs(0, 0),
		RunE: func(*cobra.Command, []string) error { return runCheck(c, opts) },
	}
	command.Flags().BoolVar(&opts.repair, "repair", false, "rewrite damaged objects from intact files")
	return command
}

func runCheck(c *invocation, opts checkOptions) error {
	if err := c.openHost(); err != nil {
		return err
	}
	checkStore := c.host.Check
	if opts.repair {
		checkStore = c.host.Repair
	}
	report, err := checkStore(c.ctx)
	if err != nil {
		return err
	}
	for _, repaired := range report.Repaired {
		c.out.printLine("Repaired: %s", render.Safe(repaired))
	}
	for _, problem := range report.Problems {
		c.out.printLine("%s", render.Safe(problem))
	}
	c.out.printLine("Checked %s: %s.", render.Count(report.Objects, "object"), render.Count(len(report.Problems), "problem"))
	if len(report.Problems) > 0 {
		c.exitCode = exitFailed
		if !opts.repair {
			c.out.printHint("To repair what still has an intact copy: belay check --repair")
		}
	}
	return c.out.printJSON(report)
}
