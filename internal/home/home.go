// Package home finds belay's state directory.
package home

import (
	"errors"
	"os"
	"runtime"
)

// StateDir returns the state directory: BELAY_HOME, or else the platform's.
func StateDir() (string, error) {
	if dir := os.Getenv("BELAY_HOME"); dir != "" {
		return dir, nil
	}
	var base string
	var err error
	switch runtime.GOOS {
	case "darwin":
		base, err = os.UserConfigDir()
	case "windows":
		base, err = os.UserCacheDir()
	default:
		if base = os.Getenv("XDG_STATE_HOME"); base == "" || base[0] != '/' {
			base, err = os.UserHomeDir()
			base += "/.local/state"
		}
	}
	if err != nil {
		return "", errors.New("find the state directory: " + err.Error() + "; set BELAY_HOME")
	}
	return base + string(os.PathSeparator) + "belay", nil
}
