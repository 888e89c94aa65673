package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// idleWatcher is what a watcher uses when it has nothing to do.
type idleWatcher struct {
	resident int64
	// cpu is its processor time in the course of idleSpan.
	cpu time.Duration
}

const idleSpan = 3 * time.Second

// measureWatcher returns nil if the tree has no watcher.
func (b belay) measureWatcher(ctx context.Context) (*idleWatcher, error) {
	out, err := b.cmd.run(ctx, b.binary, "status", "--json")
	var status struct{ Watcher int }
	if err != nil || json.Unmarshal([]byte(out), &status) != nil || status.Watcher == 0 {
		return nil, err
	}
	process := fmt.Sprint("/proc/", status.Watcher)
	time.Sleep(idleSpan)
	before := cpuTime(process)
	time.Sleep(idleSpan)
	idle := &idleWatcher{cpu: cpuTime(process) - before}
	memory, err := os.ReadFile(process + "/status")
	_, resident, _ := strings.Cut(string(memory), "VmRSS:")
	if err == nil {
		_, err = fmt.Sscan(resident, &idle.resident)
	}
	idle.resident <<= 10
	return idle, err
}

func cpuTime(process string) (total time.Duration) {
	threads, _ := filepath.Glob(process + "/task/*/schedstat")
	for _, thread := range threads {
		var running time.Duration
		stat, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(stat), &running)
		total += running
	}
	return total
}

func watcherTable(races []*race) [][]string {
	rows := [][]string{{"Tree", "Resident, MB", fmt.Sprint("Processor time in ", idleSpan, ", ms")}}
	for _, r := range races {
		if r.watcher != nil {
			rows = append(rows, []string{r.name, megabytes(r.watcher.resident), milliseconds(r.watcher.cpu)})
		}
	}
	return rows
}
