package install

import (
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/belay/belay/internal/shell"
)

// Activity is what an agent's hooks have recorded in a workspace.
type Activity struct {
	// FiredAt is when the agent last reported a prompt, or zero.
	FiredAt time.Time
	// LastFailure is the error of a failed hook, if no hook has succeeded since.
	LastFailure string
}

// Diagnosis reports whether an agent's hooks work in a workspace.
type Diagnosis struct {
	Agent string `json:"agent"`
	// File is empty if the hooks are not installed.
	File    string    `json:"file,omitempty"`
	FiredAt time.Time `json:"fired,omitzero"`
	// Problem describes the fault and its remedy. It is empty if the hooks are known to work.
	Problem string `json:"problem,omitempty"`
}

// Diagnose checks the settings for the workspace at rootDir. It runs no command from them, since the repository may have supplied it.
func (t *Target) Diagnose(rootDir string, activity Activity) Diagnosis {
	installation, err := t.FindInstallation(rootDir)
	diagnosis := Diagnosis{Agent: t.Name, File: installation.File, FiredAt: activity.FiredAt}
	remedy, missingExecutable := "; run belay init "+t.Name, findMissingExecutable(installation.Command)
	switch {
	case err != nil:
		diagnosis.Problem = err.Error()
	case installation.File == "":
		diagnosis.Problem = "the hooks are not installed" + remedy
	case len(installation.MissingEvents) > 0:
		diagnosis.Problem = "there is no hook for " + strings.Join(installation.MissingEvents, ", ") + remedy
	case missingExecutable != "":
		diagnosis.Problem = fmt.Sprintf("the hooks run %s, which is not there%s", missingExecutable, remedy)
	case activity.FiredAt.IsZero():
		diagnosis.Problem = strings.TrimSpace("no hook has fired here yet. Send " + t.Title + " a prompt, and run belay doctor again. " + t.Trust)
	case activity.LastFailure != "":
		diagnosis.Problem = "the last hook failed: " + activity.LastFailure
	}
	return diagnosis
}

// findMissingExecutable returns the executable of a hook command if it does not exist, and otherwise "".
func findMissingExecutable(command string) string {
	commands := shell.Analyze(strings.TrimSuffix(command, " --pid=$PPID"), shell.Options{}).Commands
	if len(commands) == 0 || len(commands[0]) == 0 {
		return command
	}
	if _, err := exec.LookPath(commands[0][0]); err != nil {
		return commands[0][0]
	}
	return ""
}
