package hooks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/process"
)

// handler records one event.
type handler struct {
	*writer
	payload
	reply *reply
	// process is the agent's.
	process int
	// external holds the user's own patterns of external commands.
	external []string
}

func (in Invocation) record(ctx context.Context, h Host, p payload, r *reply) error {
	session, err := in.findSession(ctx, h, p)
	if session == nil || err != nil {
		return err
	}
	external, err := h.ExternalCommands(session.Workspace())
	if err != nil {
		return err
	}
	var moved string
	if in.Agent.classifyEvent(p.Event) == promptSent {
		if moved, err = followConversation(ctx, session, p.Conversation); err != nil {
			return err
		}
	}
	return in.Agent.withWriter(ctx, h.Dir(), session, func(w *writer) error {
		e := &handler{w, p, r, in.Process, external}
		e.joinConversation()
		if err := w.recordGaps(p.Conversation); err != nil {
			return err
		}
		if isHandled, err := e.resumeLostRequest(in.LostRequestAt); isHandled || err != nil {
			return err
		}
		if err := e.trackCompaction(); err != nil {
			return err
		}
		switch kind := in.Agent.classifyEvent(p.Event); kind {
		case conversationCompacted:
			return nil
		case promptSent:
			return e.handlePrompt(moved)
		case beforeTool:
			return e.handleBeforeTool()
		case afterTool, toolFailed:
			return e.handleAfterTool(kind == toolFailed)
		case subagentEnded:
			e.Subagent = cmp.Or(e.Subagent, "unnamed")
		}
		return e.handleStop()
	})
}

// joinConversation makes the event's conversation the session's current one.
func (e *handler) joinConversation() {
	c := e.Conversations[e.Conversation]
	if c == nil {
		c = &conversation{Stored: e.Conversation}
		e.Conversations[e.Conversation], e.Awaited = c, ""
	}
	if e.Subagent == "" { // A subagent's events name its own transcript.
		c.Path = cmp.Or(e.Transcript, c.Path)
		if e.agent.classifyEvent(e.Event) != promptSent { // The agent has gone on without reporting the prompt that it was handed.
			e.Sent = ""
		}
	}
	if e.agent.classifyEvent(e.Event) == promptSent || e.Current == "" && c.At == "" {
		e.Current, c.At, e.Fired = e.Conversation, "", time.Now()
	}
}

func (e *handler) conversation() *conversation { return e.Conversations[e.Conversation] }

// newMark returns a note of where the transcript stands now.
func (e *handler) newMark(kind markKind) mark {
	c := e.conversation()
	m := mark{Kind: kind, Transcript: c.Stored, Offset: max(getFileSize(c.Path), c.Size)}
	if e.Subagent != "" {
		m.Kind = asideMark
	}
	return m
}

func (e *handler) handlePrompt(moved string) error {
	if err := e.syncTranscript(e.conversation(), e.Lines); err != nil {
		return err
	}
	if sent := e.Sent; sent != "" {
		e.Sent = ""
		if strings.Contains(e.Prompt, sent) {
			return nil // Its turn began when it was handed over.
		}
	}
	e.Continued = 0
	start := e.newMark(turnMark)
	start.Prompt = e.Prompt
	if err := e.beginTurn(belay.Prompt{Text: e.Prompt}, start); err != nil {
		return err
	}
	e.reply.isRecorded = true
	return e.deliverNotices(moved)
}

// deliverNotices gives the model the session's notices, or only moved if that is not empty.
func (e *handler) deliverNotices(moved string) error {
	notices, err := e.Notices(e.ctx)
	for _, notice := range notices {
		if moved == "" {
			e.appendNotice(notice.Text)
		}
	}
	if moved != "" { // The other notices were meant for the conversation that the user did not take up.
		e.appendNotice(moved)
	}
	if err != nil || len(notices) == 0 {
		return err
	}
	return e.DropNotices(e.ctx, notices[len(notices)-1])
}

func (e *handler) appendNotice(notice string) {
	e.reply.context = append(e.reply.context, "<belay-notice>"+notice+"</belay-notice>")
}

