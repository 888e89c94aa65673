package tui

import (
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// editor is a text being typed. It keeps what was typed or pasted, and sanitizes it only to draw it.
// The cursor moves by grapheme cluster.
type editor struct{ before, after string }

func (e *editor) String() string      { return e.before + e.after }
func (e *editor) isEmpty() bool       { return e.before == "" && e.after == "" }
func (e *editor) isBlank() bool       { return strings.TrimSpace(e.String()) == "" }
func (e *editor) setText(text string) { e.before, e.after = text, "" }

// takeText returns the text and empties the editor.
func (e *editor) takeText() string {
	defer e.setText("")
	return e.String()
}

// insert adds text at the cursor. Terminals paste a newline as a carriage return.
func (e *editor) insert(text string) {
	e.before += strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

func (e *editor) moveTo(offset int) {
	text := e.String()
	e.before, e.after = text[:offset], text[offset:]
}

func (e *editor) handleKey(key tea.KeyPressMsg) {
	switch key.String() {
	case "ctrl+j", "alt+enter", "shift+enter":
		e.insert("\n")
	case "left", "ctrl+b":
		e.moveTo(e.findPreviousCluster())
	case "right", "ctrl+f":
		e.moveTo(len(e.before) + len(getFirstCluster(e.after)))
	case "alt+left", "ctrl+left", "alt+b":
		e.moveTo(e.findWordStart())
	case "alt+right", "ctrl+right", "alt+f":
		rest := strings.TrimLeftFunc(strings.TrimLeftFunc(e.after, unicode.IsSpace), isWordRune)
		e.moveTo(len(e.String()) - len(rest))
	case "home", "ctrl+a":
		e.moveTo(e.findLineStart())
	case "end", "ctrl+e":
		e.moveTo(e.findLineEnd())
	case "up":
		if start := e.findLineStart(); start > 0 {
			e.changeLine(start - 1)
		}
	case "down":
		if end := e.findLineEnd(); end < len(e.String()) {
			e.changeLine(end + 1)
		}
	case "backspace", "ctrl+h":
		e.before = e.before[:e.findPreviousCluster()]
	case "delete", "ctrl+d":
		e.after = e.after[len(getFirstCluster(e.after)):]
	case "ctrl+w", "alt+backspace":
		e.before = e.before[:e.findWordStart()]
	case "ctrl+u":
		e.before = e.before[:e.findLineStart()]
	case "ctrl+k":
		e.after = e.after[e.findLineEnd()-len(e.before):]
	default:
		e.insert(key.Text)
	}
}

func isWordRune(r rune) bool { return !unicode.IsSpace(r) }

func (e *editor) findWordStart() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(e.before, unicode.IsSpace), isWordRune))
}

func (e *editor) findLineStart() int { return strings.LastIndexByte(e.before, '\n') + 1 }

func (e *editor) findLineEnd() int {
	rest, _, _ := strings.Cut(e.after, "\n")
	return len(e.before) + len(rest)
}

// changeLine moves to the line that holds offset, as near to the current column as it can.
func (e *editor) changeLine(offset int) {
	column := ansi.StringWidth(sanitizeText(e.before[e.findLineStart():]))
	e.moveTo(offset)
	index, text := e.findLineStart(), e.String()
	for end := e.findLineEnd(); index < end && column > 0; {
		cluster := getFirstCluster(text[index:end])
		index, column = index+len(cluster), column-ansi.StringWidth(sanitizeText(cluster))
	}
	e.moveTo(index)
}

// findPreviousCluster returns where the cluster before the cursor starts.
func (e *editor) findPreviousCluster() int {
	start := max(e.findLineStart()-1, 0)
	for index := start; index < len(e.before); index += len(getFirstCluster(e.before[index:])) {
		start = index
	}
	return start
}

func getFirstCluster(text string) string {
	if text == "" {
		return ""
	}
	cluster, _ := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
	return cluster
}

// draw returns at most height rows around the cursor, and the cursor's position in them.
func (e *editor) draw(width, height int, placeholder string) (rows []string, cursor tea.Position) {
	const margin = 3
	capacity := width - margin - 1
	// A paste can be huge, and no more than this can be on the screen.
	maxBytes := 16 * capacity * height
	before, after := sanitizeText(e.before[max(len(e.before)-maxBytes, 0):]), sanitizeText(e.after[:min(len(e.after), maxBytes)])
	upTo := strings.Split(ansi.Hardwrap(before, capacity, true), "\n")
	cursor = tea.Position{X: margin + ansi.StringWidth(upTo[len(upTo)-1]), Y: len(upTo) - 1}
	rows = strings.Split(ansi.Hardwrap(before+after, capacity, true), "\n")
	if e.isEmpty() {
		rows[0] = dim.render(placeholder)
	}
	first := max(cursor.Y-height+1, 0)
	rows, cursor.Y = rows[first:min(first+height, len(rows))], cursor.Y-first
	mark := accent.render(" ❯ ")
	for i, row := range rows {
		rows[i], mark = mark+row, "   "
	}
	return rows, cursor
}
