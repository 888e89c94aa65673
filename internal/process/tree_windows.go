package process

import (
	"os"
	"os/exec"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

func listProcesses() []Info {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	var processes []Info
	var entry windows.ProcessEntry32
	entry.Size = uint32(unsafe.Sizeof(entry))
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		processes = append(processes, Info{PID: int(entry.ProcessID), ParentPID: int(entry.ParentProcessID), Name: windows.UTF16ToString(entry.ExeFile[:])})
	}
	return processes
}

// readTimes returns a process's creation time in Unix nanoseconds and its CPU time. Both are zero if it cannot be inspected.
func readTimes(pid int) (createdAt int64, cpuTime time.Duration) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return 0, 0
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	var creation, exit, kernel, user windows.Filetime
	if windows.GetProcessTimes(handle, &creation, &exit, &kernel, &user) != nil {
		return 0, 0
	}
	toDuration := func(t windows.Filetime) time.Duration {
		return time.Duration(int64(t.HighDateTime)<<32|int64(t.LowDateTime)) * 100
	}
	return creation.Nanoseconds(), toDuration(kernel) + toDuration(user)
}

func readCounters(info *Info) { _, info.CPUTime = readTimes(info.PID) }

// isChildOf also compares creation times: an orphan keeps its parent's id, which Windows reuses.
func isChildOf(child, parent Info) bool {
	if child.ParentPID != parent.PID {
		return false
	}
	childCreatedAt, _ := readTimes(child.PID)
	parentCreatedAt, _ := readTimes(parent.PID)
	return parentCreatedAt != 0 && childCreatedAt >= parentCreatedAt
}

// Isolate does nothing on Windows.
func Isolate(*exec.Cmd) {}

// KillTree ends the process rootPID and its descendants.
func KillTree(rootPID int) {
	for _, info := range ListTree(rootPID) {
		if found, err := os.FindProcess(info.PID); err == nil {
			_ = found.Kill() // It may have exited.
			_ = found.Release()
		}
	}
}
