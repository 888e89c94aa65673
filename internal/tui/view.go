package tui

import (
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// page is a screen's parts, from top to bottom. Its lines are sanitized.
type page struct {
	title string
	// body is given the height that the other parts leave.
	body  func(height int) []string
	panel []string
	// input, if set, is drawn below the panel and holds the cursor.
	input       *editor
	placeholder string
	keys        []binding
}

// binding is a key and what it does, as shown at the foot of the screen.
type binding struct{ key, action string }

func (m *model) View() tea.View {
	view := tea.View{AltScreen: true}
	if m.width < 20 || m.height < 6 {
		view.Content = ansi.Truncate("Too small", m.width, "")
		return view
	}
	p := m.getActiveScreen().draw(m)
	var footer []string
	if m.note.text != "" {
		footer = wrapWithPrefix(" ", m.note.style, m.note.text, m.width-1)
		footer = footer[:min(len(footer), m.height/2)]
	}
	footer = append(append(footer, p.panel...), drawRule("", m.width))
	var cursor tea.Position
	if p.input != nil {
		var rows []string
		rows, cursor = p.input.draw(m.width, m.height/3, p.placeholder)
		cursor.Y += len(footer)
		footer = append(append(footer, rows...), drawRule("", m.width))
	}
	footer = append(footer, drawLegend(p.keys, m.width)...)

	capacity := max(m.height-2-len(footer), 0)
	body := make([]string, capacity)
	copy(body, p.body(capacity))
	lines := slices.Concat([]string{m.drawHeader(p.title), ""}, body, footer)
	lines = lines[len(lines)-m.height:]
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	view.Content = strings.Join(lines, "\n")
	if p.input != nil {
		view.Cursor = tea.NewCursor(cursor.X, max(m.height-len(footer)+cursor.Y, 0))
	}
	return view
}

func (m *model) drawHeader(title string) string {
	dir, name := m.opts.Workspace.Dir(), "new session"
	if m.session != nil {
		dir, name = m.session.Workspace().Dir(), m.session.Name()
	}
	left := " " + accent.render("belay") + "  " + truncateText(filepath.Base(dir), m.width/4) + dim.render(" · ") + truncateText(name, m.width/3)
	if m.state.info.Waiting != nil && len(m.screens) > 0 {
		title = warning.render("the agent is waiting for you") + dim.render(" · ") + title
	}
	return justifyLine(left, title+" ", m.width)
}

// drawLegend lays keys out on as many lines as they need.
func drawLegend(keys []binding, width int) (lines []string) {
	line := ""
	for _, b := range keys {
		item := " " + bold.render(b.key) + " " + dim.render(b.action) + " "
		if line != "" && ansi.StringWidth(line+item) > width {
			lines, line = append(lines, line), ""
		}
		line += item
	}
	return append(lines, line)
}

// pager shows a window on lines that are too many for the screen.
type pager struct {
	top int
	// height and total are as last drawn.
	height, total int
}

func (p *pager) getVisibleLines(lines []string, height int) []string {
	p.height, p.total = height, len(lines)
	p.top = max(min(p.top, p.total-height), 0)
	return lines[p.top:min(p.top+height, p.total)]
}

func (p *pager) scroll(key string) {
	switch key {
	case "up", "k":
		p.top--
	case "down", "j":
		p.top++
	case "pgup":
		p.top -= max(p.height-1, 1)
	case "pgdown", "space":
		p.top += max(p.height-1, 1)
	case "home":
		p.top = 0
	case "end":
		p.top = p.total
	}
}

// form asks for one piece of text.
type form struct {
	title, explanation string
	input              editor
	submit             func(m *model, text string)
}

func (f *form) handleKey(m *model, key tea.KeyPressMsg) {
	switch key.String() {
	case "esc":
		m.note = note{}
		m.popScreen()
	case "enter":
		if !f.input.isBlank() {
			f.submit(m, f.input.String())
		}
	default:
		f.input.handleKey(key)
	}
}

func (f *form) draw(m *model) page {
	return page{
		title: f.title,
		body:  func(int) []string { return wrapWithPrefix(" ", plain, f.explanation, m.width-1) },
		input: &f.input,
		keys:  []binding{{"enter", "go on"}, {"esc", "back"}},
	}
}
