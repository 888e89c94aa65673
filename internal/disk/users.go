package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ReplaceUsers writes one of the user's own files so that a crash leaves the old content or the new, whole.
func ReplaceUsers(path string, data []byte, perm fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".belay-*.tmp")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Chmod(perm), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return err
	}
	return SyncDirectories(filepath.Dir(path))
}
