package belay_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay"
)

// must stands in for the handling of errors.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// scratchSession opens a session in a new directory, with a store of its own.
func scratchSession(ctx context.Context) (session *belay.Session, cleanUp func()) {
	base := must(os.MkdirTemp("", "example"))
	project := must(os.MkdirTemp(base, "project"))
	store := must(belay.Open(ctx, filepath.Join(base, "store"), belay.Options{}))
	return must(must(store.Workspace(ctx, project)).OpenSession(ctx, "demo")), func() {
		_ = errors.Join(store.Close(), os.RemoveAll(base))
	}
}

// A harness records a turn, and its user takes it back. What the user wrote meanwhile stays.
func Example() {
	ctx := context.Background()
	session, cleanUp := scratchSession(ctx)
	defer cleanUp()
	write := func(name string) {
		must(0, os.WriteFile(filepath.Join(session.Workspace().Dir(), name), []byte("text\n"), 0o644))
	}

	rec := must(session.Record(ctx, belay.RecordOptions{Agent: "example"}))
	must(rec.BeginTurn(ctx, belay.Prompt{Text: "write a file"}, []byte("user: write a file")))
	must(rec.RecordReply(ctx, belay.Reply{Message: []byte("model: I will"), Calls: []belay.Call{{ID: "1", Tool: "write"}}}))
	must(rec.BeginTool(ctx, "1", belay.Intent{Class: belay.ClassWorkspace}))
	write("by-agent.txt")
	must(0, rec.EndTool(ctx, "1", belay.Outcome{State: belay.Done, Message: []byte("tool: written")}))
	must(rec.RecordReply(ctx, belay.Reply{Message: []byte("model: done")}))
	must(0, rec.Close())
	write("by-user.txt")

	result := must(session.Rewind(ctx, belay.RewindOptions{}))
	for _, file := range result.Files {
		fmt.Println(file.Status, file.Path)
	}
	for _, file := range result.Kept {
		fmt.Println("kept", file.Path)
	}
	// Output:
	// deleted by-agent.txt
	// kept by-user.txt
}

// After a rewind the model knows nothing of the mail that it sent. The gate does.
func ExampleHold() {
	ctx := context.Background()
	session, cleanUp := scratchSession(ctx)
	defer cleanUp()
	for _, text := range []string{"Hello", "Hello again"} {
		rec := must(session.Record(ctx, belay.RecordOptions{Agent: "example"}))
		must(rec.BeginTurn(ctx, belay.Prompt{Text: "greet the team"}, []byte("user: greet the team")))
		must(rec.RecordReply(ctx, belay.Reply{Message: []byte("model: I will"), Calls: []belay.Call{{ID: "1", Tool: "mail", Input: text}}}))
		outcome := belay.Outcome{State: belay.Done, Message: []byte("tool: sent")}
		_, err := rec.BeginTool(ctx, "1", belay.Intent{Class: belay.ClassExternal, Targets: []string{"team@example.com"}})
		if hold, held := errors.AsType[*belay.Hold](err); held {
			fmt.Printf("held %q, since %q went out\n", text, hold.Earlier[0].Input)
			outcome = belay.Outcome{Held: hold, Message: []byte("tool: " + hold.Error())}
		} else {
			fmt.Printf("sent %q\n", must(text, err))
		}
		must(0, errors.Join(rec.EndTool(ctx, "1", outcome), rec.Close()))
		must(session.Rewind(ctx, belay.RewindOptions{}))
	}
	// Output:
	// sent "Hello"
	// held "Hello again", since "Hello" went out
}

// Checkpoints need no conversation.
func ExampleWorkspace_Restore() {
	ctx := context.Background()
	session, cleanUp := scratchSession(ctx)
	defer cleanUp()
	workspace := session.Workspace()
	file := filepath.Join(workspace.Dir(), "notes.txt")
	must(0, os.WriteFile(file, []byte("first\n"), 0o644))
	saved := must(session.Checkpoint(ctx, ""))
	must(0, os.WriteFile(file, []byte("second\n"), 0o644))

	must(workspace.Restore(ctx, saved.Point, belay.RestoreOptions{}))
	fmt.Print(string(must(os.ReadFile(file))))
	must(workspace.Undo(ctx, 0, belay.MergeOptions{}))
	fmt.Print(string(must(os.ReadFile(file))))
	// Output:
	// first
	// second
}
