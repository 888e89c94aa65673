//go:build unix

package e2e

import "testing"

func TestRestoreRenamesNoFileBeforeItsDataIsSynced(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := newRepo(t)
	expected := p.tree()
	p.shellTurn("s", "echo agent | tee a.txt src/c.txt; rm b.txt")
	p.with(faultVar+"=kill:apply.sync:1").exits(-1, "", "rewind")
	p.expectContents("a.txt", "agent", "src/c.txt", "agent", "b.txt", "<missing>")
	equal(t, "temporary files", p.sh("find . -name '.belay-*.tmp' -exec cat {} + | sort"), "a\nb\nc")
	contains(t, "the next command", p.belay("status").stderr, "finished the interrupted rewind")
	p.expectTree(expected)
}

func TestRestoreIsUnfinishedUntilItsDirectoriesAreSynced(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := newRepo(t)
	expected := p.tree()
	p.shellTurn("s", "echo agent > a.txt; echo new > src/new.txt")
	p.with(faultVar+"=full:apply.sync:2").exits(1, "the next belay command finishes", "rewind")
	p.expectTree(expected)
	contains(t, "the next command", p.belay("status").stderr, "finished the interrupted rewind")
}
