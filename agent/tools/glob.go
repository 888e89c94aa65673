package tools

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/diff"
)

const maxGlobFiles = 500

// Glob returns the tool that finds files by name.
func Glob(dir string) agent.Tool {
	return tool[globInput]{
		dir:  dir,
		name: "glob",
		description: `Find files in the workspace by name. Returns up to 500 paths, sorted, and relative to the top of the workspace.
A pattern with no slash, such as "*_test.go", is matched against file names at any depth. One with a slash, such as "src/**/*.{ts,tsx}" or "./*.md", is matched against the whole path below the folder searched.
Leaves out .git and whatever git ignores; to look inside an ignored folder, give it as path.`,
		schema: `{"type": "object", "additionalProperties": false, "required": ["pattern"], "properties": {
	"pattern": {"type": "string", "description": "May use *, ?, [a-z], {a,b}, and ** for any number of folders."},
	"path": {"type": "string", "description": "The folder to search. Default: the whole workspace."}}}`,
	}
}

type globInput struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func (in globInput) prepare(dir string) (agent.Action, error) {
	if in.Pattern == "" {
		return agent.Action{}, missing("pattern")
	}
	directory, glob := in.split()
	s, err := newSelection(dir, directory, glob)
	if err != nil {
		return agent.Action{}, err
	}
	summary := diff.QuotePath(path.Join(in.Path, in.Pattern))
	return s.at.newReadAction("search", summary, func(ctx context.Context, root *os.Root) (string, error) {
		w, err := s.list(ctx, root, func(fs.FileMode) bool { return true })
		if err != nil {
			return "", err
		}
		return listFiles(w.files) + w.note(), nil
	}), nil
}

// split moves the pattern's fixed leading directories to the path, so that only they are walked.
func (in globInput) split() (directory, glob string) {
	base, rest := doublestar.SplitPattern(in.Pattern)
	switch rest {
	case in.Pattern:
		return in.Path, in.Pattern
	case "":
		rest = "**"
	}
	return from(in.Path, filepath.FromSlash(base)), "./" + strings.TrimSuffix(rest, "/")
}

func listFiles(files []string) string {
	if len(files) == 0 {
		return "[No files match. Those that git ignores were left out.]\n"
	}
	for i, name := range files {
		files[i] = diff.QuotePath(name)
	}
	text, whole := listing(files, maxGlobFiles)
	if !whole {
		text += fmt.Sprintf("[%d files match in all. Narrow the pattern or the path to see the rest.]\n", len(files))
	}
	return text
}
