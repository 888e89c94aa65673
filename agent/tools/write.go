package tools

import (
	"fmt"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/diff"
)

// Write returns the tool that creates a file or replaces its content.
func Write(dir string) agent.Tool {
	return tool[writeInput]{
		dir:  dir,
		name: "write",
		description: `Create a file in the workspace, or replace all that it holds. Missing folders are created, and an existing file keeps its permissions.
The content is written exactly as given, so end it with a newline if the file should have one.
Read a file before you replace it. To change only a part, use edit.`,
		schema: `{"type": "object", "additionalProperties": false, "required": ["path", "content"], "properties": {
	"path": {"type": "string", "description": "Relative to the top of the workspace, or absolute."},
	"content": {"type": "string", "description": "The whole of the new file."}}}`,
	}
}

type writeInput struct {
	Path    string  `json:"path"`
	Content *string `json:"content"`
}

func (in writeInput) prepare(dir string) (agent.Action, error) {
	if in.Content == nil {
		return agent.Action{}, missing("content")
	}
	return prepareChange("write", dir, in.Path, func(before diff.File) ([]byte, string, error) {
		verb := "created"
		if before.Exists {
			verb = "replaced"
		}
		return []byte(*in.Content), fmt.Sprintf("%s with %s", verb, plural(len(*in.Content), "byte")), nil
	})
}
