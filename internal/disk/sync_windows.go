package disk

import "os"

// FlushFileBuffers needs a handle that can write.
const syncOpenFlags = os.O_RDWR

// pendingFiles is empty: Windows has no cheaper way than to flush each file as it is added.
// NTFS journals changes to names, and has no call that flushes a directory.
type pendingFiles struct{}

func (b *SyncBatch) addFile(file *os.File) error { return file.Sync() }
func (b *SyncBatch) addDirectory(string) error   { return nil }
func (b *SyncBatch) addFileSystem(string) error  { return nil }
func (p *pendingFiles) coversFileSystems() bool  { return false }
func (p *pendingFiles) sync() error              { return nil }
func (p *pendingFiles) close()                   {}
