//go:build unix

package e2e

import "testing"

func TestImportClineCheckpoints(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`echo .env > .git/info/exclude
		echo first > a.txt; git update-ref refs/cline/checkpoints/task/2 "$(git stash create)"
		echo second > a.txt; rm b.txt; echo new > new; git stash -qu; git update-ref refs/cline/checkpoints/task/10 stash; git stash drop -q
		echo later > later; echo secret > .env`)
	points := jsonOf[timelineLog](p, "import").Points
	equal(t, "points", len(points), 2)
	equal(t, "points of a second import", len(jsonOf[timelineLog](p, "import").Points), 0)

	p.belay("restore", points[0].ID)
	p.expectContents("a.txt", "first", "b.txt", "b", "later", "later", ".env", "secret")
	p.belay("restore", points[1].ID)
	p.expectContents("a.txt", "second", "b.txt", "<missing>", "new", "new", "later", "<missing>", ".env", "secret")
	p.belay("undo")
	p.expectContents("later", "later")
	p.forkedAs("side", points[1].ID).expectContents("a.txt", "second", "new", "new")
	p.refusesUntouched("", "rewind", points[0].ID)
	p.expectNoDamage()
}

func TestImportClineCheckpointOfCleanTree(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("git update-ref refs/cline/checkpoints/task/1 HEAD; echo changed > a.txt; echo new > new")
	p.belay("restore", jsonOf[timelineLog](p, "import").Points[0].ID)
	p.expectContents("a.txt", "a", "new", "new")
}

func TestImportRefusesOtherCommits(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.exits(1, "no checkpoints", "import")
	p.exits(1, "stash", "import", "HEAD")
	p.exits(1, "nothing-here", "import", "nothing-here")
	equal(t, "sessions", len(p.sessionHeads()), 0)
}
