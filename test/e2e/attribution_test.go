//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay"
)

// newNumberedRepo is newRepo with the numbers 1 to 9 committed in the file n, one a line.
func newNumberedRepo(t *testing.T) *project {
	t.Helper()
	p := newRepo(t)
	p.sh("printf '%s\\n' 1 2 3 4 5 6 7 8 9 > n; git add n; git commit -qm numbers")
	return p
}

// replaceLine returns a script that replaces one line of n.
func replaceLine(from, to string) string {
	return "sed 's/^" + from + "$/" + to + "/' n > n.edited; mv n.edited n; "
}

func TestRewindKeepsTheUsersLine(t *testing.T) {
	t.Parallel()
	p := newNumberedRepo(t)
	p.shellTurn("s", replaceLine("1", "agent")+"mkdir made; echo x > made/x; rm b.txt")
	p.sh(replaceLine("9", "user") + "echo mine > made/mine")
	before := p.tree()
	dry := p.belay("rewind", "--dry-run")
	contains(t, "the dry run", dry.stdout, "Would rewind to s/1", "going by when it changed")
	p.expectTree(before)
	equalLists(t, "heads after the dry run", p.sessionHeads(), "s/1.1b")
	p.exits(1, "no restore, rewind", "undo")

	r := p.report("rewind")
	equalLists(t, "files", r.changes(), "added b.txt", "deleted made/x", "modified n")
	equal(t, "kept", r.Kept[0].Path+" "+r.Kept[1].Path, "made/mine n")
	p.expectContents("n", "1 2 3 4 5 6 7 8 user", "made/mine", "mine")
	p.belay("undo")
	p.expectTree(before)
}

func TestRewindConflict(t *testing.T) {
	t.Parallel()
	p := newNumberedRepo(t)
	p.shellTurn("s", replaceLine("1", "agent")+"echo agent > a.txt")
	p.sh(replaceLine("agent", "both") + replaceLine("9", "user"))
	p.refusesUntouched("n: changed on both sides", "rewind")
	p.refusesUntouched("n: changed on both sides", "rewind", "--dry-run")
	p.exits(1, "there is no m to keep", "rewind", "--force", "--keep", "m")
	contains(t, "the error", p.try("--json", "rewind").stdout, `"conflicts"`, `"n"`)
	equalLists(t, "heads", p.sessionHeads(), "s/1.1b")

	equal(t, "kept", p.in(p.dir+"/src").report("rewind", "--keep", "../n").Kept[0].Reason, "kept as asked")
	p.expectContents("n", "both 2 3 4 5 6 7 8 user", "a.txt", "a")
	p.belay("undo")
	p.belay("rewind", "--force")
	p.expectContents("n", "1 2 3 4 5 6 7 8 user", "a.txt", "a")
	p.belay("undo")
	p.expectContents("n", "both 2 3 4 5 6 7 8 user", "a.txt", "agent")
}

func TestTwoSessionsInOneDirectory(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.shellTurn("one", "echo one > a.txt")
	p.shellTurn("two", "echo two > b.txt")
	p.shellTurn("one", "echo one > src/c.txt")
	p.refusesUntouched("(one, two)", "rewind")
	p.belay("rewind", "one/1")
	p.expectContents("a.txt", "a", "b.txt", "two", "src/c.txt", "c")
	p.letDaysPass(1)
	p.belay("rewind", "one/2.end")
	p.belay("rewind")
	p.expectContents("a.txt", "one", "b.txt", "two", "src/c.txt", "c")
}

func TestOperationWritesAreUnattributed(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.shellTurn("s", "echo s > a.txt")
	p.belay("checkpoint")
	p.write("b.txt", "manual")
	p.belay("restore", "s/1", "--", "a.txt")
	equalLists(t, "files", p.report("rewind", "manual/1").changes(), "modified b.txt")
}

