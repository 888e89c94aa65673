package tools

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/agent"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// workspace makes a directory with the given files, out of reach of the user's git settings.
func workspace(t *testing.T, files map[string]string) string {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	dir := t.TempDir()
	for name, content := range files {
		put(t, filepath.Join(dir, name), content)
	}
	return dir
}

func put(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
}

func expectFile(t *testing.T, dir, name, expected string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); err != nil || string(got) != expected {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, expected)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func encode[In input](in In) string {
	data, err := json.Marshal(in)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func call(ctx context.Context, tool agent.Tool, input string) (string, error) {
	action, err := tool.Prepare(input)
	if err != nil {
		return "", err
	}
	return action.Run(ctx)
}

func expectOutput(t *testing.T, tool agent.Tool, input, expected string) {
	t.Helper()
	if got, err := call(t.Context(), tool, input); err != nil || got != expected {
		t.Errorf("%s %s = %.500q, %v; want %.500q", tool.Spec().Name, input, got, err, expected)
	}
}

func TestSchemasMatchInputs(t *testing.T) {
	inputs := []input{bashInput{}, readInput{}, writeInput{}, editInput{}, grepInput{}, globInput{}}
	for i, tool := range All(".", Options{}) {
		var schema struct{ Properties map[string]json.RawMessage }
		check(t, json.Unmarshal(tool.Spec().Schema, &schema))
		var fields []string
		for field := range reflect.TypeOf(inputs[i]).Fields() {
			if field.IsExported() {
				fields = append(fields, field.Tag.Get("json"))
			}
		}
		slices.Sort(fields)
		if described := slices.Sorted(maps.Keys(schema.Properties)); !slices.Equal(described, fields) {
			t.Errorf("%s describes %v but takes %v", tool.Spec().Name, described, fields)
		}
	}
}

func TestBadInputIsExplained(t *testing.T) {
	dir := workspace(t, map[string]string{"f": "a\n", "bin": "\x00", "d/f": ""})
	for _, tt := range []struct {
		tool            agent.Tool
		input, expected string
	}{
		{Bash(dir, Options{}), ``, "command is required"},
		{Bash(dir, Options{}), `{"command": "true"`, "one JSON object"},
		{Bash(dir, Options{}), `{"command": "true"} {}`, "one JSON object"},
		{Bash(dir, Options{}), `{"command": "true", "timeout": -1}`, "negative"},
		{Read(dir), `{"file": "f"}`, `unknown field "file"`},
		{Read(dir), `{"path": "nope"}`, "does not exist"},
		{Read(dir), `{"path": "bin"}`, "binary"},
		{Read(dir), `{"path": "f", "offset": 2}`, "has 1 line"},
		{Write(dir), `{"path": "f"}`, "content is required"},
		{Write(dir), `{"path": "d", "content": ""}`, "directory"},
		{Write(dir), `{"path": "new/", "content": ""}`, "directory"},
		{Edit(dir), `{"path": "f", "old_string": "a"}`, "new_string is required"},
		{Edit(dir), `{"path": "nope", "old_string": "a", "new_string": ""}`, "does not exist"},
		{Grep(dir), `{"pattern": "f("}`, "set literal"},
		{Grep(dir), `{"pattern": "a", "output": "all"}`, "lines, files or count"},
		{Grep(dir), `{"pattern": "a", "path": ".git"}`, "inside .git"},
		{Glob(dir), `{"pattern": "[a"}`, "not a valid glob"},
		{Glob(dir), `{"pattern": "../*"}`, "outside the workspace"},
	} {
		_, err := call(t.Context(), tt.tool, tt.input)
		expectError(t, err, tt.expected)
	}
	expectFile(t, dir, "f", "a\n")
}

func TestCancelledCallsDoNothing(t *testing.T) {
	dir := workspace(t, map[string]string{"f": "a\n"})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	inputs := []string{
		`{"command": "echo b >f"}`, `{"path": "f"}`, `{"path": "f", "content": "b"}`,
		`{"path": "f", "old_string": "a", "new_string": "b"}`, `{"pattern": "a"}`, `{"pattern": "*"}`,
	}
	for i, tool := range All(dir, Options{}) {
		if _, err := call(ctx, tool, inputs[i]); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", tool.Spec().Name, err)
		}
	}
	expectFile(t, dir, "f", "a\n")
}
