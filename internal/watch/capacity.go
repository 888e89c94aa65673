package watch

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/ipc"
)

const (
	// maxWatchers bounds one store's use of memory, and of inotify's instances, of which a user has 128 by default.
	maxWatchers = 16
	// A watcher keeps its socket's mtime within recordUseInterval of its last request, and counts as in use for inUseDuration after that.
	recordUseInterval, inUseDuration = 30 * time.Second, 5 * time.Minute
)

// Welcome reports whether the workspace may have a watcher that nobody has asked for. That must displace none that is in use.
func Welcome(stateDir, root string) bool {
	inUse := func(socket fs.FileInfo) bool { return time.Since(socket.ModTime()).Abs() < inUseDuration }
	return !slices.ContainsFunc(listExcessSockets(stateDir), inUse) && Supports(root) == nil && hasInstanceLeft()
}

// evictWatchers stops the least recently used watchers until one more fits within maxWatchers.
func evictWatchers(stateDir string) {
	for _, socket := range listExcessSockets(stateDir) {
		_ = os.Remove(ipc.Address(stateDir, socket.Name()))
	}
}

// listExcessSockets returns the sockets of the watchers that must end before another starts.
func listExcessSockets(stateDir string) []fs.FileInfo {
	entries, _ := os.ReadDir(ipc.Address(stateDir, ""))
	var sockets []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), socketEnding) {
			sockets = append(sockets, info)
		}
	}
	slices.SortFunc(sockets, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return sockets[min(len(sockets), maxWatchers-1):]
}

// recordUse tells other processes that the watcher is in use.
func (s *Server) recordUse() {
	if now := time.Now(); now.Sub(time.Unix(s.used.Load(), 0)).Abs() > recordUseInterval {
		s.used.Store(now.Unix())
		_ = os.Chtimes(address(s.opts.StateDir, s.opts.Root), now, now)
	}
}
