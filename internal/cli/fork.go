package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

func newForkCommand(c *invocation) *cobra.Command {
	var opts belay.ForkOptions
	command := &cobra.Command{
		Use:   "fork [POINT] --name NAME",
		Short: "Start a new session from a point, in a directory of its own",
		Long: `Copies a point's files and conversation, by default the head's, into a new session. Its directory is a
git repository of its own, and nothing reaches the original until belay pick.`,
		Example: `  belay fork 2 --name other-way
  belay run --session other-way "try it with a mutex"`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error { return runFork(c, opts, args) },
	}
	flags := command.Flags()
	flags.StringVar(&opts.Name, "name", "", "the new session's `NAME`")
	flags.StringVar(&opts.Dir, "dir", "", "its directory `DIR`, outside the workspace (default: under the state directory)")
	flags.BoolVar(&opts.ChatOnly, "chat", false, "fork only the conversation, and share the directory")
	command.MarkFlagsMutuallyExclusive("dir", "chat")
	return command
}

func runFork(c *invocation, opts belay.ForkOptions, args []string) error {
	if opts.Name == "" {
		return newUsageError("the fork needs a name, as in belay fork --name other-way")
	}
	origin, point, err := c.openSessionAt(args)
	if err != nil {
		return err
	}
	opts.Dir = c.resolvePath(opts.Dir)
	fork, err := c.host.Fork(c.ctx, origin, point, opts)
	if err != nil {
		return err
	}
	out, info := c.out, fork.Info
	out.warnAll(fork.Warnings)
	out.printLine("Forked %s as %s in %s", fork.From.ID, out.colorize(bold, info.Name), render.Safe(info.Dir))
	out.printNotes("Not copied", fork.Missing, false)
	switch {
	case !app.CanRunAgent(info):
		printExternalResume(out, fork.Resume)
	case info.Agent == "":
		out.printHint("To work there: belay exec --session %s -- COMMAND", info.Name)
	case info.Activity == belay.Unfinished:
		out.printHint("To continue: belay resume %s", info.Name)
	default:
		out.printHint("To give it a task: belay run --session %s PROMPT", info.Name)
	}
	if !opts.ChatOnly {
		out.printHint("To merge its changes: belay pick %s", info.Name)
	}
	return out.printJSON(struct {
		app.ForkView
		Resume []string `json:"resume"`
	}{app.NewForkView(fork), fork.Resume.Args})
}
