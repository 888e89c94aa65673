package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/hooks/install"
	"github.com/belay/belay/internal/render"
)

func newDoctorCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [AGENT...]",
		Short: "Check that the agents' hooks fire",
		Long:  "Exits with 1 unless the hooks are installed for some agent, and each agent that has them has run them.",
		Example: `  belay doctor
  belay doctor claude`,
		RunE: func(_ *cobra.Command, args []string) error { return runDoctor(c, args) },
	}
}

func runDoctor(c *invocation, agentNames []string) error {
	workspace, agents, err := selectAgents(c, agentNames)
	if err != nil {
		return err
	}
	var diagnoses []install.Diagnosis
	out, hasWorking, hasBroken := c.out, false, false
	for _, hookedAgent := range agents {
		activity, err := hookedAgent.LoadActivity(c.ctx, c.host.Dir(), workspace)
		if err != nil {
			return err
		}
		diagnosis := hookedAgent.Diagnose(workspace.Dir(), activity)
		diagnoses = append(diagnoses, diagnosis)
		text := out.colorize(yellow, render.Safe(diagnosis.Problem))
		if diagnosis.Problem == "" {
			hasWorking = true
			text = fmt.Sprintf("%s, last %s (%s)", out.colorize(green, "the hooks fire"), formatAge(diagnosis.FiredAt), render.Safe(diagnosis.File))
		} else if diagnosis.File != "" || len(agentNames) > 0 {
			hasBroken = true
		}
		out.printLine("%s: %s", out.colorize(bold, hookedAgent.Title), text)
	}
	if hasBroken || !hasWorking {
		c.exitCode = exitFailed
	}
	return out.printJSON(struct {
		Agents []install.Diagnosis `json:"agents"`
	}{diagnoses})
}
