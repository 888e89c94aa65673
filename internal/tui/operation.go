package tui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

// operation is a change to the files or the conversation, which is previewed as a dry run first.
type operation struct {
	// verb and did go before the result's subject, as in "Rewind to" and "Rewound to".
	verb, pastTense string
	// run may return what is to follow once it is done.
	run func(jobInput, belay.MergeOptions) (belay.Result, update, error)
}

func (m *model) newRewindOperation(opts belay.RewindOptions) operation {
	return operation{"Rewind to", "Rewound to", func(s jobInput, merge belay.MergeOptions) (belay.Result, update, error) {
		opts.MergeOptions = merge
		rewound, err := m.opts.Host.Rewind(m.ctx, s.session, app.RewindOptions{RewindOptions: opts, Runner: m.getRunnerOptions(s)})
		return rewound.Result, func(m *model) {
			m.addExitMessage(describeContinuation(rewound.Resume))
			if rewound.Runner != nil {
				m.screens, m.opts.TimelineOnly = nil, false
				m.driveRunner(rewound.Runner, s.session, (*agent.Agent).RunOne)
			}
		}, err
	}}
}

func (m *model) newUndoOperation() operation {
	return operation{"Undo", "Undid", func(s jobInput, merge belay.MergeOptions) (belay.Result, update, error) {
		result, err := m.opts.Host.Undo(m.ctx, s.session.Workspace(), 0, merge)
		return result, nil, err
	}}
}

// describeContinuation returns the advice to run resume, or "" unless that starts a hooked agent.
func describeContinuation(resume app.Command) string {
	if !resume.IsExternal() {
		return ""
	}
	return "To go on with that conversation: " + resume.String()
}

// addExitMessage appends text to the note, and prints it again on exit, where a command can be copied unwrapped.
func (m *model) addExitMessage(text string) {
	if text != "" {
		m.note.text, m.exitMessages = m.note.text+"\n"+text, append(m.exitMessages, text)
	}
}

// previewScreen is the screen that shows what an operation would do, and does it if the user agrees.
type previewScreen struct {
	operation
	result   belay.Result
	conflict *belay.ConflictError
	force    bool
	// ready is true once the dry run has returned, until the operation starts.
	ready bool
	pager pager
}

func (m *model) previewOperation(op operation) {
	if m.isDriving { // The library would refuse too, but only after waiting for this very process.
		m.showNote(yellow, "The agent is still running. Let it finish, or abort it with esc in the chat.")
		return
	}
	p := &previewScreen{operation: op}
	m.pushScreen(p)
	p.startDryRun(m)
}

func (p *previewScreen) startDryRun(m *model) {
	merge := belay.MergeOptions{DryRun: true, Force: p.force}
	p.ready = false
	m.enqueueJob(func(s jobInput) (update, error) {
		result, _, err := p.run(s, merge)
		conflict, _ := errors.AsType[*belay.ConflictError](err)
		if err != nil && conflict == nil {
			return p.close, err
		}
		return func(*model) { p.result, p.conflict, p.ready = result, conflict, true }, nil
	})
}

func (p *previewScreen) close(m *model) {
	if m.getActiveScreen() == screen(p) {
		m.popScreen()
	}
}

func (p *previewScreen) applyOperation(m *model) {
	merge := belay.MergeOptions{Force: p.force}
	p.ready = false
	m.enqueueChange(func(s jobInput) (update, error) {
		result, then, err := p.run(s, merge)
		if err != nil {
			return p.close, err
		}
		return func(m *model) {
			m.returnToTimeline()
			m.showNote(green, p.pastTense+" "+result.Subject+": "+render.DescribeExtent(result)+".")
			if problems := describeProblems(result, p.result); problems != "" {
				m.showNote(yellow, m.note.text+problems)
			}
			if then != nil {
				m.note.text += " In the timeline, u takes this back."
				then(m)
			}
		}, nil
	})
}

// describeProblems names what result lost, and what else went wrong that preview did not show.
func describeProblems(result, preview belay.Result) (text string) {
	for _, note := range result.Lost {
		text += " Lost: " + note.Path + "."
	}
	for _, note := range result.Skipped {
		if !slices.Contains(preview.Skipped, note) {
			text += " Left alone: " + note.Path + "."
		}
	}
	for _, warning := range result.Warnings {
		if !slices.Contains(preview.Warnings, warning) {
			text += " " + warning + "."
		}
	}
	return text
}

// returnToTimeline closes what was opened from the timeline.
func (m *model) returnToTimeline() { m.screens = m.screens[:min(len(m.screens), 1)] }

