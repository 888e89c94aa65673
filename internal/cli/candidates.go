package cli

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/shell"
)

// listCandidates returns the values in the store that complete placeholder.
func listCandidates(c *invocation, commandName, placeholder, prefix string) ([]string, error) {
	switch placeholder {
	case "SESSION":
		return listSessionCandidates(c, commandName == "pick")
	case "TURN":
		return listPointCandidates(c, prefix, true)
	case "POINT", "FROM", "TO":
		points, _ := listPointCandidates(c, prefix, false) // The sessions are candidates even if none is selected.
		sessions, err := listSessionCandidates(c, false)
		return append(points, sessions...), err
	case "ID":
		return listPromptCandidates(c)
	case "KEY":
		return listEffectCandidates(c)
	case "N":
		if commandName == "undo" {
			return listBackupCandidates(c, func(backup belay.SavedPresent) string { return strconv.Itoa(backup.Number) })
		}
	}
	return nil, nil
}

func formatCandidate(name, description string) string {
	return cobra.CompletionWithDesc(name, render.OneLine(description, 60))
}

func listSessionCandidates(c *invocation, onlyForks bool) (candidates []string, err error) {
	workspace, err := c.openWorkspace()
	if err != nil {
		return nil, err
	}
	infos, err := workspace.Sessions(c.ctx)
	for _, info := range infos {
		if !onlyForks || info.ForkOf != "" {
			candidates = append(candidates, formatCandidate(info.Name, cmp.Or(info.Prompt, "session")))
		}
	}
	return candidates, err
}

// listPointCandidates returns a session's turns and labels, and also its steps if prefix contains a dot.
func listPointCandidates(c *invocation, prefix string, onlyTurns bool) (candidates []string, err error) {
	sessionName, _, isQualified := strings.Cut(prefix, "/")
	if isQualified && sessionName == "saved" && !onlyTurns {
		return listBackupCandidates(c, func(backup belay.SavedPresent) string { return backup.Point })
	}
	if isQualified {
		c.sessionName = sessionName
	}
	session, err := c.openSession(app.ForRead)
	if err != nil {
		return nil, err
	}
	log, err := session.Log(c.ctx)
	includeSteps, description := !onlyTurns && strings.Contains(prefix, "."), ""
	for i, point := range log.Points {
		id := point.ID
		if !isQualified {
			id = strings.TrimPrefix(id, point.Session+"/")
		}
		if i > 0 && point.Step > 0 && log.Points[i-1].ID == strings.TrimSuffix(point.ID, "b")+"a" {
			description = "after " + description
		} else {
			description = render.SummarizePoint(point, 80, render.DescribeCall)
		}
		if point.Step == 0 || includeSteps {
			candidates = append(candidates, formatCandidate(id, description))
		}
		if point.Step == 0 && includeSteps {
			candidates = append(candidates, formatCandidate(id+".end", "the turn's last point"))
		}
		if point.Label != "" && !onlyTurns && shell.Join([]string{point.Label}) == point.Label { // Not every shell quotes a completion.
			candidates = append(candidates, formatCandidate(point.Label, point.ID))
		}
	}
	return candidates, err
}

func listBackupCandidates(c *invocation, getName func(belay.SavedPresent) string) (candidates []string, err error) {
	workspace, err := c.openTargetWorkspace()
	if err != nil {
		return nil, err
	}
	backups, err := workspace.SavedPresents(c.ctx)
	for _, backup := range backups {
		candidates = append(candidates, formatCandidate(getName(backup), "before "+backup.Before))
	}
	return candidates, err
}

func listPromptCandidates(c *invocation) (candidates []string, err error) {
	session, err := c.openSession(app.ForRead)
	if err != nil {
		return nil, err
	}
	queue, err := session.Queue(c.ctx)
	for _, prompt := range queue.Prompts {
		candidates = append(candidates, formatCandidate(strconv.FormatInt(prompt.ID, 10), prompt.Text))
	}
	return candidates, err
}

func listEffectCandidates(c *invocation) (candidates []string, err error) {
	session, err := c.openSession(app.ForRead)
	if err != nil {
		return nil, err
	}
	effects, err := session.Effects(c.ctx)
	for _, effect := range effects {
		candidates = append(candidates, formatCandidate(abbreviateKey(effect), string(effect.State)+": "+strings.Join(effect.Targets, "; ")))
	}
	return candidates, err
}