func TestRunningToolBlocksFileOperations(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.shellTurn("done", "echo done > a.txt")
	_, w := p.libraryWorkspace(belay.Options{})
	tool := startToolTurn(t, w, "busy", belay.Intent{})
	for _, command := range []string{"rewind done/1", "rewind done/1 --force", "revert done/1", "restore done/1"} {
		p.refusesUntouched("session busy is running tool", strings.Fields(command)...)
	}
	p.belay("rewind", "done/1", "--chat")
	p.exits(3, "in use by the test's agent", "exec", "--session", "busy", "--", "true")
	tool.end()
	p.belay("rewind", "done/1")
	p.expectContents("a.txt", "a")
}

func TestToolThatNamesItsFilesOwnsOnlyThose(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	_, w := p.libraryWorkspace(belay.Options{})
	shell := startToolTurn(t, w, "shell", belay.Intent{})
	named := startToolTurn(t, w, "named", belay.Intent{Paths: []string{"new/deep/file", "a.txt"}})
	p.sh("mkdir -p new/deep; echo named > new/deep/file; echo named > a.txt; echo shell > b.txt")
	shell.end()
	p.write("src/c.txt", "user")
	named.end()
	equal(t, "inferred", strings.Contains(p.belay("--json", "rewind", "named/1").stdout, "inferred"), false)
	p.expectContents("a.txt", "a", "b.txt", "shell", "src/c.txt", "user", "new", "<missing>")
	contains(t, "the shell's rewind", p.belay("--json", "rewind", "shell/1").stdout, `"inferred"`)
	p.expectContents("b.txt", "b", "src/c.txt", "user")
}

func TestOverlappingShellsAreUncertain(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	_, w := p.libraryWorkspace(belay.Options{})
	one := startToolTurn(t, w, "one", belay.Intent{})
	p.write("a.txt", "one")
	two := startToolTurn(t, w, "two", belay.Intent{})
	p.write("b.txt", "either")
	one.end()
	two.end()
	for _, point := range []string{"one/1", "two/1"} {
		p.refusesUntouched("b.txt: changed while no single session", "rewind", point)
	}
	p.belay("rewind", "one/1", "--keep", "b.txt")
	p.expectContents("a.txt", "a", "b.txt", "either")
	p.belay("rewind", "two/1", "--force")
	p.expectContents("b.txt", "b")
}

func TestWindowLeftOpenByAKillIsUncertain(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.exits(-1, "", "exec", "--", "sh", "-c", "echo agent > a.txt; kill -9 $PPID")
	p.write("b.txt", "user")
	p.refusesUntouched("b.txt: changed while no single session", "rewind")
	p.write("src/c.txt", "later")
	p.belay("rewind", "--force", "--keep", "b.txt")
	p.expectContents("a.txt", "a", "b.txt", "user", "src/c.txt", "later")
}

func TestCheckpointOwnsWhatNoWindowClaims(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	p.write("a.txt", "manual")
	p.shellTurn("other", "echo other > b.txt")
	p.write("src/c.txt", "manual")
	equalLists(t, "files", p.report("rewind", "--session", "manual").changes(), "modified a.txt", "modified src/c.txt")
	p.expectContents("b.txt", "other")
}

func TestToolInsideExecBelongsToItsOwnSession(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	_, w := p.libraryWorkspace(belay.Options{})
	outer := succeeds(succeeds(w.OpenSession(t.Context(), "outer"))(t).Record(t.Context(), belay.RecordOptions{}))(t)
	succeeds(0, outer.Exec(t.Context(), "agent", func(belay.Checkpoint) error {
		inner := startToolTurn(t, w, "inner", belay.Intent{})
		p.write("a.txt", "inner")
		inner.end()
		p.write("b.txt", "outer")
		return nil
	}))(t)
	succeeds(0, outer.Close())(t)
	equalLists(t, "the outer's", p.report("rewind", "outer/1").changes(), "modified b.txt")
	equalLists(t, "the inner's", p.report("rewind", "inner/1").changes(), "modified a.txt")
}

