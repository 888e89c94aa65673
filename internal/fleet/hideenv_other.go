//go:build !linux

package fleet

import "log/slog"

func hideEnvironment() error {
	slog.Warn("on this system, a tool can read the environment that the worker started with; run workers on Linux")
	return nil
}
