package tui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/internal/render"
)

// style is the parameters of an SGR sequence. Only the terminal's own palette is used, so any theme suits.
type style string

const (
	plain    style = ""
	bold     style = "1"
	dim      style = "2"
	red      style = "31"
	green    style = "32"
	yellow   style = "33"
	magenta  style = "35"
	cyan     style = "36"
	accent   style = "1;36"
	warning  style = "1;33"
	selected style = "7"
)

// render styles one line, which must be sanitized.
func (s style) render(text string) string {
	if s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[m"
}

// sanitizeText escapes every control character except newline, and expands tabs.
// Every text from outside this package passes through it, directly or through wrapText or truncateText.
func sanitizeText(text string) string { return strings.ReplaceAll(render.Safe(text), "\t", "    ") }

// wrapText sanitizes text and breaks it into lines of at most width cells, at spaces where it can.
func wrapText(text string, width int) []string {
	width = max(width, 2)
	return strings.Split(ansi.Hardwrap(ansi.Wrap(sanitizeText(text), width, ""), width, true), "\n")
}

// truncateText sanitizes text and puts as much as fits on one line.
func truncateText(text string, width int) string {
	width = max(width, 1)
	return ansi.Truncate(strings.Join(strings.Fields(sanitizeText(text[:min(len(text), 16*width)])), " "), width, "…")
}

// wrapWithPrefix wraps text in a style, with prefix before its first line and the rest indented to match.
func wrapWithPrefix(prefix string, s style, text string, width int) []string {
	indent := ansi.StringWidth(prefix)
	lines := wrapText(text, width-indent)
	for i, line := range lines {
		lines[i], prefix = prefix+s.render(line), strings.Repeat(" ", indent)
	}
	return lines
}

// justifyLine puts left and right at the two ends of a line. If both do not fit, right goes.
func justifyLine(left, right string, width int) string {
	gap := width - ansi.StringWidth(left) - ansi.StringWidth(right)
	if gap < 1 {
		return left
	}
	return left + strings.Repeat(" ", gap) + right
}

// drawRule returns a horizontal line with a title, which must be sanitized.
func drawRule(title string, width int) string {
	if title != "" {
		title = dim.render("─ ") + title + " "
	}
	return title + dim.render(strings.Repeat("─", max(width-ansi.StringWidth(title), 0)))
}

// drawMarkdown lays out a model's Markdown. It styles headings and code, and drops no character but a fence.
func drawMarkdown(text string, width int) (lines []string) {
	fenced := false
	for line := range strings.SplitSeq(strings.Trim(text, "\n"), "\n") {
		switch line = strings.TrimSuffix(line, "\r"); {
		case strings.HasPrefix(line, "```") && !strings.Contains(strings.TrimSpace(line), " "):
			fenced = !fenced
		case fenced:
			lines = append(lines, wrapWithPrefix("    ", cyan, line, width)...)
		case strings.HasPrefix(line, "#"):
			lines = append(lines, wrapWithPrefix("  ", bold, line, width)...)
		default:
			lines = append(lines, wrapWithPrefix("  ", plain, line, width)...)
		}
	}
	return lines
}
