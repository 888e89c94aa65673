//go:build !linux

package disk

// listLockHolders returns nothing: this platform does not report who holds a lock.
func listLockHolders(string) []int { return nil }
