package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/render"
)

func newLogCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "log [SESSION]",
		Short: "Show a session's timeline as a tree",
		Long:  "Lists the turns and steps, oldest first. Lines that a rewind abandoned are indented, and can still be reached.",
		Example: `  belay log
  belay log fix`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			c.sessionName = cmp.Or(getArg(args, 0), c.sessionName)
			return runLog(c)
		},
	}
}

func runLog(c *invocation) error {
	session, err := c.openSession(app.ForRead)
	if err != nil {
		return err
	}
	log, err := c.host.ReadLog(c.ctx, session)
	if err != nil {
		return err
	}
	if c.out.isJSON {
		return c.out.printJSON(log)
	}
	info, err := session.Info(c.ctx)
	if err != nil {
		return err
	}
	c.out.stdout.startPager()
	c.out.printSession(info)
	if len(log.Points) == 0 {
		return nil
	}
	graph := logGraph{out: c.out, headID: log.Head, children: map[string][]belay.LogPoint{}}
	for _, point := range log.Points[1:] {
		graph.children[*point.Parent] = append(graph.children[*point.Parent], point)
	}
	graph.printSubtree(log.Points[0], "")
	return nil
}

// logGraph prints a tree of points: the current line unindented, and each other line indented at its branch point.
type logGraph struct {
	out      *printer
	headID   string
	children map[string][]belay.LogPoint
}

// printSubtree prints point and its descendants.
func (g logGraph) printSubtree(point belay.LogPoint, margin string) {
	for {
		children := g.children[g.printRow(point, margin).ID]
		mainIndex := slices.IndexFunc(children, func(child belay.LogPoint) bool { return !child.Abandoned })
		if mainIndex < 0 && point.Abandoned {
			mainIndex = len(children) - 1
		}
		for i, child := range children {
			if i != mainIndex {
				g.out.printLine("%s", g.out.colorize(dim, margin+"├─╮"))
				g.printSubtree(child, margin+"│ ")
			}
		}
		if mainIndex < 0 {
			return
		}
		point = children[mainIndex]
	}
}

// printRow prints point, merged with the second point of its step unless point is the head, a branch point or labelled.
// It returns the last point in the row.
func (g logGraph) printRow(point belay.LogPoint, margin string) belay.LogPoint {
	name, last := strings.TrimPrefix(point.ID, point.Session+"/"), point
	if next := g.children[point.ID]; len(next) == 1 && point.Step > 0 && next[0].Step == point.Step && next[0].Turn == point.Turn &&
		point.ID != g.headID && point.Label == "" {
		last = next[0]
	}
	if strings.HasSuffix(last.ID, "b") {
		name = name[:len(name)-1]
	}
	marker, markerStyle := "○", cyan
	if point.Step == 0 {
		marker, markerStyle = "●", bold
	}
	if last.ID == g.headID {
		marker, markerStyle = "@", green
	}
	if point.Abandoned {
		markerStyle = dim
	}
	annotations := strings.TrimRight("  "+strings.Join(listAnnotations(point, last), ", "), " ")
	g.out.printLine("%s%s %s%s", g.out.colorize(dim, margin), g.out.colorize(markerStyle, fmt.Sprintf("%s %-5s", marker, name)),
		render.SummarizePoint(point, 80, g.formatCall), g.out.colorize(dim, annotations))
	return last
}

func (g logGraph) formatCall(call belay.LedgerEntry) string {
	text := render.DescribeCall(call)
	switch {
	case call.Tool == belay.GapTool:
		return g.out.colorize(red, text)
	case call.Class == belay.ClassExternal:
		return g.out.colorize(yellow, text+" (external)")
	}
	return text
}

// listAnnotations returns the notes for the row that runs from first to last.
func listAnnotations(first, last belay.LogPoint) (notes []string) {
	if last.Label != "" {
		notes = append(notes, "["+render.OneLine(last.Label, 60)+"]")
	}
	if last.Changed > 0 {
		notes = append(notes, formatChangedFiles(last.Point))
	}
	if first.Usage.Total() > 0 {
		notes = append(notes, formatTokens(first.Usage))
	}
	if first.Step == 0 {
		notes = append(notes, formatAge(first.Time))
	}
	if !last.HasFiles {
		notes = append(notes, "no files kept")
	}
	return notes
}

func formatChangedFiles(point belay.Point) string {
	const maxListedCount = 3
	var names []string
	for _, path := range point.Files[:min(len(point.Files), maxListedCount)] {
		names = append(names, diff.QuotePath(path))
	}
	if point.Changed > maxListedCount {
		names = append(names, fmt.Sprintf("+%d", point.Changed-maxListedCount))
	}
	if point.Step == 0 {
		return "after changes to " + strings.Join(names, " ")
	}
	return "changed " + strings.Join(names, " ")
}
