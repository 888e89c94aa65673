package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

func newImportCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "import [REF...]",
		Short: "Turn Cline's checkpoints, or any stash-shaped commits, into points",
		Long: `Each REF is a commit, or a prefix or pattern of refs; the default is all of Cline's. Each of Cline's
sessions becomes one here, and other commits go to "imported", unless --session names one for all.`,
		Example: "  belay import\n  belay import --session old 'stash@{0}'",
		RunE:    func(_ *cobra.Command, args []string) error { return runImport(c, args) },
	}
}

func runImport(c *invocation, patterns []string) error {
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	points, err := app.Import(c.ctx, workspace, c.selector.Name, patterns)
	if err != nil {
		return err
	}
	for _, point := range points {
		c.out.printLine("%s %s", c.out.colorize(bold, point.ID), render.OneLine(point.Prompt, 200))
	}
	c.out.printLine("Imported %s. belay diff, restore and fork work on them.", render.Count(len(points), "point"))
	return c.out.printJSON(struct {
		Points []belay.Point `json:"points"`
	}{points})
}
