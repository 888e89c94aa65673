package tui

import (
	"fmt"
	"math"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// chat is the screen with the conversation, the queue and the prompt being typed.
type chat struct {
	input editor
	// selected is the id of the queue's row that has the keyboard, or zero if the editor has it.
	selected int64
	// escaped is true if the last key was escape.
	escaped bool
	// scrollback is the conversation as it was when the user scrolled up, so that new output does not move it.
	scrollback []string
	pager      pager
}

func (c *chat) handleKey(m *model, key tea.KeyPressMsg) {
	name, again := key.String(), c.escaped
	c.escaped = false
	if c.selected != 0 {
		c.handleQueueKey(m, name)
		return
	}
	if request := m.state.info.Waiting; request != nil && c.handleDecisionKey(m, *request, name) {
		return
	}
	switch name {
	case "enter":
		c.sendInput(m, belay.Queued)
	case "ctrl+s":
		c.sendInput(m, belay.Steer)
	case "esc":
		c.handleEscape(m, again)
	case "ctrl+t":
		m.openTimeline()
	case "ctrl+o":
		m.openChanges()
	case "shift+tab":
		m.switchMode()
	case "tab":
		if prompts := m.state.queue.Prompts; len(prompts) > 0 {
			c.selected = prompts[0].ID
		}
	case "ctrl+r":
		m.restoreQueue()
	case "ctrl+g":
		m.note = note{}
		m.continueRun((*agent.Agent).Resume)
	case "pgup", "pgdown":
		c.scroll(m, name)
	default:
		if name == "ctrl+d" && c.input.isEmpty() {
			m.quit()
		}
		c.input.handleKey(key)
	}
}

// handleDecisionKey handles the keys that decide a request. No letter does, since the user may be typing when one appears.
func (c *chat) handleDecisionKey(m *model, request belay.Request, key string) (handled bool) {
	switch {
	case key == "ctrl+y" && request.Kind == belay.Approval:
		m.decideRequest(request, belay.Decision{Yes: true})
	case key == "ctrl+n":
		m.decideRequest(request, belay.Decision{Text: c.input.takeText()})
	case key == "enter" && request.Kind == belay.Question && !c.input.isBlank():
		m.decideRequest(request, belay.Decision{Yes: true, Text: c.input.takeText()})
	default:
		return false
	}
	c.scrollback, m.note = nil, note{}
	return true
}

func (c *chat) sendInput(m *model, delivery belay.Delivery) {
	if !c.input.isBlank() {
		c.scrollback, m.note = nil, note{}
		m.submitPrompt(belay.Prompt{Text: c.input.takeText(), Delivery: delivery})
	}
}

func (c *chat) handleEscape(m *model, again bool) {
	switch {
	case c.scrollback != nil:
		c.scrollback = nil
	case again:
		m.openTimeline()
	case m.isRunning() || m.state.info.Waiting != nil:
		m.abortTurn()
		c.escaped = true
	default:
		c.escaped = true
	}
}

func (c *chat) scroll(m *model, key string) {
	if c.scrollback == nil {
		c.scrollback = m.drawTranscript(math.MaxInt)
		c.pager.top = len(c.scrollback) - c.pager.height
	}
	c.pager.scroll(key)
	if max(c.pager.top, 0) >= len(c.scrollback)-c.pager.height {
		c.scrollback = nil
	}
}

func (m *model) isRunning() bool { return m.isDriving || m.state.info.Activity == belay.Running }

func (m *model) switchMode() {
	if m.isRunning() {
		m.showNote(yellow, "The mode holds until the agent has stopped.")
		return
	}
	m.plan, m.note = !m.plan, note{}
	m.planOverride = new(m.plan)
}

func (c *chat) draw(m *model) page {
	p := page{title: green.render("act"), input: &c.input, placeholder: "What should the agent do?"}
	if m.plan {
		p.title = magenta.render("plan") + dim.render(" · reads only")
	} else if m.approvesAll {
		p.title += dim.render(" · approves all")
	}
	p.body = func(height int) []string {
		if c.scrollback != nil {
			return c.pager.getVisibleLines(c.scrollback, height)
		}
		lines := m.drawTranscript(height)
		c.pager.height = height
		return lines[max(len(lines)-height, 0):]
	}
	if status := c.drawStatus(m); status != "" {
		p.panel = []string{" " + status}
	}
	p.panel = append(p.panel, c.drawQueue(m, m.height/4)...)
	switch request := m.state.info.Waiting; {
	case c.selected != 0:
		p.input, p.keys = nil, []binding{{"↑↓", "select"}, {"e", "edit"}, {"d", "remove"}, {"shift+↑↓", "move"}, {"esc", "back"}}
	case request != nil && request.Kind == belay.Approval:
		p.placeholder, p.keys = "A reason to deny it, if you want to give one", []binding{{"ctrl+y", "allow"}, {"ctrl+n", "deny"}, {"enter", "queue"}, {"esc", "abort"}}
	case request != nil:
		p.placeholder, p.keys = "Your answer", []binding{{"enter", "answer"}, {"ctrl+n", "decline"}, {"esc", "abort"}}
	case m.isRunning():
		p.placeholder, p.keys = "Queue a prompt, or steer this turn", []binding{{"enter", "queue"}, {"ctrl+s", "steer"}, {"esc", "abort"}, {"ctrl+t", "timeline"}}
	default:
		p.keys = []binding{{"enter", "send"}, {"ctrl+j", "new line"}, {"shift+tab", "plan/act"}, {"esc esc", "timeline"}, {"ctrl+c", "quit"}}
	}
	return p
}

func (c *chat) drawStatus(m *model) string {
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	spin := cyan.render(string(spinner[m.frame%len(spinner)])) + " "
	switch info := m.state.info; {
	case c.scrollback != nil:
		return yellow.render("Scrolled back; esc returns to the end.")
	case info.Waiting != nil:
		if n := len(drawRequest(*info.Waiting, m.width)); n > c.pager.height {
			return warning.render(fmt.Sprintf("The request has %d lines; pgup shows its start.", n))
		}
	case m.isDriving && m.runningTool != "":
		return spin + dim.render(truncateText(m.runningTool, m.width-4))
	case m.isDriving:
		return spin + dim.render("Working")
	case info.Activity == belay.Running:
		return spin + dim.render(truncateText("Running in "+info.Holder, m.width-4))
	case info.Activity == belay.Unfinished:
		return yellow.render("The last turn is unfinished; ctrl+g carries on.")
	}
	return ""
}
