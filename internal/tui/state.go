package tui

import (
	"context"
	"slices"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// sessionState is the session as the store held it at one moment.
type sessionState struct {
	// seq is the last event that it is known to include.
	seq      int64
	info     belay.SessionInfo
	queue    belay.Queue
	log      belay.Log
	messages []agent.Message
	// turns are those that messages has replies of, oldest first.
	turns []turn
}

// turn is a turn on the session's current line.
type turn struct {
	start, end belay.Point
	// lastReply is an index of the conversation.
	lastReply int
}

// refreshState is the job that reloads the sessionState if there are new events or the activity has changed.
func (m *model) refreshState(s jobInput) (update, error) {
	if s.session == nil {
		return nil, nil
	}
	events, err := s.session.Events(m.ctx, s.seq)
	if err != nil {
		return nil, err
	}
	info, err := s.session.Info(m.ctx)
	if err != nil || len(events) == 0 && info.Activity == s.lastActivity {
		return nil, err
	}
	next, err := readSessionState(m.ctx, s.session)
	if err != nil {
		return nil, err
	}
	next.seq = s.seq
	if len(events) > 0 {
		next.seq = events[len(events)-1].Seq
	}
	return func(m *model) {
		m.state = next
		m.stream.clearIfStored(next)
		m.keepSelection(next.queue)
		m.countChanges()
		for _, open := range m.screens {
			if t, ok := open.(*timeline); ok {
				t.syncRows(m)
			}
		}
	}, nil
}

func readSessionState(ctx context.Context, session *belay.Session) (s sessionState, err error) {
	var stored [][]byte
	// The log and the conversation are matched up by position, so the head must not move between the two.
	for isConsistent := false; !isConsistent; isConsistent = s.info.Head == s.log.Head {
		if s.log, err = session.Log(ctx); err != nil {
			return s, err
		}
		if stored, err = session.Conversation(ctx); err != nil {
			return s, err
		}
		if s.info, err = session.Info(ctx); err != nil {
			return s, err
		}
		if s.queue, err = session.Queue(ctx); err != nil {
			return s, err
		}
	}
	if s.info.Agent == agent.Name {
		s.messages, err = agent.Decode(stored)
		s.turns = findTurns(s.log, s.messages)
	}
	return s, err
}

// findTurns finds the turns in a conversation. Each step has one reply, so the two are paired off from the end,
// as far back as the last compaction or the fork.
func findTurns(log belay.Log, messages []agent.Message) (turns []turn) {
	var current turn
	var later belay.Point
	reply := len(messages)
	for _, point := range slices.Backward(log.Points) {
		if point.Abandoned {
			continue
		}
		switch {
		case point.Compacted:
			reply = 0
		case point.Step == 0:
			current.start = point.Point
			if current.end.Turn == point.Turn && current.lastReply >= 0 && point.HasFiles && current.end.HasFiles {
				turns = append(turns, current)
			}
		case point.Turn != later.Turn || point.Step != later.Step:
			for reply--; reply >= 0 && messages[reply].Role != agent.RoleAssistant; {
				reply--
			}
			if current.end.Turn != point.Turn {
				current = turn{end: point.Point, lastReply: reply}
			}
		}
		later = point.Point
	}
	slices.Reverse(turns)
	return turns
}

// listFinishedTurns returns the turns that are not under way.
func (s sessionState) listFinishedTurns() []turn {
	if n := len(s.turns); n > 0 && s.turns[n-1].end.ID == s.log.Head && s.info.Activity != belay.Idle && s.info.Activity != belay.Moved {
		return s.turns[:n-1]
	}
	return s.turns
}
