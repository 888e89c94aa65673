package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/belay/belay"
)

// relay passes the store's wake-ups on to Temporal. A wake-up is committed with its cause and deleted
// once Temporal has it, so whenever a server dies, the next one to look passes it on.
type relay struct {
	store    *belay.Store
	temporal client.Client
	queue    string
	metrics  *serveMetrics
	trigger  chan struct{}
}

func (r *relay) run(ctx context.Context) {
	for tick := time.Tick(time.Second); ; {
		err := r.store.PassOnWakeups(ctx, func(session int64, abort bool) error { return r.signal(ctx, session, abort) })
		if err != nil && ctx.Err() == nil {
			r.metrics.relayFailures.Inc()
			slog.Warn("some sessions could not be woken yet", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-r.trigger:
		}
	}
}

func (r *relay) signal(ctx context.Context, session int64, abort bool) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	id, name := fmt.Sprintf("%s-session-%d", r.queue, session), wakeSignal
	if abort {
		name = abortSignal
	}
	// A worker that dies with a workflow task holds the session up for that task's timeout.
	opts := client.StartWorkflowOptions{TaskQueue: r.queue, WorkflowTaskTimeout: heartbeatTimeout}
	_, err := r.temporal.SignalWithStartWorkflow(ctx, id, name, nil, opts, sessionWorkflowName, session)
	if err == nil {
		r.metrics.wakeups.Inc()
	}
	return err
}

// triggerAfter makes the relay poll immediately after each request that may have changed something.
func (r *relay) triggerAfter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		next.ServeHTTP(w, request)
		if request.Method != http.MethodGet {
			select {
			case r.trigger <- struct{}{}:
			default:
			}
		}
	})
}

// scheduleGC has Temporal start a collection once a day, unless it does so already.
func (r *relay) scheduleGC(ctx context.Context) error {
	opts := client.StartWorkflowOptions{ID: r.queue + "-gc", TaskQueue: r.queue, CronSchedule: "@every 24h"}
	if _, err := r.temporal.ExecuteWorkflow(ctx, opts, gcWorkflowName); err != nil {
		return fmt.Errorf("start a workflow in Temporal: %w\nCheck BELAY_FLEET_NAMESPACE", err)
	}
	return nil
}
