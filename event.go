package belay

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Event is an entry of a session's event log. Fields that do not apply to its type are empty.
type Event struct {
	// Seq numbers a session's stored events from 1. It is zero for one that is only shown live.
	Seq     int64     `json:"seq,omitempty"`
	Type    EventType `json:"type"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Point   string    `json:"point,omitempty"`
	CallID  string    `json:"call_id,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	// Parent is the id of the call whose subagent the event comes from.
	Parent string `json:"parent,omitempty"`
	// State is that of a finished call.
	State CallState `json:"state,omitempty"`
	// Prompt is the id of a prompt in the queue.
	Prompt int64 `json:"prompt,omitempty"`
	// Text is truncated to one kilobyte in the store. The messages hold the full text.
	Text   string `json:"text,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	Usage  *Usage `json:"usage,omitempty"`
}

func newEvent(e timeline.Event) Event {
	return Event{e.Seq, EventType(e.Type), e.Time, e.Session, e.Point, e.CallID, e.Tool, e.Parent, CallState(e.State), e.Prompt, e.Text, e.Failed, (*Usage)(e.Usage)}
}

// convert omits the fields that are set when the event is stored.
func (e Event) convert() timeline.Event {
	return timeline.Event{
		Seq: e.Seq, Type: timeline.EventType(e.Type), Point: e.Point, CallID: e.CallID, Tool: e.Tool, Parent: e.Parent,
		State: timeline.CallState(e.State), Prompt: e.Prompt, Text: e.Text, Failed: e.Failed, Usage: (*timeline.Usage)(e.Usage),
	}
}

// EventType names a kind of event.
type EventType string

// The types of the events that belay stores by itself. A harness adds its own with Emit.
const (
	TurnStarted     EventType = "turn.started"
	Steered         EventType = "turn.steered"
	AbortRequested  EventType = "turn.aborting"
	TurnEnded       EventType = "turn.aborted"
	ReplyRecorded   EventType = "reply.recorded"
	ToolStarted     EventType = "tool.started"
	ToolFinished    EventType = "tool.finished"
	StepFinished    EventType = "step.finished"
	Compacted       EventType = "conversation.compacted"
	Told            EventType = "notice.told"
	PromptAdded     EventType = EventType(workspace.PromptAdded)
	PromptEdited    EventType = "queue.edited"
	PromptMoved     EventType = "queue.moved"
	PromptRemoved   EventType = "queue.removed"
	QueueRestored   EventType = "queue.restored"
	Unpaused        EventType = "queue.unpaused"
	ApprovalAsked   EventType = "approval.asked"
	ApprovalDecided EventType = "approval.decided"
	QuestionAsked   EventType = "question.asked"
	QuestionDecided EventType = "question.decided"
	EffectResolved  EventType = "effect.resolved"
	EffectAllowed   EventType = "effect.allowed"
	SessionMoved    EventType = EventType(workspace.SessionMoved)
	SessionForked   EventType = EventType(workspace.SessionForked)
)

// Emit stores an event of the harness's own. Its sequence number, time, session and point are filled in.
func (r *Recorder) Emit(ctx context.Context, event Event) error {
	return r.update(ctx, func(tx *writerTx) error { return tx.emitEvent(event) })
}

// Events returns the session's stored events whose sequence number is above after.
func (s *Session) Events(ctx context.Context, after int64) ([]Event, error) {
	tx := s.engine.Autocommit(ctx)
	if _, _, err := s.engine.LoadPosition(tx); err != nil {
		return nil, err
	}
	rows, err := tx.Events(s.engine.ID, after)
	return convertSlice(rows, newEvent), wrapStep("read the events", err)
}

// LastEvents returns the session's latest n stored events, oldest first, and any that are added meanwhile.
func (s *Session) LastEvents(ctx context.Context, n int) ([]Event, error) {
	eventCount, err := s.engine.Autocommit(ctx).CountEvents(s.engine.ID)
	if err != nil {
		return nil, fmt.Errorf("count the events: %w", err)
	}
	return s.Events(ctx, int64(eventCount-n))
}

// Follow calls fn with each event above after, the stored ones and then those that
// any process adds, until ctx ends or fn returns an error.
func (s *Session) Follow(ctx context.Context, after int64, fn func(Event) error) error {
	for tick := time.Tick(100 * time.Millisecond); ; {
		events, err := s.Events(ctx, after)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := fn(event); err != nil {
				return err
			}
			after = event.Seq
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
		}
	}
}