func TestRewindLeavesWhatGitBroughtIn(t *testing.T) {
	t.Parallel()
	edit := replaceLine("1", "agent") + "echo agent > a.txt; "
	for name, script := range map[string]string{
		"pull, then edit":        "git pull -q; " + edit,
		"pull over edits":        edit + "git pull -q --autostash",
		"commit and pull":        edit + "git commit -qam agent; git pull -q --no-rebase --no-edit",
		"commit and rebase":      edit + "git commit -qam agent; git pull -q --rebase",
		"merge":                  "git fetch -q; git merge -q --no-ff --no-edit origin/main; " + edit,
		"merge not committed":    "git fetch -q; git merge -q --no-ff --no-commit origin/main; echo agent > a.txt",
		"switch":                 "git fetch -q; git checkout -q -b next origin/main; " + edit,
		"stash, pull and pop":    edit + "git stash -q; git pull -q; git stash pop -q",
		"commit, pull, and more": edit + "git commit -qam agent; git pull -q --rebase; echo more >> a.txt; git commit -qam more",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			up := newNumberedRepo(t)
			up.sh("git clone -q . ../clone; " + replaceLine("9", "up") + "mkdir up; echo up > up/new; rm b.txt; git add -A; git commit -qm up")
			p := up.in(up.base + "/clone")
			p.shellTurn("s", script)
			head := p.sh("git rev-parse HEAD")
			p.belay("rewind")
			p.expectContents("n", "1 2 3 4 5 6 7 8 up", "up/new", "up", "b.txt", "<missing>", "a.txt", "a")
			equal(t, "HEAD", p.sh("git rev-parse HEAD"), head)
		})
	}
}

func TestRewindKeepsSubmoduleUpdatedByMerge(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`git init -q sub; commit() { echo $1 > sub/file; git -C sub add .; git -C sub commit -qm $1; git add sub; git commit -qm $1; }
		commit old; git checkout -q -b next; commit new; git checkout -q main; git -C sub checkout -q HEAD^`)
	p.shellTurn("s", "git merge -q next; git -C sub checkout -q -; echo agent > a.txt")
	equalLists(t, "files", p.report("rewind").changes(), "modified a.txt")
	p.expectContents("sub/file", "new")
}

func TestRewindRevertsCommittedChangesAndKeepsCommit(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.shellTurn("s", "git checkout -q -b work; echo agent > a.txt; git commit -qam agent")
	contains(t, "the warning", p.belay("rewind").stderr, "commits made since s/1 stay")
	p.expectContents("a.txt", "a")
	equal(t, "the last commit", p.sh("git log -1 --format=%s"), "agent")
}

func TestHeadThatNoLongerDescendsNeedsForce(t *testing.T) {
	t.Parallel()
	p := newNumberedRepo(t)
	p.shellTurn("s", "echo agent > a.txt")
	p.sh("git checkout -q -b older HEAD^")
	p.refusesUntouched("no longer descends", "rewind")
	p.refusesUntouched("no longer descends", "revert", "1")
	p.belay("rewind", "--force")
	p.expectContents("a.txt", "a", "n", "<missing>")
	contains(t, "the restore", p.belay("restore", "1").stderr, "does not descend")
}

func TestRewindKeepsIgnoredDatabase(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`echo 'dev.db*' > .gitignore; printf 'SQLite format 3\000old' > dev.db; echo old > dev.db-wal`)
	old := p.read("dev.db")
	p.shellTurn("s", "echo rows >> dev.db; rm dev.db-wal; echo new > dev.db-shm; echo agent > a.txt")
	p.sh("echo server >> dev.db")
	r := p.report("rewind")
	equalLists(t, "files", r.changes(), "modified a.txt")
	equal(t, "skipped", r.Skipped[0].Path, "dev.db")

	p.shellTurn("s", "rm dev.db*")
	p.belay("rewind")
	equal(t, "the missing database", p.read("dev.db"), old+"rows\nserver\n")
	p.expectContents("dev.db-shm", "new")
}

