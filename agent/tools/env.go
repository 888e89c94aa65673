package tools

import (
	"slices"
	"strings"
)

const keyVariable = "BELAY_IDEMPOTENCY_KEY"

// commandEnv returns env as the model's commands should see it. The idempotency key may be empty.
func commandEnv(env []string, key string, secrets []string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return withheld(strings.ToUpper(name)) || slices.Contains(secrets, name) || name == keyVariable
	})
	if key != "" {
		env = append(env, keyVariable+"="+key)
	}
	// Nobody is there to close an editor or type a password.
	return append(env, "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0")
}

// withheld names the providers' keys, and the variables that would point git at another repository.
func withheld(name string) bool {
	switch name {
	case "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY",
		"GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE",
		"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE", "GIT_CONFIG":
		return true
	}
	return false
}
