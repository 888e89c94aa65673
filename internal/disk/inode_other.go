//go:build !linux && !darwin

package disk

import "os"

// ReadInode describes path without following a link at its end. Only Modified is set.
func ReadInode(path string) (Inode, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Inode{}, err
	}
	return Inode{Modified: info.ModTime()}, nil
}
