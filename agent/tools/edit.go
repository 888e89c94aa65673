package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/diff"
)

// Edit returns the tool that replaces text within a file.
func Edit(dir string) agent.Tool {
	return tool[editInput]{
		dir:  dir,
		name: "edit",
		description: `Replace text in an existing file of the workspace.
old_string must match exactly, indentation included, and in only one place unless replace_all is set. Copy it from what read showed, without the line numbers, and include just enough of the neighbouring lines to make it unique.
Write line breaks as plain newlines: a file with CRLF endings or a byte order mark keeps them.`,
		schema: `{"type": "object", "additionalProperties": false, "required": ["path", "old_string", "new_string"], "properties": {
	"path": {"type": "string", "description": "Relative to the top of the workspace, or absolute."},
	"old_string": {"type": "string", "description": "The text to replace."},
	"new_string": {"type": "string", "description": "The text to put in its place. Empty deletes it."},
	"replace_all": {"type": "boolean", "description": "Replace every occurrence."}}}`,
	}
}

type editInput struct {
	Path       string  `json:"path"`
	Old        string  `json:"old_string"`
	New        *string `json:"new_string"`
	ReplaceAll bool    `json:"replace_all"`
}

func (in editInput) prepare(dir string) (agent.Action, error) {
	switch {
	case in.Old == "":
		return agent.Action{}, errors.New("old_string is empty; give the text to replace, or create a file with write")
	case in.New == nil:
		return agent.Action{}, missing("new_string")
	case in.Old == *in.New:
		return agent.Action{}, errors.New("old_string and new_string are the same, so there is nothing to change")
	}
	return prepareChange("edit", dir, in.Path, in.rewrite)
}

func (in editInput) rewrite(before diff.File) ([]byte, string, error) {
	data := before.Data
	if !before.Exists {
		return nil, "", fs.ErrNotExist
	} else if diff.IsBinary(data) {
		return nil, "", errors.New("it is a binary file; change it with bash")
	}
	matches, err := in.find(data)
	if err != nil {
		return nil, "", err
	}
	var out []byte
	done := 0
	endings := lineEndings{data: data}
	for _, m := range matches {
		out = append(append(out, data[done:m.start]...), in.replacement(endings.crlfAt(m.start))...)
		if done = m.end; len(out) > maxFileSize {
			return nil, "", fmt.Errorf("the file would grow past %d MiB; use bash for it", maxFileSize>>20)
		}
	}
	report := fmt.Sprintf("replaced %s, at %s", plural(len(matches), "occurrence"), lineList(data, matches))
	return append(out, data[done:]...), report, nil
}

// exactEndings reports whether the model spelled out carriage returns, and so means every line ending as written.
func (in editInput) exactEndings() bool { return strings.Contains(in.Old, "\r") }

func (in editInput) replacement(crlf bool) string {
	if !crlf || in.exactEndings() {
		return *in.New
	}
	return strings.ReplaceAll(strings.ReplaceAll(*in.New, "\r\n", "\n"), "\n", "\r\n")
}

// lineEndings tells how lines end, for offsets that only grow.
type lineEndings struct {
	data []byte
	next int // the offset after the line last looked at
	crlf bool
}

// crlfAt reports whether the line at offset ends in CRLF. A last line with no ending follows the one before it.
func (e *lineEndings) crlfAt(offset int) bool {
	for e.next <= offset {
		i := bytes.IndexByte(e.data[e.next:], '\n')
		if i < 0 {
			e.next = len(e.data)
			break
		}
		e.next += i + 1
		e.crlf = bytes.HasSuffix(e.data[:e.next], []byte("\r\n"))
	}
	return e.crlf
}
