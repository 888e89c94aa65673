package tools

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/diff"
)

const (
	defaultReadLines = 2000
	maxReadLine      = 2000
)

// Read returns the tool that shows a text file, or lists a directory.
func Read(dir string) agent.Tool {
	return tool[readInput]{
		dir:  dir,
		name: "read",
		description: `Show a text file in the workspace, or list a folder.
Each line is preceded by its number and a tab, which are not part of the file.
One call returns up to 2000 lines or 50 KiB, and says where to continue. A line longer than 2000 bytes is cut short with "…".
For one part of a large file, find the place with grep and then use offset and limit.`,
		schema: `{"type": "object", "additionalProperties": false, "required": ["path"], "properties": {
	"path": {"type": "string", "description": "Relative to the top of the workspace, or absolute."},
	"offset": {"type": "integer", "description": "The first line to show, counting from 1."},
	"limit": {"type": "integer", "description": "How many lines to show. Default 2000."}}}`,
	}
}

type readInput struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

func (in readInput) prepare(dir string) (agent.Action, error) {
	if in.Path == "" {
		return agent.Action{}, missing("path")
	}
	if in.Offset < 0 || in.Limit < 0 {
		return agent.Action{}, errors.New("offset and limit cannot be negative; the first line is 1")
	}
	in.Offset, in.Limit = max(in.Offset, 1), cmp.Or(in.Limit, defaultReadLines)
	at, err := locate(dir, in.Path)
	if err != nil {
		return agent.Action{}, err
	}
	return at.newReadAction("read", at.String(), func(ctx context.Context, root *os.Root) (string, error) {
		if info, err := root.Stat(at.path); err == nil && info.IsDir() {
			return in.listDirectory(root, at.path)
		}
		return in.showFile(ctx, root, at.path)
	}), nil
}

func (in readInput) listDirectory(root *os.Root, path string) (string, error) {
	entries, err := readDir(root, path)
	switch {
	case err != nil:
		return "", err
	case len(entries) == 0:
		return "[The directory is empty.]", nil
	case in.Offset > len(entries):
		return "", fmt.Errorf("offset %d is past the end: the listing has %s", in.Offset, plural(len(entries), "line"))
	}
	var names []string
	for _, entry := range entries[in.Offset-1:] {
		name := entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		names = append(names, diff.QuotePath(name))
	}
	text, whole := listing(names, in.Limit)
	if !whole {
		text += continueAt(in.Offset + strings.Count(text, "\n"))
	}
	return text, nil
}

func (in readInput) showFile(ctx context.Context, root *os.Root, path string) (string, error) {
	f, info, err := openRegular(root, path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	r := bufio.NewReaderSize(f, 64<<10)
	head, err := r.Peek(r.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case len(head) == 0:
		return "[The file is empty.]", nil
	case diff.IsBinary(head):
		return "", fmt.Errorf("it is a binary file of %d bytes; inspect it with bash", info.Size())
	}
	return in.numberLines(ctx, r)
}

func (in readInput) numberLines(ctx context.Context, r *bufio.Reader) (string, error) {
	var out strings.Builder
	for n := 1; ; n++ {
		line, err := nextLine(ctx, r)
		switch {
		case errors.Is(err, io.EOF) && n <= in.Offset:
			return "", fmt.Errorf("offset %d is past the end: the file has %s", in.Offset, plural(n-1, "line"))
		case errors.Is(err, io.EOF):
			return out.String(), nil
		case err != nil:
			return "", err
		case n < in.Offset:
			continue
		case n-in.Offset == in.Limit || out.Len() >= maxResult:
			return out.String() + continueAt(n), nil
		case n == 1:
			line = strings.TrimPrefix(line, bom)
		}
		fmt.Fprintf(&out, "%6d\t%s\n", n, excerpt(line, 0, maxReadLine))
	}
}

// nextLine consumes a line of any length, and returns as much of it as fits r's buffer, without its ending.
func nextLine(ctx context.Context, r *bufio.Reader) (string, error) {
	start, more, err := r.ReadLine()
	if err != nil {
		return "", err
	}
	line := string(start)
	for more && ctx.Err() == nil {
		if _, more, err = r.ReadLine(); err != nil && !errors.Is(err, io.EOF) {
			return "", err
		}
	}
	return line, ctx.Err()
}

func continueAt(line int) string {
	return fmt.Sprintf("[There is more. Continue with offset %d.]", line)
}
