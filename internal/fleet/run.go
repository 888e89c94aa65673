package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
)

const (
	// pollInterval is how often a run looks for a steer. An abort comes sooner, through Temporal.
	pollInterval = 2 * time.Second
	// setupAttempts is how many workers may fail to set a session up before its user is told.
	setupAttempts = 3
)

var errStopping = errors.New("the worker is stopping")

// run is the activity that does a session's work. If it returns an error, Temporal has it tried again on some worker.
func (w *worker) run(task context.Context, id int64) error {
	// What Temporal thinks of the task does not end the run. The epoch decides who writes, and the store whether to abort.
	ctx, stop := context.WithCancelCause(context.WithoutCancel(task))
	defer stop(nil)
	defer startHeartbeat(task)()
	if task.Err() != nil { // A worker that was paused may hold a task that has long gone to another.
		return task.Err()
	}
	go func() {
		select {
		case <-activity.GetWorkerStopChannel(ctx):
			stop(errStopping)
		case <-ctx.Done():
		}
	}()
	session, err := w.db.RoamingSession(ctx, id)
	due := belay.NothingDue
	if err == nil {
		due, err = session.Due(ctx)
	}
	if errors.Is(err, belay.ErrNotFound) || err == nil && due == belay.NothingDue {
		return nil
	}
	if err == nil {
		directory := w.directories.acquire(id, stop)
		defer w.directories.release(directory)
		err = (&attempt{worker: w, task: task, stop: stop, directory: directory}).run(ctx, session)
	}
	return w.reportOutcome(task, id, err)
}

// startHeartbeat records a heartbeat now and periodically until stop is called, even after task is cancelled.
func startHeartbeat(task context.Context) (stop func()) {
	task = context.WithoutCancel(task)
	activity.RecordHeartbeat(task)
	beating, stop := context.WithCancel(task)
	go func() {
		for sleep(beating, heartbeatInterval) {
			activity.RecordHeartbeat(task)
		}
	}()
	return stop
}

// reportOutcome tells Temporal how a run ended, in a word: an error's text can hold the user's.
func (w *worker) reportOutcome(task context.Context, id int64, err error) error {
	end, delay := "failed", time.Second+rand.N(time.Second)
	switch class := app.ClassifyError(err); {
	case err == nil:
		w.metrics.runs.WithLabelValues("finished").Inc()
		return nil
	case class == app.ClassFenced:
		end = "fenced"
	case class == app.ClassUnavailable:
		end = "unavailable"
	case errors.Is(err, errStopping):
		end, delay = "stopped", 0
	case class == app.ClassAborted:
		w.metrics.runs.WithLabelValues("aborted").Inc()
		return task.Err()
	}
	w.metrics.runs.WithLabelValues(end).Inc()
	slog.Warn("a run has ended early", "session", id, "end", end, "error", err)
	return temporal.NewApplicationErrorWithOptions(end, end, temporal.ApplicationErrorOptions{NextRetryDelay: delay})
}

// attempt is one worker's time as a session's writer.
type attempt struct {
	*worker
	// task ends when Temporal cancels the activity, or gives up on it.
	task      context.Context
	stop      context.CancelCauseFunc
	directory *directory
	rec       *belay.Recorder
	// hasFailureEvent is true once the run has stored why it failed.
	hasFailureEvent atomic.Bool
}

func (a *attempt) observe(event belay.Event) {
	a.metrics.events.WithLabelValues(string(event.Type)).Inc()
	if event.Type == agent.RunFailed {
		a.hasFailureEvent.Store(true)
	}
}

