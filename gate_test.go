package belay_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay"
)

func TestGateApprovalCoversOnlyListedEffects(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	post := belay.Intent{Class: belay.ClassExternal, Targets: []string{"POST /send"}, Effects: belay.AllowEffects}
	h.recordTurn(belay.Call{ID: "1", Tool: "http", Input: "first"})
	var relatives []harness
	for _, name := range []string{"left", "right"} {
		fork := mustGet(h.Workspace().Fork(ctx, mustGet(h.Head(ctx))(t), belay.ForkOptions{Name: name}))(t)
		relatives = append(relatives, harness{mustGet(fork.Record(ctx, belay.RecordOptions{}))(t), t, h.store})
		defer relatives[len(relatives)-1].Close()
	}
	mustGet(h.BeginTool(ctx, "1", post))(t)
	left, right := post, post
	left.Approved, right.Approved = mustGet(relatives[0].Gate(ctx, "1", post))(t), mustGet(relatives[1].Gate(ctx, "1", post))(t)
	mustGet(relatives[0].BeginTool(ctx, "1", left))(t)
	_, err := relatives[1].BeginTool(ctx, "1", right)
	if hold, held := errors.AsType[*belay.Hold](err); !held || len(hold.Earlier) != 2 {
		t.Fatalf("a post that two relatives have made gave %v", err)
	}
}

// tryPost records a turn with one POST by the given tool, and returns the hold that stopped it, or nil.
func (h harness) tryPost(tool string) *belay.Hold {
	h.t.Helper()
	h.recordTurn(belay.Call{ID: "1", Tool: tool, Input: `{"body":"hi"}`})
	_, err := h.BeginTool(h.t.Context(), "1", belay.Intent{Class: belay.ClassExternal, Targets: []string{"POST https://example.com/send"}})
	hold, isHeld := errors.AsType[*belay.Hold](err)
	if !isHeld {
		h.requireError(err, nil)
	}
	h.requireError(h.EndTool(h.t.Context(), "1", belay.Outcome{Held: hold, Text: "receipt 42"}), nil)
	return hold
}

func (h harness) startSession(name string) harness {
	session := mustGet(h.Workspace().OpenSession(h.t.Context(), name))(h.t)
	started := harness{mustGet(session.Record(h.t.Context(), belay.RecordOptions{Agent: "test"}))(h.t), h.t, h.store}
	h.t.Cleanup(func() { _ = started.Close() })
	return started
}

func TestGateHoldsAbandonedEffectUntilAllowed(t *testing.T) {
	h, ctx := newHarness(t), t.Context()
	if hold := h.tryPost("http"); hold != nil {
		t.Fatalf("the first POST was held: %v", hold)
	}
	h.requireError(h.Close(), nil)
	mustGet(h.Rewind(ctx, belay.RewindOptions{}))(t)
	second := h.startSession("second")
	if second.tryPost("fetch") == nil {
		t.Fatal("another session repeated an abandoned POST")
	}
	mustGet(h.Forget(ctx, false))(t)
	hold := second.tryPost("fetch")
	if hold == nil {
		t.Fatal("forgetting the rewound session ended the hold")
	}
	mustGet(second.AllowEffect(ctx, hold.Key()))(t)
	if hold := h.startSession("third").tryPost("http"); hold != nil {
		t.Fatalf("the hold outlived an approval: %v", hold)
	}
}

func TestGatePassesOneOfConcurrentForks(t *testing.T) {
	ctx, c := t.Context(), newCluster(t)
	origin, _ := c.takeOver("s", belay.Checkout{})
	origin.recordTurn()
	var forks []harness
	for i := range 4 {
		fork := mustGet(c.openMachine().Roaming().Fork(ctx, mustGet(origin.Head(ctx))(t), belay.ForkOptions{Name: fmt.Sprint("f", i)}))(t)
		h, _ := c.takeOver(fork.Name(), belay.Checkout{})
		forks = append(forks, h)
	}
	for round := range 8 {
		for _, fork := range forks {
			fork.recordTurn(belay.Call{ID: "1", Tool: fmt.Sprint("deploy", round)})
		}
		var passed atomic.Int32
		var group errgroup.Group
		for _, fork := range forks {
			group.Go(func() error {
				_, err := fork.BeginTool(ctx, "1", belay.Intent{Class: belay.ClassExternal, Effects: belay.AllowEffects, Paths: []string{}})
				if err == nil {
					passed.Add(1)
				} else if errors.As(err, new(*belay.Hold)) {
					return nil
				}
				return err
			})
		}
		origin.requireError(group.Wait(), nil)
		if passed.Load() != 1 {
			t.Fatalf("%d forks passed", passed.Load())
		}
		for _, fork := range forks {
			fork.requireError(fork.EndTool(ctx, "1", belay.Outcome{}), nil)
		}
	}
}
