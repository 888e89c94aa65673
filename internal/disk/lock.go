package disk

import (
	"context"
	"time"

	"github.com/gofrs/flock"
)

// Lock is an advisory lock that the kernel drops when its process dies. It
// also excludes other Locks on the same path in the same process.
type Lock struct{ file *flock.Flock }

// LockPoll is how often a waiting process tries a lock again.
const LockPoll = 2 * time.Millisecond

// NewLock returns an unheld lock. The file at path is made on first use.
func NewLock(path string) Lock { return Lock{flock.New(path)} }

// Acquire waits until it holds the lock alone, or ctx ends. When one of ctx's LockTimeouts expires it returns a *LockTimeoutError.
func (l Lock) Acquire(ctx context.Context) error { return l.AcquireOrAbort(ctx, nil) }

// AcquireOrAbort is Acquire that calls checkAbort every 400 ms while it waits, and returns the first error from it.
func (l Lock) AcquireOrAbort(ctx context.Context, checkAbort func() error) error {
	return l.waitForLock(ctx, l.file.TryLockContext, checkAbort)
}

// Share is Acquire for a lock that is held beside other sharers.
func (l Lock) Share(ctx context.Context) error {
	err := l.waitForLock(ctx, l.file.TryRLockContext, nil)
	if l.isUncreatable(err) {
		return nil
	}
	return err
}

// Try takes the lock if nobody holds it.
func (l Lock) Try() (bool, error) { return l.file.TryLock() }

// Held reports whether somebody holds the lock alone. The caller must not.
func (l Lock) Held() (bool, error) {
	free, err := l.file.TryRLock()
	if l.isUncreatable(err) {
		return false, nil
	}
	l.Release()
	return !free, err
}

// Release lets go of the lock, if it is held.
func (l Lock) Release() { _ = l.file.Unlock() }

// Path returns the lock's file.
func (l Lock) Path() string { return l.file.Path() }
