package disk

import "time"

// Inode is what the file system records of a file's history. A field that it does not record is zero.
type Inode struct {
	// Birth and Modified survive a rename, which sets Changed.
	Birth, Modified, Changed time.Time
	LinkCount                int64
}
