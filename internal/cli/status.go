package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

func newStatusCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show what is running, queued, changed, left out and stored",
		Example: `  belay status
  belay status --session fix --json`,
		Args: requireArgs(0, 0),
		RunE: func(*cobra.Command, []string) error { return dispatchRequest(c, request{Status: true}) },
	}
}

func runStatus(c *invocation) error {
	if _, err := c.openWorkspace(); err != nil {
		return err
	}
	status, err := c.host.ReadStatus(c.ctx, c.selector)
	if err != nil {
		return err
	}
	if c.out.isJSON {
		return c.out.printJSON(status)
	}
	printStatus(c.out, status)
	return nil
}

func printStatus(out *printer, status app.StatusView) {
	out.printLine("Workspace %s", render.Safe(status.Workspace))
	if status.Session == nil {
		out.printLine("Nothing has been recorded here. Start with belay checkpoint, belay exec or belay run.")
	} else {
		out.printSession(*status.Session)
	}
	for _, info := range status.Running {
		if status.Session == nil || info.Name != status.Session.Name {
			out.printSession(info)
		}
	}
	if status.Session != nil {
		printRequiredAction(out, *status.Session)
	}
	if !status.Snapshots {
		out.printLine("Snapshots are switched off in the settings.")
	} else if status.Since != "" {
		out.printLine("%s changed since %s", render.Count(len(status.Changed), "file"), status.Since)
		out.printFiles(status.Changed, false)
	}
	out.printNotes("Left out of snapshots", status.Skipped, true)
	if status.WatcherPID != 0 {
		out.printLine("Watched by process %d", status.WatcherPID)
	}
	if status.Git.Bytes > 0 {
		out.printLine("Checkpoints in git: %s of %s", formatSize(status.Git.Bytes), formatSize(status.Git.Limit))
	}
	printSpace(out, status.Store, status.Space)
}

// printRequiredAction prints what the user must do for the session to continue, if anything.
func printRequiredAction(out *printer, info belay.SessionInfo) {
	switch {
	case info.Waiting != nil:
		out.printLine("%s", formatRequest(out.stdout, *info.Waiting))
		out.printHint("%s", formatDecisionHint(info))
	case !app.CanRunAgent(info):
	case info.Activity == belay.Unfinished && info.Agent != "", info.Activity == belay.Idle && info.Queued > 0:
		out.printHint("To continue: belay resume %s", info.Name)
	}
}

func printSpace(out *printer, stateDir string, space belay.Space) {
	const maxListedCount = 5
	out.printLine("Store %s: %s of %s (snapshots %s, conversations %s), and %s of caches", render.Safe(stateDir),
		formatSize(space.Snapshots+space.Conversations), formatSize(space.Limit), formatSize(space.Snapshots), formatSize(space.Conversations), formatSize(space.Caches))
	for _, workspace := range space.Workspaces[:min(len(space.Workspaces), maxListedCount)] {
		out.printLine("  %s of %s", render.Count(workspace.Snapshots, "snapshot"), render.Safe(workspace.Dir))
	}
	out.printOmittedCount(len(space.Workspaces) - maxListedCount)
	if forkCount := len(space.Forks); forkCount == 1 {
		out.printLine("  and 1 fork directory, which belay forget deletes")
	} else if forkCount > 1 {
		out.printLine("  and %d fork directories, which belay forget deletes", forkCount)
	}
}
