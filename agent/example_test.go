package agent_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// parrot is a model that calls the tool ring, and then repeats its result.
type parrot struct{}

func (parrot) Reply(_ context.Context, req agent.Request) (agent.Reply, error) {
	message := agent.Message{Role: agent.RoleAssistant}
	if last := req.Messages[len(req.Messages)-1]; last.Role == agent.RoleTool {
		message.Text = last.Text
	} else {
		message.Calls = []belay.Call{{ID: "1", Tool: "ring", Input: "{}"}}
	}
	return agent.Reply{Message: message, Stop: agent.StopDone}, nil
}

// bell is a tool whose effect no rewind takes back.
type bell struct{}

func (bell) Spec() agent.ToolSpec { return agent.ToolSpec{Name: "ring", Description: "Ring the bell."} }

func (bell) Prepare(string) (agent.Action, error) {
	run := func(context.Context) (string, error) { return "Ding.", nil }
	return agent.Action{Class: belay.ClassExternal, Summary: "ring the bell", Run: run}, nil
}

// With nobody to ask, a call that needs approval parks the run. Any process can then approve it, and resume.
func ExampleAgent() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	store := must(belay.Open(ctx, filepath.Join(dir, "store"), belay.Options{}))
	defer store.Close()
	session := must(must(store.NoFolder(ctx)).OpenSession(ctx, "demo"))
	rec := must(session.Record(ctx, belay.RecordOptions{Agent: agent.Name}))
	defer rec.Close()

	a := agent.Agent{Model: parrot{}, Tools: []agent.Tool{bell{}}}
	must(session.Send(ctx, belay.Prompt{Text: "Ring it."}))
	fmt.Println(a.Run(ctx, rec))

	check(session.Decide(ctx, *must(session.Info(ctx)).Waiting, belay.Decision{Yes: true}))
	check(a.Resume(ctx, rec))
	messages := must(agent.Decode(must(session.Conversation(ctx))))
	fmt.Println(messages[len(messages)-1].Text)
	// Output:
	// parked until you approve ring: ring the bell
	// Ding.
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
