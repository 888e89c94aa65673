//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay"
)

func TestNestedRepositoryTrackedFilesAreCapturedThoughIgnored(t *testing.T) {
	t.Parallel()
	for _, objectFormat := range []string{"sha1", "sha256"} {
		t.Run(objectFormat, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh(`git init -q --object-format=` + objectFormat + ` nested; cd nested; mkdir -p lib/vendor; echo vendor > .gitignore
				echo uncommitted | tee lib/vendor/patched lib/vendor/downloaded; git add .gitignore`)
			equalLists(t, "left out", p.report("checkpoint").skippedPaths(), "nested/.git", "nested/lib/vendor")
			p.sh("git -C nested add -f lib/vendor/patched")
			equalLists(t, "left out once tracked", p.report("checkpoint").skippedPaths(), "nested/.git", "nested/lib/vendor/downloaded")
			p.shellTurn("s", "echo agent > nested/lib/vendor/patched")
			p.belay("rewind", "s/1")
			p.expectContents("nested/lib/vendor/patched", "uncommitted")
		})
	}
}

func TestRewindAfterGCRecognisesAPartlyRestoredFile(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint", "--session", "s")
	p.write("a.txt", "first\n")
	p.belay("checkpoint", "--session", "s")
	p.belay("restore", "--dry-run", "s/1")
	p.write("a.txt", "second\n")
	p.belay("restore", "--dry-run", "s/1") // A dry run records the session's changes, and adds no point.
	p.write("a.txt", "third\n")
	p.shellTurn("s", "true")
	p.belay("gc")
	p.write("a.txt", "second\n")
	p.belay("rewind", "s/1")
	p.expectContents("a.txt", "a")
}

func TestWriteThroughAnOpenMappingIsSavedBeforeItIsReplaced(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	file := succeeds(os.OpenFile(filepath.Join(p.dir, "a.txt"), os.O_RDWR, 0))(t)
	defer file.Close()
	mapping := succeeds(unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))(t)
	defer func() { _ = unix.Munmap(mapping) }()
	mapping[0] = 'x'
	time.Sleep(30 * time.Millisecond) // The stat cache must come to trust the file's timestamps.
	p.belay("checkpoint")
	mapping[0] = 'y' // The page is already dirty, so no timestamp changes.
	p.belay("restore", "1")
	p.belay("undo")
	p.expectContents("a.txt", "y")
}

func TestResultNamesEachSplitHardLink(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("ln a.txt twin; ln b.txt ../outside")
	p.shellTurn("s", "echo agent | tee a.txt b.txt src/c.txt")
	contains(t, "the preview", p.belay("rewind", "--dry-run").stdout, "Split from their hard links:\n  a.txt (it was one of 2 hard links")
	equalLists(t, "split", listNotePaths(jsonOf[belay.Result](p, "rewind").SplitLinks), "a.txt", "b.txt", "twin")
	p.expectContents("a.txt", "a", "twin", "a", "../outside", "agent")
}
