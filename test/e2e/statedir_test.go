//go:build unix

package e2e

import (
	"strings"
	"testing"
)

// readingCommands must all work on the history of recordHookedTurn without writing to the state directory.
var readingCommands = []string{"log", "diff", "diff --mine", "show 1", "show 1 a.txt", "status", "sessions", "effects", "undo --list", "check"}

// recordHookedTurn records a turn that changes a.txt.
func (p *project) recordHookedTurn() { hooked(p, "claude", "one").turn("echo changed > a.txt") }

func TestReadOnlyStateDirectoryIsReadable(t *testing.T) {
	withoutWatcher(t) // It runs as another user.
	t.Parallel()
	for name, prepare := range map[string]func(p *project){
		"with commits in the WAL":    func(p *project) { p.sh("test -s ../state/belay.db-wal") },
		"without shared memory":      func(p *project) { p.sh("test -s ../state/belay.db-wal; rm ../state/belay.db-shm") },
		"without a WAL":              func(p *project) { p.alterStore(`PRAGMA wal_checkpoint(TRUNCATE)`); p.sh("rm -f ../state/belay.db-*") },
		"without locks and caches":   func(p *project) { p.sh("rm -r ../state/locks ../state/cache") },
		"after the workspace's copy": func(p *project) { p.in(p.base).sh("cp -a project copy; rm -r project; mv copy project") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.recordHookedTurn()
			prepare(p)
			p = p.unprivileged()
			p.sh("chmod -R a-w ../state")
			state := p.in(p.base + "/state")
			expected := state.tree()
			for _, command := range readingCommands {
				p.belay(strings.Fields(command)...)
			}
			contains(t, "the diff", p.belay("diff").stdout, "+changed")
			p.exits(1, "read-only", "checkpoint")
			p.exits(1, "", "restore", "1")
			equal(t, "a.txt", p.read("a.txt"), "changed\n")
			state.expectTree(expected)
		})
	}
}

func TestTruncatedDatabaseIsRejected(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"emptied":                 ": > belay.db",
		"emptied without its WAL": ": > belay.db; rm belay.db-*",
		"truncated":               "head -c 100 belay.db > part; mv part belay.db",
		"overwritten":             "head -c 8192 /dev/zero > belay.db; rm belay.db-*",
		"deleted":                 "rm belay.db",
		"its only WAL deleted":    "rm belay.db-*",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newDirectory(t)
			p.belay("checkpoint")
			state := p.in(p.base + "/state")
			state.sh(script)
			database, wal := state.read("belay.db"), strings.TrimPrefix(state.read("belay.db-wal"), "<missing>")
			for _, command := range []string{"checkpoint", "log", "check"} {
				p.exits(1, "from a backup", command)
			}
			equal(t, "whether belay.db is untouched", state.read("belay.db") == database, true)
			equal(t, "whether the WAL is untouched", strings.TrimPrefix(state.read("belay.db-wal"), "<missing>") == wal, true)
			state.sh("rm -f belay.db*")
			p = p.with("BELAY_WATCH=0") // Starting a watcher would create the store, and take the warning.
			contains(t, "the warning", p.belay("checkpoint").stderr, "all earlier history is lost")
			state.sh("rm -r ../state")
			equal(t, "warnings after the whole directory was deleted", p.belay("checkpoint").stderr, "")
		})
	}
}

func TestKillDuringStoreCreationIsNotDamage(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := newDirectory(t)
	for range 2 { // The second time, the directory has held a store.
		equal(t, "the exit code", p.with(faultVar+"=kill:store.commit:1").try("checkpoint").code, -1)
		equal(t, "the first point", p.report("checkpoint").ID, "manual/1")
		p.sh("rm ../state/belay.db*")
	}
}
