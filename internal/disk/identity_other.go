//go:build !linux && !darwin

package disk

// Identity is empty on this platform, where a directory is known by its path alone.
func Identity(string) string { return "" }
