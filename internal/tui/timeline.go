package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/render"
)

// timeline is the screen that lists a session's points above the diff of the selected one.
type timeline struct {
	rows          []timelineRow
	selectedIndex int
	// topIndex is the top row on the screen.
	topIndex int
	patch    patch
}

// timelineRow is a row of the timeline: a turn's start, or the last point of a step.
type timelineRow struct {
	belay.LogPoint
	// before is where a step began.
	before belay.Point
	head   bool
}

func buildTimelineRows(log belay.Log) (rows []timelineRow) {
	points := make(map[string]belay.Point, len(log.Points))
	for _, point := range log.Points {
		points[point.ID] = point.Point
		next := timelineRow{LogPoint: point, before: point.Point, head: point.ID == log.Head}
		if point.Parent != nil {
			next.before = points[*point.Parent]
		}
		if n := len(rows) - 1; n >= 0 && point.Step > 0 && rows[n].Turn == point.Turn && rows[n].Step == point.Step && !rows[n].head {
			next.before, next.Calls, rows = rows[n].before, slices.Concat(rows[n].Calls, point.Calls), rows[:n]
		}
		rows = append(rows, next)
	}
	return rows
}

func (m *model) openTimeline() {
	m.enqueueChange(func(s jobInput) (update, error) {
		if s.session == nil {
			return nil, nil
		}
		return nil, m.opts.Host.CatchUp(m.ctx, s.session)
	})
	t := &timeline{}
	m.screens = []screen{t}
	t.syncRows(m)
}

// syncRows rebuilds the rows from a new sessionState. The selection stays on its step, and starts on the last turn.
func (t *timeline) syncRows(m *model) {
	var previous timelineRow
	if len(t.rows) > 0 {
		previous = t.rows[t.selectedIndex]
	}
	t.rows, t.selectedIndex = buildTimelineRows(m.state.log), 0
	for i, s := range t.rows {
		if previous.ID == "" && s.Step == 0 && !s.Abandoned || s.Turn == previous.Turn && s.Step == previous.Step {
			t.selectedIndex = i
		}
	}
	if len(t.rows) > 0 && (t.rows[t.selectedIndex].ID != previous.ID || t.patch.top == 0 && !m.isRunning()) {
		t.selectRow(m, t.selectedIndex)
	}
}

func (t *timeline) selectRow(m *model, index int) {
	t.selectedIndex = max(min(index, len(t.rows)-1), 0)
	s, session := t.rows[t.selectedIndex], m.session
	t.patch.load(m, func(ctx context.Context) (opts belay.DiffOptions, err error) {
		if s.Step > 0 {
			return belay.DiffOptions{From: s.before, To: &s.Point}, nil
		}
		opts.From, opts.To, err = session.Turn(ctx, s.Turn)
		return opts, err
	})
}

// findNextTurn returns the nearest turn's start in a direction, or else the selected row.
func (t *timeline) findNextTurn(direction int) int {
	for i := t.selectedIndex + direction; i >= 0 && i < len(t.rows); i += direction {
		if t.rows[i].Step == 0 {
			return i
		}
	}
	return t.selectedIndex
}

func (t *timeline) handleKey(m *model, key tea.KeyPressMsg) {
	name := key.String()
	m.note = note{}
	if name == "esc" || name == "q" || name == "ctrl+t" {
		m.popScreen()
		return
	}
	if len(t.rows) == 0 {
		return
	}
	switch point := t.rows[t.selectedIndex].Point; name {
	case "up", "k":
		t.selectRow(m, t.selectedIndex-1)
	case "down", "j":
		t.selectRow(m, t.selectedIndex+1)
	case "left":
		t.selectRow(m, t.findNextTurn(-1))
	case "right":
		t.selectRow(m, t.findNextTurn(1))
	case "home":
		t.selectRow(m, 0)
	case "end":
		t.selectRow(m, len(t.rows))
	case "b", "enter":
		m.previewOperation(m.newRewindOperation(belay.RewindOptions{To: &point}))
	case "c":
		m.previewOperation(m.newRewindOperation(belay.RewindOptions{To: &point, Scope: belay.CodeOnly}))
	case "h":
		m.previewOperation(m.newRewindOperation(belay.RewindOptions{To: &point, Scope: belay.ChatOnly}))
	case "e":
		m.editAndResend(point)
	case "f":
		m.openForkForm(point)
	case "u":
		m.previewOperation(m.newUndoOperation())
	default:
		t.patch.scroll(name)
	}
}

func (t *timeline) draw(m *model) page {
	p := page{title: "timeline", keys: []binding{
		{"↑↓←→", "select"}, {"b", "rewind both"}, {"c", "code"}, {"h", "chat"}, {"e", "edit and resend"},
		{"f", "fork"}, {"u", "undo"}, {"esc", "back"},
	}}
	p.body = func(height int) (lines []string) {
		if len(t.rows) == 0 {
			return []string{dim.render(" Nothing has been recorded yet.")}
		}
		rows := min(len(t.rows), max(height*2/5, 1))
		t.topIndex = max(min(t.topIndex, t.selectedIndex, len(t.rows)-rows), t.selectedIndex-rows+1)
		for i := t.topIndex; i < t.topIndex+rows; i++ {
			lines = append(lines, t.rows[i].draw(m.width, i == t.selectedIndex))
		}
		title := fmt.Sprintf("What turn %d changed", t.rows[t.selectedIndex].Turn)
		if s := t.rows[t.selectedIndex]; s.Step > 0 {
			title = fmt.Sprintf("What step %d.%d changed", s.Turn, s.Step)
		}
		lines = append(lines, "", drawRule(bold.render(title)+dim.render(" · pgup/pgdn scroll"), m.width))
		return append(lines, t.patch.draw(m.width, height-len(lines))...)
	}
	return p
}

func (s timelineRow) draw(width int, isSelected bool) string {
	var notes []string
	add := func(applies bool, st style, text string) {
		if applies {
			notes = append(notes, st.render(text))
		}
	}
	add(s.Label != "", magenta, "["+truncateText(s.Label, 24)+"]")
	add(slices.ContainsFunc(s.Calls, func(c belay.LedgerEntry) bool { return c.Class == belay.ClassExternal }), warning, "external")
	add(s.Step > 0 && s.Changed > 0, green, render.Count(s.Changed, "file"))
	add(s.Abandoned, dim, "abandoned")
	add(s.head, accent, "head")
	add(s.Step == 0, dim, s.Time.Local().Format("Jan 2 15:04"))
	right := strings.Join(notes, "  ") + " "

	mark, st := fmt.Sprintf("● %d ", s.Turn), bold
	if s.Step > 0 {
		mark, st = fmt.Sprintf("│   %d.%d ", s.Turn, s.Step), plain
	}
	if s.Abandoned {
		st = dim
	}
	text := truncateText(render.SummarizePoint(s.LogPoint, width, render.DescribeCall), max(width-ansi.StringWidth(mark+right)-6, width/3))
	if isSelected {
		return selected.render(justifyLine(" ▸ "+mark+" "+text, ansi.Strip(right), width))
	}
	return justifyLine("   "+dim.render(mark)+" "+st.render(text), right, width)
}
