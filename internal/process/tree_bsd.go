//go:build unix && !linux

package process

import (
	"context"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// listProcesses runs ps, since macOS reports another process's CPU time only through a C library.
func listProcesses() []Info {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	output, _ := exec.CommandContext(ctx, "/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "state=", "-o", "time=", "-o", "comm=").Output()
	var processes []Info
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		if len(fields) < 5 {
			continue
		}
		state := fields[2][0]
		info := Info{Name: filepath.Base(strings.Join(fields[4:], " ")), IsRunnable: strings.IndexByte("RDU", state) >= 0, IsStopped: state == 'T'}
		info.PID, _ = strconv.Atoi(fields[0])
		info.ParentPID, _ = strconv.Atoi(fields[1])
		info.CPUTime, _ = time.ParseDuration(strings.Replace(fields[3], ":", "m", 1) + "s") // The format is MINUTES:SECONDS.
		processes = append(processes, info)
	}
	return processes
}

func readCounters(*Info) {}
