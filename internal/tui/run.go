package tui

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/shell"
)

// agentRun is the state of belay's own agent in this process.
type agentRun struct {
	isDriving bool
	// hasNewPrompts is true if a prompt was queued during the run, possibly after the run last read the queue.
	hasNewPrompts bool
	// plan is the effective mode. planOverride is the mode that the user selected, or nil.
	plan         bool
	planOverride *bool
	// approvesAll is true if the user is not asked about ordinary calls.
	approvesAll bool
	stream      stream
	// runningTool describes the tool that is running.
	runningTool string
}

// stream is a reply that is not yet in the sessionState.
type stream struct {
	text string
	// recorded is the event that stored it, once there is one.
	recorded int64
}

func (s *stream) clearIfStored(now sessionState) {
	if s.recorded != 0 && s.recorded <= now.seq {
		*s = stream{}
	}
}

// runMethod is one of the agent's ways to run a session.
type runMethod func(*agent.Agent, context.Context, *belay.Recorder) error

func (m *model) getRunnerOptions(s jobInput) app.RunnerOptions {
	opts := app.RunnerOptions{RunOptions: m.opts.RunOptions, Limits: m.opts.Limits, Holder: "belay in a terminal"}
	opts.Plan = s.plan
	opts.OnEvent = func(event belay.Event) { m.post(func(m *model) { m.handleEvent(event) }) }
	// The request reaches the screen through the store, and is decided there, as it would be from any process.
	opts.Ask = func(ctx context.Context, _ belay.Request) (belay.Decision, error) {
		<-ctx.Done()
		return belay.Decision{}, context.Cause(ctx)
	}
	return opts
}

func (m *model) newRunner(s jobInput) (*app.Runner, error) {
	return m.opts.Host.NewRunner(m.ctx, m.opts.Workspace, s.session, m.getRunnerOptions(s))
}

// checkSetup is the job that finds the session's mode, and reports a missing model before a prompt is written.
func (m *model) checkSetup(s jobInput) (update, error) {
	runner, err := m.newRunner(s)
	if err != nil {
		return nil, err
	}
	return func(m *model) {
		m.approvesAll = runner.Rules.All
		if m.planOverride == nil {
			m.plan = runner.Plan
		} else {
			m.plan = *m.planOverride // It may be newer than this job.
		}
	}, nil
}

func (m *model) handleEvent(event belay.Event) {
	switch event.Type {
	case agent.TextDelta:
		if m.stream.recorded != 0 {
			m.stream = stream{}
		}
		m.stream.text += event.Text
	case belay.ReplyRecorded:
		if event.Parent == "" {
			m.stream.recorded = event.Seq
			m.stream.clearIfStored(m.state)
		}
	case belay.ToolStarted:
		m.runningTool = event.Tool + " " + event.Text
	case belay.ToolFinished:
		m.runningTool = ""
	case agent.ReplyCut, belay.TurnEnded, belay.Compacted:
		m.stream = stream{}
	case agent.ModelRetry, agent.RunWaiting:
		m.stream = stream{}
		m.showNote(yellow, event.Text)
	case app.ServerDropped:
		m.showNote(yellow, event.Text)
	}
}

func (m *model) driveRunner(runner *app.Runner, session *belay.Session, run runMethod) {
	m.session, m.isDriving, m.hasNewPrompts, m.plan = session, true, false, runner.Plan
	m.approvesAll = runner.Rules.All
	m.runInBackground(func() update {
		err := runner.Drive(m.ctx, session, func(ctx context.Context, rec *belay.Recorder) error { return run(&runner.Agent, ctx, rec) })
		return func(m *model) {
			m.isDriving, m.runningTool = false, ""
			if m.stream.recorded == 0 {
				m.stream = stream{}
			}
			m.enqueueJob(m.refreshState)
			if err != nil && !errors.Is(err, agent.ErrAborted) {
				m.showError(fmt.Errorf("%w\nThe session and its queue are saved; ctrl+g carries on", err))
			} else if m.hasNewPrompts {
				m.runQueue()
			}
		}
	})
}

// getActivity returns the session's current activity, which may be newer than the sessionState.
func (m *model) getActivity(s jobInput) (belay.Activity, error) {
	switch {
	case s.isDriving:
		return belay.Running, nil
	case s.session == nil:
		return belay.Idle, nil
	}
	info, err := s.session.Info(m.ctx)
	return info.Activity, err
}

