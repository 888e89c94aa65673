package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

func hugeTree(s *site) {
	name := func(i int) string { return fmt.Sprintf("d%d/e%d/f%d/file%d.txt", i/20000, i/500%40, i/20%25, i%20) }
	s.fill(800_000, name)
	s.everyCommand(func() { s.write(name(rand.IntN(800_000))) })
}

func hugeDirectory(s *site) {
	name := func(i int) string { return fmt.Sprintf("flat/file%d.txt", i) }
	s.fill(100_000, name)
	s.everyCommand(func() { s.write(name(rand.IntN(100_000))) })
}

func hugeTurn(s *site) {
	name := func(i int) string { return fmt.Sprintf("d%d/file%d.txt", i%400, i) }
	s.fill(20_000, name)
	s.everyCommand(func() {
		for i := range 10_000 {
			s.write(name(i))
		}
	})
}

// hugeFile's is tracked, and is text.
func hugeFile(s *site) {
	var text []byte
	for random := rand.New(rand.NewPCG(1, 1)); len(text) < 80<<20; {
		text = fmt.Appendf(text, "%d,%x,some words in a row\n", len(text), random.Uint64())
	}
	path := filepath.Join(s.dir, "data.csv")
	check(os.WriteFile(path, text, 0o644))
	s.fill(0, nil)
	s.everyCommand(func() {
		file := must(os.OpenFile(path, os.O_WRONLY, 0))
		must(file.WriteAt([]byte("changed"), rand.Int64N(80<<20)))
		check(file.Close())
	})
}

func (s *site) fill(files int, name func(int) string) {
	for i := range files {
		s.write(name(i))
	}
	s.commit()
	s.repeat("first checkpoint", 1, nil, func() { s.belay("checkpoint") })
	s.once("watch")
}

// everyCommand times the commands that look at files, each after a change.
func (s *site) everyCommand(change func()) {
	s.repeat("checkpoint", 5, change, func() { s.belay("checkpoint") })
	s.repeat("checkpoint, no watcher", 3, change, func() { s.run("", "env", "BELAY_WATCH=0", s.program, "checkpoint") })
	s.belay("checkpoint")
	change()
	s.time("diff --name-status", "diff --stat", "diff", "status", "log")
	s.get("/sessions/manual/diff", "/sessions/manual/patches")
	s.once("rewind", "undo", "restore 2", "fork --name f", "pick f", "gc", "check")
	s.hook(`"hook_event_name":"UserPromptSubmit","prompt":"go"`)
	const call = `"tool_name":"Bash","tool_input":{"command":"make"}`
	s.repeat("hook after a tool", 3, func() {
		s.hook(`"hook_event_name":"PreToolUse",` + call)
		change()
	}, func() { s.hook(`"hook_event_name":"PostToolUse",` + call) })
}
