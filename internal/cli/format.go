package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/render"
)

func indentText(text, prefix string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n"+prefix)
}

func formatSize(byteCount int64) string {
	switch {
	case byteCount >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(byteCount)/(1<<30))
	case byteCount >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(byteCount)/(1<<20))
	}
	return fmt.Sprintf("%d KiB", (byteCount+1023)>>10)
}

func formatAge(timestamp time.Time) string {
	age := time.Since(timestamp)
	switch {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return render.Count(int(age.Minutes()), "minute") + " ago"
	case age < 48*time.Hour:
		return render.Count(int(age.Hours()), "hour") + " ago"
	}
	return render.Count(int(age.Hours()/24), "day") + " ago"
}

func formatTokens(usage belay.Usage) string {
	if total := usage.Total(); total >= 10_000 {
		return fmt.Sprintf("%dk tokens", total/1000)
	}
	return render.Count(int(usage.Total()), "token")
}

func formatActivity(info belay.SessionInfo) string {
	text := string(info.Activity)
	if info.Holder != "" {
		text += " (" + render.OneLine(info.Holder, 80) + ")"
	}
	if info.Queued > 0 {
		text += fmt.Sprintf(", %d queued", info.Queued)
	}
	if info.Queued > 0 && info.Paused {
		text += " and paused"
	}
	return text
}

// formatRequest returns an approval request or a question, styled for destination.
func formatRequest(destination *stream, request belay.Request) string {
	title := "The agent asks:"
	if request.Kind == belay.Approval {
		title = "The agent wants to run " + render.OneLine(request.Tool, 70) + ":"
	}
	return destination.colorize(bold, title) + "\n" + indentText(render.Safe(request.Text), "  ")
}

// formatDecisionHint names the commands that decide the pending request of a parked session.
func formatDecisionHint(info belay.SessionInfo) string {
	if info.Waiting.Kind == belay.Question {
		return fmt.Sprintf("Run belay answer --session %s TEXT, and then belay resume %[1]s.", info.Name)
	}
	return fmt.Sprintf("Run belay approve or belay deny, with --session %s, and then belay resume %[1]s. Resuming with --yes approves every call.", info.Name)
}
