//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// published takes a checkpoint that must get a ref, and returns that.
func (p *project) published() string {
	p.t.Helper()
	checkpoint := jsonOf[refReport](p, "checkpoint")
	equal(p.t, "why there is no ref", checkpoint.NoRef, "")
	return checkpoint.Ref
}

type refReport struct {
	Ref   string
	NoRef string `json:"no_ref"`
}

// unpublished takes a checkpoint that must say why it has no ref, and must restore all the same.
func (p *project) unpublished(why string) {
	p.t.Helper()
	p.write("probe", "saved")
	contains(p.t, "the output", p.belay("checkpoint", "-m", "unpublished").stdout, "no git ref", why)
	p.write("probe", "damaged")
	p.belay("restore", "unpublished")
	equal(p.t, "the restored file", p.read("probe"), "saved")
	p.belay("check")
}

// reachableText returns the content of every object that belay's refs reach.
func (p *project) reachableText() string {
	p.t.Helper()
	return p.sh("git rev-list --objects --no-object-names --glob=refs/belay | git cat-file --batch")
}

func TestPlainGitReadsACheckpoint(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ scenario, untracked string }{
		"clean":      {":", ""},
		"dirty":      {"echo staged > a.txt; git add a.txt; echo more >> a.txt; rm b.txt; echo u > src/u", "src/u"},
		"un-tracked": {"git rm -q --cached a.txt; echo mine > a.txt", "a.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh(c.scenario)
			files, status := p.tree(), p.sh("git status --porcelain")
			ref := p.published()
			equal(t, "the refs", p.sh("git for-each-ref --format='%(refname)' 'refs/belay/checkpoints/**'"), "refs/belay/checkpoints/manual/1")
			contains(t, "git show", p.sh("git show --stat "+ref), "belay checkpoint manual/1")
			equal(t, "the untracked files", p.sh("git ls-tree -r --name-only "+ref+"^3"), c.untracked)
			equal(t, "git diff", p.sh("echo later > src/c.txt; git diff --name-only "+ref), "src/c.txt")
			p.sh("git reset -q --hard; git clean -qfd; git stash apply --index " + ref + "; git fsck --strict")
			p.expectTree(files)
			equal(t, "git status", p.sh("git status --porcelain"), status)
			p.belay("check")
		})
	}
}

func TestRepositoryThatAppearsInMidSession(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.sh(sceneFiles)
	p.unpublished("not a git repository")
	files := p.tree()
	p.sh("git init -q")
	contains(t, "the output", p.belay("checkpoint").stdout, "no commit yet")
	p.sh("echo later > a.txt; git add .; git commit -qm first")
	equal(t, "the ref", p.published(), "refs/belay/checkpoints/manual/3")
	p.belay("restore", "1")
	p.expectTree(files)
	p.belay("check")
}

func TestCheckpointIsCompleteWhenGitIsUnusable(t *testing.T) {
	withoutWatcher(t) // It runs as another user.
	t.Parallel()
	for name, c := range map[string]struct{ scenario, why string }{
		"read-only":      {"chmod -R a-w .git", "permission denied"},
		"damaged index":  {"echo junk > .git/index", "index"},
		"damaged config": {"echo '[junk' >> .git/config", "bad config"},
		"bad encoding":   {"mkdir -p .git/info; echo '* working-tree-encoding=UTF-16' > .git/info/attributes", "BOM is required"},
		"lost commit":    {"rm -rf .git/objects/??", "bad object"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh(c.scenario)
			p.unprivileged().unpublished(c.why)
		})
	}
	t.Run("no git", func(t *testing.T) {
		t.Parallel()
		p := newRepo(t)
		p.with("PATH=" + p.base).unpublished("executable file not found")
	})
}

func TestNoHookRunsAndNoCheckpointWritesTheIndex(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	// A shared repository's refs and objects are written by git, as are files that it may convert.
	p.sh(`git config core.sharedRepository group; git update-index --split-index
		echo '* text' > .gitattributes; printf 'x\r\n' > a.txt; echo s > b.txt; git add b.txt; echo u > u
		printf '#!/bin/sh\necho $0 >> ../ran\n' > ../hook; chmod +x ../hook; mkdir -p .git/hooks
		git config core.fsmonitor "$PWD/../hook"; git config hook.My.own.command "$PWD/../hook"
		for event in reference-transaction post-index-change post-checkout pre-auto-gc; do
			cp ../hook .git/hooks/$event; git config --add hook.My.own.event $event
		done`)
	index := filepath.Join(p.dir, ".git", "index")
	before, _ := os.Stat(index)
	p.published()
	p.write(".gitignore", "u\n")
	p.published()
	p.belay("diff")
	after, _ := os.Stat(index)
	equal(t, "the index is the same file", os.SameFile(before, after) && before.ModTime().Equal(after.ModTime()), true)
	equal(t, "hooks that ran", p.read("../ran"), "<missing>")

	p.sh("git add -A; rm ../ran")
	p.belay("restore", "1")
	p.belay("gc", "--refs")
	equal(t, "hooks that ran", p.read("../ran"), "<missing>")
	p.belay("check")
}

