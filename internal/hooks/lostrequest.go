package hooks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay"
)

// resumeLostRequest handles an event that a watcher's process received at sentAt and did not answer. It
// reports false, and changes nothing, if sentAt is zero or the session's events show that the watcher did not record it.
func (e *handler) resumeLostRequest(sentAt time.Time) (isHandled bool, err error) {
	const maxEventCount = 500
	if sentAt.IsZero() {
		return false, nil
	}
	events, err := e.LastEvents(e.ctx, maxEventCount)
	if err != nil {
		return false, fmt.Errorf("read the session's events: %w", err)
	}
	events = slices.DeleteFunc(events, func(event belay.Event) bool { return event.Time.Before(sentAt.Truncate(time.Millisecond)) })
	switch e.agent.classifyEvent(e.Event) {
	case promptSent:
		if prompt, isBegun, err := e.findBegunTurn(events); !isBegun || prompt != e.Prompt {
			return false, err
		}
		e.reply.isRecorded = true
		return true, e.deliverNotices("")
	case beforeTool:
		return e.resumeBeforeTool(events)
	case afterTool, toolFailed:
		call, _, err := e.describeCall()
		return slices.ContainsFunc(events, matchCallEvent(belay.ToolFinished, call.ID)), err
	}
	return e.resumeStop(events)
}

// findBegunTurn returns the whole prompt of the session's last turn, if events include a turn's start.
func (e *handler) findBegunTurn(events []belay.Event) (prompt string, isBegun bool, err error) {
	if !slices.ContainsFunc(events, func(event belay.Event) bool { return event.Type == belay.TurnStarted }) {
		return "", false, nil
	}
	start, err := e.LastTurn(e.ctx)
	return start.Prompt, err == nil, err
}

func matchCallEvent(eventType belay.EventType, callID string) func(belay.Event) bool {
	return func(event belay.Event) bool {
		return event.Type == eventType && strings.TrimRight(event.CallID, "+") == callID
	}
}

// resumeBeforeTool repeats the gate's decision on a call that the watcher recorded, since the agent never received it.
func (e *handler) resumeBeforeTool(events []belay.Event) (isHandled bool, err error) {
	call, intent, err := e.describeCall()
	if err != nil {
		return false, err
	}
	pending, err := e.Pending(e.ctx)
	if err != nil {
		return false, err
	}
	hasStarted := slices.ContainsFunc(events, matchCallEvent(belay.ToolStarted, call.ID))
	for _, recorded := range slices.Backward(pending) {
		if strings.TrimRight(recorded.ID, "+") != call.ID || recorded.Started && !hasStarted {
			continue
		}
		e.reply.isRecorded = true
		if !recorded.Started {
			return true, e.beginCall(recorded.ID, intent)
		}
		if recorded.IsTentative() {
			e.reply.ask = "belay: This acts outside the workspace, and may repeat what has already happened."
		}
		return true, nil
	}
	if !slices.ContainsFunc(events, matchCallEvent(belay.ToolFinished, call.ID)) {
		return false, nil
	}
	hold, err := e.CheckCall(e.ctx, call, intent)
	if hold != nil {
		e.denyCall(hold)
	}
	return hold != nil, err
}

// beginCall passes a call that has been added, and not begun, through the gate.
func (e *handler) beginCall(callID string, intent belay.Intent) error {
	hold, err := e.Gate(e.ctx, callID, intent)
	if err != nil {
		return err
	}
	if hold != nil {
		return e.answerHold(callID, intent, hold)
	}
	_, err = e.BeginTool(e.ctx, callID, intent)
	return err
}

// resumeStop hands over the queued prompt whose turn the watcher began, or else the next one if it recorded only the reply.
func (e *handler) resumeStop(events []belay.Event) (isHandled bool, err error) {
	replyIndex := slices.IndexFunc(events, func(event belay.Event) bool { return event.Type == belay.ReplyRecorded })
	if replyIndex < 0 || e.Subagent != "" {
		return false, nil
	}
	if prompt, isBegun, err := e.findBegunTurn(events[replyIndex:]); isBegun || err != nil {
		e.reply.next, e.Sent = prompt, prompt
		return true, err
	}
	queue, err := e.Queue(e.ctx)
	if err != nil || len(queue.Prompts) == 0 || e.Continued >= e.agent.continues {
		return true, err
	}
	return true, e.deliverQueuedPrompt(queue.Prompts[0])
}
