//go:build unix && !linux

package disk

import (
	"context"
	"io/fs"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

const getLockCommand = unix.F_GETLK

// hasOpenDescriptor asks lsof, which macOS includes. A timeout counts as open.
func hasOpenDescriptor(path string, _ fs.FileInfo) bool {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	pids, _ := exec.CommandContext(ctx, "/usr/sbin/lsof", "-t", "--", path).Output() // It exits with 1 if it finds none.
	return len(pids) > 0 || ctx.Err() != nil
}
