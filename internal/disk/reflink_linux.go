package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// Reflink makes out share all of in's blocks, where the file system can.
func Reflink(out, in *os.File) error { return unix.IoctlFileClone(int(out.Fd()), int(in.Fd())) }
