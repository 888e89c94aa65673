package fleet

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// The names that Temporal stores. Changing one strands the workflows that are under way.
const (
	sessionWorkflowName = "belay.session"
	gcWorkflowName      = "belay.gc"
	runActivityName     = "belay.run"
	abortActivityName   = "belay.abort"
	gcActivityName      = "belay.collect"
	wakeSignal          = "wake"
	abortSignal         = "abort"
)

const (
	// heartbeatTimeout is how long a worker may be silent before its sessions go to others.
	heartbeatTimeout  = 4 * time.Second
	heartbeatInterval = 800 * time.Millisecond
	// maxTimeout stands for no limit, where Temporal needs one.
	maxTimeout = 10 * 365 * 24 * time.Hour
)

// sessionWorkflow has a worker run the session until it has nothing more to do. The store says what there
// is to do, so a signal carries nothing, and any number of them mean the same: to look once more.
// Each look is a new run of the workflow, which keeps its history to a few events.
func sessionWorkflow(ctx workflow.Context, session int64) error {
	wake, abort := workflow.GetSignalChannel(ctx, wakeSignal), workflow.GetSignalChannel(ctx, abortSignal)
	drain(wake, abort)
	detachedCtx, _ := workflow.NewDisconnectedContext(ctx)
	running, cancel := workflow.WithCancel(workflow.WithActivityOptions(detachedCtx, workflow.ActivityOptions{
		StartToCloseTimeout: maxTimeout, HeartbeatTimeout: heartbeatTimeout, WaitForCancellation: true,
		// A session that has moved many times must move as fast the next time. A run that fails sets its own delay.
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, BackoffCoefficient: 1},
	}))
	run, aborted := workflow.ExecuteActivity(running, runActivityName, session), true
	workflow.NewSelector(detachedCtx).
		AddFuture(run, func(workflow.Future) { aborted = false }).
		AddReceive(abort, func(workflow.ReceiveChannel, bool) { cancel() }).
		AddReceive(ctx.Done(), func(workflow.ReceiveChannel, bool) {
			// Somebody has cancelled the workflow in Temporal itself, so the store has yet to hear of it.
			abortCtx := workflow.WithStartToCloseTimeout(detachedCtx, time.Minute)
			_ = workflow.ExecuteActivity(abortCtx, abortActivityName, session).Get(abortCtx, nil) // It is tried until it succeeds.
			cancel()
		}).
		Select(detachedCtx)
	err := run.Get(detachedCtx, nil)
	// Temporal refuses to end a run that has a signal on its way, so none is lost after this look at them.
	if drain(wake, abort) || aborted || err != nil {
		return workflow.NewContinueAsNewError(detachedCtx, sessionWorkflowName, session)
	}
	return nil
}

// drain empties the channels, and reports whether any held a signal.
func drain(channels ...workflow.ReceiveChannel) (hadSignal bool) {
	for _, channel := range channels {
		for channel.ReceiveAsync(nil) {
			hadSignal = true
		}
	}
	return hadSignal
}

// gcWorkflow has one worker apply retention.
func gcWorkflow(ctx workflow.Context) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 24 * time.Hour, HeartbeatTimeout: time.Minute,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Minute, MaximumAttempts: 3},
	})
	return workflow.ExecuteActivity(ctx, gcActivityName).Get(ctx, nil)
}
