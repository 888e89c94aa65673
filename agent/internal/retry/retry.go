// Package retry decides, for every provider, how long to wait for a model and when to ask it again.
// The SDKs' own retries are not used, because they do not cover a stream that has begun.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/belay/belay/agent"
)

const (
	// maxAttempts spreads the attempts over about a minute.
	maxAttempts = 8
	firstWait   = 500 * time.Millisecond
	maxBackoff  = 30 * time.Second
	// maxHint is the longest wait that is sat out. A longer one is for the user to decide about.
	maxHint = 2 * time.Minute
	// maxAttemptTime ends a stream that keep-alive events would hold open for ever.
	maxAttemptTime = time.Hour
)

// Exchange is one request for a reply.
type Exchange interface {
	// Try sends the request once, through the Client, and reads the whole reply. Only an *Error leads to another try.
	Try(ctx context.Context) (agent.Reply, error)
	// Amend removes from the request what the server has objected to, and reports whether that changed anything.
	Amend(objection *Error) bool
}

// Reply tries an exchange until it succeeds or trying again is pointless. onRetry may be nil.
// Once ctx is done, the error is ctx's.
func (c *Client) Reply(ctx context.Context, exchange Exchange, onRetry func(error, time.Duration)) (agent.Reply, error) {
	var failures [kinds]int
	for attempt := 1; ; attempt++ {
		reply, err := try(ctx, exchange)
		if err == nil {
			return reply, nil
		}
		if ctx.Err() != nil {
			return agent.Reply{}, ctx.Err()
		}
		failure, ok := errors.AsType[*Error](err)
		if !ok {
			failure = &Error{Message: err.Error()}
		}
		failure.tidy(c.key)
		var wait time.Duration
		if !failure.objects() || !exchange.Amend(failure) {
			failures[failure.kind]++
			if wait, err = plan(failure, attempt, failures[failure.kind]); err != nil {
				return agent.Reply{}, err
			}
		}
		if onRetry != nil {
			onRetry(failure, wait)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return agent.Reply{}, ctx.Err()
		}
	}
}

func try(ctx context.Context, exchange Exchange) (agent.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, maxAttemptTime)
	defer cancel()
	reply, err := exchange.Try(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the reply was not finished after %s", maxAttemptTime)
	}
	return reply, err
}

// plan returns the wait before the next attempt, or the error to give up with.
// alike counts the failures of this one's kind so far.
func plan(failure *Error, attempt, alike int) (time.Duration, error) {
	if sentinel := failure.sentinel(); sentinel != nil {
		if errors.Is(sentinel, agent.ErrUsageLimit) && failure.hinted {
			sentinel = &agent.LimitError{Wait: failure.hint}
		}
		return 0, fmt.Errorf("%w: %w", sentinel, failure)
	}
	switch {
	case failure.hint > maxHint && (failure.kind != permanent || failure.throttled()):
		return 0, fmt.Errorf("%w: %w", &agent.LimitError{Wait: failure.hint}, failure)
	case attempt < maxAttempts && alike < failure.kind.attempts():
		if failure.hinted && attempt == 1 {
			return failure.hint, nil
		}
		// Hints of a few milliseconds that prove wrong would use up the attempts at once.
		return max(failure.hint, backoff(attempt)), nil
	case failure.throttled():
		return 0, fmt.Errorf("%w: %w", agent.ErrUsageLimit, failure)
	case failure.objects():
		return 0, fmt.Errorf("%w: %w", agent.ErrRejected, failure)
	case failure.kind == permanent:
		return 0, failure
	}
	return 0, fmt.Errorf("gave up after %d attempts: %w", attempt, failure)
}

// backoff has jitter, so that sessions which failed together do not return together.
func backoff(attempt int) time.Duration {
	wait := min(firstWait<<(attempt-1), maxBackoff)
	return wait - rand.N(wait/4)
}
