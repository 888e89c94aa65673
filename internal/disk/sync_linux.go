package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	syncOpenFlags = os.O_RDONLY | unix.O_NONBLOCK
	// maxSyncedFiles is the count past which one syncfs is cheaper than an fsync of each file.
	// Below it, syncfs would make a small operation wait for other programs' writes.
	maxSyncedFiles = 256
	// maxConcurrentSyncs bounds the threads that wait. Concurrent calls share a journal commit and a cache flush.
	maxConcurrentSyncs = 16
)

// pendingFiles holds descriptors of its own: one for each file, and past maxSyncedFiles one for each device.
type pendingFiles struct {
	files   []int
	devices map[int64]int
}

func (b *SyncBatch) addFile(file *os.File) error {
	if err := b.addDescriptor(int(file.Fd()), false); err != nil {
		return &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
	}
	return nil
}

func (b *SyncBatch) addDirectory(path string) error { return b.addDirectoryOrDevice(path, false) }

func (b *SyncBatch) addFileSystem(path string) error { return b.addDirectoryOrDevice(path, true) }

func (b *SyncBatch) addDirectoryOrDevice(path string, wholeDevice bool) error {
	dir, err := OpenDir(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return b.addDescriptor(dir.fd, wholeDevice)
}

func (b *SyncBatch) addDescriptor(fd int, wholeDevice bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if wholeDevice || len(b.pending.files) >= maxSyncedFiles {
		return b.pending.addDevice(fd)
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	b.pending.files = append(b.pending.files, duplicate)
	// Starting write-back allocates the blocks now, so that one journal commit covers every file.
	_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	return nil
}

func (p *pendingFiles) addDevice(fd int) error {
	device, err := getDevice(fd)
	if _, known := p.devices[device]; known || err != nil {
		return err
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if p.devices == nil {
		p.devices = map[int64]int{}
	}
	p.devices[device] = duplicate
	return nil
}

func getDevice(fd int) (int64, error) {
	var stat unix.Stat_t
	err := retry(func() error { return unix.Fstat(fd, &stat) })
	return int64(stat.Dev), err
}

func (p *pendingFiles) coversFileSystems() bool { return len(p.devices) > 0 }

func (p *pendingFiles) sync() error {
	var group errgroup.Group
	group.SetLimit(maxConcurrentSyncs)
	for _, fd := range p.devices {
		group.Go(func() error { return os.NewSyscallError("syncfs", retry(func() error { return unix.Syncfs(fd) })) })
	}
	for _, fd := range p.files {
		if !p.isOnSyncedDevice(fd) {
			group.Go(func() error { return syncDescriptor(fd) })
		}
	}
	return group.Wait()
}

func (p *pendingFiles) isOnSyncedDevice(fd int) bool {
	if len(p.devices) == 0 {
		return false
	}
	device, err := getDevice(fd)
	_, synced := p.devices[device]
	return synced && err == nil
}

func syncDescriptor(fd int) error {
	err := retry(func() error { return unix.Fsync(fd) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // Some network file systems cannot sync a directory.
		return nil
	}
	return os.NewSyscallError("fsync", err)
}

func (p *pendingFiles) close() {
	for _, fd := range p.files {
		_ = unix.Close(fd)
	}
	for _, fd := range p.devices {
		_ = unix.Close(fd)
	}
}
