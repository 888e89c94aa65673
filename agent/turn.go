package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay"
)

// drain runs the queue after a turn that ended with last. An abort ends one turn and not
// the draining: if it was meant for the whole batch, the queue is already empty.
func (r *run) drain(ctx context.Context, last error) error {
	for last == nil || errors.Is(last, ErrAborted) {
		ran, err := r.nextTurn(ctx)
		if !ran && err == nil {
			break
		}
		last = err
	}
	return last
}

// nextTurn runs the prompt at the front of the queue, if there is one.
func (r *run) nextTurn(ctx context.Context) (ran bool, err error) {
	for {
		prompt, ok, err := r.rec.NextPrompt(ctx)
		if !ok {
			return false, err
		}
		if err := r.checkTokens(); err != nil {
			return false, err
		}
		if err := r.main.dropPending(ctx, "the user sent a new prompt first"); err != nil {
			return false, err
		}
		if err := r.deliverNotices(ctx); err != nil {
			return false, err
		}
		_, err = r.rec.BeginTurn(ctx, prompt, encode(messageOf(prompt)))
		if errors.Is(err, belay.ErrNotFound) { // The prompt was edited or removed meanwhile.
			continue
		} else if err != nil {
			return false, err
		}
		r.main.messages, r.open = append(r.main.messages, messageOf(prompt)), true
		return true, r.finishTurn(ctx)
	}
}

func messageOf(prompt belay.Prompt) Message {
	return Message{Role: RoleUser, Text: prompt.Text, Attachments: prompt.Attachments}
}

func abortIfAsked(signals belay.Signals) error {
	if signals.Abort {
		return ErrAborted
	}
	return nil
}

// checkAbort is for the moment before something starts, which the next look at the signals would come too late for.
func (r *run) checkAbort(ctx context.Context) error {
	signals, err := r.rec.Signals(ctx)
	return errors.Join(err, abortIfAsked(signals))
}

func (r *run) finishTurn(ctx context.Context) (err error) {
	turn, stop := r.watch(ctx, abortIfAsked)
	for r.open && err == nil {
		err = r.step(turn)
	}
	aborted := errors.Is(err, ErrAborted) || err != nil && errors.Is(context.Cause(turn), ErrAborted)
	if stop(); aborted {
		return r.endAborted(ctx)
	}
	return err
}

// endAborted leaves the conversation ready for the next prompt, and returns ErrAborted.
func (r *run) endAborted(ctx context.Context) error {
	err := r.load(ctx) // The abort may have come between a write and the note of it here.
	if err == nil {
		err = r.main.dropPending(ctx, "the user aborted the turn")
	}
	if err == nil {
		err = r.rec.EndTurn(ctx)
	}
	if r.open = false; err != nil {
		return err
	}
	return ErrAborted
}

// step executes the last reply's calls and gets the next reply.
func (r *run) step(ctx context.Context) error {
	for _, part := range []func(context.Context) error{r.main.executePendingCalls, r.checkProgress, r.deliverNotices, r.takeSteers, r.checkAbort, r.ask} {
		if err := part(ctx); err != nil {
			return err
		}
	}
	return nil
}

const (
	planNotice = "Plan mode is on. Read, search and think, then answer with a plan for the user to approve. " +
		"Every call that could change anything, the shell included, is refused."
	actNotice = "Plan mode is off. You may change files and run commands again."
)

func noticeOf(text string) Message {
	return Message{Role: RoleUser, Text: "<belay-notice>" + text + "</belay-notice>", Notice: true}
}

func (m Message) tells(notice string) bool { return m.Notice && m.Text == noticeOf(notice).Text }

// deliverNotices tells the model what has happened outside the conversation, and of a change of mode.
// The mode is a message and not part of the system prompt, so that switching keeps the provider's cache.
func (r *run) deliverNotices(ctx context.Context) error {
	notices, err := r.rec.Notices(ctx)
	toldPlan := false
	for _, message := range slices.Backward(r.main.messages) {
		if toldPlan = message.tells(planNotice); toldPlan || message.tells(actNotice) {
			break
		}
	}
	if r.Plan && !toldPlan {
		notices = append(notices, belay.Notice{Text: planNotice})
	} else if !r.Plan && toldPlan {
		notices = append(notices, belay.Notice{Text: actNotice})
	}
	for i := 0; err == nil && i < len(notices); i++ {
		err = r.appendNotice(ctx, notices[i], noticeOf(notices[i].Text))
	}
	return err
}

func (r *run) appendNotice(ctx context.Context, notice belay.Notice, message Message) error {
	err := r.rec.Tell(ctx, notice, encode(message))
	if err == nil {
		r.main.messages = append(r.main.messages, message)
	}
	return err
}

func (r *run) takeSteers(ctx context.Context) error {
	for {
		steer, ok, err := r.rec.NextSteer(ctx)
		if !ok {
			return err
		}
		if err := r.rec.Steer(ctx, steer, encode(messageOf(steer))); err == nil {
			r.main.messages = append(r.main.messages, messageOf(steer))
		} else if !errors.Is(err, belay.ErrNotFound) {
			return err
		}
	}
}
