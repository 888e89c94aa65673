package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

// agentFlags are the flags of every command that runs the built-in agent.
type agentFlags struct {
	set            *pflag.FlagSet
	model, effects string
	yes, plan      bool
	limits         agent.Limits
}

func (f *agentFlags) register(command *cobra.Command) {
	f.set = command.Flags()
	f.set.StringVar(&f.model, "model", "", "the model, as `PROVIDER/NAME` (default: the session's, else BELAY_MODEL, else the settings')")
	f.set.BoolVarP(&f.yes, "yes", "y", false, "approve every tool call; saved with the session until --yes=false")
	f.set.BoolVar(&f.plan, "plan", false, "let the agent only read and plan")
	f.set.StringVar(&f.effects, "effects", "", "`allow|ask|dry-run` calls that act outside the workspace (default: ask in a fork, else allow)")
	f.set.Int64Var(&f.limits.Tokens, "max-tokens", 0, "stop after `N` tokens, and keep the queue")
	f.set.DurationVar(&f.limits.Time, "max-time", 0, "stop after `DURATION`, such as 8h, and keep the queue")
	f.set.BoolVar(&f.limits.WaitOnUsage, "wait-on-limit", false, "wait for the provider's usage limit to reset")
}

func (f *agentFlags) getRunOptions() (app.RunOptions, error) {
	opts := app.RunOptions{Model: f.model, Effects: belay.EffectPolicy(f.effects)}
	if f.set.Changed("yes") {
		opts.Yes = &f.yes
	}
	if f.set.Changed("plan") {
		opts.Plan = &f.plan
	}
	if err := opts.Effects.Validate(); err != nil {
		return opts, newUsageError("--%v", err)
	}
	if f.limits.Tokens < 0 || f.limits.Time < 0 {
		return opts, newUsageError("--max-tokens and --max-time cannot be negative, got %d and %s", f.limits.Tokens, f.limits.Time)
	}
	return opts, nil
}

func (f *agentFlags) getRunnerOptions(c *invocation) (opts app.RunnerOptions, err error) {
	opts = app.RunnerOptions{Limits: f.limits, Holder: "belay run", OnEvent: (&runPrinter{out: c.out}).printEvent}
	if prompter := newPrompter(c); prompter != nil {
		opts.Ask = prompter.askDecision
	}
	opts.RunOptions, err = f.getRunOptions()
	return opts, err
}

// driveRunner runs the agent, and appends to its error the commands that continue the session.
func driveRunner(ctx context.Context, runner *app.Runner, session *belay.Session, run func(context.Context, *belay.Recorder) error) error {
	err := runner.Drive(ctx, session, run)
	switch {
	case err == nil, errors.Is(err, belay.ErrRefused), errors.Is(err, agent.ErrAborted):
		return err
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted; the queue is kept, and belay resume %s continues", session.Name())
	case errors.Is(err, agent.ErrRejected), errors.Is(err, agent.ErrContextOverflow):
		return fmt.Errorf("%w\nA plain resume would send the same request. To try another model: belay resume %s --model PROVIDER/NAME\n"+
			"To drop this turn, keep its files and run the queue: belay rewind --chat --session %[2]s && belay resume %[2]s", err, session.Name())
	case errors.Is(err, agent.ErrParked):
		if info, _ := session.Info(ctx); info.Waiting != nil {
			return fmt.Errorf("%w\n%s", err, formatDecisionHint(info))
		}
	}
	return fmt.Errorf("%w\nThe session and its queue are saved; belay resume %s continues. To drop this turn first: belay rewind --session %[2]s", err, session.Name())
}

// runPrinter prints the events of a run. As text, the model's output goes to standard output and all else to standard error.
type runPrinter struct {
	out *printer
	mu  sync.Mutex
	// isMidLine is set if the model's last text did not end with a newline.
	isMidLine bool
	hasReply  bool
}

func (p *runPrinter) printEvent(event belay.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	stdout, stderr := p.out.stdout, p.out.stderr
	defer stdout.flush()
	switch {
	case p.out.isJSON:
		_ = stdout.printJSON(event)
	case event.Type == agent.TextDelta:
		stdout.printf("%s", render.Safe(event.Text))
		p.isMidLine = !strings.HasSuffix(event.Text, "\n")
	default:
		if p.isMidLine {
			stdout.printLine("")
			stdout.flush()
		}
		p.isMidLine, p.hasReply = false, p.hasReply || event.Type == belay.ReplyRecorded
		if textStyle, text := p.formatEvent(event); text != "" {
			stderr.printLine("%s", stderr.colorize(textStyle, text))
		}
	}
}

func (p *runPrinter) formatEvent(event belay.Event) (style, string) {
	toolPrefix := "  " + render.OneLine(event.Tool, 70) + ": "
	if event.Parent != "" {
		toolPrefix = "  " + toolPrefix
	}
	switch event.Type {
	case belay.TurnStarted:
		return dim, "● " + event.Point + " " + render.OneLine(event.Text, 80)
	case belay.Steered:
		return dim, "  steer: " + render.OneLine(event.Text, 80)
	case belay.ToolStarted:
		summary, _, _ := strings.Cut(event.Text, "\n")
		return cyan, toolPrefix + render.OneLine(summary, 150)
	case belay.ToolFinished:
		if event.Failed {
			text := strings.TrimSpace(event.Text)
			return yellow, toolPrefix + render.OneLine(text[strings.LastIndexByte(text, '\n')+1:], 300)
		}
	case belay.Compacted:
		return dim, "  The conversation was compacted. Earlier points keep it in full."
	case belay.TurnEnded:
		return yellow, "  " + strings.TrimSpace("The turn was aborted. "+event.Text)
	case agent.ModelRetry, agent.RunWaiting, app.ServerDropped:
		return yellow, "  " + render.OneLine(event.Text, 600)
	case agent.RunFinished:
		if !p.hasReply {
			return dim, fmt.Sprintf("Session %s has nothing left to do. To give it more: belay run --session %[1]s PROMPT", event.Session)
		}
		return dim, fmt.Sprintf("● %s, %s. To review: belay diff --session %s. To take it back: belay rewind --session %[3]s",
			event.Point, formatTokens(*event.Usage), event.Session)
	}
	return "", ""
}
