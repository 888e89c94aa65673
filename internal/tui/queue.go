package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/render"
)

func findPromptIndex(queue belay.Queue, id int64) int {
	return slices.IndexFunc(queue.Prompts, func(p belay.Prompt) bool { return p.ID == id })
}

// keepSelection gives the keyboard back to the editor once the selected prompt has left the queue.
// Moving to a neighbour instead would let a key that was meant for one prompt hit another.
func (c *chat) keepSelection(queue belay.Queue) {
	if findPromptIndex(queue, c.selected) < 0 {
		c.selected = 0
	}
}

func (c *chat) handleQueueKey(m *model, key string) {
	prompts, index := m.state.queue.Prompts, findPromptIndex(m.state.queue, c.selected)
	prompt := prompts[index]
	change := func(call func(*belay.Session) error) {
		m.enqueueChange(func(s jobInput) (update, error) { return nil, call(s.session) })
	}
	switch key {
	case "up", "k":
		c.selected = prompts[max(index-1, 0)].ID
	case "down", "j":
		c.selected = prompts[min(index+1, len(prompts)-1)].ID
	case "shift+up":
		change(func(s *belay.Session) error { return s.MovePrompt(m.ctx, prompt.ID, max(index, 1)) })
	case "shift+down":
		change(func(s *belay.Session) error { return s.MovePrompt(m.ctx, prompt.ID, index+2) })
	case "d", "delete", "backspace":
		c.selected = 0
		change(func(s *belay.Session) error { return s.RemovePrompt(m.ctx, prompt.ID) })
	case "e", "enter":
		c.selected = 0
		m.editPrompt(prompt)
	case "esc", "tab":
		c.selected = 0
	}
}

// editPrompt keeps its form open if the prompt has been delivered meanwhile, so that the new text is not lost.
func (m *model) editPrompt(prompt belay.Prompt) {
	f := &form{title: "edit a prompt", explanation: "The prompt keeps its position in the queue.", input: editor{before: prompt.Text}}
	f.submit = func(m *model, text string) {
		m.enqueueChange(func(s jobInput) (update, error) {
			if err := s.session.EditPrompt(m.ctx, prompt.ID, text); err != nil {
				return nil, err
			}
			return func(m *model) { m.screens = nil }, nil
		})
	}
	m.pushScreen(f)
}

func (m *model) restoreQueue() {
	if m.session == nil {
		return
	}
	m.enqueueChange(func(s jobInput) (update, error) {
		restored, err := s.session.RestorePrompts(m.ctx)
		if err != nil {
			return nil, err
		}
		return func(m *model) {
			m.hasNewPrompts = m.hasNewPrompts || restored > 0
			m.showNote(green, "Restored "+render.Count(restored, "prompt")+".")
		}, nil
	})
}

// summarizeQueue counts the prompts by kind, as in "2 queued, 1 steering".
func summarizeQueue(queue belay.Queue) string {
	steers := 0
	for _, prompt := range queue.Prompts {
		if prompt.Delivery == belay.Steer {
			steers++
		}
	}
	var parts []string
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", what))
		}
	}
	add(len(queue.Prompts)-steers, "queued")
	add(steers, "steering")
	add(len(queue.Discarded), "discarded")
	return strings.Join(parts, ", ")
}

// drawQueue returns the queue's panel, with at most rows prompts.
func (c *chat) drawQueue(m *model, rows int) []string {
	queue, title := m.state.queue, bold.render(summarizeQueue(m.state.queue))
	if title == "" {
		return nil
	}
	if len(queue.Prompts) > 0 {
		title += dim.render(" · tab edits")
		if !m.isRunning() {
			title += dim.render(" · ctrl+g runs")
		}
	}
	if len(queue.Discarded) > 0 {
		title += dim.render(" · ctrl+r restores")
	}
	lines := []string{drawRule(title, m.width)}
	first := max(findPromptIndex(queue, c.selected)-rows+1, 0)
	for _, prompt := range queue.Prompts[first:min(first+rows, len(queue.Prompts))] {
		mark, s, text := "queued", dim, truncateText(prompt.Text, m.width-12)
		if prompt.Delivery == belay.Steer {
			mark, s = "steer ", magenta
		}
		if prompt.ID == c.selected {
			lines = append(lines, selected.render(justifyLine(" ▸ "+mark+"  "+text, "", m.width)))
		} else {
			lines = append(lines, "   "+s.render(mark)+"  "+text)
		}
	}
	return lines
}
