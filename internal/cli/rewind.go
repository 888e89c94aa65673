package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

type rewindOptions struct {
	agentFlags
	merge              belay.MergeOptions
	codeOnly, chatOnly bool
	newPrompt          string
}

func newRewindCommand(c *invocation) *cobra.Command {
	var opts rewindOptions
	command := &cobra.Command{
		Use:   "rewind [POINT]",
		Short: "Reverse a session's own changes and conversation",
		Long: `Returns the session to a point, by default the start of its last turn. Only the session's own changes
are reversed, including those of shell commands; all others stay. On a conflict nothing is changed.`,
		Example: `  belay rewind
  belay rewind 3.2 --code --keep notes.md
  belay rewind 3 --edit "use the standard library instead"`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error { return runRewind(c, opts, args) },
	}
	flags := command.Flags()
	flags.BoolVar(&opts.codeOnly, "code", false, "rewind the files and keep the conversation")
	flags.BoolVar(&opts.chatOnly, "chat", false, "rewind the conversation and keep the files")
	flags.StringVar(&opts.newPrompt, "edit", "", "then send `PROMPT` instead of the old one")
	addMergeFlags(command, &opts.merge)
	opts.register(command)
	command.MarkFlagsMutuallyExclusive("code", "chat")
	command.MarkFlagsMutuallyExclusive("code", "edit")
	return command
}

func runRewind(c *invocation, opts rewindOptions, args []string) (err error) {
	rewind := app.RewindOptions{RewindOptions: belay.RewindOptions{MergeOptions: opts.merge}}
	if rewind.Scope, err = app.GetRewindScope(opts.codeOnly, opts.chatOnly); err != nil {
		return err
	}
	if opts.set.Changed("edit") {
		prompt, err := readPrompt(c, opts.newPrompt, nil)
		if err != nil {
			return err
		}
		rewind.Prompt = prompt.Text
	}
	if rewind.Keep, err = c.resolveWorkspacePaths(rewind.Keep); err != nil {
		return err
	}
	session, point, err := c.openSessionAt(args)
	if err != nil {
		return err
	}
	rewind.To = point
	if rewind.Runner, err = opts.getRunnerOptions(c); err != nil {
		return err
	}
	if c.out.isJSON {
		rewind.Runner.OnEvent = nil // The result is the only object on standard output.
	}
	result, err := c.host.Rewind(c.ctx, session, rewind)
	if err != nil {
		return err
	}
	if err := printSessionResult(c, result, rewind.DryRun, "Rewound to", "rewind to"); err != nil || result.Runner == nil {
		return err
	}
	c.out.stdout.flush()
	return driveRunner(c.ctx, result.Runner, session, result.Runner.RunOne)
}
