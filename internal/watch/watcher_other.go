//go:build !linux

package watch

import (
	"fmt"

	"github.com/belay/belay/internal/scan"
)

// Supports returns why the directory cannot be watched.
func Supports(string) error { return fmt.Errorf("the watcher needs Linux, so %w", ErrUnwatchable) }

func hasInstanceLeft() bool { return false }

// watcher is never made on this platform.
type watcher struct{ scan.ChangeSource }

func newWatcher(opts Options, _ func()) (*watcher, error) { return nil, Supports(opts.Root) }

func (*watcher) close()            {}
func (*watcher) WaitUntilWatched() {}
