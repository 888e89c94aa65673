package belay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Call is a model's request to run a tool.
type Call struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Input is the arguments as the model wrote them: meant to be JSON, but not always valid.
	Input string `json:"input"`
}

// convertCalls converts the calls of one reply. It returns ErrInvalid if an id is empty or repeated.
func convertCalls(calls ...Call) ([]timeline.Call, error) {
	converted := make([]timeline.Call, len(calls))
	isUsed := map[string]bool{"": true}
	for i, call := range calls {
		if isUsed[call.ID] {
			return nil, workspace.Errorf(ErrInvalid, "each call of a reply needs a unique, non-empty id, got %q", call.ID)
		}
		converted[i], isUsed[call.ID] = timeline.Call(call), true
	}
	return converted, nil
}

// Class is the scope of a call's side effects.
type Class string

// The classes of call.
const (
	// ClassRead changes nothing, so it costs no scan and may run again after a crash.
	ClassRead Class = "read"
	// ClassWorkspace changes files in the workspace, which a rewind reverses.
	ClassWorkspace Class = "workspace"
	// ClassExternal acts outside the workspace. No rewind reverses it.
	ClassExternal Class = "external"
)

// Validate returns an error unless c is one of the classes or empty.
func (c Class) Validate() error { return timeline.Class(c).Validate() }

// CallState is a stage in a call's life cycle.
type CallState string

// The states of a call.
const (
	// Started means that the call's intent is recorded and its outcome is not.
	Started CallState = "started"
	// Done means that the call ran to completion.
	Done CallState = "done"
	// Failed means that the call is known to have failed.
	Failed CallState = "failed"
	// Unknown means that the call started and its end was not observed.
	Unknown CallState = "unknown"
	// NotRun means that the call was answered without being started.
	NotRun CallState = "not-run"
	// Held means that the gate kept an external call from repeating an earlier effect.
	Held CallState = "held"
	// DryRun means that an external call was not made because it was not allowed.
	DryRun CallState = "dry-run"
)

// Withheld reports whether the gate stopped the call.
func (s CallState) Withheld() bool { return timeline.CallState(s).Withheld() }

// Settled reports whether the call has its outcome.
func (s CallState) Settled() bool { return timeline.CallState(s).Settled() }

// Intent declares what a call is about to do.
type Intent struct {
	// Class defaults to ClassWorkspace.
	Class Class
	// Paths names every file that the call may change, relative to the workspace's root. Only changes
	// to those are then the session's. Nil means that it may change any, as a shell command can.
	Paths []string
	// Targets lists what an external call acts on, such as a method and a URL. The gate treats two calls of one tool
	// as the same effect if they share a target, however else they differ. With none, the tool itself is the target.
	// For a day after a rewind, a target that is not idempotent also holds other tools and sessions of the workspace.
	Targets []string
	// Repeatable allows the call to run again after a crash, as for a tool that honours its key. Reads always may.
	Repeatable bool
	// Effects is the policy for an external call that repeats no earlier effect.
	Effects EffectPolicy
	// Approved is the hold that the user has lifted for this call.
	Approved *Hold
	// Tentative, with Approved, means that the user has yet to be asked, by an agent that does not report a denial.
	// If the call is then ended as NotRun, it counts as withheld.
	Tentative bool
	// Process is for a call that outlives the recorder: the id of the process on this machine that runs it, or
	// UnknownProcess. The call counts as running until it is ended or that process has exited.
	Process int
	// CompactedAt is for a harness that observes an agent, and so cannot call Compact: when the agent last compacted the conversation.
	CompactedAt time.Time
	// Subagent is for a harness that observes an agent: the id of the subagent that makes the call, or "" for the main agent.
	Subagent string
	// Summary describes the call, for events.
	Summary string
}

// UnknownProcess is Intent.Process for a call that outlives the recorder in a process whose id is not known.
const UnknownProcess = workspace.UnknownProcess

// validate rejects the values that would let an external call bypass the gate.
func (i *Intent) validate() error {
	if err := cmp.Or(i.Class.Validate(), i.Effects.Validate()); err != nil {
		return workspace.WrapInvalid(err)
	}
	if i.Class == "" && len(i.Targets) > 0 {
		return workspace.Errorf(ErrInvalid, "targets %q need the class external, and no class is set", i.Targets)
	}
	return nil
}

// prepareIntent validates intent, normalizes its paths, and returns the scope of its window, or zero if it needs none.
func (r *Recorder) prepareIntent(intent *Intent) (scope timeline.AttributionScope, err error) {
	if err := intent.validate(); err != nil {
		return 0, err
	}
	switch {
	case r.isUnlocked: // A window that opened without a capture would claim the user's earlier changes.
	case intent.Class == ClassRead, intent.Paths != nil && len(intent.Paths) == 0:
	case intent.Paths != nil:
		scope = timeline.NamedFiles
	default:
		scope = timeline.DuringShell
	}
	intent.Paths, err = r.workspace.engine.ParseSelection(intent.Paths)
	return scope, err
}

