package disk

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// listLockHolders returns the ids of the processes that hold a flock on path, from /proc/locks.
func listLockHolders(path string) []int {
	fileStat, err := Stat(path)
	if err != nil {
		return nil
	}
	table, _ := os.ReadFile("/proc/locks") // Without it, the holders are unknown.
	var pids []int
	for line := range strings.Lines(string(table)) {
		// An entry reads "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF". On Btrfs and
		// overlayfs its device differs from the one that stat reports, so only the inode is compared.
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[1] != "FLOCK" || !strings.HasSuffix(fields[5], fmt.Sprint(":", fileStat.Inode)) {
			continue
		}
		if pid, err := strconv.Atoi(fields[4]); err == nil && !slices.Contains(pids, pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}
