package main

import (
	"context"
	"fmt"
	"time"
)

// hookEvents is one turn of Claude Code, in which a shell command changes the tree.
var hookEvents = []struct {
	title, fields string
	// afterChange says that the tree changes just before the event: by the user before a prompt, or else by the command.
	afterChange bool
}{
	{"Prompt", `"hook_event_name":"UserPromptSubmit","prompt":"go on"`, true},
	{"A tool that reads", `"hook_event_name":"PreToolUse","tool_name":"Read"`, false},
	{"Before the shell", `"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"make"}`, false},
	{"After the shell", `"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"make"}`, true},
	{"Stop", `"hook_event_name":"Stop"`, false},
}

// timeHooks returns the time of each of hookEvents.
func (b belay) timeHooks(ctx context.Context, t *tree, conversation string) (times []time.Duration, err error) {
	defer func() { b.cmd.stdin = "" }()
	var last change
	for _, event := range hookEvents {
		if event.afterChange {
			if last, err = t.change(); err != nil {
				return nil, err
			}
		}
		b.cmd.stdin = `{"session_id":"` + conversation + `",` + event.fields + "}"
		start := time.Now()
		reply, err := b.cmd.run(ctx, b.binary, "hook", "claude")
		if times = append(times, time.Since(start)); err != nil {
			return nil, err
		} else if reply != "" {
			return nil, fmt.Errorf("the hook replied %s", reply)
		}
	}
	out, err := b.cmd.run(ctx, "env", "-u", "BELAY_SESSION", b.binary, "diff", "--name-status")
	if err != nil {
		return nil, err
	}
	return times, last.checkPaths(pathsAfterTab(out))
}

// runHooks times the hooks, if belay is among the racers.
func (r *race) runHooks(ctx context.Context) error {
	for _, l := range r.lanes {
		b, isBelay := l.saver.(belay)
		for run := 0; isBelay && run < r.runs; run++ {
			times, err := b.timeHooks(ctx, r.tree, l.name)
			if err != nil {
				return fmt.Errorf("hooks: %w", err)
			}
			l.turns = append(l.turns, times)
		}
	}
	return nil
}

func hookTable(races []*race) [][]string {
	rows := [][]string{{"Tree", "Racer"}}
	for _, event := range hookEvents {
		rows[0] = append(rows[0], event.title)
	}
	for _, r := range races {
		for _, l := range r.lanes {
			if len(l.turns) > 0 {
				rows = append(rows, append([]string{r.name, l.name}, l.hookRow()...))
			}
		}
	}
	return rows
}

func (l *lane) hookRow() (row []string) {
	for i := range hookEvents {
		var times []time.Duration
		for _, turn := range l.turns {
			times = append(times, turn[i])
		}
		row = append(row, milliseconds(median(times)))
	}
	return row
}
