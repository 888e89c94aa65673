package workspace

import (
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// backend is the behaviour that differs between a workspace on this machine and a roaming one.
type backend interface {
	// hasWriter reports whether a process is the session's writer.
	hasWriter(tx store.Tx, session timeline.Session) (bool, error)
	// checkClaim refuses to claim a session whose writer the session lock does not exclude.
	checkClaim(tx store.Tx, sessionID int64) error
	// checkEpoch returns ErrFenced if the directory no longer belongs to the workspace with that row.
	checkEpoch(row timeline.Workspace) error
	// addWakeup notifies the scheduler that runs the workspace's sessions unattended.
	addWakeup(tx store.Tx, wakeup store.Wakeup) error
	// overrideSettings returns settings with the values that the backend requires.
	overrideSettings(settings Settings) Settings
	// isWatchable reports whether a watcher can speed up captures.
	isWatchable() bool
	// afterCapture runs when the writer of a session in lineage has captured the workspace.
	afterCapture(wtx *Tx, lineage int64) error
	// afterWriterClose runs when a writer has released its lock.
	afterWriterClose()
}

// localBackend serves a workspace whose directory is on this machine, where file locks exclude other writers.
type localBackend struct{ store *Store }

func (b localBackend) hasWriter(_ store.Tx, session timeline.Session) (bool, error) {
	return b.store.GetSessionLock(session.ID).Held()
}

func (localBackend) checkClaim(store.Tx, int64) error            { return nil }
func (localBackend) checkEpoch(timeline.Workspace) error         { return nil }
func (localBackend) addWakeup(store.Tx, store.Wakeup) error      { return nil }
func (localBackend) overrideSettings(settings Settings) Settings { return settings }
func (b localBackend) isWatchable() bool                         { return !b.store.opts.NoWatch }
func (localBackend) afterCapture(*Tx, int64) error               { return nil }

func (b localBackend) afterWriterClose() {
	if callback := b.store.opts.AfterWriterClose; callback != nil {
		callback()
	}
}

// roamingBackend serves a workspace whose files are in the store, where leases and epochs exclude writers on other machines.
type roamingBackend struct {
	// epoch is the workspace's epoch at TakeOver, or zero if this process has not taken it over.
	epoch int64
}

func (roamingBackend) hasWriter(tx store.Tx, session timeline.Session) (bool, error) {
	return tx.Leased(session)
}

func (roamingBackend) checkClaim(tx store.Tx, sessionID int64) error {
	return CheckNotLeased(tx, sessionID)
}

func (b roamingBackend) checkEpoch(row timeline.Workspace) error {
	if b.epoch != 0 && b.epoch != row.Epoch {
		return ErrFenced
	}
	return nil
}

func (roamingBackend) addWakeup(tx store.Tx, wakeup store.Wakeup) error { return tx.AddWakeup(wakeup) }

// The next machine has only the snapshots, and a ref in a checkout's repository would be unused.
func (roamingBackend) overrideSettings(settings Settings) Settings {
	settings.NoSnapshots, settings.NoPublish = false, true
	return settings
}

// A checkout is replaced too often for a watcher to pay off.
func (roamingBackend) isWatchable() bool { return false }

// The next machine must be able to check out the same commit.
func (roamingBackend) afterCapture(wtx *Tx, lineage int64) error {
	return wtx.KeepBase(lineage, wtx.State.Head.Commit)
}

// Garbage collection of a shared store is scheduled centrally.
func (roamingBackend) afterWriterClose() {}
