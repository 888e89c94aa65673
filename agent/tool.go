package agent

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/belay/belay"
)

// ErrNotDone marks the failure of an external action that is certain to have had no effect.
var ErrNotDone = errors.New("it had no effect")

type keyOfKey struct{}

// IdempotencyKey returns, in an Action's Run, a key that is the same whenever the same call is made,
// whatever its id. A tool passes it on to a service that can drop duplicates.
func IdempotencyKey(ctx context.Context) string {
	key, _ := ctx.Value(keyOfKey{}).(string)
	return key
}

// Tool is something that a model may call.
type Tool interface {
	Spec() ToolSpec
	// Prepare checks a call's input and says what running it would do. It changes nothing.
	// Its error goes to the model as the call's result.
	Prepare(input string) (Action, error)
}

// ToolSpec describes a tool to a model.
type ToolSpec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the input, an object.
	Schema json.RawMessage
}

// Action is one checked call, ready to run.
type Action struct {
	Class belay.Class
	// Paths lists every file that the action may change, relative to the workspace and with forward slashes.
	// Nil means that it may change any.
	Paths []string
	// Targets says what an external action acts on, such as "POST https://example.com/send". A model rarely repeats
	// itself to the letter, so this is what marks two calls as the same effect. With none, the tool as a whole is the target.
	Targets []string
	// Repeatable says that the action honours IdempotencyKey, so that running it again after a crash does no harm.
	Repeatable bool
	// Commands holds the words of each program that a shell action runs, for approval rules.
	// Opaque says that it also does something that they do not show, so that no rule on their prefixes can approve it.
	Commands [][]string
	Opaque   bool
	// Summary tells the user in full what they would approve, such as a shell command.
	Summary string
	// Run does the work and returns the text for the model. An error marks the call as failed;
	// the model then gets the text followed by the error. The outcome of an external action that returns
	// an error is unknown, unless that error wraps ErrNotDone.
	Run func(ctx context.Context) (string, error)
}
