package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/hooks"
	"github.com/belay/belay/internal/render"
)

type initOptions struct{ remove bool }

// initView is the JSON form of what init did for one agent.
type initView struct {
	Agent   string `json:"agent"`
	File    string `json:"file,omitempty"`
	Changed bool   `json:"changed"`
	Trust   string `json:"trust,omitempty"`
}

func newInitCommand(c *invocation) *cobra.Command {
	var opts initOptions
	command := &cobra.Command{
		Use:   "init [AGENT...]",
		Short: "Record Claude Code, Codex, Gemini CLI or opencode in this workspace",
		Long: `Adds belay's hooks to the settings of claude, codex, gemini or opencode, by default of each that is
detected, and takes the first capture. The rest of the settings is preserved.`,
		Example: "  belay init claude\n  belay init claude --remove",
		RunE:    func(_ *cobra.Command, args []string) error { return runInit(c, opts, args) },
	}
	command.Flags().BoolVar(&opts.remove, "remove", false, "remove the hooks")
	return command
}

func runInit(c *invocation, opts initOptions, agentNames []string) error {
	workspace, agents, err := selectAgents(c, agentNames)
	if err != nil {
		return err
	}
	var errs []error // A failure for one agent does not affect the others.
	views := []initView{}
	for _, hookedAgent := range agents {
		view := initView{Agent: hookedAgent.Name}
		if opts.remove {
			view.File, err = hookedAgent.Remove(workspace.Dir())
			view.Changed = view.File != ""
		} else {
			view.Trust = hookedAgent.Trust
			view.File, view.Changed, err = hookedAgent.Install(workspace.Dir(), func(path string) bool { return workspace.Tracks(c.ctx, path) })
		}
		if err != nil {
			errs = append(errs, err)
			continue
		}
		views = append(views, view)
		printInitResult(c.out, hookedAgent.Title, view, opts)
	}
	if !opts.remove && len(views) > 0 {
		errs = append(errs, workspace.Prepare(c.ctx))
		c.out.printHint("Work as usual. belay doctor checks that the hooks fire, and belay rewind reverses a turn.")
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return c.out.printJSON(struct {
		Agents []initView `json:"agents"`
	}{views})
}

func printInitResult(out *printer, title string, view initView, opts initOptions) {
	text := "already has belay's hooks, in "
	switch {
	case opts.remove && view.Changed:
		text = "no longer has belay's hooks in "
	case opts.remove:
		text = "has no hooks of belay's here"
	case view.Changed:
		text = "now has belay's hooks, in "
	}
	out.printLine("%s %s%s", out.colorize(bold, title), text, render.Safe(view.File))
	if view.Trust != "" {
		out.printLine("  %s", view.Trust)
	}
	out.stdout.flush()
}

// selectAgents opens the workspace, and returns the agents called names or else those that are detected there.
func selectAgents(c *invocation, names []string) (workspace *belay.Workspace, agents []*hooks.Agent, err error) {
	if workspace, err = c.openWorkspace(); err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		hookedAgent, err := hooks.Find(name)
		if err != nil {
			return nil, nil, newUsageError("%w", err)
		}
		agents = append(agents, hookedAgent)
	}
	if len(names) == 0 {
		agents = slices.DeleteFunc(hooks.Agents(), func(hookedAgent *hooks.Agent) bool { return !hookedAgent.IsDetected(workspace.Dir()) })
	}
	if len(agents) == 0 {
		return nil, nil, errors.New("none of claude, codex, gemini and opencode was found here; name one, as in belay init claude")
	}
	return workspace, agents, nil
}

func listAgentCandidates() (candidates []string) {
	for _, hookedAgent := range hooks.Agents() {
		candidates = append(candidates, formatCandidate(hookedAgent.Name, hookedAgent.Title))
	}
	return candidates
}
