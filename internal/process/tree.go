package process

import (
	"slices"
	"time"
)

// Info is one sample of a process. A counter that the platform does not report is zero.
type Info struct {
	PID, ParentPID int
	Name           string
	// IsRunnable is true while the process runs, or waits for a processor or a disk.
	IsRunnable bool
	IsStopped  bool
	// The counters include the children that the process has reaped, where the platform adds them.
	CPUTime                 time.Duration
	BytesRead, BytesWritten int64
}

// ListTree samples the process rootPID and its descendants, each before its children.
// The result is empty if the process does not exist or cannot be inspected.
func ListTree(rootPID int) []Info {
	all := listProcesses()
	rootIndex := slices.IndexFunc(all, func(info Info) bool { return info.PID == rootPID })
	if rootIndex < 0 {
		return nil
	}
	tree := []Info{all[rootIndex]}
	remaining := slices.Delete(all, rootIndex, rootIndex+1)
	for i := 0; i < len(tree); i++ {
		isChild := func(info Info) bool { return isChildOf(info, tree[i]) }
		for _, info := range remaining {
			if isChild(info) {
				tree = append(tree, info)
			}
		}
		remaining = slices.DeleteFunc(remaining, isChild)
		readCounters(&tree[i])
	}
	return tree
}

// SumUsage adds up the counters of processes. The result is runnable if any of them is.
func SumUsage(processes []Info) Info {
	var total Info
	for _, info := range processes {
		total.IsRunnable = total.IsRunnable || info.IsRunnable
		total.CPUTime += info.CPUTime
		total.BytesRead += info.BytesRead
		total.BytesWritten += info.BytesWritten
	}
	return total
}

// ActivityMonitor detects whether a set of process trees does any work. The zero value is ready for use.
type ActivityMonitor struct{ previous Info }

// Observe takes a sample of the processes and reports whether they have worked since the previous sample.
// Samples should be about a second apart. The thresholds are above what a process that only polls uses.
func (m *ActivityMonitor) Observe(processes []Info) bool {
	const minCPUTime, minBytesWritten = 100 * time.Millisecond, 16 << 10
	previous := m.previous
	m.previous = SumUsage(processes)
	return m.previous.IsRunnable || m.previous.CPUTime-previous.CPUTime >= minCPUTime || m.previous.BytesWritten-previous.BytesWritten >= minBytesWritten
}
