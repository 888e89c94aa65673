package watch

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/disk"
)

// Supports returns why the directory cannot be watched, or nil if it can.
func Supports(root string) error {
	var info unix.Statfs_t
	if err := unix.Statfs(root, &info); err != nil {
		return &os.PathError{Op: "watch", Path: root, Err: err}
	}
	switch uint32(info.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
		return nil
	}
	return fmt.Errorf("%s is on a file system that can change without this machine's knowing, so %w", root, ErrUnwatchable)
}

// directoryMaskFor returns the events to ask of the directories in root. An overlay gives a lower file that has several
// links a new inode whenever it has to look it up again, so there only the directory is sure to hear of a write.
func directoryMaskFor(root string) uint32 {
	var info unix.Statfs_t
	if err := unix.Statfs(root, &info); err != nil || uint32(info.Type) == unix.OVERLAYFS_SUPER_MAGIC {
		return directoryWatch | writeEvents
	}
	return directoryWatch
}

const mountInfo = "/proc/self/mountinfo"

// mountTable is a descriptor on which the kernel raises a flag at each mount and unmount.
type mountTable int

func openMountTable() (mountTable, error) {
	fd, err := unix.Open(mountInfo, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: mountInfo, Err: err}
	}
	return mountTable(fd), nil
}

func (m mountTable) close() { _ = unix.Close(int(m)) }

// changed reports whether the table may have changed since the last call.
func (m mountTable) changed() bool {
	raised, err := unix.Poll([]unix.PollFd{{Fd: int32(m), Events: unix.POLLPRI}}, 0)
	return raised > 0 || err != nil
}

var unescapeMountPoint = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// mountPointsIn returns the mount points below root, relative to it.
func mountPointsIn(root string) (map[string]bool, error) {
	table, err := os.ReadFile(mountInfo)
	points := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		const pointField = 4
		if fields := strings.Split(line, " "); len(fields) > pointField {
			if path, inside := disk.Within(root, unescapeMountPoint.Replace(fields[pointField])); inside && path != "." {
				points[path] = true
			}
		}
	}
	return points, err
}
