//go:build unix

package gitrepo

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// commitBlobs publishes a commit of the contents under refs/belay/NAME.
func commitBlobs(t *testing.T, repo *Repo, name string, contents ...string) {
	t.Helper()
	writer := repo.NewWriter()
	var entries []TreeEntry
	for i, content := range contents {
		oid, err := writer.Write(NewObject("blob", []byte(content)))
		check(t, err)
		entries = append(entries, TreeEntry{fmt.Sprint(i), Blob{ModeFile, oid}})
	}
	tree, err := writer.Write(NewTree(entries))
	check(t, err)
	commit, err := writer.Write(NewCommit(tree, name, time.Now()))
	check(t, err)
	check(t, writer.Commit(Ref{"refs/belay/" + name, commit}))
}

func expectOutput(t *testing.T, repo *Repo, script, expected string) {
	t.Helper()
	if actual := sh(t, repo.RootDir, script); actual != expected {
		t.Errorf("%s: got %q, expected %q", script, actual, expected)
	}
}

func TestWriterOutputEqualsGitsIndex(t *testing.T) {
	for name, c := range map[string]struct{ initFlags, setup string }{
		"sha1": {}, "sha256": {initFlags: "--object-format=sha256"}, "shared": {setup: "git config core.sharedRepository group"},
	} {
		t.Run(name, func(t *testing.T) {
			repo := openRepo(t, c.initFlags, c.setup)
			commitBlobs(t, repo, "x/1", "", "small", strings.Repeat("stored", 20_000), strings.Repeat("compressed", 100_000))
			expectOutput(t, repo, "git fsck --strict --no-dangling 2>&1; git cat-file blob refs/belay/x/1:1", "small")
			expectOutput(t, repo, "git index-pack --no-rev-index -o .git/expected.idx .git/objects/pack/*.pack >/dev/null; cmp .git/expected.idx .git/objects/pack/*.idx", "")
			expectOutput(t, repo, "find .git -name '*.keep' -o -name 'tmp_*'", "")
		})
	}
}

func TestWriterReplacesEmptyLooseObject(t *testing.T) {
	repo := openRepo(t, "", `path=.git/objects/$(printf lost | git hash-object --stdin | sed 's,..,&/,'); mkdir -p ${path%/*}; : > $path`)
	commitBlobs(t, repo, "x/1", "lost")
	expectOutput(t, repo, "git fsck --no-dangling 2>&1; git cat-file blob refs/belay/x/1:0", "lost")
}

func TestPreparedPackSurvivesRepack(t *testing.T) {
	repo := openRepo(t, "", "")
	writer := repo.NewWriter()
	blob, err := writer.Write(NewObject("blob", []byte("prepared")))
	check(t, err)
	ref := Ref{"refs/belay/blob", blob}
	check(t, writer.Prepare(ref))
	sh(t, repo.RootDir, "git repack -adq; git gc -q --prune=now")
	check(t, writer.Commit(ref))
	expectOutput(t, repo, "git cat-file blob refs/belay/blob", "prepared")
}

func TestMergeBoundsPackCountAndKeepsEveryObject(t *testing.T) {
	repo := openRepo(t, "", "")
	commitBlobs(t, repo, "x/dropped", "reused by git")
	reused := sh(t, repo.RootDir, "git update-ref -d refs/belay/x/dropped; printf 'reused by git' | git hash-object -w --stdin")
	for turn := range 3 * maxOwnPacks {
		commitBlobs(t, repo, fmt.Sprint("x/", turn), fmt.Sprint("turn ", turn))
		if packs, _ := filepath.Glob(repo.getPackDir() + "/*.pack"); len(packs) > maxOwnPacks+1 {
			t.Fatalf("%d packs after %d turns", len(packs), turn+1)
		}
	}
	expectOutput(t, repo, "git gc -q; git fsck --no-dangling 2>&1; git cat-file blob "+reused, "reused by git")
}

func TestMergeLeavesPacksOfMultiPackIndex(t *testing.T) {
	repo := openRepo(t, "", "")
	for turn := range 2 * maxOwnPacks {
		commitBlobs(t, repo, fmt.Sprint("x/", turn), fmt.Sprint("turn ", turn))
		if turn == 3 {
			sh(t, repo.RootDir, "git multi-pack-index write")
		}
	}
	expectOutput(t, repo, "git multi-pack-index verify 2>&1; git fsck --no-dangling 2>&1", "")
}

func TestDroppedRefLeavesNoLooseObjectsAfterGC(t *testing.T) {
	repo := openRepo(t, "", "git gc -q")
	var contents []string
	for i := range 300 {
		contents = append(contents, fmt.Sprint("file ", i))
	}
	commitBlobs(t, repo, "x/1", contents...)
	commitBlobs(t, repo, "x/2", contents...)
	expectOutput(t, repo, "git cat-file --batch-all-objects --batch-check | wc -l | tr -d ' '", sh(t, repo.RootDir, "git count-objects -v | sed -n 's/in-pack: //p'"))
	expectOutput(t, repo, "git update-ref -d refs/belay/x/1; git update-ref -d refs/belay/x/2; git gc -q; git count-objects | cut -d' ' -f1", "0")
}

func TestTrimRefsDropsOldestUntilWithinLimit(t *testing.T) {
	repo := openRepo(t, "", "")
	for turn := range 8 {
		commitBlobs(t, repo, fmt.Sprint("x/", turn), strings.Repeat(fmt.Sprint(turn), 10_000))
	}
	refs, err := repo.Refs("refs/belay")
	check(t, err)
	_, err = repo.TrimRefs(refs, 25_000)
	check(t, err)
	expectOutput(t, repo, "git for-each-ref --format='%(refname)' refs/belay", "refs/belay/x/6\nrefs/belay/x/7")
}