// Outcome is how a call ended.
type Outcome struct {
	// State is Done, which is the default, or Failed or Unknown. A call that never started is NotRun whatever is given.
	// An external call has Failed only if it is certain to have had no effect: a timeout or a lost reply is Unknown.
	State CallState
	// Held, if set, is why the call never started.
	Held *Hold
	// Lost means that the call stopped at an unknown time, so that the changes in its window have an unknown author.
	Lost bool
	// Message is the result in the harness's format.
	Message []byte
	// Text is the result's text, for events and the ledger.
	Text string
}

// PendingCall is a call that has no result.
type PendingCall struct {
	Call
	// Started is true if the call has been begun before.
	Started bool
	// Targets are as in the ledger: each starts with the tool's name and a space.
	Targets []string
	// Class, Process and Paths are those of the call's Intent.
	Class   Class
	Process int
	Paths   []string
	// Interrupted is true if the call started, may have done any part of its work, and must not run again.
	// Otherwise it is safe to run.
	Interrupted bool
	// Changed lists the files that changed after an interrupted call started.
	Changed []string

	row timeline.Entry
}

// IsTentative reports whether the call was begun with Intent.Tentative, and so still needs the user's approval.
func (c PendingCall) IsTentative() bool { return c.row.IfUnseen != "" }

func filterPendingCalls(calls []timeline.Entry) (pending []PendingCall) {
	for _, call := range calls {
		if call.State.Settled() {
			continue
		}
		isStarted := call.State == timeline.Started
		pending = append(pending, PendingCall{
			Call: Call(call.Call), Started: isStarted, Class: Class(call.Class), Targets: call.Targets, Process: call.Process, Paths: call.Paths,
			Interrupted: isStarted && !call.Repeatable, row: call,
		})
	}
	return pending
}

// describePendingCalls is filterPendingCalls with PendingCall.Changed filled in.
func (r *Recorder) describePendingCalls(ctx context.Context, calls []timeline.Entry, head timeline.Point) (pending []PendingCall, err error) {
	pending = filterPendingCalls(calls)
	for i, call := range pending {
		if !call.Interrupted {
			continue
		}
		if call.row.AttributionScope != 0 { // No capture has closed the window yet.
			if err := r.withCapture(ctx, workspace.CaptureOptions{}, (*workspace.Tx).CommitNoSync); err != nil {
				return nil, err
			}
		}
		pending[i].Changed, err = r.engine.ListPathsChangedBy(ctx, call.row.ID, head)
		if err != nil {
			return nil, fmt.Errorf("list the changes of call %s: %w", call.ID, err)
		}
	}
	return pending, nil
}

// callRecorder records the tool calls of the session's own model, or of one subagent.
type callRecorder struct {
	recorder *Recorder
	// parentID is the id of the call that started the subagent.
	parentID string
}

// Gate returns the hold that BeginTool would return for a call, or nil, so that a harness need ask its user only once.
func (c callRecorder) Gate(ctx context.Context, callID string, intent Intent) (*Hold, error) {
	if err := intent.validate(); err != nil || intent.Class != ClassExternal {
		return nil, err
	}
	step, err := c.recorder.loadStep(ctx, c.parentID, callID)
	if err != nil {
		return nil, err
	}
	return findHold(c.recorder.engine.Autocommit(ctx), step.Session, *step.Call, intent)
}

// BeginTool records that a call is about to run, opens its window, and returns its idempotency key. The tool may
// run only once this has returned no error. A call that has started before is refused unless it is repeatable,
// so none runs twice. An external call that the gate stops gets a *Hold as its error.
func (c callRecorder) BeginTool(ctx context.Context, callID string, intent Intent) (key string, err error) {
	scope, err := c.recorder.prepareIntent(&intent)
	if err != nil {
		return "", err
	}
	needsCapture := func(step workspace.Step) bool { return scope != 0 || step.Call.AttributionScope != 0 }
	err = c.recorder.updateCall(ctx, c.parentID, callID, needsCapture, func(tx *writerTx, step workspace.Step) error {
		if step.Call.State != timeline.Planned && !step.Call.Repeatable {
			return workspace.Errorf(ErrRefused, "call %s has started before, and must not run twice; give it an outcome with EndTool", callID)
		}
		key = timeline.Key(step.Call.Call)
		if err := tx.passGate(step.Call, intent); err != nil {
			return err
		}
		return tx.startCall(step.Call, intent, scope, c.parentID)
	})
	return key, err
}

