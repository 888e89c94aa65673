//go:build !linux

package daemon

// There is no daemon on this platform.

func getDirectoryID(string) string { return "" }
