//go:build unix

package e2e

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// hollow makes a file of zeros that takes no space.
func (p *project) hollow(path string, size int64) {
	p.t.Helper()
	p.write(path, "")
	if err := os.Truncate(filepath.Join(p.dir, path), size); err != nil {
		p.t.Fatal(err)
	}
}

func (r report) skippedPaths() []string {
	var paths []string
	for _, note := range r.Skipped {
		paths = append(paths, note.Path)
	}
	return paths
}

func (p *project) storeBytes() (total int64) {
	p.t.Helper()
	err := filepath.WalkDir(filepath.Join(p.base, "state"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(entry.Name(), ".db") && !strings.HasSuffix(entry.Name(), ".db-wal") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return total
}

func incompressible(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestExcludedPathsAreReportedOnceAndNotModified(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.hollow("shrinks", 11<<30)
	contains(t, "the first warning", p.belay("checkpoint").stderr, "shrinks is left out", "100 MiB")
	p.hollow("new/huge", 11<<30)
	p.sh("mkdir node_modules; echo m > node_modules/m; mkfifo pipe; echo small > new/small")
	said := p.belay("checkpoint").stderr
	contains(t, "the second warning", said, "new/huge", "node_modules", "pipe")
	equal(t, "said again", strings.Contains(said, "shrinks"), false)
	equal(t, "the third warning", p.belay("checkpoint").stderr, "")

	p.write("shrinks", "small now")
	restored := p.report("restore", "1")
	equalLists(t, "restored", restored.changes(), "deleted new/small")
	equalLists(t, "left alone", restored.skippedPaths(), "new/huge", "node_modules", "pipe", "shrinks")
	equal(t, "what stays", p.sh("test -p pipe; test -s new/huge; cat node_modules/m shrinks"), "m\nsmall now")
	p.belay("check")
}

func TestIgnoredFilesHaveBudgets(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`printf '*.bin\nfits/\nmany/\nheavy/\nvendor/\n' > .gitignore; mkdir fits many vendor; echo t > vendor/tracked; echo u > vendor/other
		git add -f vendor/tracked; i=0; while [ $i -lt 500 ]; do i=$((i+1)); : > fits/$i; : > many/$i; done; : > many/more`)
	p.hollow("large.bin", 16<<20+1)
	p.hollow("heavy/a", 9<<20)
	p.hollow("heavy/b", 9<<20)
	for i, name := range []string{"e.bin", "d.bin", "c.bin", "b.bin", "a.bin"} {
		p.hollow(name, 13<<20+int64(i))
	}
	equalLists(t, "left out", p.report("checkpoint").skippedPaths(), "a.bin", "heavy", "large.bin", "many", "vendor/other")
	p.sh("rm -r fits vendor e.bin")
	p.belay("restore", "1")
	equal(t, "what came back", p.sh("test -s e.bin; test -f fits/500; ls vendor"), "tracked")
	p.belay("check")
}

func TestIncludeAndExcludeOverrideTheRules(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write(".belay.toml", `snapshots = { include = ["node_modules/mine", "*.big", "both"], exclude = ["b.txt", "both"] }`)
	p.sh(`printf 'node_modules\n*.big\ndata\n' > .gitignore; mkdir -p node_modules/mine node_modules/theirs
		echo m > node_modules/mine/m; echo b > both; echo edit > b.txt`)
	p.hollow("data/x.big", 17<<20)
	checkpoint := p.report("checkpoint")
	equalLists(t, "left out", checkpoint.skippedPaths(), "b.txt", "both", "node_modules/theirs")
	equal(t, "published", p.sh("git show "+*checkpoint.Ref+":b.txt; git ls-tree -r --name-only "+*checkpoint.Ref+"^3"), "b\n.belay.toml\n.gitignore")
	p.sh("rm -r node_modules data both; echo later > b.txt")
	equalLists(t, "restored", p.report("restore", "1").changes(), "added data/x.big", "added node_modules/mine/m")
	p.belay("check")
}

func TestUntrustedSettingsCannotIncludeUserExcludedPaths(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write("notes.private", "mine")
	p.write(".belay.toml", `snapshots = { enabled = true, exclude = ["!*.private", "b.txt"] }`)
	p.userSettings("snapshots.enabled = false")
	p.exits(3, "switched off", "checkpoint")
	p.userSettings(`snapshots.exclude = ["*.private"]`)
	equalLists(t, "left out", p.report("checkpoint").skippedPaths(), "b.txt", "notes.private")
	p.belay("trust")
	equalLists(t, "left out once trusted", p.report("checkpoint").skippedPaths(), "b.txt")
}

func TestIgnoredDatabaseIsRestoredOnlyIfMissingOrNamed(t *testing.T) {
	t.Parallel()
	const header = "SQLite format 3\x00"
	p := newRepo(t)
	p.write(".gitignore", "dev.db*\n")
	p.write("dev.db", header+"old")
	p.write("dev.db-wal", "old")
	saved := p.tree()
	p.belay("checkpoint")
	p.write("dev.db", header+"new")
	p.sh("rm dev.db-wal; echo new > dev.db-shm")
	inUse := p.tree()
	equalLists(t, "left alone", p.report("restore", "1").skippedPaths(), "dev.db")
	p.expectTree(inUse)
	p.belay("restore", "1", "--", "dev.db")
	p.expectTree(saved)
	p.sh("rm dev.db; echo stale > dev.db-wal")
	p.belay("restore", "1")
	p.expectTree(saved)
	p.belay("check")
}

func TestCaptureExcludesUnreadablePaths(t *testing.T) {
	withoutWatcher(t) // It runs as another user.
	t.Parallel()
	p := newRepo(t)
	p.sh("mkdir listable; echo l > listable/l; chmod 0 a.txt src; chmod 400 listable")
	user := p.unprivileged()
	checkpoint := user.report("checkpoint")
	equalLists(t, "left out", checkpoint.skippedPaths(), "a.txt", "listable/l", "src")
	p.sh("chmod 700 a.txt src listable; echo later | tee a.txt b.txt src/c.txt listable/l")
	equalLists(t, "restored", user.report("restore", "1").changes(), "modified b.txt")
	user.belay("check")
}

func TestCaptureExcludesPathsOverSystemLimit(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	deep := strings.Repeat(strings.Repeat("d", 100)+"/", 45)
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	p.belay("checkpoint")
	if err := errors.Join(root.MkdirAll(deep, 0o755), root.WriteFile(deep+"far", nil, 0o644), root.WriteFile(deep[:505]+"near", nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	equal(t, "paths left out", len(p.report("checkpoint").Skipped), 1)
	equalLists(t, "restored", p.report("restore", "1").changes(), "deleted "+deep[:505]+"near")
	_, err = root.Stat(deep + "far")
	equal(t, "the far file's error", err, nil)
	p.belay("check")
}

func TestGrowingFileIsStoredAboutOnce(t *testing.T) {
	t.Parallel()
	const size, turns = 11 << 20, 8
	p := newRepo(t)
	content := incompressible(size + turns*1000)
	p.write("grows", content[:size])
	p.belay("checkpoint")
	first := p.storeBytes()
	for turn := 1; turn <= turns; turn++ {
		p.write("grows", content[:size+turn*1000])
		equal(t, "published", p.sh("git ls-tree "+p.published()+"^3"), "")
	}
	if grown := p.storeBytes() - first; grown > size/4 {
		t.Errorf("%d turns added %d bytes to the store", turns, grown)
	}
	p.belay("restore", "3")
	equal(t, "the file is as it was", p.read("grows") == content[:size+2000], true)
	p.belay("check")
}

func TestSessionsShareOneCopyAndTheStoreIsNotCaptured(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const size = 4 << 20
	p := newDirectory(t)
	p.sh("mkdir state; ln -s project/state ../state.link")
	p = p.with("BELAY_HOME=" + filepath.Join(p.base, "state.link"))
	p.write("large", incompressible(size))
	inside := &project{t: t, base: p.dir}
	p.belay("checkpoint")
	first := inside.storeBytes()
	for _, session := range []string{"b", "c", "d", "e"} {
		equalLists(t, "left out", p.report("checkpoint", "--session", session).skippedPaths(), "state")
	}
	if grown := inside.storeBytes() - first; first < size || grown > size/4 {
		t.Errorf("the store took %d bytes, and then %d more", first, grown)
	}
	p.belay("check")
}

func TestKilledCheckpointLeaksNoFiles(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	for _, at := range []string{"cache.save", "git.object", "git.ref"} {
		t.Run(at, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh("echo edit > a.txt; echo u > u")
			p.with(faultVar+"=kill:"+at+":1").exits(-1, "", "checkpoint")
			p.sh("git add a.txt; git commit -qm next")
			p.published()
			equal(t, "litter", p.sh("git fsck >&2; find . ../state -name 'tmp*' -o -name '*.new' -o -path './*.lock'"), "")
			p.belay("check")
		})
	}
}

func TestRefNamesStayShort(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.exits(2, "name", "checkpoint", "--session", strings.Repeat("s", 200))
	equal(t, "the ref", *p.report("checkpoint", "-m", strings.Repeat("label ", 10)+"x").Ref, "refs/belay/checkpoints/manual/1")
}
