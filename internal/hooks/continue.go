package hooks

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/process"
)

// Recorded is a session that an agent's hooks have recorded.
type Recorded struct {
	*belay.Session
	Agent    *Agent
	stateDir string
}

// AsRecorded returns session as a hooked one, or nil if no hooked agent has recorded it.
func AsRecorded(ctx context.Context, stateDir string, session *belay.Session) (*Recorded, error) {
	info, err := session.Info(ctx)
	if agent, unknown := Find(info.Agent); unknown == nil {
		return &Recorded{session, agent, stateDir}, nil
	}
	return nil, err
}

// CatchUp records what no hook has reported: gaps, the transcripts' last lines, and the end of calls that were
// denied or whose agent has gone. With force, it also ends the calls that are not known to be running.
func (r *Recorded) CatchUp(ctx context.Context, force bool) error {
	return r.catchUp(ctx, func(call belay.PendingCall) bool { return force && call.Process == belay.UnknownProcess })
}

// EndPendingCalls is CatchUp that ends every pending call, for a user who knows that none is running.
func (r *Recorded) EndPendingCalls(ctx context.Context) error {
	return r.catchUp(ctx, func(belay.PendingCall) bool { return true })
}

func (r *Recorded) catchUp(ctx context.Context, over func(belay.PendingCall) bool) error {
	return r.Agent.withWriter(ctx, r.stateDir, r.Session, func(w *writer) error {
		for id, c := range w.Conversations {
			if err := errors.Join(w.syncTranscript(c, nil), w.recordGaps(id)); err != nil {
				return err
			}
		}
		pending, err := w.Pending(ctx)
		if err != nil || len(pending) == 0 || w.Conversations[w.Current] == nil {
			return err
		}
		transcript, err := w.Transcript(ctx, w.Conversations[w.Current].Stored)
		if err != nil {
			return err
		}
		records := r.Agent.records(transcript)
		return w.endCalls(belay.Outcome{State: belay.NotRun, Lost: true}, func(call belay.PendingCall) bool {
			answered := slices.ContainsFunc(records, func(r record) bool { return slices.Contains(r.results, call.ID) })
			return call.Started && (answered || over(call) || call.Process > 0 && !process.Exists(call.Process))
		})
	})
}

// Cut is an agent's conversation as it stood at a point.
type Cut struct {
	records []record
	data    []byte
	// id and path are those of the conversation that it was cut from, and dir is that session's directory.
	id, path, dir string
}

// CutAt returns the conversation at one of the session's points. It returns ErrUnknownFormat if it cannot be found.
func (r *Recorded) CutAt(ctx context.Context, point belay.Point) (*Cut, error) {
	marks, owner, err := r.loadMarks(ctx, point)
	if err != nil {
		return nil, err
	}
	stored := marks[len(marks)-1].Transcript
	transcript, transcriptErr := owner.Transcript(ctx, stored)
	info, infoErr := owner.Info(ctx)
	if err := errors.Join(transcriptErr, infoErr); err != nil {
		return nil, err
	}
	c := &Cut{id: strings.TrimRight(stored, "'"), dir: info.Dir}
	if source := decodeState(info).Conversations[c.id]; source != nil {
		c.path = source.Path
	}
	marks = slices.DeleteFunc(marks, func(m mark) bool { return m.Transcript != stored })
	if c.records, err = cut(r.Agent.records(transcript), marks); len(c.records) > 0 {
		c.data = transcript[:c.records[len(c.records)-1].end]
	}
	return c, err
}

// loadMarks returns the marks up to a point, and the session whose transcript the last one is in.
// A turn's own mark comes just after its start, where its prompt would, and is what says how the transcript stood then.
func (r *Recorded) loadMarks(ctx context.Context, point belay.Point) ([]mark, *belay.Session, error) {
	info, err := r.Info(ctx)
	if err != nil {
		return nil, nil, err
	}
	if first, err := r.Start(ctx); err == nil && first.ID == point.ID && info.ForkOf != "" {
		origin, err := r.Workspace().Point(ctx, info.ForkOf)
		if err != nil {
			return nil, nil, err
		}
		session, err := r.Workspace().Session(ctx, origin.Session)
		if err != nil {
			return nil, nil, err
		}
		return (&Recorded{session, r.Agent, r.stateDir}).loadMarks(ctx, origin)
	}
	messages, err := r.Workspace().ConversationWithPrompt(ctx, point)
	var marks []mark
	for _, message := range messages {
		var m mark
		if json.Unmarshal(message, &m) == nil {
			marks = append(marks, m)
		}
	}
	if err == nil && len(marks) == 0 {
		err = ErrUnknownFormat
	}
	return marks, r.Session, err
}

// Message is one thing that was said in a conversation.
type Message struct{ Role, Text string }

