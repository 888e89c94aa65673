package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/ipc"
)

// Host is an open store with the user's settings.
type Host interface {
	io.Closer
	Dir() string
	Workspace(ctx context.Context, dir string) (*belay.Workspace, error)
	SessionByAlias(ctx context.Context, alias string) (*belay.Session, error)
	// ExternalCommands returns the user's patterns of commands that act outside workspace.
	ExternalCommands(workspace *belay.Workspace) ([]string, error)
}

// Invocation is one run of a hook.
type Invocation struct {
	Agent *Agent
	Open  func(context.Context, belay.Options) (Host, error)
	// FormatError returns the message of an error with its hint, for a warning to the user.
	FormatError func(error) string
	// Process is the agent's process id, or belay.UnknownProcess.
	Process int
	// OnlyKnown leaves alone the workspaces in which belay has never been used, as a hook in the user's own settings must.
	OnlyKnown bool
	// WorkingDir is the base of the event's relative paths. If it is empty, that is the process's working directory.
	WorkingDir string
	// StartedAt is when the agent started the hook. All deadlines count from it. Zero means now.
	StartedAt time.Time
	// LostRequestAt, if not zero, is when the event was sent to a watcher's process that died before it answered.
	LostRequestAt time.Time
}

// reply is what a hook tells its agent. The zero reply says nothing, and so leaves every decision to the agent.
type reply struct {
	// deny or ask is why a call must not simply run.
	deny, ask string
	// context is for the model, and warnings are for the user.
	context, warnings []string
	// next is a prompt to go on with.
	next string

	// isRecorded says that the store has the event's turn, or its call with the gate's decision.
	isRecorded bool
	// missedCall is an external call that passed the gate and is not in the ledger yet.
	missedCall *missedCall
}

// ReadEvent reads one event from stdin. It reports false if that fails, and after a timeout it writes a warning to stdout.
func (a *Agent) ReadEvent(stdin io.Reader, stdout io.Writer) (event []byte, ok bool) {
	event, err := ipc.ReadEvent(stdin)
	if errors.Is(err, ipc.ErrEventTimeout) {
		_, _ = stdout.Write(a.render(payload{}, reply{warnings: []string{"this event was not recorded: " + err.Error()}}))
	}
	return event, err == nil
}

// Run handles one event and writes the reply to stdout. A failure never stops the agent: Run warns the user and records a gap.
func (in Invocation) Run(ctx context.Context, event []byte, stdout io.Writer) {
	var p payload
	err := json.Unmarshal(bytes.TrimPrefix(event, []byte("\ufeff")), &p)
	// Agents add fields and change their types. What can be read is used.
	if _, partly := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !partly || p.Conversation == "" {
		return
	}
	kind := in.Agent.classifyEvent(p.Event)
	isTool := kind == beforeTool || kind == afterTool || kind == toolFailed
	if kind == unknownEvent || isTool && in.Agent.isReadOnlyTool(p.Tool) || kind == promptSent && p.isSynthetic() {
		return
	}
	if p.Event == sessionStart && p.Source != "compact" {
		return
	}
	if in.WorkingDir != "" && !filepath.IsAbs(p.Dir) {
		p.Dir = filepath.Join(in.WorkingDir, p.Dir)
	}
	if p.Transcript != "" && !filepath.IsAbs(p.Transcript) {
		p.Transcript = filepath.Join(in.WorkingDir, p.Transcript)
	}
	_, _ = stdout.Write(in.Agent.render(p, in.handleEvent(ctx, p, cmp.Or(in.StartedAt, time.Now()))))
}

// render writes a reply in the agent's form. It never says "allow", which would approve a call on the user's behalf.
func (a *Agent) render(p payload, r reply) []byte {
	type specific struct {
		Event    string `json:"hookEventName"`
		Decision string `json:"permissionDecision,omitempty"`
		Reason   string `json:"permissionDecisionReason,omitempty"`
		Context  string `json:"additionalContext,omitempty"`
	}
	var out struct {
		Decision string    `json:"decision,omitempty"`
		Reason   string    `json:"reason,omitempty"`
		Warning  string    `json:"systemMessage,omitempty"`
		Specific *specific `json:"hookSpecificOutput,omitempty"`
	}
	switch {
	case r.next != "":
		out.Decision, out.Reason = "block", r.next
	case r.deny != "" && p.Event == geminiBeforeTool:
		out.Decision, out.Reason = "deny", r.deny
	case r.deny != "":
		out.Specific = &specific{Event: p.Event, Decision: "deny", Reason: r.deny}
	case r.ask != "":
		out.Specific = &specific{Event: p.Event, Decision: "ask", Reason: r.ask}
	case len(r.context) > 0:
		out.Specific = &specific{Event: p.Event, Context: strings.Join(r.context, "\n\n")}
	case len(r.warnings) == 0:
		return nil
	}
	if len(r.warnings) > 0 {
		out.Warning = "belay: " + strings.Join(slices.Compact(r.warnings), "\nbelay: ")
	}
	return encode(out)
}

// encode writes one line of JSON. It is given only plain structs, which cannot fail.
func encode[T any](value T) []byte {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return buf.Bytes()
}
