package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay"
)

const (
	steps, stepsPerTurn = 10_000, 20
	// sample is how many steps at each end are compared.
	sample = 40
)

var message = []byte(strings.Repeat("Words of a message. ", 50))

func (s *site) smallRepository() {
	for i := range 50 {
		s.write(fmt.Sprintf("src/file%d.txt", i))
	}
	s.commit()
}

func (s *site) reportEnds(operation string, times []time.Duration) {
	s.report(operation+", at first", times[:sample]...)
	s.report(operation+", at last", times[len(times)-sample:]...)
}

// record adds steps to a session through the library, and returns the time of each, and of each turn's start.
func (s *site) record(workspace *belay.Workspace, name string, count int) (stepTimes, turnTimes []time.Duration) {
	ctx := context.Background()
	rec := must(must(workspace.OpenSession(ctx, name)).Record(ctx, belay.RecordOptions{Agent: "wide"}))
	for step := range count {
		if step%stepsPerTurn == 0 {
			turnTimes = append(turnTimes, timed(func() { must(rec.BeginTurn(ctx, belay.Prompt{Text: "go on"}, message)) }))
		}
		call, intent := belay.Call{ID: fmt.Sprint(step), Tool: "bash", Input: "{}"}, belay.Intent{Class: belay.ClassWorkspace}
		if step%10 == 0 {
			intent = belay.Intent{Class: belay.ClassExternal, Targets: []string{fmt.Sprint(name, step)}}
		}
		stepTimes = append(stepTimes, timed(func() {
			must(rec.RecordReply(ctx, belay.Reply{Message: message, Calls: []belay.Call{call}}))
			must(rec.BeginTool(ctx, call.ID, intent))
			s.write(fmt.Sprintf("src/file%d.txt", step%50))
			check(rec.EndTool(ctx, call.ID, belay.Outcome{State: belay.Done, Message: message}))
		}))
	}
	must(rec.RecordReply(ctx, belay.Reply{Message: message}))
	if count == steps {
		s.repeat("library: Load", 3, nil, func() { must(rec.Load(ctx)) })
	}
	check(rec.Close())
	return stepTimes, turnTimes
}

func (s *site) withWorkspace(use func(*belay.Workspace)) {
	store := must(belay.Open(context.Background(), s.state(), belay.Options{}))
	use(must(store.Workspace(context.Background(), s.dir)))
	check(store.Close())
}

func longSession(s *site) {
	s.smallRepository()
	s.withWorkspace(func(workspace *belay.Workspace) {
		stepTimes, turnTimes := s.record(workspace, "long", steps)
		s.reportEnds("library: a step", stepTimes)
		s.reportEnds("library: a turn's start", turnTimes)
	})
	s.time("status", "sessions", "log", "events", "effects", "show 500.end", "diff", "diff --task", "diff --task --mine", "queue list")
	s.get("/sessions", "/sessions/long/log", "/sessions/long/conversation", "/sessions/long/effects")
	s.once("rewind", "undo", "rewind 2", "undo", "revert 500", "restore 2", "fork 400 --name f", "gc", "check", "forget long")
}

func longHookedSession(s *site) {
	s.smallRepository()
	s.belay("watch")
	transcript := must(os.Create(filepath.Join(s.base, "wide.jsonl")))
	defer transcript.Close()
	var stepTimes, turnTimes []time.Duration
	for step := range steps {
		if step%stepsPerTurn == 0 {
			turnTimes = append(turnTimes, timed(func() { s.hook(`"hook_event_name":"UserPromptSubmit","prompt":"go on"`) }))
		}
		must(fmt.Fprintf(transcript, `{"type":"assistant","uuid":"u%d","parentUuid":"u%d","sessionId":"wide","message":{"content":%q}}`+"\n", step+1, step, message))
		call := fmt.Sprintf(`"tool_name":"Bash","tool_use_id":"t%d","tool_input":{"command":"make"}`, step)
		stepTimes = append(stepTimes, timed(func() {
			s.hook(`"hook_event_name":"PreToolUse",` + call)
			s.write(fmt.Sprintf("src/file%d.txt", step%50))
			s.hook(`"hook_event_name":"PostToolUse",` + call)
		}))
	}
	s.hook(`"hook_event_name":"Stop"`)
	s.reportEnds("two hooks around a tool", stepTimes)
	s.reportEnds("the hook at a prompt", turnTimes)
	s.once("rewind")
}

func manySessions(s *site) {
	s.smallRepository()
	s.withWorkspace(func(workspace *belay.Workspace) {
		var times []time.Duration
		for i := range 1000 {
			times = append(times, timed(func() { s.record(workspace, fmt.Sprint("s", i), 5) }))
		}
		s.reportEnds("library: a session of five steps", times)
	})
	s.repeat("checkpoint", 5, func() { s.write("src/file0.txt") }, func() { s.belay("checkpoint") })
	s.repeat("checkpoint after a new ignore rule", 3, func() { s.write(".gitignore") }, func() { s.belay("checkpoint") })
	s.time("status", "sessions", "log", "diff", "effects")
	s.get("/sessions", "/sessions/s1/log")
	s.once("rewind --session manual", "undo", "restore s1/1", "fork s1 --name f", "forget s2", "gc", "check", "gc --refs")
}
