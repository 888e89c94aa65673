package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/render"
)

type diffOptions struct {
	app.DiffRange
	// Paths are as typed.
	Paths                   []string
	Stat, NameStatus, Count bool
	Mine, Reveal            bool
}

func newDiffCommand(c *invocation) *cobra.Command {
	var opts diffOptions
	command := &cobra.Command{
		Use:   "diff [FROM [TO]] [-- PATH...]",
		Short: "Show what changed",
		Long: `Compares a point, by default the latest turn's start, with another or with the current files.
Untracked files are included. When piped, the patch is suitable for git apply.`,
		Example: `  belay diff --stat
  belay diff --task --mine
  belay diff one-fork another-fork -- src`,
		RunE: func(command *cobra.Command, args []string) error {
			if dashIndex := command.ArgsLenAtDash(); dashIndex >= 0 {
				args, opts.Paths = args[:dashIndex], args[dashIndex:]
			}
			switch hasTurn := command.Flags().Changed("turn"); {
			case len(args) > 2:
				return newUsageError("diff takes at most two points, got %d; put paths after --", len(args))
			case slices.Contains(args, ""):
				return newUsageError("the name of a point is empty")
			case hasTurn && opts.Turn < 1:
				return newUsageError("--turn must be at least 1, got %d", opts.Turn)
			case len(args) > 0 && (opts.Task || hasTurn):
				return newUsageError("give points, or --task, or --turn, and not two of them")
			}
			opts.From, opts.To = getArg(args, 0), getArg(args, 1)
			return dispatchRequest(c, request{Diff: &opts})
		},
	}
	flags := command.Flags()
	flags.BoolVar(&opts.Stat, "stat", false, "count the added and removed lines of each file")
	flags.BoolVar(&opts.NameStatus, "name-status", false, "list the files with A, M or D")
	flags.BoolVar(&opts.Count, "count", false, "print only the number of files; 0 where there is no checkpoint")
	flags.BoolVar(&opts.Task, "task", false, "compare from the session's start")
	flags.IntVar(&opts.Turn, "turn", 0, "show what turn `N` changed")
	flags.BoolVar(&opts.Mine, "mine", false, "show only the session's own changes")
	flags.BoolVar(&opts.Reveal, "reveal", false, "show the contents of ignored and secret files")
	command.MarkFlagsMutuallyExclusive("stat", "name-status", "count")
	command.MarkFlagsMutuallyExclusive("task", "turn")
	return command
}

func runDiff(c *invocation, opts diffOptions) error {
	paths, err := c.resolveWorkspacePaths(opts.Paths)
	if err != nil {
		return err
	}
	query := belay.DiffOptions{Paths: paths, Mine: opts.Mine, Reveal: opts.Reveal}
	workspace, err := c.openTargetWorkspace()
	if err == nil {
		query.From, query.To, err = c.selector.NewResolver(c.ctx, workspace, app.ForRead).ResolveRange(c.ctx, opts.DiffRange)
	}
	// A status line runs --count in any directory, and always needs a number.
	hasNoCheckpoint := errors.Is(err, belay.ErrNotFound) || errors.Is(err, belay.ErrRefused) || err == nil && !query.From.HasFiles
	if opts.Count && hasNoCheckpoint && opts.From == "" && opts.Turn == 0 {
		return printDiff(c.out, &belay.Diff{Files: []belay.FileChange{}, Skipped: []belay.PathNote{}}, query.From.ID, opts)
	}
	if err != nil {
		return err
	}
	changes, err := workspace.Diff(c.ctx, query)
	if err != nil {
		return err
	}
	defer changes.Close()
	for _, path := range paths {
		if _, err := os.Lstat(filepath.Join(workspace.Dir(), path)); err != nil && len(changes.Files) == 0 {
			c.out.warn("there is no " + diff.QuotePath(path) + " here; a path is matched literally, and not as a pattern")
		}
	}
	return ignoreBrokenPipe(printDiff(c.out, changes, query.From.ID, opts))
}

func printDiff(out *printer, changes *belay.Diff, fromID string, opts diffOptions) error {
	if out.isJSON || opts.Count {
		out.printLine("%d", len(changes.Files))
		return out.printJSON(struct {
			From    string             `json:"from,omitempty"`
			Count   int                `json:"count"`
			Files   []belay.FileChange `json:"files"`
			Skipped []belay.PathNote   `json:"skipped"`
		}{fromID, len(changes.Files), changes.Files, changes.Skipped})
	}
	for _, note := range truncateList(changes.Skipped, false) {
		out.warn(fmt.Sprintf("%s differs too, but cannot be compared (%s)", diff.QuotePath(note.Path), note.Reason))
	}
	out.stdout.startPager()
	switch {
	case opts.Stat:
		return printDiffStat(out, changes)
	case opts.NameStatus:
		for _, file := range changes.Files {
			out.printLine("%s\t%s", out.formatFileStatus(file), diff.QuotePath(file.Path))
		}
		return nil
	case out.stdout.isTerminal:
		return changes.WritePatch(&patchWriter{stream: out.stdout}, false)
	}
	return changes.WritePatch(out.stdout, true)
}

func printDiffStat(out *printer, changes *belay.Diff) error {
	const maxBarWidth, maxPathWidth = 40, 60
	pathWidth, totalAdded, totalRemoved := 0, 0, 0
	for _, file := range changes.Files {
		pathWidth = min(max(pathWidth, utf8.RuneCountInString(diff.QuotePath(file.Path))), maxPathWidth)
	}
	for _, file := range changes.Files {
		added, removed, isBinary, err := changes.Lines(file)
		if err != nil {
			return err
		}
		divisor := max(added+removed, maxBarWidth)
		drawBar := func(symbol string, lineCount int) string {
			return strings.Repeat(symbol, (lineCount*maxBarWidth+divisor-1)/divisor)
		}
		detail := fmt.Sprintf("%4d %s%s", added+removed, out.colorize(green, drawBar("+", added)), out.colorize(red, drawBar("-", removed)))
		if isBinary {
			detail = " binary"
		}
		out.printLine(" %-*s | %s", pathWidth, diff.QuotePath(file.Path), strings.TrimRight(detail, " "))
		totalAdded, totalRemoved = totalAdded+added, totalRemoved+removed
	}
	if len(changes.Files) > 0 {
		out.printLine(" %s changed, %s added, %d removed", render.Count(len(changes.Files), "file"), render.Count(totalAdded, "line"), totalRemoved)
	}
	return nil
}

// patchWriter escapes and colours a patch for a terminal.
type patchWriter struct {
	stream      *stream
	styler      render.PatchStyler
	partialLine []byte
}

func (w *patchWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		w.partialLine = append(w.partialLine, piece...)
		line, isComplete := bytes.CutSuffix(w.partialLine, []byte("\n"))
		if !isComplete {
			break
		}
		text := render.Safe(string(line))
		w.partialLine = w.partialLine[:0]
		if _, err := fmt.Fprintln(w.stream, w.stream.colorize(style(w.styler.GetStyle(text)), text)); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
