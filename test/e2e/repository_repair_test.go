//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/belay/belay"
)

// loosenObjects turns every pack into loose objects, as earlier versions published them.
const loosenObjects = `mkdir ../packs; mv .git/objects/pack/* ../packs; for pack in ../packs/*.pack; do git unpack-objects -q < $pack; done; rm -r ../packs
	empty_object() { path=.git/objects/$(git rev-parse "$1" | sed 's,..,&/,'); rm -f $path; : > $path; }
`

func TestRepairFixesRepositoryAfterPowerFailure(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ damage, problem, thenGit string }{
		"empty ref and objects": {
			`for object in $REF:a.txt $REF^{tree} $REF; do empty_object $object; done; : > .git/$REF`,
			"is empty or refers to a missing object", "git commit -qam work; git show HEAD:a.txt",
		},
		"packed ref": {`git pack-refs --all; empty_object $REF^3`, "is empty or fails its hash", "cat a.txt"},
		"blob and tree reused by a commit": {
			`git commit -qam work; empty_object HEAD:a.txt; empty_object HEAD^{tree}`, "is empty or fails its hash", "git show HEAD:a.txt",
		},
		"blob that only the store has": {
			`git commit -qam work; echo later > a.txt; git commit -qam later; empty_object HEAD^:a.txt`, "is empty or fails its hash", "git show HEAD^:a.txt",
		},
		"flipped content": {
			`git add a.txt; empty_object :a.txt; cat .git/objects/$(git rev-parse :b.txt | sed 's,..,&/,') > $path`, "fails its hash", "git show :a.txt",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			soundRef := p.published()
			p.sh("echo work > a.txt; echo new > new.txt")
			p.sh("REF=" + p.published() + "\n" + loosenObjects + c.damage)
			contains(t, "the report", p.exits(1, "", "check").stdout, c.problem, p.dir+"/.git")

			equal(t, "problems after the repair", len(jsonOf[belay.CheckReport](p, "check", "--repair").Problems), 0)
			p.expectNoDamage()
			equal(t, "the user's work", p.sh(c.thenGit), "work")
			p.sh("git log --all --oneline; git gc -q; git rev-parse --verify " + soundRef)
			p.published()
			p.expectNoDamage()
		})
	}
}

func TestRepairSalvagesTruncatedPack(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write("a.txt", "work\n")
	p.published()
	p.sh("git commit -qam work; pack=$(echo .git/objects/pack/*.pack); chmod u+w $pack; head -c 60 $pack > ../start; cat ../start > $pack")
	contains(t, "the report", p.exits(1, "", "check").stdout, "fails its checksum")
	p.belay("check", "--repair")
	p.expectNoDamage()
	equal(t, "the user's commit", p.sh("git show HEAD:a.txt"), "work")
}

func TestRepairReportsObjectWithNoCopy(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.published()
	p.sh(loosenObjects + "echo unseen > a.txt; git commit -qam unseen; echo later > a.txt; git commit -qam later; empty_object HEAD^:a.txt")
	contains(t, "the report", p.exits(1, "", "check", "--repair").stdout, "is lost, and a commit or the index needs it")
}

func TestDroppingRefsLeavesNoLooseObjects(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	for i := range 150 {
		p.write(fmt.Sprint("out/", i), fmt.Sprint(i))
	}
	const countLoose = "git count-objects | cut -d' ' -f1"
	before := p.sh(countLoose)
	p.published()
	equal(t, "loose objects after a checkpoint", p.sh(countLoose), before)
	p.sh(loosenObjects)
	all := p.sh("git cat-file --batch-all-objects --batch-check")
	p.belay("gc", "--refs")
	equal(t, "loose objects after their refs went", p.sh(countLoose), before)
	equal(t, "all objects", p.sh("git cat-file --batch-all-objects --batch-check"), all)
}

func TestStatusCountsGitUsage(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	getUsageKB := func() int64 { return jsonOf[struct{ Git belay.GitUsage }](p, "status").Git.Bytes / 100_000 * 100 }
	p.sh("head -c 500000 /dev/urandom > data.bin")
	p.published()
	equal(t, "usage in belay's packs", getUsageKB(), 500)
	p.sh("git gc -q")
	equal(t, "usage after git repacked", getUsageKB(), 500)
	contains(t, "the status", p.belay("status").stdout, "Checkpoints in git: ")
	p.belay("gc", "--refs")
	p.sh("git gc -q --prune=now")
	equal(t, "usage after git pruned", getUsageKB(), 0)
}

func TestGrowingFileAddsBoundedBytesToGit(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("head -c 8000000 /dev/urandom > server.out")
	var last result
	for turn := range 4 {
		p.sh(fmt.Sprintf("echo %d | tee -a server.out >> a.txt", turn))
		last = p.belay("checkpoint")
	}
	equal(t, "MB in .git", jsonOf[struct{ Git belay.GitUsage }](p, "status").Git.Bytes/1e6, 16)
	contains(t, "the output", last.stdout+last.stderr, "server.out", "size budget")
	equal(t, "the small file in the last ref", p.sh("git show refs/belay/checkpoints/manual/4:a.txt"), "a\n0\n1\n2\n3")
	expected := p.tree()
	p.sh("rm server.out")
	p.belay("restore", "4")
	p.expectTree(expected)
}