// continueRun runs the session, unless it is already running.
func (m *model) continueRun(run runMethod) {
	m.enqueueJob(func(s jobInput) (update, error) { return m.startRun(s, run) })
}

func (m *model) startRun(s jobInput, run runMethod) (update, error) {
	if activity, err := m.getActivity(s); activity == belay.Running || err != nil || s.session == nil {
		return nil, err
	}
	runner, err := m.newRunner(s)
	if err != nil {
		return nil, err
	}
	return func(m *model) { m.driveRunner(runner, s.session, run) }, nil
}

// runQueue starts a run for newly queued prompts, unless one is in progress.
func (m *model) runQueue() {
	m.hasNewPrompts = true
	if m.isDriving {
		return
	}
	m.enqueueJob(func(s jobInput) (update, error) {
		if queue, err := s.session.Queue(m.ctx); len(queue.Prompts) == 0 {
			return nil, err
		}
		return m.startRun(s, (*agent.Agent).Run)
	})
}

// submitPrompt runs a prompt now, or queues it if a turn is running or parked. One that cannot be stored returns to the editor.
func (m *model) submitPrompt(prompt belay.Prompt) {
	m.enqueueChange(func(s jobInput) (update, error) {
		change, err := m.deliverPrompt(s, prompt)
		if err != nil {
			return newRestoreInputUpdate(prompt.Text), err
		}
		return change, nil
	})
}

// newRestoreInputUpdate returns text to the editor, ahead of what has been typed since.
func newRestoreInputUpdate(text string) update {
	return func(m *model) {
		if text != "" {
			m.input.setText(strings.TrimSuffix(text+"\n"+m.input.String(), "\n"))
		}
	}
}

func (m *model) deliverPrompt(s jobInput, prompt belay.Prompt) (update, error) {
	activity, err := m.getActivity(s)
	switch {
	case err != nil:
		return nil, err
	case activity == belay.Running:
		_, err := s.session.Enqueue(m.ctx, prompt)
		return (*model).runQueue, err
	case activity == belay.Parked: // Running the prompt now would drop the call that waits.
		_, err := s.session.Enqueue(m.ctx, prompt)
		return nil, err
	}
	runner, err := m.newRunner(s)
	if err != nil {
		return nil, err
	}
	if s.session == nil {
		if s.session, err = app.StartSession(m.ctx, m.opts.Workspace, m.opts.Name, prompt.Text); err != nil {
			return nil, err
		}
	}
	_, err = s.session.Send(m.ctx, belay.Prompt{Text: prompt.Text})
	return func(m *model) { m.driveRunner(runner, s.session, (*agent.Agent).Run) }, err
}

func (m *model) decideRequest(request belay.Request, decision belay.Decision) {
	m.state.info.Waiting = nil
	m.enqueueJob(func(s jobInput) (update, error) {
		if err := app.Decide(m.ctx, s.session, request, decision); err != nil {
			return newRestoreInputUpdate(decision.Text), err
		}
		return m.startRun(s, (*agent.Agent).Resume)
	})
}

func (m *model) abortTurn() {
	m.enqueueJob(func(s jobInput) (update, error) {
		queue, err := s.session.Queue(m.ctx) // Afterwards, its first prompt may already have started.
		if err != nil {
			return nil, err
		}
		aborted, err := m.opts.Host.Abort(m.ctx, s.session)
		switch {
		case err != nil:
			return nil, err
		case aborted.Warning != "":
			return newWarningUpdate(aborted.Warning), nil
		case aborted.DiscardedCount > 0:
			return newWarningUpdate("Aborted. Discarded the rest of the queue (" + render.Count(aborted.DiscardedCount, "prompt") + "); ctrl+r brings it back."), nil
		case len(queue.Prompts) > 0:
			return newWarningUpdate("Aborted that turn. The queue (" + render.Count(len(queue.Prompts), "prompt") + ") is kept, and comes next."), nil
		}
		return newWarningUpdate("Aborted. Nothing was queued."), nil
	})
}

// formatChatCommand returns the command that opens a session's chat from any directory.
func formatChatCommand(session *belay.Session) string {
	return shell.Join([]string{"belay", "-C", session.Workspace().Dir(), "--session", session.Name()})
}
