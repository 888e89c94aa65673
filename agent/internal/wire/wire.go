// Package wire holds what all providers do to a conversation on its way to an API and back.
package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/belay/belay/agent"
)

// JSON encodes a value without escaping HTML, so that raw JSON inside it keeps its bytes.
// It panics if value has no encoding: raw JSON must have been checked, as History and Model do.
func JSON(value any) json.RawMessage {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}

// Blank reports whether text is empty as the APIs see it.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// IsObject reports whether text is a JSON object.
func IsObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

// Object returns a call's input as a JSON object, the only form that every API takes back.
// Anything else is wrapped, so that the model still sees what it wrote.
func Object(input string) string {
	switch {
	case IsObject(input):
		return input
	case Blank(input):
		return "{}"
	}
	return fmt.Sprintf(`{"invalid_input":%s}`, JSON(input))
}

// withSchemas returns specs with a schema each, or an error if one's schema is not a JSON object.
func withSchemas(specs []agent.ToolSpec) ([]agent.ToolSpec, error) {
	checked := make([]agent.ToolSpec, len(specs))
	for i, spec := range specs {
		if len(spec.Schema) == 0 {
			spec.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
		}
		if !IsObject(string(spec.Schema)) {
			return nil, fmt.Errorf("offer the tool %s: its schema is not a JSON object", spec.Name)
		}
		checked[i] = spec
	}
	return checked, nil
}
