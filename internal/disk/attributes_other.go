//go:build !linux && !darwin

package disk

import "os"

// CopyAttributes copies nothing on this platform, and returns perm.
func CopyAttributes(_, _ *os.File, perm uint16) (safePerm uint16, failures []error) { return perm, nil }
