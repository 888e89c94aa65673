package hooks

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/disk"
)

// state is what the hooks keep with a session. After rewinds, one session has several of the agent's conversations.
type state struct {
	// Session tells a session's own state from that which a fork inherits.
	Session       string                   `json:"session"`
	Conversations map[string]*conversation `json:"conversations"`
	// Current is the conversation that the last event came from.
	Current string `json:"current,omitempty"`
	// Awaited is the point that a conversation with an id as yet unknown is to continue from.
	Awaited string `json:"awaited,omitempty"`
	// Fired is when the agent last reported a prompt.
	Fired time.Time `json:"fired,omitzero"`
	// Continued counts the queued prompts that the agent has taken since the user's last own one.
	Continued int `json:"continued,omitempty"`
	// Sent is the queued prompt that was last handed over, for an agent that then reports it as the user's.
	Sent string `json:"sent,omitempty"`
}

type conversation struct {
	// Path is the agent's own transcript, which belay only reads.
	Path string `json:"path,omitempty"`
	// Stored names belay's copy, and Size and Check say how much of the transcript that holds, and how that ends.
	Stored string `json:"stored"`
	Size   int64  `json:"size,omitempty"`
	Check  uint32 `json:"check,omitempty"`
	// Lines counts the lines stored of a transcript that is in no file, and Last is the id of the last.
	Lines int    `json:"lines,omitempty"`
	Last  string `json:"last,omitempty"`
	// At is the point where the conversation stands, while it is not the current one.
	At         string          `json:"at,omitempty"`
	Compaction compactionState `json:"compaction,omitzero"`
}

func decodeState(info belay.SessionInfo) (s state) {
	if json.Unmarshal(info.Settings, &s) != nil || s.Session != info.Name {
		s = state{Session: info.Name}
	}
	if s.Conversations == nil {
		s.Conversations = map[string]*conversation{}
	}
	return s
}

func (a *Agent) alias(conversation string) string { return a.Name + ":" + conversation }

// writer is a hooked session's recorder, with its state.
type writer struct {
	*belay.Recorder
	state
	ctx      context.Context
	agent    *Agent
	stateDir string
	hasTurn  bool
	// saved is the state as the store has it.
	saved []byte
}

// withWriter makes do the session's writer, and then saves the state.
func (a *Agent) withWriter(ctx context.Context, stateDir string, session *belay.Session, do func(*writer) error) error {
	rec, err := session.Record(ctx, belay.RecordOptions{Agent: a.Name, Brief: true})
	if err != nil {
		return err
	}
	defer rec.Close()
	info, err := rec.Info(ctx)
	if err != nil {
		return err
	}
	w := &writer{rec, decodeState(info), ctx, a, stateDir, info.Head != "", info.Settings}
	err = do(w)
	if now := encode(w.state); !bytes.Equal(now, w.saved) {
		err = errors.Join(err, rec.SaveSettings(ctx, now))
	}
	return err
}

// findSession returns the session that an event belongs to, or nil if it is not to be recorded.
func (in Invocation) findSession(ctx context.Context, h Host, p payload) (*belay.Session, error) {
	alias := in.Agent.alias(p.Conversation)
	session, err := h.SessionByAlias(ctx, alias)
	if !errors.Is(err, belay.ErrNotFound) {
		// An agent's shell wanders off during a turn. A prompt from another repository means that the conversation has moved.
		if err != nil || in.Agent.classifyEvent(p.Event) != promptSent || !hasMoved(ctx, h, session, p.Dir) {
			return session, err
		}
	}
	workspace, err := h.Workspace(ctx, cmp.Or(p.Dir, "."))
	if in.OnlyKnown && (err != nil || !workspace.Known()) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if session, err = in.Agent.findAwaitingSession(ctx, workspace); session == nil && err == nil {
		session, err = workspace.OpenSession(ctx, in.Agent.sessionName(p.Conversation, workspace.Dir()))
	}
	if err != nil {
		return nil, err
	}
	return session, session.SetAlias(ctx, alias)
}

func hasMoved(ctx context.Context, h Host, session *belay.Session, dir string) bool {
	dir, _ = disk.Resolve(dir)
	if _, inside := disk.Within(session.Workspace().Dir(), dir); inside {
		return false
	}
	_, err := h.Workspace(ctx, dir)
	return err == nil
}

// sessionName is the same for every hook of one conversation, so two that race to start its session start one.
func (a *Agent) sessionName(conversation, dir string) string {
	return fmt.Sprintf("%s-%.3x", a.Name, sha256.Sum256([]byte(conversation+"\x00"+dir)))
}

// findAwaitingSession returns the workspace's latest session, if the agent has been told to continue that in a conversation whose id it chooses.
func (a *Agent) findAwaitingSession(ctx context.Context, workspace *belay.Workspace) (*belay.Session, error) {
	session, err := workspace.Latest(ctx, false)
	if errors.Is(err, belay.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	info, err := session.Info(ctx)
	if err != nil || info.Agent != a.Name || decodeState(info).Awaited != info.Head || info.Head == "" {
		return nil, err
	}
	return session, nil
}

// followConversation moves the session's head to where a conversation stands, if a rewind has left that conversation
// and the user has gone on in it. The files stay rewound, so that amounts to a rewind of the code alone.
func followConversation(ctx context.Context, session *belay.Session, id string) (notice string, err error) {
	info, err := session.Info(ctx)
	was := decodeState(info)
	if err != nil || was.Current == id || was.Conversations[id] == nil || was.Conversations[id].At == "" {
		return "", err
	}
	at, atErr := session.Point(ctx, was.Conversations[id].At)
	head, headErr := session.Head(ctx)
	if err := errors.Join(atErr, headErr); err != nil || at.ID == head.ID {
		return "", err
	}
	if _, err := session.Rewind(ctx, belay.RewindOptions{To: &at, Scope: belay.ChatOnly}); err != nil {
		return "", err
	}
	notice = "The user has put the files into another state, outside this conversation. Read them again before relying on what was said of them."
	if diff, err := session.Workspace().Diff(ctx, belay.DiffOptions{From: at}); err == nil {
		defer diff.Close()
		var files []string
		for _, file := range diff.Files[:min(len(diff.Files), 50)] {
			files = append(files, fmt.Sprintf("%s (%s)", file.Path, file.Status))
		}
		notice += " These differ: " + cmp.Or(strings.Join(files, ", "), "none") + "."
	}
	return notice, nil
}
