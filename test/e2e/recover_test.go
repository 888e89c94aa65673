//go:build unix

package e2e

import (
	"strings"
	"testing"
)

// cutShort returns a project in which a rewind of three files was killed after the first, a.txt.
func cutShort(t *testing.T) *project {
	t.Helper()
	p := newRepo(t)
	p.shellTurn("s", "echo new > a.txt; echo new > b.txt; echo new > src/c.txt; git add src")
	p.with(faultVar+"=kill:apply.write:2", "GOMAXPROCS=1").exits(-1, "", "rewind")
	p.expectContents("a.txt", "a", "b.txt", "new", "src/c.txt", "new")
	return p
}

func TestRecoveryKeepsEditAfterKill(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name             string
		command          []string
		a, c, head, diff string
	}{
		{"finish", []string{"recover", "--finish"}, "a", "c", "s/1", ""},
		{"rollback", []string{"recover", "--rollback"}, "new", "new", "s/1.1b", "src/c.txt"},
		{"undo", []string{"undo"}, "new", "new", "s/1.1b", "src/c.txt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := cutShort(t)
			p.write("b.txt", "mine")
			contains(t, "status", p.belay("status").stderr, "was interrupted", "recover --finish", "recover --rollback")
			p.expectContents("a.txt", "a", "b.txt", "mine", "src/c.txt", "new")
			p.refusesUntouched("resolve it first", "rewind")
			p.belay(append(c.command, "--dry-run")...)
			p.expectContents("a.txt", "a", "src/c.txt", "new")

			equal(t, "kept", p.report(c.command...).Kept[0].Path, "b.txt")
			p.expectContents("a.txt", c.a, "b.txt", "mine", "src/c.txt", c.c)
			equalLists(t, "heads", p.sessionHeads(), c.head)
			equal(t, "staged", p.sh("git diff --cached --name-only"), c.diff)
			equal(t, "warnings", p.belay("status").stderr, "")
			p.expectNoDamage()
		})
	}
}

func TestRecoveryReportsInterruptionOnce(t *testing.T) {
	t.Parallel()
	p := cutShort(t)
	p.write("b.txt", "mine")
	for range 2 { // The first command finds the interruption, and the second finds it recorded.
		equal(t, "warnings", strings.Count(p.belay("diff", "--", "a.txt").stderr, "was interrupted"), 1)
	}
}

func TestOneUndoReversesAllOfARecoveredRewind(t *testing.T) {
	t.Parallel()
	p := cutShort(t)
	p.write("b.txt", "mine")
	p.belay("recover", "--finish")
	p.belay("undo")
	p.expectContents("a.txt", "new", "b.txt", "mine", "src/c.txt", "new")
	equalLists(t, "heads", p.sessionHeads(), "s/1.1b")
	p.exits(1, "no restore was interrupted", "recover", "--finish")
}

func TestCommitAfterKillBlocksRecovery(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := cutShort(t)
	head := p.sh("git commit -qm since; git rev-parse HEAD")
	contains(t, "status", p.belay("status").stderr, "was interrupted")
	p.expectContents("a.txt", "a", "b.txt", "new")
	p.with(faultVar+"=kill:apply.write:1").exits(-1, "", "recover", "--finish")
	contains(t, "recover", p.belay("recover", "--finish").stderr, "HEAD has moved")
	p.expectContents("a.txt", "a", "b.txt", "b", "src/c.txt", "c")
	equal(t, "HEAD", p.sh("git diff --cached --name-only; git rev-parse HEAD"), head)
	p.expectNoDamage()
}

func TestUnrelatedEditAfterKillDoesNotBlockRecovery(t *testing.T) {
	t.Parallel()
	p := cutShort(t)
	p.write("other.txt", "mine")
	contains(t, "status", p.belay("status").stderr, "finished the interrupted rewind")
	p.expectContents("b.txt", "b", "other.txt", "mine")
}

func TestDirectoryDeletedAfterKillCanBeRestored(t *testing.T) {
	t.Parallel()
	p := cutShort(t)
	outside := p.in(p.base)
	outside.sh("rm -rf project")
	outside.belay("-C", p.dir, "restore", "s/1.end")
	p.expectContents("a.txt", "new", "b.txt", "new", "src/c.txt", "new")
}

func TestRecoveryWithNewFileInDirectoryPendingDeletion(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := newRepo(t)
	p.shellTurn("s", "rm b.txt; mkdir b.txt; echo in > b.txt/in; echo new > a.txt")
	p.with(faultVar+"=kill:apply.write:1").exits(-1, "", "rewind")
	p.write("b.txt/mine", "mine")
	contains(t, "status", p.belay("status").stderr, "finished the interrupted", "in the way: b.txt")
	p.expectContents("a.txt", "a", "b.txt/in", "<missing>", "b.txt/mine", "mine")
}

func TestUndoOfUnfinishedRewindKeepsLaterTurns(t *testing.T) {
	t.Parallel()
	p := cutShort(t)
	p.write("b.txt", "mine")
	p.belay("restore", "s/1", "--", "src")
	p.shellTurn("s", "echo later > later.txt")
	p.belay("undo", "1", "--keep", "b.txt")
	equalLists(t, "heads", p.sessionHeads(), "s/2.1b")
}
