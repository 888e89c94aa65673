package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/render"
)

func newSessionsCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "sessions",
		Short:   "List the sessions of this workspace, its linked worktrees and its forks",
		Example: `  belay sessions`,
		Args:    requireArgs(0, 0),
		RunE:    func(*cobra.Command, []string) error { return runSessions(c) },
	}
}

func runSessions(c *invocation) error {
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	infos, err := workspace.Sessions(c.ctx)
	if err != nil {
		return err
	}
	if c.out.isJSON || len(infos) == 0 {
		c.out.printLine("There are no sessions here. Start with belay checkpoint, belay exec or belay run.")
		return c.out.printJSON(struct {
			Sessions []belay.SessionInfo `json:"sessions"`
		}{infos})
	}
	c.out.stdout.startPager()
	return printTable(c.out, "NAME\tHEAD\tSTATE\tACTIVE\tLAST PROMPT", infos, func(info belay.SessionInfo) string {
		detail := render.OneLine(info.Prompt, 50)
		if info.ForkOf != "" {
			detail += " (fork of " + info.ForkOf + ")"
		}
		if info.Dir != workspace.Dir() {
			detail += " in " + render.OneLine(info.Dir, 200)
		}
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s", info.Name, strings.TrimPrefix(info.Head, info.Name+"/"), formatActivity(info), formatAge(info.Active), strings.TrimSpace(detail))
	})
}
