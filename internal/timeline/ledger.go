package timeline

import "time"

// CallState says how far a tool call has come.
type CallState string

// The states of a call. Every state but Planned makes it an entry of the ledger.
const (
	// Planned means that the model asked for the call, and that it has not started.
	Planned CallState = "planned"
	// Started means that the intent is durable and the outcome is not.
	Started CallState = "started"
	Done    CallState = "done"
	// Failed means that the call is known to have gone wrong.
	Failed CallState = "failed"
	// Unknown means that the call started and nobody saw it end.
	Unknown CallState = "unknown"
	// NotRun means that the call was answered without being started.
	NotRun CallState = "not-run"
	// OnHold means that the gate kept an external call from repeating an earlier effect.
	OnHold CallState = "held"
	// DryRun means that an external call was not made because nobody allowed it.
	DryRun CallState = "dry-run"
)

// Withheld reports whether the gate stopped the call.
func (s CallState) Withheld() bool { return s == OnHold || s == DryRun }

// Settled reports whether the call has its outcome.
func (s CallState) Settled() bool { return s != Planned && s != Started }

// Entry is a tool call's record: first its plan, then its intent, then its outcome.
type Entry struct {
	ID      int64 `json:"ID"`
	Session int64 `json:"Session"`
	// Point is the reply that asked for the call.
	Point int64 `json:"Point"`
	// Parent is the call whose subagent made this one, and Tail the last message of this call's own subagent.
	Parent int64 `json:"Parent"`
	Tail   int64 `json:"Tail"`
	// Usage is what this call's subagent has used.
	Usage Usage `json:"Usage"`
	Call
	State CallState `json:"State"`
	Class Class     `json:"Class"`
	// Repeatable says that running the call again does no harm.
	Repeatable bool `json:"Repeatable"`
	// AttributionScope is that of the call's window while it is open, and zero otherwise.
	AttributionScope AttributionScope `json:"Reach"`
	Paths            []string         `json:"Paths"`
	// Epoch is that of the writer that started the call.
	Epoch int64 `json:"Epoch"`
	// Process, if not zero, is the process on this machine that runs the call. The call then outlives its writer.
	Process int       `json:"Process"`
	Started time.Time `json:"Started"`
	Ended   time.Time `json:"Ended"`
	Effect
}

// Effect is what the ledger keeps of an external call beyond what it keeps of any.
type Effect struct {
	Key     string   `json:"key,omitempty"`
	Targets []string `json:"targets,omitempty"`
	// Subagent is the id of the observed subagent that made the call. One that a harness records itself has Entry.Parent instead.
	Subagent string `json:"subagent,omitempty"`
	// Result is the start of what the call returned.
	Result string `json:"result,omitempty"`
	// Clears lists the earlier effects that the user lets this call's line repeat.
	// If the call was withheld, that counts only once Allowed is set.
	Clears  []int64 `json:"clears,omitempty"`
	Allowed bool    `json:"allowed,omitempty"`
	// ReleasedAt is when the user last approved a repeat of this call, which ends its hold on the workspace.
	ReleasedAt time.Time `json:"released_at,omitzero"`
	// IfUnseen is the state of a call that was left to its agent's own prompt, should it never be seen to end.
	IfUnseen CallState `json:"if_unseen,omitempty"`
	// Resolved is what the user has found out of an unknown outcome.
	Resolved CallState `json:"resolved,omitempty"`
}

// Outcome is the best that is known of how the call ended. One that has not ended is unknown.
func (e Entry) Outcome() CallState {
	switch {
	case e.Resolved != "":
		return e.Resolved
	case e.State == Started:
		return Unknown
	}
	return e.State
}

// Happened reports whether the call has had its effect, or may have.
func (e Entry) Happened() bool { return e.Outcome() == Done || e.Outcome() == Unknown }

// isApproved reports whether the call passed the gate or the user allowed it. One that awaits its agent's own prompt has not.
func (e Entry) isApproved() bool {
	isAwaitingUser := e.IfUnseen != "" && e.State == Started
	return e.Allowed || !e.State.Withheld() && !isAwaitingUser
}