// beginTurn ends what the last turn left open. The calls of subagents that still run in the background go on in the new one.
func (w *writer) beginTurn(prompt belay.Prompt, start mark) error {
	pending, err := w.Pending(w.ctx)
	if err != nil {
		return err
	}
	running := slices.DeleteFunc(pending, func(call belay.PendingCall) bool { return !isBackgroundCall(call) })
	if err := w.endCalls(belay.Outcome{State: belay.NotRun}, isBackgroundCall); err != nil {
		return err
	}
	// The user has had the floor since these were last heard of, so who changed what is not known.
	if err := w.endCalls(belay.Outcome{State: belay.NotRun, Lost: true}, func(belay.PendingCall) bool { return true }); err != nil {
		return err
	}
	if _, err := w.BeginTurn(w.ctx, prompt, encode(start)); err != nil {
		return err
	}
	w.hasTurn = true
	for _, call := range running {
		err = errors.Join(err, w.AddCall(w.ctx, call.Call, belay.Intent{Process: call.Process, Paths: call.Paths}, nil))
	}
	return err
}

// A call's id in the ledger is the agent's own, after its subagent's and a slash if it has one.
func getSubagent(call belay.PendingCall) string {
	subagent, _, _ := strings.Cut(call.ID, "/")
	if subagent == call.ID {
		return ""
	}
	return subagent
}

func isBackgroundCall(call belay.PendingCall) bool {
	return call.Started && getSubagent(call) != "" && (call.Process == belay.UnknownProcess || process.Exists(call.Process))
}

// endCalls gives the matching pending calls an outcome that nobody reported. The library counts one that had started as unknown.
func (w *writer) endCalls(outcome belay.Outcome, matches func(belay.PendingCall) bool) error {
	pending, err := w.Pending(w.ctx)
	for _, call := range pending {
		if err == nil && matches(call) {
			err = w.EndTool(w.ctx, call.ID, outcome)
		}
	}
	return err
}

// ensureTurn starts a turn for an event that comes before any prompt, as when the hooks are added in mid-turn.
func (e *handler) ensureTurn() error {
	if e.hasTurn {
		return nil
	}
	return e.beginTurn(belay.Prompt{}, e.newMark(turnMark))
}

// callID returns the id of the event's call. Where the agent gives none, equal calls share a stem.
func (e *handler) callID(call belay.Call) (stem string) {
	stem = strings.ReplaceAll(e.CallID, "/", "_")
	if stem == "" {
		stem = fmt.Sprintf("%.6x#", sha256.Sum256([]byte(call.Tool+call.Input)))
	}
	if e.Subagent != "" {
		return e.Subagent + "/" + stem
	}
	return stem
}

// describeCall returns the event's call, with the stem of its id, and its intent.
func (e *handler) describeCall() (call belay.Call, intent belay.Intent, err error) {
	call, intent = e.agent.translateCall(e.payload, e.Workspace().Dir(), e.external)
	call.ID, intent.Process = e.callID(call), e.process
	if intent.Class == belay.ClassExternal {
		intent.Subagent = e.Subagent
		intent.CompactedAt, err = e.getCompactionTime(call)
	}
	return call, intent, err
}

func (e *handler) handleBeforeTool() error {
	pending, err := e.Pending(e.ctx)
	if err = errors.Join(err, e.ensureTurn()); err != nil {
		return err
	}
	call, intent, err := e.describeCall()
	if err != nil {
		return err
	}
	for slices.ContainsFunc(pending, func(p belay.PendingCall) bool { return p.ID == call.ID }) {
		if e.CallID != "" {
			return nil // The hook is installed twice.
		}
		call.ID += "+"
	}
	position := e.newMark(callMark)
	position.Call = e.CallID
	err = e.AddCall(e.ctx, call, intent, encode(position))
	hold, held := errors.AsType[*belay.Hold](err)
	e.reply.isRecorded = err == nil || held
	if !held {
		return err
	}
	return e.answerHold(call.ID, intent, hold)
}

