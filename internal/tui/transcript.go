package tui

import (
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/render"
)

// drawTranscript returns the end of the conversation: at least minLines lines, if it has as many.
// It works backwards, so a frame costs the same however long the session is.
func (m *model) drawTranscript(minLines int) []string {
	var blocks [][]string
	add := func(lines []string) {
		if len(lines) > 0 {
			blocks, minLines = append(blocks, append(lines, "")), minLines-len(lines)-1
		}
	}
	messages, turns := m.state.messages, m.state.listFinishedTurns()
	if request := m.state.info.Waiting; request != nil {
		add(drawRequest(*request, m.width))
	}
	if text := m.stream.text; text != "" && (len(messages) == 0 || messages[len(messages)-1].Text != text) {
		add(drawMarkdown(text, m.width-1))
	}
	for i := len(messages) - 1; i >= 0 && minLines > 0; i-- {
		if n := len(turns) - 1; n >= 0 && turns[n].lastReply == i {
			add(m.drawChangesRow(turns[n]))
			turns = turns[:n]
		}
		add(drawMessage(messages[i], messages[i+1:], m.width-1))
	}
	if len(blocks) == 0 && !m.isRunning() {
		return wrapWithPrefix("  ", dim, "Every turn is saved with its files, so you can see what it changed, take it back, or branch off.", m.width-1)
	}
	slices.Reverse(blocks)
	return slices.Concat(blocks...)
}

// drawMessage draws a reply's calls with their results, which are the first of the later messages.
func drawMessage(message agent.Message, later []agent.Message, width int) (lines []string) {
	switch {
	case message.Notice:
		text := strings.TrimSuffix(strings.TrimPrefix(message.Text, "<belay-notice>"), "</belay-notice>")
		return []string{dim.render("  " + truncateText(text, width-2))}
	case message.Role == agent.RoleUser:
		lines = wrapWithPrefix(accent.render("❯ "), bold, message.Text, width)
		for _, attachment := range message.Attachments {
			lines = append(lines, dim.render("  attached: "+truncateText(attachment.Name, width-12)))
		}
	case message.Role == agent.RoleAssistant:
		if strings.TrimSpace(message.Text) != "" {
			lines = drawMarkdown(message.Text, width)
		}
		for _, call := range message.Calls {
			lines = append(lines, drawCall(call, findResult(call, later), width)...)
		}
	}
	return lines
}

func findResult(call belay.Call, later []agent.Message) *agent.Message {
	for i := 0; i < len(later) && later[i].Role == agent.RoleTool; i++ {
		if later[i].CallID == call.ID {
			return &later[i]
		}
	}
	return nil
}

// drawCall shows the last lines of a result, where a command reports its outcome.
func drawCall(call belay.Call, result *agent.Message, width int) []string {
	const shown = 3
	head := " " + bold.render(truncateText(call.Tool, 40)) + " " + truncateText(render.Subject(call.Input), width-5-min(len(call.Tool), 40))
	if result == nil {
		return []string{dim.render("  ○") + head}
	}
	lines := []string{green.render("  ✓") + head}
	if result.Failed {
		lines[0] = red.render("  ✗") + head
	}
	text := strings.TrimSpace(result.Text)
	output := strings.Split(text, "\n")
	switch {
	case text == "":
		return lines
	case call.Tool == "read" && !result.Failed:
		return []string{lines[0] + dim.render("  "+render.Count(len(output), "line"))}
	case len(output) > shown+1:
		output = append([]string{"… " + render.Count(len(output)-shown, "line")}, output[len(output)-shown:]...)
	}
	for _, line := range output {
		lines = append(lines, dim.render("    │ "+truncateText(line, width-6)))
	}
	return lines
}

// drawRequest never shortens a request: the user approves all of it.
func drawRequest(request belay.Request, width int) []string {
	title := "The agent asks"
	if request.Kind == belay.Approval {
		title = "Allow " + truncateText(request.Tool, 70) + "?"
	}
	bar := yellow.render("  ┃ ")
	lines := []string{bar + warning.render(title)}
	var styler render.PatchStyler
	inPatch := false
	for line := range strings.SplitSeq(strings.TrimRight(sanitizeText(request.Text), "\n"), "\n") {
		inPatch = inPatch || (request.Tool == "write" || request.Tool == "edit") && strings.HasPrefix(line, "diff --git ")
		s := plain
		if inPatch {
			s = style(styler.GetStyle(line))
		}
		if s == render.PatchHeaderStyle {
			s = dim
		}
		for _, row := range wrapText(line, width-5) {
			lines = append(lines, bar+s.render(row))
		}
	}
	return lines
}
