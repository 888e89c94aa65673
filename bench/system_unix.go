//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
)

// peakMemory returns the largest resident set, in bytes, of a process or any child that it waited for.
// On Linux it is never less than this program's own at the time of the fork.
func peakMemory(state *os.ProcessState) int64 {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	if !ok {
		return 0
	}
	unit := int64(1024)
	if runtime.GOOS == "darwin" {
		unit = 1
	}
	return unit * int64(usage.Maxrss) //nolint:unconvert // It is an int32 on 32-bit systems.
}

// flushDisk writes out a tree's preparation, so that no racer's fsync pays for it.
func flushDisk() { syscall.Sync() }
