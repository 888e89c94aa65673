// Package hooks records other coding agents through their hooks, and hands them a conversation that has been rewound or forked.
//
// An agent's adapter only translates: its events, its tools, its transcript's lines and its settings.
// What follows from them is the same for all, and the rules are the library's.
package hooks

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/hooks/install"
)

// Agent is what belay knows of one coding agent.
type Agent struct {
	install.Target
	events []eventMapping

	shells, readers []string
	// editors lists the tools whose input names the files that they change.
	editors []string
	// mcpTool returns the name that an MCP server gives a tool, or false if the tool is not such a server's.
	mcpTool func(name string) (string, bool)
	// readArguments, if set, returns the full arguments of a shell call whose hook input omits some.
	readArguments func(payload) []byte
	// asks reports whether the agent would put an "ask" to its user.
	asks func(payload) bool
	// continues is how many queued prompts in a row the agent takes at the end of a turn.
	continues int

	// resumeArgument precedes a conversation's id in the command that resumes it.
	resumeArgument string
	// promptFlag passes a first prompt to the agent. If it is empty, that is the last argument.
	promptFlag string

	// read says what a line of the transcript holds.
	read func(line []byte) record
	// compactionMarker is in every line that records a compaction. It saves parsing the other lines.
	compactionMarker string
	// copy writes a cut transcript where the agent finds it.
	copy func(copyRequest) (Continuation, error)
}

// eventKind is what an event means to belay.
type eventKind int

const (
	unknownEvent eventKind = iota
	promptSent
	beforeTool
	afterTool
	toolFailed
	turnEnded
	subagentEnded
	conversationCompacted
)

// sessionStart is the event that reports a compaction when its source is "compact".
const sessionStart = "SessionStart"

type eventMapping struct {
	name string
	kind eventKind
}

func (a *Agent) classifyEvent(event string) eventKind {
	if i := slices.IndexFunc(a.events, func(e eventMapping) bool { return e.name == event }); i >= 0 {
		return a.events[i].kind
	}
	return unknownEvent
}

var agents = sync.OnceValue(func() []*Agent {
	all := []*Agent{claude(), codex(), gemini(), opencode()}
	for _, agent := range all {
		agent.Events = make([]install.Event, len(agent.events))
		for i, event := range agent.events {
			// The transcript also shows a compaction.
			agent.Events[i] = install.Event{Name: event.name, IsOptional: event.kind == conversationCompacted}
		}
	}
	return all
})

// Agents lists the agents that belay can record.
func Agents() []*Agent { return slices.Clone(agents()) }

// Find returns the agent of that name.
func Find(name string) (*Agent, error) {
	var names []string
	for _, agent := range agents() {
		if agent.Name == name {
			return agent, nil
		}
		names = append(names, agent.Name)
	}
	return nil, fmt.Errorf("there are no hooks for %q; the agents are %s", name, strings.Join(names, ", "))
}

// parseUnderscoredMCPTool reads a name of the form mcp__SERVER__TOOL.
func parseUnderscoredMCPTool(name string) (string, bool) {
	if !strings.HasPrefix(name, "mcp__") {
		return "", false
	}
	return name[strings.LastIndex(name, "__")+len("__"):], true
}
