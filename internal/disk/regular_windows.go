package disk

import "os"

// openNonblocking is os.Open, which does not wait for the other end of a named pipe on Windows.
func openNonblocking(path string) (*os.File, error) { return os.Open(path) }
