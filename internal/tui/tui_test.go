package tui

import (
	"errors"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

func TestWrapTextFitsAndKeepsAllText(t *testing.T) {
	text := "plain-words 漢字漢字漢字漢字漢字漢字 e\u0301e\u0301 \x1b[2J\u009b\u202e\r " + strings.Repeat("x", 50)
	expected := "plain-words漢字漢字漢字漢字漢字漢字e\u0301e\u0301" + `\x1b[2J\x9b\u202e\x0d` + strings.Repeat("x", 50)
	for width := 2; width < 60; width++ {
		lines := wrapText(text, width)
		if got := strings.ReplaceAll(strings.Join(lines, ""), " ", ""); got != expected {
			t.Fatalf("width %d: got %q", width, got)
		}
		if slices.ContainsFunc(lines, func(line string) bool { return ansi.StringWidth(line) > width }) {
			t.Fatalf("width %d: too wide: %q", width, lines)
		}
	}
}

func TestEditorMovesByCluster(t *testing.T) {
	var e editor
	e.insert("漢字\r\nabcd👩‍👩‍👧")
	for _, code := range []rune{tea.KeyBackspace, tea.KeyLeft, tea.KeyLeft, tea.KeyUp, tea.KeyDelete, tea.KeyDelete} {
		e.handleKey(tea.KeyPressMsg{Code: code})
	}
	if e.before != "漢" || e.after != "abcd" {
		t.Fatalf("got %q before the cursor and %q after", e.before, e.after)
	}
}

func TestDrawChangesRow(t *testing.T) {
	m := &model{width: 80, counts: map[string]changeCount{"none": {}, "some": {files: 2}, "failed": {err: errors.New("lost")}}}
	row := func(id string) string { return strings.Join(m.drawChangesRow(turn{end: belay.Point{ID: id}}), "") }
	if got := row("pending"); got != dim.render("  ± View Changes") {
		t.Errorf("while counting: %q", got)
	}
	if got := row("none"); got != "" {
		t.Errorf("with no change: %q", got)
	}
	if got := row("some") + row("failed"); !strings.Contains(got, "(2 files)") || !strings.Contains(got, "lost") {
		t.Errorf("with changes, and with an error: %q", got)
	}
}

func TestStreamShowsEachReplyOnce(t *testing.T) {
	m := &model{width: 80}
	expectShown := func(when, text string, expected int) {
		t.Helper()
		if got := strings.Count(strings.Join(m.drawTranscript(100), "\n"), text); got != expected {
			t.Fatalf("%s: %q is shown %d times, expected %d", when, text, got, expected)
		}
	}
	m.handleEvent(belay.Event{Type: agent.TextDelta, Text: "void"})
	m.handleEvent(belay.Event{Type: agent.ModelRetry})
	m.handleEvent(belay.Event{Type: agent.TextDelta, Text: "hel"})
	m.handleEvent(belay.Event{Type: agent.TextDelta, Text: "lo"})
	expectShown("after a retry", "void", 0)
	m.handleEvent(belay.Event{Type: belay.ReplyRecorded, Seq: 7})
	expectShown("before the session state has it", "hello", 1)
	m.state = sessionState{seq: 9, messages: []agent.Message{{Role: agent.RoleAssistant, Text: "hello"}, {Role: agent.RoleUser, Text: "next"}}}
	m.stream.clearIfStored(m.state)
	expectShown("once the session state has it", "hello", 1)
}
