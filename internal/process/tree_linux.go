package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

func listProcesses() []Info {
	entries, _ := os.ReadDir("/proc") // Without /proc, no process can be inspected.
	var processes []Info
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if info, ok := readStat(pid); ok {
			processes = append(processes, info)
		}
	}
	return processes
}

// readStat parses /proc/PID/stat. It returns false if the process has exited.
func readStat(pid int) (Info, bool) {
	// The indexes count from the field after the name. The four times are user and system time, its own and its children's.
	const stateIndex, parentIndex, firstTimeIndex, timeCount = 0, 1, 11, 4
	const clockTick = 10 * time.Millisecond
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	text := string(data)
	nameStart, nameEnd := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[nameEnd+1:])
	if err != nil || nameStart < 0 || nameEnd < nameStart || len(fields) < firstTimeIndex+timeCount {
		return Info{}, false
	}
	state := fields[stateIndex]
	info := Info{PID: pid, Name: text[nameStart+1 : nameEnd], IsRunnable: state == "R" || state == "D", IsStopped: state == "T" || state == "t"}
	info.ParentPID, _ = strconv.Atoi(fields[parentIndex])
	for _, field := range fields[firstTimeIndex : firstTimeIndex+timeCount] {
		tickCount, _ := strconv.ParseInt(field, 10, 64)
		info.CPUTime += time.Duration(tickCount) * clockTick
	}
	return info, true
}

// readCounters adds the counters that listProcesses omits. They stay zero on a kernel without I/O accounting.
func readCounters(info *Info) {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", info.PID))
	_, _ = fmt.Sscanf(string(data), "rchar: %d\nwchar: %d", &info.BytesRead, &info.BytesWritten)
}