func (p *previewScreen) handleKey(m *model, key tea.KeyPressMsg) {
	switch name := key.String(); {
	case name == "esc" || name == "q":
		m.popScreen()
	case name == "enter" && p.ready && p.conflict == nil:
		p.applyOperation(m)
	case name == "!" && p.ready && p.conflict != nil:
		p.force = true
		p.startDryRun(m)
	default:
		p.pager.scroll(name)
	}
}

func (p *previewScreen) draw(m *model) page {
	lines, keys := []string{dim.render(" Working…")}, []binding{{"esc", "back"}}
	switch {
	case !p.ready:
	case p.conflict != nil:
		lines = append([]string{warning.render(" Nothing was changed, because of conflicts.")}, drawNotes("Conflicts", p.conflict.Conflicts, m.width)...)
		keys = []binding{{"!", "give up your side of each, after saving it"}, {"esc", "back"}}
	default:
		lines, keys = p.drawResult(m.width), []binding{{"enter", "do it"}, {"↑↓", "scroll"}, {"esc", "back"}}
	}
	return page{title: "preview", body: func(height int) []string { return p.pager.getVisibleLines(lines, height) }, keys: keys}
}

// drawResult puts what cannot be taken back ahead of the files, which may be many.
func (p *previewScreen) drawResult(width int) []string {
	lines := wrapWithPrefix(" ", bold, p.verb+" "+p.result.Subject+": "+render.DescribeExtent(p.result)+"?", width)
	for _, text := range p.result.Warnings {
		lines = append(lines, wrapWithPrefix(" ", yellow, text, width)...)
	}
	if len(p.result.Effects) > 0 {
		lines = append(lines, "", warning.render(" "+render.EffectsTitle))
	}
	for _, effect := range p.result.Effects {
		lines = append(lines, wrapWithPrefix("   ", plain, fmt.Sprintf("%s %s (%s)", effect.Tool, render.Subject(effect.Input), effect.State), width)...)
	}
	var minorNotes []string
	for _, section := range render.ListNoteSections(p.result) {
		if section.IsLoss {
			lines = append(lines, drawNotes(section.Title, section.Notes, width)...)
		} else {
			minorNotes = append(minorNotes, drawNotes(section.Title, section.Notes, width)...)
		}
	}
	lines = append(lines, "")
	for _, file := range p.result.Files {
		mark := yellow.render("   change  ")
		switch file.Status {
		case belay.Added:
			mark = green.render("   create  ")
		case belay.Deleted:
			mark = red.render("   delete  ")
		}
		lines = append(lines, wrapWithPrefix(mark, plain, file.Path, width)...)
	}
	return append(lines, minorNotes...)
}

func drawNotes(title string, notes []belay.PathNote, width int) (lines []string) {
	if len(notes) > 0 {
		lines = []string{"", " " + bold.render(title)}
	}
	for _, note := range notes {
		lines = append(lines, wrapWithPrefix("   ", plain, note.Path+" ("+note.Reason+")", width)...)
	}
	return lines
}

func (m *model) editAndResend(point belay.Point) {
	if point.Step != 0 || point.Prompt == "" {
		m.showNote(yellow, "Select a turn's prompt to edit it.")
		return
	}
	m.pushScreen(&form{
		title:       "edit and resend",
		explanation: fmt.Sprintf("The files and the conversation go back to before turn %d, and this prompt is sent in its place.", point.Turn),
		input:       editor{before: point.Prompt},
		submit: func(m *model, text string) {
			m.previewOperation(m.newRewindOperation(belay.RewindOptions{To: &point, Prompt: text}))
		},
	})
}

func (m *model) openForkForm(point belay.Point) {
	m.pushScreen(&form{
		title:       "fork",
		explanation: "Name a new session. It gets the files and the conversation of " + point.ID + ", in a directory of its own.",
		submit: func(m *model, name string) {
			m.returnToTimeline()
			m.showNote(dim, "Forking…")
			m.enqueueJob(func(s jobInput) (update, error) { return m.forkSession(s.session, point, strings.TrimSpace(name)) })
		},
	})
}

func (m *model) forkSession(origin *belay.Session, point belay.Point, name string) (update, error) {
	fork, err := m.opts.Host.Fork(m.ctx, origin, &point, belay.ForkOptions{Name: name})
	if err != nil {
		return nil, err
	}
	command := cmp.Or(describeContinuation(fork.Resume), "To open the fork: "+formatChatCommand(fork.Session))
	lines := append([]string{fmt.Sprintf("Forked %s as %s; belay pick %[2]s brings its work back.", point.ID, fork.Name())}, fork.Warnings...)
	if len(fork.Missing) > 0 {
		lines = append(lines, fmt.Sprintf("Not copied: %s, such as %s.", render.Count(len(fork.Missing), "path"), fork.Missing[0].Path))
	}
	return func(m *model) {
		m.showNote(green, strings.Join(lines, "\n"))
		m.addExitMessage(command)
	}, nil
}
