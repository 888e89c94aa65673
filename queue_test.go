package belay_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay"
)

func TestEnqueueOnceAddsOnePromptAndWakeup(t *testing.T) {
	ctx, c := t.Context(), newCluster(t)
	var group errgroup.Group
	for range 4 {
		session := c.findSession("s")
		group.Go(func() error {
			_, err := session.EnqueueOnce(ctx, "key", belay.Prompt{Text: "go"})
			return err
		})
	}
	h := harness{t: t}
	h.requireError(group.Wait(), nil)
	if queue := mustGet(c.findSession("s").Queue(ctx))(t); len(queue.Prompts) != 1 {
		t.Fatalf("the queue is %+v", queue)
	}
	var passed []string
	errScheduler := errors.New("the scheduler is down")
	for _, outcome := range []error{errScheduler, nil, nil} {
		h.requireError(c.openMachine().PassOnWakeups(ctx, func(session int64, _ bool) error {
			passed = append(passed, mustGet(c.openMachine().RoamingSession(ctx, session))(t).Name())
			return outcome
		}), outcome)
	}
	if !slices.Equal(passed, []string{"s", "s"}) {
		t.Fatalf("woke %q", passed)
	}
}

func TestSendPreservesEveryField(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	expected := belay.Prompt{Text: "go", Delivery: belay.Queued, Attachments: []belay.Attachment{{Name: "a", MediaType: "text/plain", Data: []byte("a")}}}
	expected.ID = mustGet(h.Send(ctx, expected))(t).ID
	expected.Direct = true
	if prompts := mustGet(h.Queue(ctx))(t).Prompts; !reflect.DeepEqual(prompts, []belay.Prompt{expected}) {
		t.Errorf("got %+v, expected %+v", prompts, expected)
	}
}