func TestIgnoredAndSecretContentIsNotPublished(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`echo old > tracked.pem; echo old > staged.key; git add .; git commit -qm keys
		echo '*.log' > .gitignore; echo private/ > .git/info/exclude; mkdir -p private ~/.config/git; echo global > ~/.config/git/ignore
		for file in .env src/id_rsa tracked.pem x.log private/p global; do echo "HUSH $file" > $file; done
		echo STAGED 1 > staged.key; echo STAGED 2 > src/.env.local; git add staged.key src/.env.local; echo shown > .env.example`)
	files := p.tree()
	ref := p.published()
	equal(t, "an object holds a secret", strings.Contains(p.sh("git cat-file --batch-all-objects --batch"), "HUSH"), false)
	equal(t, "the ref holds a staged secret", strings.Contains(p.reachableText(), "STAGED"), false)
	equal(t, "the untracked files", p.sh("git ls-tree -r --name-only "+ref+"^3"), ".env.example\n.gitignore")
	p.sh("git reset -q --hard; git clean -qfdx")
	p.belay("restore", "1")
	p.expectTree(files)
	p.belay("check")
}

func TestRulesThatASparseCheckoutHidesStillHold(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`echo '*.log' > .gitignore; echo '*.txt text' > .gitattributes; git add .; git commit -qm rules
		git sparse-checkout set --no-cone /src/; test ! -e .gitignore; echo HUSH > src/x.log; printf 'new\r\n' > src/c.txt`)
	ref := p.published()
	equal(t, "the untracked files", p.sh("git ls-tree -r --name-only "+ref+"^3"), "")
	equal(t, "the converted file", p.sh("git show "+ref+":src/c.txt"), "new")
	p.belay("check")
}

func TestWithdrawalRemovesNewlyIgnoredFiles(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		"top rule":      "echo data/ > .gitignore",
		"nested rule":   "echo '*' > data/.gitignore",
		"info/exclude":  "echo /data > .git/info/exclude",
		"deleted":       "rm -r data; echo data/ > .gitignore",
		"now a link":    "mv data ..; ln -s ../data data; echo data > .gitignore",
		"now a file":    "rm -r data; touch data; echo data > .gitignore",
		"seen by a run": "echo data/ > .gitignore",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh("mkdir -p data/deep; echo HUSH > data/deep/dump; echo u > u")
			first := p.published()
			contains(t, "the first ref", p.reachableText(), "HUSH")
			if name == "seen by a run" {
				p.belay("exec", "--", "sh", "-c", change)
			} else {
				p.sh(change)
			}
			p.published()
			equal(t, "a ref holds the file", strings.Contains(p.reachableText(), "HUSH"), false)
			equal(t, "the first ref's untracked files", p.sh("git fsck --strict >&2; git ls-tree -r --name-only "+first+"^3"), "u")
			equal(t, "the first point", p.belay("show", "manual/1", "data/deep/dump").stdout, "HUSH\n")
			p.belay("check")
		})
	}
}

func TestWithdrawalRemovesNewlyIgnoredStagedFile(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.published()
	p.sh("echo HUSH 1 > src/dump; echo n > new; echo edit > a.txt; git add -A; echo HUSH 2 > src/dump")
	ref := p.published()
	p.sh(`git rm -qf --cached src/dump; printf 'dump\na.txt\n' > .git/info/exclude`)
	p.published()
	equal(t, "a ref holds the file", strings.Contains(p.reachableText(), "HUSH"), false)
	p.sh("git reset -q --hard; git stash apply --index " + ref + "; git fsck --strict")
	equal(t, "what the ref still holds", p.sh("git status --porcelain"), "M  a.txt\nA  new")
	p.belay("check")
}

func TestPublishingAndSnapshotsCanBeDisabled(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write(".belay.toml", "snapshots.publish = false\n")
	objects := p.sh("git count-objects")
	p.unpublished("switched off")
	equal(t, "the repository", p.sh("git count-objects; git for-each-ref refs/belay"), objects)
	p.write(".belay.toml", "snapshots.enabled = false\n")
	p.exits(3, "switched off", "checkpoint")
	p.belay("check")
}

func TestSixteenCheckpointsBesideCommits(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for name, sessions := range map[string]int{"one session": 1, "sixteen sessions": 16} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const processes, rounds = 16, 2 // The first round finds no store.
			p := newRepo(t)
			var checkpoints, commits sync.WaitGroup
			commits.Go(func() {
				loop := p.shellCommand(`n=0; until [ -e ../stop ]; do
					n=$((n+1)); echo $n > a.txt; mkdir d$n; echo $n > d$n/f; rm -rf d$((n-1)); git add -A; git commit -qm $n
				done`)
				if out, err := loop.CombinedOutput(); err != nil {
					t.Errorf("git beside belay: %v\n%s", err, out)
				}
			})
			for i := range processes {
				checkpoints.Go(func() {
					for range rounds {
						out, err := p.command("checkpoint", "--session", fmt.Sprint("s", i%sessions)).CombinedOutput()
						if err != nil || !strings.Contains(string(out), "refs/belay/") {
							t.Errorf("checkpoint: %v\n%s", err, out)
						}
					}
				})
			}
			checkpoints.Wait()
			p.write("../stop", "")
			commits.Wait()
			equal(t, "refs", len(strings.Fields(p.sh("git fsck --strict >&2; git for-each-ref --format=x refs/belay"))), processes*rounds)
			p.belay("check")
		})
	}
}

func TestPublishKeepsExistingRef(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write("only-here", "x")
	p.belay("checkpoint")
	p.sh("rm -r only-here ../state")
	p.exits(0, "refs/belay/earlier/manual/1-", "checkpoint")
	equal(t, "the earlier checkpoint", p.sh(`git show "$(git for-each-ref --format='%(refname)' refs/belay/earlier)^3:only-here"`), "x")
}

func TestPublishExcludesNewlyIgnoredPathsAndKeyDirectories(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("mkdir .ssh; touch .ssh/deploy private public")
	p.shellTurn("work", "echo private > .gitignore")
	equal(t, "the untracked files", p.sh("git ls-tree -r --name-only refs/belay/checkpoints/work/1^3"), "public")
}
