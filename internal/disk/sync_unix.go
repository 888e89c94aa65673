//go:build unix && !linux

package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

const syncOpenFlags = os.O_RDONLY | unix.O_NONBLOCK

// pendingFiles holds one open file for each device. On macOS, fsync only hands
// data to the drive, and one F_FULLFSYNC, which os.File.Sync issues, then flushes the drive's cache.
type pendingFiles struct{ devices map[int64]*os.File }

func (b *SyncBatch) addFile(file *os.File) error {
	fd := int(file.Fd())
	var stat unix.Stat_t
	err := retry(func() error { return unix.Fsync(fd) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // Some network file systems cannot sync a directory.
		return nil
	}
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	if err != nil {
		return &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending.devices[int64(stat.Dev)] != nil {
		return nil
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
	}
	if b.pending.devices == nil {
		b.pending.devices = map[int64]*os.File{}
	}
	b.pending.devices[int64(stat.Dev)] = os.NewFile(uintptr(duplicate), file.Name())
	return nil
}

func (b *SyncBatch) addDirectory(path string) error { return b.AddPath(path) }

func (b *SyncBatch) addFileSystem(string) error {
	_ = unix.Sync()
	return nil
}

func (p *pendingFiles) coversFileSystems() bool { return false }

func (p *pendingFiles) sync() error {
	for _, file := range p.devices {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return nil
}

func (p *pendingFiles) close() {
	for _, file := range p.devices {
		_ = file.Close()
	}
}