func TestRevertKeepsLaterTurns(t *testing.T) {
	t.Parallel()
	p := newNumberedRepo(t)
	p.shellTurn("s", replaceLine("1", "first"))
	p.shellTurn("s", replaceLine("5", "second")+"echo second > a.txt")
	p.shellTurn("s", replaceLine("9", "third")+replaceLine("first", "again"))
	p.refusesUntouched("n: changed on both sides", "revert", "1")
	p.belay("revert", "2")
	p.expectContents("n", "again 2 3 4 5 6 7 8 third", "a.txt", "a")
	equalLists(t, "heads", p.sessionHeads(), "s/3.1b")
	equalLists(t, "a second revert", p.report("revert", "2").changes())
	p.belay("rewind", "3")
	p.expectContents("n", "first 2 3 4 second 6 7 8 9", "a.txt", "second")
}

func TestRevertRemovesOnlyRemainingChangesOfTurn(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.shellTurn("s", "echo first > made")
	p.shellTurn("s", "echo second > b.txt")
	p.belay("rewind", "1.end", "--chat")
	equalLists(t, "after a rewind of the conversation", p.report("revert", "1", "--dry-run").changes(), "deleted made")
	p.shellTurn("s", "rm made")
	p.belay("rewind", "1", "--code")
	equalLists(t, "after a rewind of the code", p.report("revert", "3").changes())
}

func TestUndoIsReversible(t *testing.T) {
	t.Parallel()
	p := newNumberedRepo(t)
	p.shellTurn("s", replaceLine("1", "first"))
	p.shellTurn("s", replaceLine("5", "second"))
	p.belay("rewind")
	p.belay("rewind")
	equalLists(t, "heads", p.sessionHeads(), "s/1")
	p.sh(replaceLine("9", "user"))
	contains(t, "the undo", p.belay("undo").stdout, "belay undo 3")
	p.expectContents("n", "first 2 3 4 5 6 7 8 user")
	p.exits(3, "already been undone", "undo", "2")
	p.belay("undo", "3")
	p.expectContents("n", "1 2 3 4 5 6 7 8 user")

	var states []string
	for _, present := range jsonOf[struct{ Points []belay.SavedPresent }](p, "undo", "--list").Points {
		states = append(states, present.Point+" "+present.State)
	}
	equalLists(t, "the list", states, "saved/4 applied", "saved/3 undone", "saved/2 applied", "saved/1 applied")
	p.belay("undo")
	p.sh(replaceLine("5", "clash"))
	p.refusesUntouched("n: changed on both sides", "undo")
	p.belay("undo", "--force")
	p.expectContents("n", "first 2 3 4 second 6 7 8 user")
	equalLists(t, "heads", p.sessionHeads(), "s/2.1b")
	p.belay("restore", "saved/5")
	p.expectContents("n", "1 2 3 4 5 6 7 8 user")
}

func TestRepeatedChatRewindsReachEarlierTurns(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.numberedTurns("s", 1, 2)
	equal(t, "the first", p.report("rewind", "--chat").Head, "s/2")
	equal(t, "the second", p.report("rewind", "--chat").Head, "s/1")
	p.expectContents("a.txt", "2")
}

func TestChatRewindCapturesNothingWhereSnapshotsAreOff(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write(".belay.toml", "[snapshots]\nenabled = false\n")
	_, w := p.libraryWorkspace(belay.Options{Settings: func(string) (belay.Settings, error) { return belay.Settings{NoSnapshots: true}, nil }})
	startToolTurn(t, w, "s", belay.Intent{}).end()
	p.refusesUntouched("captured", "rewind")
	before := jsonOf[belay.CheckReport](p, "check").Objects
	p.belay("gc")
	equal(t, "the head", p.report("rewind", "--chat").Head, "s/1")
	equal(t, "the head after an undo", p.report("undo").Head, "s/1.1b")
	equal(t, "snapshots", len(jsonOf[struct{ Space belay.Space }](p, "status").Space.Workspaces), 0)
	equal(t, "whether files were stored", jsonOf[belay.CheckReport](p, "check").Objects > before, false)
}
