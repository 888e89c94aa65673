package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/diff"
)

const (
	defaultGrepLines = 200
	maxGrepLines     = 2000
	maxGrepContext   = 50
	maxGrepPattern   = 8 << 10
)

// Grep returns the tool that searches the contents of files.
func Grep(dir string) agent.Tool {
	return tool[grepInput]{
		dir:  dir,
		name: "grep",
		description: `Search the files of the workspace for lines that match a regular expression (RE2 syntax: no look-around or back-references, and a match cannot span lines).
Returns "path:line:text" for each match and "path-line-text" for context, sorted by path. A long line is cut down to the part around its match.
Leaves out binary files, symlinks, .git and whatever git ignores; to search an ignored file or folder, give it as path.
When a search may match a great deal, start with output "files" or "count".`,
		schema: `{"type": "object", "additionalProperties": false, "required": ["pattern"], "properties": {
	"pattern": {"type": "string", "description": "The regular expression."},
	"path": {"type": "string", "description": "The file or folder to search. Default: the whole workspace."},
	"glob": {"type": "string", "description": "Search only files that match, such as \"*.{c,h}\" at any depth or \"cmd/**/*.go\" below path."},
	"ignore_case": {"type": "boolean", "description": "Match upper and lower case alike."},
	"literal": {"type": "boolean", "description": "Take pattern as plain text."},
	"context": {"type": "integer", "description": "Lines to show before and after each match, at most 50."},
	"output": {"type": "string", "enum": ["lines", "files", "count"], "description": "The matching lines (default), only the files' names, or each file's number of matching lines."},
	"limit": {"type": "integer", "description": "The most lines to return. Default 200, at most 2000."}}}`,
	}
}

type grepOutput string

const (
	outputLines grepOutput = "lines"
	outputFiles grepOutput = "files"
	outputCount grepOutput = "count"
)

type grepInput struct {
	Pattern    string     `json:"pattern"`
	Path       string     `json:"path"`
	Glob       string     `json:"glob"`
	IgnoreCase bool       `json:"ignore_case"`
	Literal    bool       `json:"literal"`
	Context    int        `json:"context"`
	Output     grepOutput `json:"output"`
	Limit      int        `json:"limit"`
}

func (in grepInput) prepare(dir string) (agent.Action, error) {
	q, err := in.query()
	if err != nil {
		return agent.Action{}, err
	}
	s, err := newSelection(dir, in.Path, in.Glob)
	if err != nil {
		return agent.Action{}, err
	}
	summary := fmt.Sprintf("%#q in %s", in.Pattern, s.at)
	if in.Glob != "" {
		summary += fmt.Sprintf(" (%s)", diff.QuotePath(in.Glob))
	}
	return s.at.newReadAction("search", summary, func(ctx context.Context, root *os.Root) (string, error) { return q.run(ctx, root, s) }), nil
}

// A query is a checked grepInput.
type query struct {
	pattern        pattern
	output         grepOutput
	context, limit int
}

func (in grepInput) query() (query, error) {
	q := query{
		output:  cmp.Or(in.Output, outputLines),
		context: min(in.Context, maxGrepContext),
		limit:   min(cmp.Or(in.Limit, defaultGrepLines), maxGrepLines),
	}
	switch {
	case in.Pattern == "":
		return query{}, missing("pattern")
	case len(in.Pattern) > maxGrepPattern:
		return query{}, tooLong("the pattern", maxGrepPattern, "search for a part of it")
	case q.context < 0 || q.limit < 0:
		return query{}, errors.New("context and limit cannot be negative")
	case !slices.Contains([]grepOutput{outputLines, outputFiles, outputCount}, q.output):
		return query{}, fmt.Errorf("output %q is unknown; use lines, files or count", q.output)
	}
	expr := in.Pattern
	if in.Literal {
		expr = regexp.QuoteMeta(expr)
	}
	if in.IgnoreCase {
		expr = "(?i)" + expr
	}
	var err error
	if q.pattern, err = compilePattern(expr); err != nil {
		return query{}, fmt.Errorf("%w; escape special characters with a backslash, or set literal", err)
	}
	return q, nil
}

func (q query) run(ctx context.Context, root *os.Root, s selection) (string, error) {
	w, err := s.list(ctx, root, fs.FileMode.IsRegular)
	if err != nil {
		return "", err
	}
	results := q.searchAll(ctx, root, w.files)
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return q.report(results) + w.note(), nil
}

type fileResult struct {
	path  string
	lines []string
	err   error
}

// searchAll searches files in parallel until it has more lines than the limit.
// Files are claimed in order, so those lines are always the first.
func (q query) searchAll(ctx context.Context, root *os.Root, files []string) []fileResult {
	results := make([]fileResult, len(files))
	var claimed, found atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			s := searcher{query: q, root: root}
			for ctx.Err() == nil && found.Load() <= int64(q.limit) {
				i := int(claimed.Add(1)) - 1
				if i >= len(files) {
					return
				}
				lines, err := s.search(ctx, files[i])
				results[i] = fileResult{path: files[i], lines: lines, err: err}
				found.Add(int64(len(lines)))
			}
		})
	}
	workers.Wait()
	return results
}

func (q query) report(results []fileResult) string {
	var lines, skipped []string
	for _, r := range results {
		if len(lines) > q.limit {
			break
		}
		lines = append(lines, r.lines...)
		if r.err != nil {
			skipped = append(skipped, validText(fmt.Sprintf("[Not searched: %s: %v.]", diff.QuotePath(r.path), r.err)))
		}
	}
	text, whole := listing(lines, q.limit)
	if len(lines) == 0 {
		text = fmt.Sprintf("[No match in %s. Those that git ignores were left out.]\n", plural(len(results), "file"))
	} else if !whole {
		text += "[There is more. Narrow the pattern, path or glob, or raise limit.]\n"
	}
	notes, whole := listing(skipped, 5)
	if !whole {
		notes += fmt.Sprintf("[%d files in all were not searched.]\n", len(skipped))
	}
	return text + notes
}
