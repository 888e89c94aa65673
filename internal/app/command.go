package app

import (
	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/hooks"
	"github.com/belay/belay/internal/shell"
)

// Command is a command line for the user to run. The zero value means that belay knows none.
type Command struct {
	Args []string
	// Dir is the required working directory. It is set only for the command of a hooked agent.
	Dir string
}

// IsExternal reports whether the command starts a hooked agent instead of belay.
func (c Command) IsExternal() bool { return c.Dir != "" }

// String returns the command in shell syntax.
func (c Command) String() string {
	if c.IsExternal() {
		return shell.Join([]string{"cd", c.Dir}) + " && " + shell.Join(c.Args)
	}
	return shell.Join(c.Args)
}

// CanRunAgent reports whether the built-in agent can run the session, which requires that no other harness has recorded it.
func CanRunAgent(info belay.SessionInfo) bool { return info.Agent == "" || info.Agent == agent.Name }

// getResumeCommand returns the command that continues a session after a rewind or a fork.
// continuation is zero unless the operation wrote a new conversation for a hooked agent.
func getResumeCommand(info belay.SessionInfo, continuation hooks.Continuation) Command {
	switch {
	case continuation.Command != nil:
		return Command{continuation.Command, continuation.Dir}
	case info.Agent == "":
		return Command{Args: []string{"belay", "-C", info.Dir, "checkpoint", "--session", info.Name}}
	case info.Agent == agent.Name:
		return Command{Args: []string{"belay", "-C", info.Dir, "resume", info.Name}}
	}
	return Command{}
}

// GetRunCommand returns the command that runs the session's unfinished turn and queue.
// It is zero if the session is already running or belongs to another harness.
func GetRunCommand(info belay.SessionInfo) Command {
	if info.Activity == belay.Running || !CanRunAgent(info) {
		return Command{}
	}
	return Command{Args: []string{"belay", "-C", info.Dir, "resume", info.Name}}
}

// GetPromptCommand returns the command that sends prompt to the session's agent, built-in or hooked.
// It is zero for any other harness, and for a hooked agent that has not been resumed since a rewind or a fork.
func GetPromptCommand(info belay.SessionInfo, prompt string) Command {
	if CanRunAgent(info) {
		return Command{Args: []string{"belay", "run", "--session", info.Name, prompt}}
	}
	continuation := hooks.GetContinuation(info, prompt)
	return Command{continuation.Command, continuation.Dir}
}
