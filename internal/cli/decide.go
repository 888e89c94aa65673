package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

func newApproveCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "approve",
		Short:   "Approve a session's pending call",
		Long:    "Approves the one call that belay status shows. A parked session then needs belay resume.",
		Example: `  belay approve && belay resume`,
		Args:    requireArgs(0, 0),
		RunE:    func(*cobra.Command, []string) error { return runDecision(c, "Approved", belay.Decision{Yes: true}) },
	}
}

func newDenyCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "deny [REASON]",
		Short:   "Deny a session's pending call or question",
		Example: `  belay deny "use the staging database"`,
		RunE: func(_ *cobra.Command, args []string) error {
			return runDecision(c, "Denied", belay.Decision{Text: strings.Join(args, " ")})
		},
	}
}

func newAnswerCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:     "answer TEXT",
		Short:   "Answer a session's pending question",
		Long:    "The answer joins the turn that asked, and starts none. A parked session then needs belay resume.",
		Example: `  belay answer "use tabs" && belay resume`,
		Args:    requireArgs(1, unlimited),
		RunE: func(_ *cobra.Command, args []string) error {
			answer, err := readPrompt(c, strings.Join(args, " "), nil)
			if err != nil {
				return err
			}
			return runDecision(c, "Answered", belay.Decision{Yes: true, Text: answer.Text})
		},
	}
}

func runDecision(c *invocation, pastTense string, decision belay.Decision) error {
	session, err := c.openSession(app.ForWrite)
	if err != nil {
		return err
	}
	info, err := session.Info(c.ctx)
	if err != nil {
		return err
	}
	request, err := app.MatchRequest(info, decision)
	if err != nil {
		return err
	}
	if err := app.Decide(c.ctx, session, request, decision); err != nil {
		return err
	}
	c.out.printLine("%s: %s", pastTense, render.OneLine(request.Tool+" "+request.Text, 200))
	if info.Activity != belay.Running {
		c.out.printHint("To continue: belay resume %s", info.Name)
	}
	return c.out.printJSON(struct {
		Session  string         `json:"session"`
		Request  belay.Request  `json:"request"`
		Decision belay.Decision `json:"decision"`
		Resume   []string       `json:"resume,omitempty"`
	}{info.Name, request, decision, app.GetRunCommand(info).Args})
}
