package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// getLockCommand also finds the locks of this process, unlike F_GETLK.
const getLockCommand = unix.F_OFD_GETLK

func hasOpenDescriptor(path string, info fs.FileInfo) bool {
	// This process comes first, since opening and closing the file would release its record locks.
	if processHasOpen("self", info) {
		return true
	}
	if isOpen, conclusive := probeWithLease(path); conclusive {
		return isOpen
	}
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if _, err := strconv.Atoi(process.Name()); err == nil && processHasOpen(process.Name(), info) {
			return true
		}
	}
	return false
}

// probeWithLease asks for a write lease, which the kernel refuses while any other descriptor or mapping of the file
// exists, in any container and of any user. Only the file's owner and root may ask.
func probeWithLease(path string) (isOpen, conclusive bool) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd)
	// An open during the lease signals its holder. The default, SIGIO, would end a host program that does not handle it.
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETSIG, int(unix.SIGURG))
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	if err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
		return false, true
	}
	return true, errors.Is(err, unix.EAGAIN) && !needsServerForLease(fd)
}

// needsServerForLease reports whether fd's file system also refuses a lease when its server has delegated none.
func needsServerForLease(fd int) bool {
	var stat unix.Statfs_t
	if unix.Fstatfs(fd, &stat) != nil {
		return false
	}
	magic := uint32(stat.Type)
	return magic == unix.NFS_SUPER_MAGIC || magic == unix.CIFS_SUPER_MAGIC || magic == unix.SMB2_SUPER_MAGIC
}

func processHasOpen(pid string, info fs.FileInfo) bool {
	directory := filepath.Join("/proc", pid, "fd")
	descriptors, _ := os.ReadDir(directory)
	for _, descriptor := range descriptors {
		link := filepath.Join(directory, descriptor.Name())
		// The name is compared first, since a stat on another program's network mount can hang.
		if target, err := os.Readlink(link); err != nil || filepath.Base(target) != info.Name() {
			continue
		}
		if opened, err := os.Stat(link); err == nil && os.SameFile(opened, info) {
			return true
		}
	}
	return false
}
