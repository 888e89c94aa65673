package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

type runOptions struct {
	agentFlags
	continueLatest  bool
	attachmentPaths []string
}

func newRunCommand(c *invocation) *cobra.Command {
	var opts runOptions
	command := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Give belay's own agent a task",
		Long: `Runs the prompt as a turn of a new session, and then the session's queue. A prompt of - is read
from standard input. With no prompt, it is belay resume.

The providers are anthropic, openai, openai-chat, ollama, and those in the settings.`,
		Example: `  belay run "fix the failing test" --model anthropic/claude-sonnet-5-6
  belay run --continue "now add a changelog entry"`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && len(opts.attachmentPaths) == 0 {
				return runResume(c, opts.agentFlags)
			}
			return runPrompt(c, opts, getArg(args, 0))
		},
	}
	opts.register(command)
	command.Flags().BoolVarP(&opts.continueLatest, "continue", "c", false, "add the turn to the most recently active session")
	command.Flags().StringArrayVar(&opts.attachmentPaths, "attach", nil, "send a text, PDF or image `FILE` with the prompt")
	return command
}

func runPrompt(c *invocation, opts runOptions, text string) error {
	prompt, err := readPrompt(c, text, opts.attachmentPaths)
	if err != nil {
		return err
	}
	c.watchInProcess()
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	session, err := c.selector.FindSessionToContinue(c.ctx, opts.continueLatest)
	if err != nil {
		return err
	}
	runnerOptions, err := opts.getRunnerOptions(c)
	if err != nil {
		return err
	}
	runnerOptions.Plan = &opts.plan // A new prompt does not inherit the session's plan mode.
	runner, err := c.host.NewRunner(c.ctx, workspace, session, runnerOptions)
	if err != nil {
		return err
	}
	if session == nil {
		if session, err = app.StartSession(c.ctx, workspace, c.selector.Name, prompt.Text); err != nil {
			return err
		}
	}
	return driveRunner(c.ctx, runner, session, func(ctx context.Context, recorder *belay.Recorder) error {
		if _, err := session.Send(ctx, prompt); err != nil {
			return err
		}
		return runner.Run(ctx, recorder)
	})
}
