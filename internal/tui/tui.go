// Package tui is the terminal interface: a chat with belay's own agent, and the timeline of any session.
// It draws what the store holds, so it also shows what other processes do to the session, and can decide their requests.
package tui

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
)

// Options configure Run.
type Options struct {
	Host      *app.Host
	Workspace *belay.Workspace
	// Session is nil if the first prompt is to start one. That is called Name, or else named after the prompt.
	Session *belay.Session
	Name    string
	// TimelineOnly opens Session's timeline, with no chat behind it.
	TimelineOnly bool
	RunOptions   app.RunOptions
	Limits       agent.Limits
	// Warnings are shown as they arrive.
	Warnings <-chan string
}

// Run takes over the terminal until the user leaves or ctx ends, and interrupts a turn that is running then.
// It returns the messages to print on exit, such as resume commands. The caller must sanitize them.
func Run(ctx context.Context, opts Options) (exitMessages []string, err error) {
	profile := colorprofile.ANSI
	if os.Getenv("NO_COLOR") != "" {
		profile = colorprofile.ASCII
	}
	work, stop := context.WithCancel(ctx)
	m := &model{opts: opts, ctx: work, session: opts.Session, counts: map[string]changeCount{}}
	program := tea.NewProgram(m, tea.WithContext(ctx), tea.WithColorProfile(profile), tea.WithoutSignalHandler())
	m.post = func(change update) { program.Send(change) }
	_, err = program.Run()
	stop()
	m.background.Wait()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if m.session != nil && (!opts.TimelineOnly || m.isDriving) {
		m.exitMessages = append(m.exitMessages, "To come back: "+formatChatCommand(m.session))
	}
	return m.exitMessages, err
}

// model is all that is on the screen. Only the program's own goroutine touches it, apart from opts, ctx and post.
type model struct {
	opts       Options
	ctx        context.Context
	post       func(update)
	background sync.WaitGroup

	// jobs is the queue of pending jobs. busy is true while one is running.
	jobs []job
	busy bool

	session *belay.Session
	state   sessionState
	// counts holds the size of each finished turn's diff, by the turn's last point.
	counts   map[string]changeCount
	counting bool
	agentRun

	chat
	// screens is the stack above the chat. The last one has the focus.
	screens      []screen
	note         note
	exitMessages []string

	width, height, frame int
	isQuitting, hasQuit  bool
}

// screen is something that fills the terminal.
type screen interface {
	handleKey(m *model, key tea.KeyPressMsg)
	draw(m *model) page
}

// update is the result of work in the background, to be applied to the model.
type update func(*model)

// job is a use of the library. Jobs run one at a time and in order, each after the last one's update, so prompts
// keep the order in which they were typed and no sessionState is older than the one before it. The update may be nil.
type job func(jobInput) (update, error)

// jobInput is a copy of the model's fields at the start of a job.
type jobInput struct {
	session      *belay.Session
	isDriving    bool
	plan         *bool
	seq          int64
	lastActivity belay.Activity
}

type tick struct{}

func nextTick() tea.Cmd {
	return tea.Tick(100*time.Millisecond, func(time.Time) tea.Msg { return tick{} })
}

func (m *model) Init() tea.Cmd {
	m.planOverride = m.opts.RunOptions.Plan
	if m.opts.TimelineOnly {
		m.openTimeline()
	} else {
		m.enqueueJob(m.refreshState)
		m.enqueueJob(m.checkSetup)
	}
	m.startJob()
	return nextTick()
}

func (m *model) Update(msg tea.Msg) (_ tea.Model, next tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height, m.scrollback = msg.Width, msg.Height, nil
	case tea.KeyPressMsg:
		m.handleKey(msg)
	case tea.PasteMsg:
		if input := m.getFocusedInput(); input != nil {
			input.insert(msg.Content)
		}
	case update:
		msg(m)
	case tick:
		m.frame++
		if !m.busy {
			m.enqueueJob(m.refreshState)
		}
		for len(m.opts.Warnings) > 0 {
			m.showNote(yellow, <-m.opts.Warnings)
		}
		next = nextTick()
	}
	if m.hasQuit {
		return m, tea.Quit
	}
	m.startJob()
	return m, next
}

func (m *model) handleKey(key tea.KeyPressMsg) {
	input := m.getFocusedInput()
	switch {
	case key.String() == "ctrl+c" && input != nil && !input.isEmpty():
		input.setText("")
	case key.String() == "ctrl+c":
		m.quit()
	case key.String() == "alt+esc": // Two escapes that arrive together look like this.
		m.handleKey(tea.KeyPressMsg{Code: tea.KeyEscape})
		m.handleKey(tea.KeyPressMsg{Code: tea.KeyEscape})
	default:
		m.getActiveScreen().handleKey(m, key)
	}
}

// quit ends the program once the pending jobs have finished, or immediately on the second call.
func (m *model) quit() {
	m.hasQuit, m.isQuitting = m.isQuitting, true
	m.enqueueJob(func(jobInput) (update, error) { return func(m *model) { m.hasQuit = true }, nil })
}

func (m *model) getActiveScreen() screen {
	if len(m.screens) == 0 {
		return &m.chat
	}
	return m.screens[len(m.screens)-1]
}

func (m *model) pushScreen(s screen) { m.screens = append(m.screens, s) }

func (m *model) popScreen() {
	m.screens = m.screens[:len(m.screens)-1]
	if len(m.screens) == 0 && m.opts.TimelineOnly {
		m.quit()
	}
}

func (m *model) getFocusedInput() *editor {
	switch s := m.getActiveScreen().(type) {
	case *chat:
		if s.selected == 0 {
			return &s.input
		}
	case *form:
		return &s.input
	}
	return nil
}

func (m *model) enqueueJob(j job) { m.jobs = append(m.jobs, j) }

// enqueueChange enqueues a job that changes the session, and then a refresh of the sessionState.
func (m *model) enqueueChange(j job) { m.jobs = append(m.jobs, j, m.refreshState) }

func (m *model) startJob() {
	if m.busy || len(m.jobs) == 0 {
		return
	}
	j, s := m.jobs[0], jobInput{m.session, m.isDriving, m.planOverride, m.state.seq, m.state.info.Activity}
	m.jobs, m.busy = m.jobs[1:], true
	m.runInBackground(func() update {
		change, err := j(s)
		return func(m *model) {
			m.busy = false
			if change != nil {
				change(m)
			}
			m.showError(err)
		}
	})
}

// runInBackground runs work concurrently with the jobs. Run waits for it.
func (m *model) runInBackground(work func() update) { m.background.Go(func() { m.post(work()) }) }

// note is a message above the keys, which stays until the user's next action.
type note struct {
	style style
	text  string
}

func (m *model) showNote(s style, text string) { m.note = note{s, text} }

func newWarningUpdate(text string) update { return func(m *model) { m.showNote(yellow, text) } }

func (m *model) showError(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		m.showNote(red, app.DescribeError(err))
	}
}
