// Package tools provides the tools of a coding agent: a shell, and the reading, writing and searching of files.
//
// Each constructor takes the top of the workspace. The file tools never reach outside it, not even through a symlink.
// The shell only starts there: it is no sandbox.
package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/agent"
)

// Options adjusts the shell.
type Options struct {
	// Secrets names environment variables that commands do not inherit, besides the providers' API keys.
	Secrets []string
	// External lists further commands that reach outside the workspace, as word prefixes such as "make deploy".
	External []string
}

// All returns every tool of this package for the workspace at dir.
func All(dir string, options Options) []agent.Tool {
	return []agent.Tool{Bash(dir, options), Read(dir), Write(dir), Edit(dir), Grep(dir), Glob(dir)}
}

// An input is the arguments of one call, and knows how to turn them into an action.
type input interface {
	prepare(dir string) (agent.Action, error)
}

type tool[In input] struct {
	dir, name, description, schema string
	// preset holds the fields that the model does not give.
	preset In
}

func (t tool[In]) Spec() agent.ToolSpec {
	return agent.ToolSpec{Name: t.name, Description: t.description, Schema: json.RawMessage(t.schema)}
}

func (t tool[In]) Prepare(input string) (agent.Action, error) {
	in := t.preset
	input = cmp.Or(strings.TrimSpace(input), "{}")
	decoder := json.NewDecoder(strings.NewReader(input))
	// An option that was silently ignored would leave the model believing that it had worked.
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&in)
	if err == nil && decoder.InputOffset() < int64(len(input)) {
		err = errors.New("text follows the object")
	}
	if err != nil {
		return agent.Action{}, fmt.Errorf("parse input: %w; send one JSON object that fits the schema of %s", err, t.name)
	}
	return in.prepare(t.dir)
}

func missing(field string) error {
	return fmt.Errorf("%s is required; call again with it set", field)
}

func tooLong(what string, limit int, advice string) error {
	return fmt.Errorf("%s is longer than %d KiB; %s", what, limit>>10, advice)
}
