package tools

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay"
)

func TestWriteCreatesFoldersOnlyWhenRun(t *testing.T) {
	dir := workspace(t, nil)
	action, err := Write(dir).Prepare(`{"path": "./a/b/c", "content": "new\n"}`)
	check(t, err)
	if action.Class != belay.ClassWorkspace || !slices.Equal(action.Paths, []string{"a/b/c"}) || !strings.HasSuffix(action.Summary, "\n+new") {
		t.Errorf("got %+v", action)
	}
	expectOutput(t, Read(dir), `{"path": "."}`, "[The directory is empty.]")
	_, err = action.Run(t.Context())
	check(t, err)
	expectFile(t, dir, "a/b/c", "new\n")
	expectOutput(t, Read(dir), `{"path": "a/b"}`, "c\n")
}

func TestWriteNeverTouchesTheOldFile(t *testing.T) {
	dir := workspace(t, map[string]string{"f": "old"})
	check(t, os.Link(filepath.Join(dir, "f"), filepath.Join(dir, "twin")))
	expectOutput(t, Write(dir), `{"path": "f", "content": ""}`, "f: replaced with 0 bytes.")
	expectFile(t, dir, "f", "")
	expectFile(t, dir, "twin", "old")
}

func TestWriteSparesAnEditMadeDuringApproval(t *testing.T) {
	dir := workspace(t, map[string]string{"f": "old"})
	action, err := Write(dir).Prepare(`{"path": "f", "content": "model"}`)
	check(t, err)
	put(t, filepath.Join(dir, "f"), "user")
	_, err = action.Run(t.Context())
	expectError(t, err, "changed while this call waited")
	expectFile(t, dir, "f", "user")
}

func TestSummaryShowsTheWholeChange(t *testing.T) {
	dir := workspace(t, map[string]string{"f": "a\nb\n"})
	edit, err := Edit(dir).Prepare(`{"path": "f", "old_string": "b", "new_string": "c"}`)
	check(t, err)
	binary, err := Write(dir).Prepare(`{"path": "f", "content": "hidden\u0000"}`)
	check(t, err)
	if !strings.HasSuffix(edit.Summary, "\n a\n-b\n+c") || !strings.HasSuffix(binary.Summary, `"hidden\x00"`) {
		t.Errorf("got\n%s\nand\n%s", edit.Summary, binary.Summary)
	}
}

func TestEdit(t *testing.T) {
	for _, tt := range []struct {
		name, file, old, new  string
		all                   bool
		expected, expectedErr string
	}{
		{name: "plain", file: "f(a.b)\n", old: "(a.b)", new: "($1)", expected: "f($1)\n"},
		{name: "delete", file: "a\nb\n", old: "a\n", expected: "b\n"},
		{name: "all", file: "a a\na", old: "a", new: "aa", all: true, expected: "aa aa\naa"},
		{name: "crlf and bom", file: bom + "a\r\nb\r\n", old: "a\nb", new: "1\n2\n3", expected: bom + "1\r\n2\r\n3\r\n"},
		{name: "crlf, last line", file: "a\r\nb", old: "b", new: "b\nc", expected: "a\r\nb\r\nc"},
		{name: "crlf, leading break", file: "a\r\nb", old: "\nb", new: "\nc", expected: "a\r\nc"},
		{name: "mixed endings", file: "a\r\na\n", old: "a", new: "b\nc", all: true, expected: "b\r\nc\r\nb\nc\n"},
		{name: "explicit endings", file: "a\r\n", old: "\r\n", new: "\n", expected: "a\n"},
		{name: "latin-1 elsewhere", file: "\xe9 a", old: "a", new: "b", expected: "\xe9 b"},
		{name: "latin-1 covered", file: "\xe9 a", old: "\ufffd a", new: "\ufffd b", expectedErr: "not UTF-8"},
		{name: "twice", file: "a\nb\na\n", old: "a", expectedErr: "2 times, at lines 1, 3"},
		{name: "overlapping", file: "}\n}\n}\n", old: "}\n}\n", expectedErr: "overlap"},
		{name: "absent", file: "a\n", old: "b", expectedErr: "read the file again"},
		{name: "white space", file: "x\n\tif a {\n\t\tb\n", old: "  if a {\n    b", expectedErr: "as it stands:\n\tif a {\n\t\tb"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := workspace(t, map[string]string{"f": tt.file})
			_, err := call(t.Context(), Edit(dir), encode(editInput{Path: "f", Old: tt.old, New: &tt.new, ReplaceAll: tt.all}))
			if tt.expectedErr != "" {
				expectError(t, err, tt.expectedErr)
				expectFile(t, dir, "f", tt.file)
				return
			}
			check(t, err)
			expectFile(t, dir, "f", tt.expected)
		})
	}
}