// answerHold has the agent ask its user about a held call if it can, and denies the call otherwise.
func (e *handler) answerHold(callID string, intent belay.Intent, hold *belay.Hold) error {
	if !e.agent.asks(e.payload) {
		e.denyCall(hold)
		return e.EndTool(e.ctx, callID, belay.Outcome{Held: hold})
	}
	intent.Approved, intent.Tentative = hold, true
	if _, err := e.BeginTool(e.ctx, callID, intent); err != nil {
		e.denyCall(hold) // The ledger would show an approved call as never run.
		return err
	}
	e.reply.ask = "belay: " + hold.Question()
	return nil
}

func (e *handler) denyCall(hold *belay.Hold) {
	e.reply.deny = hold.Error()
	e.reply.warnings = append(e.reply.warnings, fmt.Sprintf("a call was not run. %s To let it: belay effects allow --session %s %.10s", hold.Question(), e.Name(), hold.Key()))
}

func (e *handler) handleAfterTool(failed bool) error {
	pending, err := e.Pending(e.ctx)
	if err = errors.Join(err, e.ensureTurn()); err != nil {
		return err
	}
	call, intent := e.agent.translateCall(e.payload, e.Workspace().Dir(), e.external)
	stem := e.callID(call)
	i := slices.IndexFunc(pending, func(p belay.PendingCall) bool { return strings.TrimRight(p.ID, "+") == stem })
	if i < 0 && e.CallID == "" { // The user may have edited the call.
		i = slices.IndexFunc(pending, func(p belay.PendingCall) bool { return p.Tool == call.Tool })
	}
	if i < 0 {
		return e.RecordGap(e.ctx, call.Tool+" "+cmp.Or(intent.Summary, call.Input)+" ended with no record of its start")
	}
	position, outcome := e.newMark(resultMark), e.agent.translateOutcome(e.payload, failed, pending[i], e.Workspace().Dir(), e.external)
	position.Call = e.CallID
	outcome.Message = encode(position)
	if err := e.EndTool(e.ctx, pending[i].ID, outcome); err != nil || len(pending) > 1 || e.Subagent != "" {
		return err
	}
	return e.deliverSteers()
}

// deliverSteers hands the model the steers that wait, beside a tool's result.
func (e *handler) deliverSteers() error {
	for {
		steer, ok, err := e.NextSteer(e.ctx)
		if !ok {
			return err
		}
		if err := e.Steer(e.ctx, steer, nil); err == nil {
			e.reply.context = append(e.reply.context, "The user has just added: "+e.formatPrompt(steer))
		} else if !errors.Is(err, belay.ErrNotFound) {
			return err
		}
	}
}

func (e *handler) handleStop() error {
	if e.Subagent != "" {
		return e.endCalls(belay.Outcome{State: belay.NotRun}, func(call belay.PendingCall) bool { return getSubagent(call) == e.Subagent })
	}
	if err := errors.Join(e.ensureTurn(), e.syncTranscript(e.conversation(), e.Lines)); err != nil {
		return err
	}
	// The agent has been at work all the while, so what changed in these windows is still its own.
	if err := e.endCalls(belay.Outcome{State: belay.NotRun}, func(call belay.PendingCall) bool { return !isBackgroundCall(call) }); err != nil {
		return err
	}
	if pending, err := e.Pending(e.ctx); err != nil || len(pending) > 0 {
		return err // The turn goes on in the background, and the agent stops again when that ends.
	}
	queue, err := e.Queue(e.ctx)
	if err != nil {
		return err
	}
	if _, err := e.RecordReply(e.ctx, belay.Reply{Message: encode(e.newMark(endMark)), Text: e.LastReply + e.PromptResponse}); err != nil {
		return err
	}
	if len(queue.Prompts) == 0 || e.Continued >= e.agent.continues {
		return nil
	}
	return e.deliverQueuedPrompt(queue.Prompts[0])
}

// deliverQueuedPrompt starts the turn of a queued prompt, and has the agent go on with it.
func (e *handler) deliverQueuedPrompt(prompt belay.Prompt) error {
	text, start := e.formatPrompt(prompt), e.newMark(turnMark)
	start.Prompt = prompt.Text
	if err := e.beginTurn(prompt, start); errors.Is(err, belay.ErrNotFound) {
		return nil // It has been edited or removed just now. The next stop takes what is there.
	} else if err != nil {
		return err
	}
	e.reply.next, e.Sent = text, prompt.Text
	e.Continued++
	return nil
}