func (a *attempt) run(ctx context.Context, session *belay.Session) (err error) {
	info, err := session.Info(ctx)
	if err != nil {
		return err
	}
	// A pushed checkpoint has no agent yet. Another harness's session is taken too, so that its user can be told why it cannot run.
	opts := belay.RecordOptions{Agent: cmp.Or(info.Agent, agent.Name), Holder: "worker " + a.name, OnEvent: a.observe}
	if a.rec, err = session.TakeOver(ctx, opts); err != nil {
		return err
	}
	defer func() {
		if cause := recover(); cause != nil { // Temporal would have it tried again for ever, and tell no user.
			slog.Error("a run has panicked", "session", a.rec.Name(), "stack", string(debug.Stack()))
			err = a.pauseWithFailure(ctx, fmt.Errorf("a fault in belay: %v", cause))
		}
		err = errors.Join(err, a.rec.Close())
	}()
	a.metrics.running.Inc()
	defer a.metrics.running.Dec()
	var watching sync.WaitGroup
	defer watching.Wait()
	watch, endWatch := context.WithCancel(context.WithoutCancel(ctx))
	defer endWatch()
	watching.Go(func() { a.keepLease(watch) })
	watching.Go(func() { a.awaitAbort(watch) })

	if err = a.drive(ctx); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return err
}

// keepLease stops the run, with its tool, once another worker has taken over.
func (a *attempt) keepLease(ctx context.Context) {
	if err := a.rec.KeepLease(ctx); err != nil {
		a.stop(err)
	}
}

// awaitAbort stops the run when the task is cancelled, unless the turn that was meant has already ended.
func (a *attempt) awaitAbort(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-a.task.Done():
		if signals, _ := a.rec.Signals(ctx); signals.Abort { // If the store is failing, the agent's own polling sees it later.
			a.stop(agent.ErrAborted)
		}
	}
}

// drive returns an error only if the work is to be taken up again.
func (a *attempt) drive(ctx context.Context) error {
	due, err := a.rec.Due(ctx) // It may have changed before the take-over.
	if err != nil || due == belay.NothingDue {
		return err
	}
	runner, err := a.setUp(ctx)
	if err != nil {
		if isTransient(ctx, err) || activity.GetInfo(ctx).Attempt < setupAttempts {
			return err
		}
		return a.pauseWithFailure(ctx, err)
	}
	work := runner.Run
	if due == belay.TurnDue {
		work = runner.Resume
	}
	switch err := runner.DriveWith(ctx, a.rec, work); {
	case isTransient(ctx, err):
		return err
	case err != nil && !errors.Is(err, agent.ErrParked) && !errors.Is(err, agent.ErrAborted):
		slog.Warn("a turn has failed, so its session waits for its user", "session", a.rec.Name(), "error", err)
		if !a.hasFailureEvent.Load() {
			return a.pauseWithFailure(ctx, err)
		}
	}
	return nil
}

func isTransient(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil || errors.Is(err, belay.ErrUnavailable) || errors.Is(err, belay.ErrFenced)
}

func (a *attempt) setUp(ctx context.Context) (runner *app.Runner, err error) {
	began := time.Now()
	if a.directory.Checkout, err = a.rec.CheckOut(ctx, a.directory.Checkout); err != nil {
		return nil, err
	}
	a.metrics.checkouts.Observe(time.Since(began).Seconds())
	if runner, err = a.db.NewRunner(ctx, a.rec.Workspace(), a.rec.Session, app.RunnerOptions{}); err != nil {
		return nil, err
	}
	runner.Poll = pollInterval
	return runner, nil
}

// pauseWithFailure pauses the session, with the reason where its user will see it.
func (a *attempt) pauseWithFailure(ctx context.Context, cause error) error {
	failed := belay.Event{Type: agent.RunFailed, Failed: true, Text: "worker " + a.name + " could not run the session: " + app.DescribeError(cause)}
	return errors.Join(a.rec.Pause(ctx, true), a.rec.Emit(ctx, failed))
}

// abort is the activity that aborts a session whose workflow was cancelled.
func (w *worker) abort(ctx context.Context, id int64) error {
	session, err := w.db.RoamingSession(ctx, id)
	if err == nil {
		_, err = session.Abort(ctx)
	}
	if err == nil || errors.Is(err, belay.ErrNotFound) || errors.Is(err, belay.ErrRefused) { // There may be no turn to stop.
		return nil
	}
	return w.reportOutcome(ctx, id, err)
}
