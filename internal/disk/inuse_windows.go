package disk

import (
	"errors"

	"golang.org/x/sys/windows"
)

// IsLocked reports false: Windows itself refuses to replace a file that a database engine has locked.
func (d Dir) IsLocked(string) bool { return false }

// IsOpen reports whether a process, this one included, has the file at path open.
func IsOpen(path string) bool {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return false
	}
	const shareNothing = 0
	handle, err := windows.CreateFile(name, windows.GENERIC_READ, shareNothing, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_OPEN_REPARSE_POINT, 0)
	if err == nil {
		_ = windows.CloseHandle(handle)
	}
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}