// Messages returns the conversation for people to read.
func (c *Cut) Messages() (messages []Message) {
	for _, r := range c.records {
		role := map[recordKind]string{userLine: "user", replyLine: "assistant", resultLine: "tool"}[r.kind]
		if message := (Message{role, r.text}); role != "" && r.text != "" && (len(messages) == 0 || messages[len(messages)-1] != message) {
			messages = append(messages, message)
		}
	}
	return messages
}

// Continuation says how to go on with a conversation.
type Continuation struct {
	// Command must be run in Dir.
	Command []string
	Dir     string
	// conversation is the id that the agent will report, or empty if it chooses one itself.
	conversation string
}

// GetContinuation returns the command that resumes a session's current conversation with prompt. It is zero if the
// session is not a hooked one, or if the agent has reported no event since a rewind or a fork.
func GetContinuation(info belay.SessionInfo, prompt string) Continuation {
	agent, err := Find(info.Agent)
	conversation := decodeState(info).Current
	if err != nil || conversation == "" {
		return Continuation{}
	}
	return Continuation{Command: slices.Concat([]string{agent.Name, agent.resumeArgument, conversation}, agent.getPromptArguments(prompt)), Dir: info.Dir}
}

// copyRequest asks an adapter for a new conversation in a directory.
type copyRequest struct {
	*Cut
	// newDir is where it goes on, and scratch a directory for a file that the agent only imports.
	newDir, scratch string
}

// isEmpty reports whether the model has said nothing yet, so that the conversation can simply start afresh.
func (c *Cut) isEmpty() bool {
	return !slices.ContainsFunc(c.records, func(r record) bool { return r.kind >= replyLine }) && (len(c.records) == 0 || c.records[len(c.records)-1].kind != userLine)
}

// Continue writes a new copy of a cut conversation for the agent, from which the session goes on at its head.
// The conversation that the session has been in until now stays as it is, at the point left, if that is given.
func (r *Recorded) Continue(ctx context.Context, cut *Cut, left string) (next Continuation, err error) {
	head, err := r.Head(ctx)
	if err != nil {
		return next, err
	}
	if next, err = r.Agent.copy(copyRequest{cut, r.Workspace().Dir(), r.HandOverDir()}); err != nil {
		return next, fmt.Errorf("write the conversation for %s: %w", r.Agent.Title, err)
	}
	next.Dir = r.Workspace().Dir()
	err = r.Agent.withWriter(ctx, r.stateDir, r.Session, func(w *writer) error {
		if old := w.Conversations[w.Current]; old != nil {
			old.At = left
		}
		w.Current, w.Awaited = "", head.ID
		if next.conversation == "" {
			return nil
		}
		w.Awaited, w.Conversations[next.conversation] = "", &conversation{Stored: next.conversation, At: head.ID}
		return r.SetAlias(ctx, r.Agent.alias(next.conversation))
	})
	return next, err
}

// Branch gives a new fork of the session its copy of the conversation. What keeps the fork from being
// recorded, or from having the conversation, is added to its warnings.
func (r *Recorded) Branch(ctx context.Context, point belay.Point, fork *belay.Fork) (Continuation, error) {
	dir := fork.Workspace().Dir()
	if dir != r.Workspace().Dir() {
		if note := r.Agent.installInFork(r.Workspace().Dir(), dir); note != "" {
			fork.Warnings = append(fork.Warnings, note)
		}
	}
	cut, err := r.CutAt(ctx, point)
	if errors.Is(err, ErrUnknownFormat) {
		fork.Warnings = append(fork.Warnings, fmt.Sprintf("the fork has the files but starts a new conversation, because %v", err))
		cut, err = &Cut{}, nil
	}
	if err != nil {
		return Continuation{}, err
	}
	return (&Recorded{fork.Session, r.Agent, r.stateDir}).Continue(ctx, cut, "")
}

// installInFork gives a fork's directory the hooks that the original has, and says what else it needs to be recorded.
func (a *Agent) installInFork(origin, dir string) string {
	source, _ := a.FindInstallation(origin)
	if copied, _ := a.FindInstallation(dir); copied.File == "" && source.File != "" {
		if _, _, err := a.Install(dir, func(string) bool { return false }); err != nil {
			return fmt.Sprintf("the fork will not be recorded: %v", err)
		}
	}
	if a.Trust == "" {
		return ""
	}
	return "the fork is a new directory, and is recorded only once it is trusted. " + a.Trust
}

// writeNewFile writes a file that must not exist yet, so that no transcript is ever replaced.
func writeNewFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // It never fails.
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// replaceString replaces a JSON string wherever it is a whole value, and leaves alone any text that only mentions it.
func replaceString(data []byte, from, to string) []byte {
	quoted := func(s string) []byte { return bytes.TrimSpace(encode(s)) }
	return bytes.ReplaceAll(data, quoted(from), quoted(to))
}
