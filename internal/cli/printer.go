package cli

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/render"
)

// printer writes a command's output, as text or as JSON.
type printer struct {
	stdout, stderr *stream
	isJSON         bool
}

func newPrinter() *printer {
	return &printer{stdout: newStream(os.Stdout, false), stderr: newStream(os.Stderr, true)}
}

// printLine writes a line to standard output. With --json it writes nothing.
func (p *printer) printLine(format string, args ...any) {
	if !p.isJSON {
		p.stdout.printLine(format, args...)
	}
}

// printJSON writes value to standard output. Without --json it writes nothing.
func (p *printer) printJSON(value any) error {
	if !p.isJSON {
		return nil
	}
	return p.stdout.printJSON(value)
}

func (p *printer) colorize(textStyle style, text string) string {
	return p.stdout.colorize(textStyle, text)
}

// printHint is printLine for a suggestion of what to do next.
func (p *printer) printHint(format string, args ...any) {
	p.printLine("%s", p.colorize(dim, render.Safe(fmt.Sprintf(format, args...))))
}

// warn writes message to standard error.
func (p *printer) warn(message string) {
	p.stderr.printLine("%s %s", p.stderr.colorize(yellow, "belay:"), render.Safe(message))
}

func (p *printer) warnAll(messages []string) {
	for _, message := range messages {
		p.warn(message)
	}
}

// printTable aligns the tab-separated cells of header and of the row that formatRow returns for each item.
func printTable[T any](out *printer, header string, items []T, formatRow func(T) string) error {
	table := tabwriter.NewWriter(out.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, item := range items {
		fmt.Fprintln(table, formatRow(item))
	}
	return ignoreBrokenPipe(table.Flush())
}

// truncateList returns the prefix of items to list: about 30, or every item if showAll is set.
func truncateList[T any](items []T, showAll bool) []T {
	const maxCount = 30
	if showAll || len(items) <= maxCount+1 {
		return items
	}
	return items[:maxCount]
}

func (p *printer) printFiles(files []belay.FileChange, showAll bool) {
	listed := truncateList(files, showAll)
	for _, file := range listed {
		note := ""
		if file.Inferred && showAll {
			note = p.colorize(dim, "  (the session's, going by when it changed)")
		}
		p.printLine("  %s %s%s", p.formatFileStatus(file), diff.QuotePath(file.Path), note)
	}
	p.printOmittedCount(len(files) - len(listed))
}

func (p *printer) printNotes(title string, notes []belay.PathNote, showAll bool) {
	if len(notes) == 0 {
		return
	}
	p.printLine("%s:", title)
	listed := truncateList(notes, showAll)
	for _, note := range listed {
		p.printLine("  %s %s", diff.QuotePath(note.Path), p.colorize(dim, "("+render.Safe(note.Reason)+")"))
	}
	p.printOmittedCount(len(notes) - len(listed))
}

func (p *printer) printOmittedCount(count int) {
	if count > 0 {
		p.printLine("  and %d more", count)
	}
}

func (p *printer) formatFileStatus(file belay.FileChange) string {
	switch file.Status {
	case belay.Added:
		return p.colorize(green, "A")
	case belay.Deleted:
		return p.colorize(red, "D")
	}
	return p.colorize(yellow, "M")
}

func (p *printer) printSession(info belay.SessionInfo) {
	text := "Session " + p.colorize(bold, info.Name)
	if info.Head != "" {
		text += " at " + strings.TrimPrefix(info.Head, info.Name+"/")
	}
	if info.ForkOf != "" {
		text += ", a fork of " + info.ForkOf
	}
	p.printLine("%s: %s", text, formatActivity(info))
}
