//go:build !linux

package disk

import (
	"errors"
	"os"
)

// Reflink returns errors.ErrUnsupported.
func Reflink(_, _ *os.File) error { return errors.ErrUnsupported }
