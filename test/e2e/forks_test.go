//go:build unix

package e2e

import (
	"path/filepath"
	"testing"
)

func TestForkIsIndependentRepository(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("echo stashed > a.txt; git stash -q; echo staged > a.txt; git add a.txt; echo unstaged >> a.txt; echo .env > .gitignore; echo key > .env")
	const state = "git status --short; git show :a.txt; git rev-parse HEAD --symbolic-full-name HEAD"
	expected, files, refs := p.sh(state), p.tree(), "git for-each-ref refs/heads refs/stash"
	p.shellTurn("s", "git add -A; git commit -qm later; echo later > b.txt")
	theirs := p.sh(refs)

	fork := p.forkedAs("f", "s/1")
	fork.expectTree(files)
	equal(t, "git's view of the fork", fork.sh(state), expected)
	fork.sh("git commit -qam fork; git branch more; git clean -qfd; git stash; ! git stash pop; git gc -q --prune=now")
	equal(t, "the original's refs", p.sh(refs), theirs)
	p.sh("git fsck --no-dangling; rm -rf .git")
	fork.expectNoDamage()
}

func TestForkCopiesOriginRefs(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("git -c user.name=n -c user.email=n@example.com tag -a v1 -m v1; git tag ünï; git branch a/b; git update-ref refs/remotes/origin/main HEAD")
	p.belay("checkpoint")
	fork := p.in(jsonOf[struct{ Dir string }](p, "fork", "--name", "copy").Dir)
	const list = "git fsck --no-dangling; git describe; git show-ref --dereference | grep -v refs/belay/"
	equal(t, "the fork's refs", fork.sh(list), p.sh(list))
}

func TestForkOfSubmoduleIsIndependentOfItsDirectory(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add \"$PWD/../library\" inner")
	inner := p.in(filepath.Join(p.dir, "inner"))
	inner.belay("checkpoint")
	fork := p.in(jsonOf[struct{ Dir string }](inner, "fork", "--name", "copy").Dir)
	equal(t, "the fork's top", fork.sh("git status --short; git rev-parse --show-toplevel"), fork.dir)
}

func TestForkFromStepIntoGivenDirectory(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("echo node_modules > .gitignore; mkdir node_modules ../full ../empty; echo x > node_modules/x; echo x > ../full/x")
	p.shellTurn("s", "echo first > a.txt; mkdir locked; echo x > locked/x; chmod 500 locked")
	t.Cleanup(func() { p.in(p.base).sh("chmod -R u+w .") })
	p.shellTurn("s", "echo second > a.txt")
	p.exits(3, "inside the workspace", "fork", "--name", "f", "--dir", "src/fork")
	p.exits(3, "not an empty directory", "fork", "--name", "f", "--dir", "../full")
	p.exits(3, "already a session", "fork", "--name", "S")
	p.exits(2, "cannot name a session", "fork", "--name", "../f")
	equalLists(t, "heads", p.sessionHeads(), "s/2.1b")

	contains(t, "the fork", p.belay("fork", "1.1", "--name", "f", "--dir", "../empty").stdout, "Not copied", "node_modules")
	p.in(filepath.Join(p.base, "empty")).expectContents("a.txt", "first", "locked/x", "x", "node_modules/x", "<missing>")
	p.forkedAs("g", "s/1.1a", "--dir", "../not/there/yet").expectContents("a.txt", "a")
	equalLists(t, "a pick of nothing", p.report("pick", "f").changes())
	p.expectContents("a.txt", "second", "node_modules/x", "x")
	p.shellTurn("g", "echo g > b.txt")
	p.expectContents("b.txt", "b", "../not/there/yet/b.txt", "g")
}

func TestChatForkSharesDirectory(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.shellTurn("s", "echo s > a.txt")
	equal(t, "its directory", p.forkedAs("f", "s/1", "--chat").dir, p.dir)
	p.exits(3, "nothing to pick", "pick", "f")
	p.shellTurn("f", "echo f > b.txt")
	p.belay("rewind", "f/1")
	p.expectContents("a.txt", "s", "b.txt", "b")
}

func TestRepeatedPicks(t *testing.T) {
	t.Parallel()
	p := newNumberedRepo(t)
	p.belay("checkpoint")
	fork := p.forkedAs("f", "manual")
	fork.sh(replaceLine("1", "fork") + "echo fork > a.txt; rm b.txt; git commit -qam fork")
	p.sh(replaceLine("9", "user"))
	before := p.tree()
	equalLists(t, "the dry run", p.report("pick", "f", "--dry-run").changes(), "modified a.txt", "deleted b.txt", "modified n")
	p.expectTree(before)
	contains(t, "the pick", p.belay("pick", "f", "--keep", "b.txt").stderr, "only files are picked")
	p.expectContents("n", "fork 2 3 4 5 6 7 8 user", "a.txt", "fork", "b.txt", "b")

	p.write("a.txt", "reworked")
	fork.sh(replaceLine("5", "more"))
	r := fork.report("pick", "f")
	equalLists(t, "the second pick", r.changes(), "deleted b.txt", "modified n")
	equal(t, "kept", r.Kept[0].Path, "a.txt")
	p.expectContents("n", "fork 2 3 4 more 6 7 8 user", "a.txt", "reworked")

	fork.write("a.txt", "clash")
	p.refusesUntouched("a.txt: changed on both sides", "pick", "f")
	p.belay("pick", "f", "--force")
	p.expectContents("a.txt", "clash")
	p.belay("undo")
	p.refusesUntouched("a.txt: changed on both sides", "pick", "f")
}

func TestUndonePicksAreOfferedAgain(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	fork := p.forkedAs("f", "manual")
	for _, name := range []string{"a.txt", "b.txt"} {
		fork.write(name, "fork")
		p.belay("pick", "f")
	}
	p.belay("undo", "1")
	p.belay("undo", "2")
	p.expectContents("a.txt", "a", "b.txt", "b")
	equalLists(t, "the next pick", p.report("pick", "f").changes(), "modified a.txt", "modified b.txt")
}

func TestForcedPickLeavesSkippedChangesUnpicked(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	p.forkedAs("f", "manual").write("src/new.txt", "fork")
	p.sh("rm -r src; echo file > src")
	p.refusesUntouched("src: a file or directory is in the way", "pick", "f")
	equal(t, "skipped", p.report("pick", "f", "--force").Skipped[0].Path, "src")
	p.exits(3, "src/new.txt", "forget", "f")
}

func TestPickWithMissingDirectory(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	gone, orphan := p.forkedAs("gone", "manual"), p.forkedAs("orphan", "manual")
	gone.shellTurn("gone", "echo fork > a.txt")
	p.sh("rm -rf " + gone.dir)
	p.exits(3, "not been picked", "forget", "gone")
	contains(t, "the pick", p.belay("pick", "gone").stderr, "as they were last recorded")
	p.expectContents("a.txt", "fork")
	p.belay("forget", "gone")
	orphan.sh("rm -rf " + p.dir)
	orphan.exits(1, "is gone", "pick", "orphan")
}
