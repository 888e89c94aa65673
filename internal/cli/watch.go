package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/daemon"
	"github.com/belay/belay/internal/render"
)

type watchOptions struct{ stop, serve bool }

func newWatchCommand(c *invocation) *cobra.Command {
	var opts watchOptions
	command := &cobra.Command{
		Use:   "watch",
		Short: "Start or stop the watcher, which lets a checkpoint skip the scan",
		Long: `Starts the workspace's watcher and returns once it is ready. A large workspace gets one automatically.
It exits after 30 minutes without use. It needs Linux and a local file system; BELAY_WATCH=0 disables it.`,
		Example: `  belay watch
  belay watch --stop`,
		Args: requireArgs(0, 0),
		RunE: func(*cobra.Command, []string) error { return runWatch(c, opts) },
	}
	command.Flags().BoolVar(&opts.stop, "stop", false, "stop the watcher")
	command.Flags().BoolVar(&opts.serve, "serve", false, "run the watcher in this process")
	command.Flag("serve").Hidden = true
	return command
}

func runWatch(c *invocation, opts watchOptions) error {
	switch {
	case opts.stop:
	case daemon.IsDisabled():
		return app.Errorf(belay.ErrRefused, "BELAY_WATCH=0 disables the watcher; unset it first")
	case opts.serve:
		return app.ServeDaemon(c.ctx, cmp.Or(c.dir, "."), newDaemonHandler)
	}
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	if opts.stop {
		return printWatcher(c.out, daemon.Stop(c.host.Dir(), workspace.Dir()), "has stopped watching", workspace.Dir())
	}
	pid, err := daemon.Start(c.ctx, c.host.Dir(), workspace)
	if err != nil {
		return err
	}
	return printWatcher(c.out, pid, "is watching", workspace.Dir())
}

func printWatcher(out *printer, pid int, state, rootDir string) error {
	var view struct {
		PID *int `json:"pid"`
	}
	text := "No watcher is running in " + rootDir
	if pid != 0 {
		view.PID, text = &pid, fmt.Sprintf("Process %d %s %s", pid, state, rootDir)
	}
	out.printLine("%s", render.OneLine(text, 400))
	return out.printJSON(view)
}
