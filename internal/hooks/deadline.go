package hooks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/disk"
)

// An attempt is one way to handle an event, with its limits. The agents allow a hook a minute.
type attempt struct {
	// deadline counts from the start of the hook.
	deadline     time.Duration
	lockTimeouts disk.LockTimeouts
	handle       func(context.Context, Host, payload, *reply) error
}

// cancelGracePeriod is how long an attempt may take to return after its deadline.
const cancelGracePeriod = 500 * time.Millisecond

var errAttemptTimeout = errors.New("the capture took too long; belay init takes the first one without a limit")

// handleEvent records an event and returns the reply, within 50 seconds of startedAt. Whatever
// goes wrong, the agent goes on and the user is told; a tool call still passes the gate.
func (in Invocation) handleEvent(ctx context.Context, p payload, startedAt time.Time) reply {
	r, recordErr := in.runAttempt(ctx, p, startedAt, attempt{
		deadline: 44 * time.Second, lockTimeouts: disk.LockTimeouts{Idle: 8 * time.Second, Total: 30 * time.Second}, handle: in.record,
	})
	if recordErr == nil {
		return r
	}
	r.warnings = append(r.warnings, fmt.Sprintf("this event was not recorded, so a rewind may not be able to take it back: %s", in.FormatError(recordErr)))
	if in.Agent.classifyEvent(p.Event) == beforeTool && !r.isRecorded {
		fallback := in.gateWithoutCapture(ctx, p, startedAt)
		fallback.warnings = append(r.warnings, fallback.warnings...)
		r = fallback
	}
	in.saveGap(p, recordErr, r)
	return r
}

// gateWithoutCapture gates a call and puts it in the ledger, without a lock. If the store cannot be written either, it only reads the ledger.
func (in Invocation) gateWithoutCapture(ctx context.Context, p payload, startedAt time.Time) reply {
	timeouts := disk.LockTimeouts{Idle: 3 * time.Second, Total: 3 * time.Second}
	r, err := in.runAttempt(ctx, p, startedAt, attempt{deadline: 48 * time.Second, lockTimeouts: timeouts, handle: in.addCallWithoutLocks})
	if err == nil || r.isRecorded {
		return r
	}
	r, err = in.runAttempt(ctx, p, startedAt, attempt{deadline: 49500 * time.Millisecond, lockTimeouts: timeouts, handle: in.checkCallReadOnly})
	if err != nil {
		r.warnings = append(r.warnings, fmt.Sprintf("the call was not checked against earlier effects: %v", err))
	}
	return r
}

// runAttempt runs a in a goroutine, which it abandons if that is blocked in a call that no context can cancel.
func (in Invocation) runAttempt(ctx context.Context, p payload, startedAt time.Time, a attempt) (reply, error) {
	type result struct {
		reply reply
		err   error
	}
	deadline := startedAt.Add(a.deadline)
	ctx, cancel := context.WithDeadlineCause(disk.WithLockTimeouts(ctx, a.lockTimeouts), deadline, errAttemptTimeout)
	defer cancel()
	results := make(chan result, 1)
	go func() {
		r, err := in.openAndHandle(ctx, p, a)
		results <- result{r, err}
	}()
	select {
	case finished := <-results:
		if finished.err != nil && ctx.Err() != nil {
			return finished.reply, context.Cause(ctx)
		}
		return finished.reply, finished.err
	case <-time.After(time.Until(deadline) + cancelGracePeriod):
		return reply{}, errAttemptTimeout
	}
}

// openAndHandle opens the store for a.handle, and turns a panic into an error.
func (in Invocation) openAndHandle(ctx context.Context, p payload, a attempt) (r reply, err error) {
	var mu sync.Mutex
	var warnings []string
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
		mu.Lock()
		defer mu.Unlock()
		r.warnings = append(warnings, r.warnings...)
	}()
	h, err := in.Open(ctx, belay.Options{Warn: func(message string) {
		mu.Lock()
		defer mu.Unlock()
		warnings = append(warnings, message)
	}})
	if err != nil {
		return r, err
	}
	defer h.Close()
	err = a.handle(ctx, h, p, &r)
	return r, err
}
