package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay"
)

// emptyNotice changes the request, since the same one would most likely get the same reply.
const emptyNotice = "Your last reply was empty. Carry on with the task, or say that it is finished."

var errSteered = errors.New("a steer has arrived")

// ask gets the model's next reply and records it, unless a steer or a compaction comes first.
func (r *run) ask(ctx context.Context) error {
	if r.main.nearlyFull() {
		return r.compact(ctx)
	}
	steerable, stop := r.watch(ctx, func(signals belay.Signals) error {
		if signals.Steer {
			return errSteered
		}
		return nil
	})
	reply, err := r.reply(steerable, r.main.request(ctx))
	steered := errors.Is(context.Cause(steerable), errSteered)
	switch stop(); {
	case err != nil && steered:
		return r.rec.Emit(ctx, belay.Event{Type: ReplyCut})
	case errors.Is(err, ErrContextOverflow) && r.main.canShrink():
		if err := r.rec.Emit(ctx, belay.Event{Type: ModelRetry, Text: fmt.Sprintf("%v; compacting it", err)}); err != nil {
			return err
		}
		return r.compact(ctx)
	case err != nil:
		return err
	case isEmpty(reply) && !r.main.messages[len(r.main.messages)-1].tells(emptyNotice):
		return r.appendNotice(ctx, belay.Notice{Text: emptyNotice}, noticeOf(emptyNotice))
	}
	if _, err := r.rec.RecordReply(ctx, recordOf(reply)); err != nil {
		return err
	}
	r.open = r.main.take(reply)
	return stopError(reply)
}

func isEmpty(reply Reply) bool {
	return reply.Stop == StopDone && len(reply.Message.Calls) == 0 && strings.TrimSpace(reply.Message.Text) == ""
}

// stopError says why a reply that has been recorded is no good end to a turn.
func stopError(reply Reply) error {
	switch {
	case reply.Stop == StopRefused:
		return ErrProviderRefused
	case reply.Stop == StopLength && len(reply.Message.Calls) == 0:
		return fmt.Errorf("%w; ask for the work in smaller parts", ErrCutOff)
	case isEmpty(reply):
		return errors.New("the model's reply was empty; send the prompt in other words, or to another model")
	}
	return nil
}