func (tx *writerTx) startCall(call *timeline.Entry, intent Intent, scope timeline.AttributionScope, parentID string) error {
	call.State, call.Started, call.Epoch, call.Process = timeline.Started, time.Now(), tx.row.Epoch, intent.Process
	call.Class, call.Repeatable = timeline.Class(cmp.Or(intent.Class, ClassWorkspace)), intent.Repeatable || intent.Class == ClassRead
	call.AttributionScope, call.Paths = scope, intent.Paths
	if err := tx.SaveCall(*call); err != nil {
		return fmt.Errorf("store the intent of call %s: %w", call.Call.ID, err)
	}
	return tx.emitEvent(Event{Type: ToolStarted, CallID: call.Call.ID, Tool: call.Tool, Parent: parentID, Text: intent.Summary})
}

// EndTool records a call's outcome, appends its result and closes its window. It also answers
// a call that was never begun. The last call of a step of the session's own adds the step's second point.
func (c callRecorder) EndTool(ctx context.Context, callID string, outcome Outcome) error {
	outcome.State = cmp.Or(outcome.State, Done)
	if !slices.Contains([]CallState{Done, Failed, Unknown, NotRun}, outcome.State) {
		return workspace.Errorf(ErrInvalid, "Outcome.State must be done, failed, unknown or not-run, got %q", outcome.State)
	}
	if outcome.Held != nil && outcome.Held.Key() == "" {
		return workspace.Errorf(ErrInvalid, "Outcome.Held of call %q is not a hold that the gate returned", callID)
	}
	if outcome.Lost {
		err := c.recorder.updateCall(ctx, c.parentID, callID, nil, func(tx *writerTx, step workspace.Step) error {
			step.Call.Epoch, step.Call.Process = 0, 0 // No writer has that epoch, so the next capture finds the window abandoned.
			return tx.SaveCall(*step.Call)
		})
		if err != nil {
			return err
		}
	}
	needsCapture := func(step workspace.Step) bool {
		return step.Call.AttributionScope != 0 || len(step.PendingChildren) > 0 || step.IsLastCall()
	}
	return c.recorder.updateCall(ctx, c.parentID, callID, needsCapture, func(tx *writerTx, step workspace.Step) error {
		for i := range step.PendingChildren {
			if err := tx.endCall(&step.PendingChildren[i], Outcome{State: Unknown}, callID); err != nil {
				return err
			}
		}
		if err := tx.endCall(step.Call, outcome, c.parentID); err != nil {
			return err
		}
		if step.Parent != nil {
			return tx.appendSubagentMessage(step.Parent, outcome.Message)
		}
		if err := tx.appendMessage(&tx.row.Tail, outcome.Message); err != nil || !step.IsLastCall() {
			return err
		}
		return tx.endStep(step)
	})
}

func (tx *writerTx) endCall(call *timeline.Entry, outcome Outcome, parentID string) error {
	switch {
	case call.State == timeline.Planned && outcome.Held != nil:
		call.State, call.Class, call.Effect, call.Started = outcome.Held.getCallState(), timeline.ClassExternal, outcome.Held.effect, time.Now()
	case call.State == timeline.Planned:
		call.State = timeline.NotRun
	case outcome.State == NotRun: // The call has started, so it may have run.
		call.State = cmp.Or(call.IfUnseen, timeline.Unknown)
	default:
		call.State = timeline.CallState(outcome.State)
		if call.Class == timeline.ClassExternal {
			call.Result = workspace.TruncateText(outcome.Text)
		}
	}
	if call.IfUnseen != "" && !call.State.Withheld() { // The user approved it at the agent's own prompt.
		if err := tx.ReleaseEffects(call.Clears, time.Now()); err != nil {
			return fmt.Errorf("release the approved effects: %w", err)
		}
	}
	call.AttributionScope, call.Ended = 0, time.Now()
	if err := tx.SaveCall(*call); err != nil {
		return fmt.Errorf("store the outcome of call %s: %w", call.Call.ID, err)
	}
	state := CallState(call.State)
	return tx.emitEvent(Event{Type: ToolFinished, CallID: call.Call.ID, Tool: call.Tool, Parent: parentID, State: state, Text: outcome.Text, Failed: state != Done})
}

// endStep appends the step's second point, whose usage is that of its subagents.
func (tx *writerTx) endStep(step workspace.Step) error {
	point := timeline.Point{Turn: tx.head.Turn, Step: tx.head.Step, Phase: timeline.Finished, Final: step.Call.Call.ID == execCallID}
	for _, call := range step.Calls {
		point.Usage = point.Usage.Add(call.Usage)
	}
	if err := tx.appendPoint(point); err != nil {
		return err
	}
	return tx.emitEvent(Event{Type: StepFinished})
}

