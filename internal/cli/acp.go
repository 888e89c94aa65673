package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/acp"
)

func newACPCommand(c *invocation) *cobra.Command {
	var opts agentFlags
	command := &cobra.Command{
		Use:   "acp",
		Short: "Serve belay's agent to an editor",
		Long: `Serves the Agent Client Protocol on standard input and output, until the editor closes them.
The editor starts this command and names each session's directory. The flags apply to every session.`,
		Example: `  acpx --agent "belay acp" exec "fix the failing test"`,
		Args:    requireArgs(0, 0),
		RunE:    func(*cobra.Command, []string) error { return runACP(c, opts) },
	}
	opts.register(command)
	return command
}

func runACP(c *invocation, opts agentFlags) error {
	runOptions, err := opts.getRunOptions()
	if err != nil {
		return err
	}
	c.out.stderr.isTerminal = false // The progress meters of concurrent sessions would overwrite each other.
	c.watchInProcess()
	if err := c.openHost(); err != nil {
		return err
	}
	// Otherwise a write to an editor that has exited would kill the process and leave its tools running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return acp.Serve(c.ctx, c.host, acp.Options{Version: Version(), RunOptions: runOptions, Limits: opts.limits}, c.stdin, c.out.stdout.file)
}
