package cli

import (
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/web"
)

type uiOptions struct{ noBrowser bool }

func newUICommand(c *invocation) *cobra.Command {
	var opts uiOptions
	command := &cobra.Command{
		Use:   "ui",
		Short: "Show the timeline in a browser, and serve the HTTP API",
		Long: `Serves this workspace and its forks on a free loopback port, until it is interrupted.
Whoever has the token can read and change their files.`,
		Example: `  belay ui
  belay ui --no-open --json`,
		Args: requireArgs(0, 0),
		RunE: func(*cobra.Command, []string) error { return runUI(c, opts) },
	}
	command.Flags().BoolVar(&opts.noBrowser, "no-open", false, "print the address without opening a browser")
	return command
}

func runUI(c *invocation, opts uiOptions) error {
	c.out.stderr.isTerminal = false // The progress meters of concurrent requests would overwrite each other.
	c.watchInProcess()
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	server, err := web.Listen(web.Backend{Host: c.host, Workspace: workspace, Version: Version()})
	if err != nil {
		return err
	}
	c.out.printLine("Page:  %s\nAPI:   %s\nToken: %s\nPress Ctrl-C to stop.", server.URL, server.API, server.Token)
	_ = c.out.printJSON(server.Address) // A failed write is reported when the output is closed.
	c.out.stdout.flush()
	if !opts.noBrowser {
		go func() {
			if err := newBrowserCommand(server.LaunchURL()).Run(); err != nil {
				c.out.warn("no browser opened (" + err.Error() + "), so open the page's address yourself")
			}
		}()
	}
	return server.Serve(c.ctx)
}

func newBrowserCommand(url string) *exec.Cmd {
	switch runtime.GOOS {
	case "darwin":
		return exec.Command("open", url)
	case "windows":
		return exec.Command("rundll32", "url.dll,FileProtocolHandler", url)
	}
	return exec.Command("xdg-open", url)
}