// loadStep is workspace.LoadStep outside a transaction. It returns ErrFenced if r has been replaced.
func (r *Recorder) loadStep(ctx context.Context, parentID, callID string) (workspace.Step, error) {
	tx := r.engine.Autocommit(ctx)
	row, head, err := r.engine.LoadPosition(tx)
	if err != nil {
		return workspace.Step{}, err
	}
	if r.isFenced(row) {
		return workspace.Step{}, ErrFenced
	}
	return workspace.LoadStep(tx, row, head, parentID, callID)
}

// updateCall runs fn on one pending call, after a capture if needsCapture, which may be nil, returns true.
func (r *Recorder) updateCall(ctx context.Context, parentID, callID string, needsCapture func(workspace.Step) bool, fn func(*writerTx, workspace.Step) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	initial, err := r.loadStep(ctx, parentID, callID)
	if err != nil {
		return err
	}
	write := func(tx *writerTx) error {
		// The ledger keeps the first run of these calls, so after a rewind they run as a new step.
		if initial.Session.Rewound {
			if _, err := tx.appendReply(nil, Usage{}, workspace.ListCalls(initial.Calls)); err != nil {
				return err
			}
		}
		// The user may have resolved the call since it was read.
		step, err := workspace.LoadStep(tx.Tx, tx.row, tx.head, parentID, callID)
		if err != nil {
			return err
		}
		tx.row.Wait = nil
		return fn(tx, step)
	}
	if initial.Session.Rewound || needsCapture != nil && needsCapture(initial) {
		return r.captureAndCommit(ctx, write)
	}
	return r.commit(ctx, nil, write)
}

// Subagent records the conversation between one of the session's calls and a model of its own.
// It starts no turn and adds no point. Its calls use the session's windows, ledger and gate,
// so their changes and effects are the session's. Like a recorder, it survives a kill.
type Subagent struct{ callRecorder }

// Subagent returns the subagent of a call that has begun. Begin that call as a read, so that it can be resumed.
func (r *Recorder) Subagent(callID string) *Subagent { return &Subagent{callRecorder{r, callID}} }

// Load returns the subagent's conversation and its calls that have no result. The rest of the State is empty.
func (s *Subagent) Load(ctx context.Context) (state State, err error) {
	r := s.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	step, err := r.loadStep(ctx, "", s.parentID)
	if err != nil {
		return State{}, err
	}
	state.Messages, err = r.engine.Autocommit(ctx).Messages(step.Call.Tail)
	if err != nil {
		return State{}, fmt.Errorf("read the subagent's conversation: %w", err)
	}
	state.Pending, err = r.describePendingCalls(ctx, step.PendingChildren, step.Head)
	return state, err
}

// Say appends a message, such as the task, to the subagent's conversation.
func (s *Subagent) Say(ctx context.Context, message []byte) error {
	return s.updateParent(ctx, func(tx *writerTx, parent *timeline.Entry) error { return tx.appendSubagentMessage(parent, message) })
}

// RecordReply appends a reply of the subagent's model. Each of its calls then needs an EndTool.
func (s *Subagent) RecordReply(ctx context.Context, reply Reply) error {
	calls, err := convertCalls(reply.Calls...)
	if err != nil {
		return err
	}
	return s.updateParent(ctx, func(tx *writerTx, parent *timeline.Entry) error {
		parent.Usage = parent.Usage.Add(timeline.Usage(reply.Usage))
		if _, err := workspace.PlanCalls(tx.Tx, tx.head, parent.ID, calls); err != nil {
			return fmt.Errorf("store the subagent's calls: %w", err)
		}
		// The message is never nil, because only a call with a conversation is searched for children.
		if err := tx.appendSubagentMessage(parent, append([]byte{}, reply.Message...)); err != nil {
			return err
		}
		return tx.emitEvent(Event{Type: ReplyRecorded, Parent: s.parentID, Text: reply.Text, Usage: &reply.Usage})
	})
}

func (s *Subagent) updateParent(ctx context.Context, fn func(*writerTx, *timeline.Entry) error) error {
	return s.recorder.updateCall(ctx, "", s.parentID, nil, func(tx *writerTx, step workspace.Step) error {
		if step.Call.State != timeline.Started || len(step.PendingChildren) > 0 {
			return workspace.Errorf(ErrInvalid, "call %s has not begun, or its subagent's calls have no results yet", s.parentID)
		}
		return fn(tx, step.Call)
	})
}

func (tx *writerTx) appendSubagentMessage(parent *timeline.Entry, message []byte) error {
	if err := tx.appendMessage(&parent.Tail, message); err != nil {
		return err
	}
	return tx.SaveCall(*parent)
}
