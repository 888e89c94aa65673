package app

import (
	"os"
	"sync"

	"github.com/belay/belay/internal/config"
)

// withheldKeys holds, by name, the variables that WithholdKeys has taken out of the environment.
var withheldKeys sync.Map

// WithholdKeys takes providers' keys out of the process's environment, and returns them. Models still get them,
// and no child does: not git either, which runs whatever filter a tool has put in the repository's settings.
func WithholdKeys(user config.Config) (keys []string) {
	for _, name := range keyVariables(user) {
		if key, set := os.LookupEnv(name); set {
			withheldKeys.Store(name, key)
			keys = append(keys, key)
			_ = os.Unsetenv(name) // It fails only for a name that no variable can have.
		}
	}
	return keys
}

// getenv is os.Getenv for a variable that may hold a key.
func getenv(name string) string {
	if key, withheld := withheldKeys.Load(name); withheld {
		return key.(string)
	}
	return os.Getenv(name)
}
