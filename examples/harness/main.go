// Harness gives an agent loop of its own a durable queue, a ledger, resume, rewind and fork through belay's public library.
//
//	harness STORE SESSION add PROMPT | run | rewind POINT | fork POINT
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/belay/belay"
)

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: harness STORE SESSION add PROMPT | run | rewind POINT | fork POINT")
	}
	ctx, argument := context.Background(), os.Args[len(os.Args)-1]
	store := must(belay.Open(ctx, os.Args[1], belay.Options{}))
	defer store.Close()
	session := must(must(store.Workspace(ctx, ".")).OpenSession(ctx, os.Args[2]))
	switch os.Args[3] {
	case "add":
		must(session.Enqueue(ctx, belay.Prompt{Text: argument}))
	case "rewind":
		must(session.Rewind(ctx, belay.RewindOptions{To: new(must(session.Point(ctx, argument)))}))
	case "fork":
		must(session.Workspace().Fork(ctx, must(session.Point(ctx, argument)), belay.ForkOptions{Name: session.Name() + "-fork"}))
	default:
		rec := must(session.Record(ctx, belay.RecordOptions{Agent: "harness"}))
		defer rec.Close()
		for step(ctx, rec) {
		}
	}
}

// step does the next thing that the record calls for. It keeps nothing in memory, so to run it again after a kill is to resume.
func step(ctx context.Context, rec *belay.Recorder) (more bool) {
	switch state := must(rec.Load(ctx)); {
	case len(state.Pending) > 0:
		check(rec.EndTool(ctx, state.Pending[0].ID, settle(ctx, rec, state.Pending[0])))
	case state.Open:
		must(rec.RecordReply(ctx, model(state.Messages)))
	default:
		prompt, ok, err := rec.NextPrompt(ctx)
		if check(err); !ok {
			return false
		}
		must(rec.BeginTurn(ctx, prompt, []byte("user: "+prompt.Text)))
	}
	return true
}

func settle(ctx context.Context, rec *belay.Recorder, call belay.PendingCall) belay.Outcome {
	if call.Interrupted {
		return belay.Outcome{State: belay.Unknown, Message: []byte("result: interrupted, and not run again")}
	}
	key, err := rec.BeginTool(ctx, call.ID, intent(call.Call))
	if hold, held := errors.AsType[*belay.Hold](err); held {
		return belay.Outcome{Held: hold, Message: []byte("result: " + hold.Error())}
	}
	check(err)
	return runTool(rec.Workspace().Dir(), call.Call, key)
}
