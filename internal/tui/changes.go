package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

// changeCount is how many files a turn changed, or why that is not known.
type changeCount struct {
	files int
	err   error
}

// countChanges computes the counts that are missing, one at a time and the latest first.
func (m *model) countChanges() {
	for _, t := range slices.Backward(m.state.listFinishedTurns()) {
		if _, known := m.counts[t.end.ID]; known || m.counting {
			continue
		}
		workspace := m.session.Workspace()
		m.counting = true
		m.runInBackground(func() update {
			d, err := workspace.Diff(m.ctx, belay.DiffOptions{From: t.start, To: &t.end})
			result := changeCount{err: err}
			if err == nil {
				result.files = len(d.Files)
				d.Close()
			}
			return func(m *model) {
				m.counts[t.end.ID], m.counting = result, false
				m.countChanges()
			}
		})
	}
}

func (m *model) drawChangesRow(t turn) []string {
	switch result, known := m.counts[t.end.ID]; {
	case !known:
		return []string{dim.render("  ± View Changes")}
	case result.err != nil:
		return []string{red.render("  ± View Changes: " + truncateText(result.err.Error(), m.width))}
	case result.files > 0:
		return []string{accent.render("  ± View Changes") + " (" + render.Count(result.files, "file") + ")" + dim.render(fmt.Sprintf("  turn %d · ctrl+o", t.start.Turn))}
	}
	return nil
}

// patch is a diff on the screen, which loads in the background.
type patch struct {
	pager
	lines  []string
	cancel context.CancelFunc
}

// load replaces the patch with the diff that getOptions selects, and cancels a load in progress.
func (p *patch) load(m *model, getOptions func(context.Context) (belay.DiffOptions, error)) {
	if p.cancel != nil {
		p.cancel()
	}
	ctx, cancel := context.WithCancel(m.ctx)
	*p = patch{lines: []string{dim.render(" Comparing…")}, cancel: cancel}
	workspace := m.session.Workspace()
	m.runInBackground(func() update {
		var lines []string
		opts, err := getOptions(ctx)
		if err == nil {
			lines, err = readPatch(ctx, workspace, opts)
		}
		if err != nil {
			lines = wrapWithPrefix(" ", red, app.DescribeError(err), 76)
		}
		return func(*model) {
			if ctx.Err() == nil {
				p.lines = lines
			}
			cancel()
		}
	})
}

func readPatch(ctx context.Context, workspace *belay.Workspace, opts belay.DiffOptions) ([]string, error) {
	d, err := workspace.Diff(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	buffer := render.LimitedBuffer{MaxBytes: 2 << 20}
	err = d.WritePatch(&buffer, false)
	lines := renderPatch(string(buffer.Data))
	if errors.Is(err, render.ErrTooLong) {
		lines, err = append(lines, yellow.render(" The patch goes on; belay diff shows all of it.")), nil
	}
	for _, note := range d.Skipped {
		lines = append(lines, yellow.render(" "+truncateText(note.Path+" differs too, but cannot be compared ("+note.Reason+")", 500)))
	}
	if len(lines) == 0 {
		lines = []string{dim.render(" No files changed.")}
	}
	return lines, err
}

// renderPatch colours a patch in git's format, and cuts each file's header down to what a person needs.
func renderPatch(text string) (lines []string) {
	var styler render.PatchStyler
	for line := range strings.Lines(sanitizeText(text)) {
		line = strings.TrimSuffix(line, "\n")
		hasPrefix := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
		s := style(styler.GetStyle(line))
		switch {
		case s != render.PatchHeaderStyle:
		case hasPrefix("diff --git "):
			if len(lines) > 0 {
				lines = append(lines, "")
			}
			// The two names are the same, but for a/ and b/.
			names := strings.TrimPrefix(line, "diff --git ")
			line = strings.Replace(names[:len(names)/2], "a/", "", 1)
		case hasPrefix("index "), hasPrefix("--- "), hasPrefix("+++ "):
			continue
		default:
			s = dim
		}
		lines = append(lines, " "+s.render(line))
	}
	return lines
}

// draw folds long lines, so that no part of a change is out of sight.
func (p *patch) draw(width, height int) (rows []string) {
	p.height, p.total = height, len(p.lines)
	p.top = max(min(p.top, p.total-1), 0)
	for _, line := range p.lines[p.top:] {
		if len(rows) >= height {
			break
		}
		folded := strings.Split(ansi.Hardwrap(ansi.Truncate(line, width*height, "…"), width, true), "\n")
		rows, p.height = append(rows, folded...), p.height-len(folded)+1
	}
	return rows
}

// changes is the screen with one turn's diff.
type changes struct {
	turns     []turn
	turnIndex int
	patch     patch
}

func (m *model) openChanges() {
	turns := slices.DeleteFunc(slices.Clone(m.state.listFinishedTurns()), func(t turn) bool {
		result, known := m.counts[t.end.ID]
		return known && result.err == nil && result.files == 0
	})
	if len(turns) == 0 {
		m.showNote(dim, "No finished turn has changed a file.")
		return
	}
	c := &changes{turns: turns}
	c.showTurn(m, len(turns)-1)
	m.pushScreen(c)
}

func (c *changes) showTurn(m *model, index int) {
	c.turnIndex = max(min(index, len(c.turns)-1), 0)
	t := c.turns[c.turnIndex]
	c.patch.load(m, func(context.Context) (belay.DiffOptions, error) {
		return belay.DiffOptions{From: t.start, To: &t.end}, nil
	})
}

func (c *changes) handleKey(m *model, key tea.KeyPressMsg) {
	switch name := key.String(); name {
	case "esc", "q", "ctrl+o":
		m.popScreen()
	case "left":
		c.showTurn(m, c.turnIndex-1)
	case "right":
		c.showTurn(m, c.turnIndex+1)
	default:
		c.patch.scroll(name)
	}
}

func (c *changes) draw(m *model) page {
	start := c.turns[c.turnIndex].start
	return page{
		title: "changes",
		body: func(height int) []string {
			title := drawRule(bold.render(fmt.Sprint("Turn ", start.Turn))+" "+truncateText(start.Prompt, m.width-20), m.width)
			return append([]string{title}, c.patch.draw(m.width, height-1)...)
		},
		keys: []binding{{"↑↓", "scroll"}, {"←→", "other turns"}, {"esc", "back"}},
	}
}
