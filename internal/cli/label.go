package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

func newLabelCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "label POINT NAME",
		Short: "Name a point, which also exempts it from retention",
		Long:  "Names a point. An empty NAME removes its label.",
		Example: `  belay label 3.end tests-pass
  belay restore tests-pass`,
		Args: requireArgs(2, 2),
		RunE: func(_ *cobra.Command, args []string) error { return runLabel(c, args[0], args[1]) },
	}
}

func runLabel(c *invocation, pointName, label string) error {
	workspace, point, err := c.openPoint(pointName, app.ForWrite)
	if err != nil {
		return err
	}
	if err := workspace.Label(c.ctx, point, label); err != nil {
		return err
	}
	point.Label = label
	c.out.printLine("Labelled %s [%s]", point.ID, render.OneLine(label, 500))
	return c.out.printJSON(point)
}
