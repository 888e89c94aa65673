//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func (p *project) listPublishedRefs() string {
	p.t.Helper()
	return p.sh("git for-each-ref --format='%(refname:lstrip=3)' refs/belay | xargs")
}

// publishLikeReleasedBuild points ref at a stash of all uncommitted files, without any rule for secrets.
func (p *project) publishLikeReleasedBuild(ref string) {
	p.t.Helper()
	p.sh("git stash -qu; git update-ref " + ref + " stash; git stash pop -q --index")
}

func TestWithdrawalRemovesNewlyPrivateContent(t *testing.T) {
	t.Parallel()
	const defineFilter = "git config filter.crypt.clean 'tr A-Z N-ZA-M'; git config filter.crypt.smudge 'tr A-Z N-ZA-M'"
	for name, c := range map[string]struct{ before, change string }{
		"filter":                 {":", defineFilter + "; echo '* filter=crypt' > src/.gitattributes"},
		"filter on staged files": {"git add src", defineFilter + "; echo '* filter=crypt' > src/.gitattributes"},
		"filter attribute later": {defineFilter, "echo '* filter=crypt' > src/.gitattributes"},
		"filter driver later":    {"echo '* filter=crypt' > src/.gitattributes", defineFilter},
		"exclusion":              {":", `echo 'snapshots.exclude = ["/src"]' > .belay.toml`},
		"file mode":              {":", "chmod 600 src/*"},
		"directory mode":         {":", "chmod 700 src"},
		"untracked and ignored":  {"echo src > .git/info/exclude; git add -f src/dump", "git rm -qrf --cached src"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh("mkdir -p .git/info; echo PRIVATE | tee src/dump > src/c.txt; echo public > a.txt; echo public > u;" + c.before)
			first := p.published()
			p.published()
			contains(t, "the first refs", p.reachableText(), "PRIVATE")
			p.sh(c.change)
			for range 2 {
				p.published()
				p.expectUnpublished("PRIVATE")
			}
			equal(t, "the refs", p.listPublishedRefs(), "manual/1 manual/2 manual/3 manual/4")
			equal(t, "the other files", p.sh(fmt.Sprintf("git fsck --strict >&2; git show %[1]s:a.txt %[1]s^3:u %[1]s:src/c.txt", first)), "public\npublic\nc")
			equal(t, "the first point", p.belay("show", "manual/1", "src/dump").stdout, "PRIVATE\n")
			equal(t, "whether files were rescued", strings.Contains(p.belay("sessions").stdout, "withdrawn"), false)
		})
	}
}

func TestFilteredContentIsNotWithdrawn(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`git config filter.crypt.clean 'tr A-Z N-ZA-M'; echo '*.dump filter=crypt' > .gitattributes
		echo ABC > changed.dump; echo 123 > unchanged.dump; echo DEF > staged.dump; git add staged.dump; echo GHI > staged.dump`)
	first := p.published()
	p.write(".gitignore", "unrelated\n")
	for _, ref := range []string{first, p.published(), p.published()} {
		equal(t, "the filtered files", p.sh(fmt.Sprintf("git show %[1]s^3:changed.dump %[1]s^3:unchanged.dump %[1]s^2:staged.dump", ref)), "NOP\n123\nQRS")
	}
}

func TestRefsOfTheReleasedBuildAreCheckedOnce(t *testing.T) {
	t.Parallel()
	p := newRepo(t).withCredentials()
	p.sh(`echo $FIRST > b.txt; git commit -qam fixture; echo public >> b.txt; echo staged > a.txt; git add a.txt
		echo $SECOND | tee -a a.txt > settings.py; echo PRIVATE | tee notes > '.env copy'; chmod 600 notes`)
	ref := p.published()
	p.publishLikeReleasedBuild(ref)
	p.sh("git reset -q --hard; git clean -qfd; rm ../state/cache/*/withdrawal")
	p.published()
	p.expectUnpublished(generateCredential("second"))
	p.expectUnpublished("PRIVATE")
	p.sh("git stash apply -q --index " + ref + "; git fsck --strict")
	equal(t, "what the ref still holds", p.sh("git status --porcelain; cat a.txt"), "M  a.txt\n M b.txt\nstaged")
}

func TestFilesThatOnlyARefHoldsAreStoredBeforeWithdrawal(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("echo public > u; mkdir data; echo PRIVATE 1 > data/dump")
	p.published()
	p.write("data/dump", "PRIVATE 2\n")
	p.published()
	p.sh(`rm -r data ../state; echo 'snapshots.exclude = ["data"]' > .belay.toml`)
	contains(t, "the warnings", p.belay("checkpoint").stderr, "refs/belay/earlier/manual/1-", "session withdrawn")
	p.expectUnpublished("PRIVATE")
	equal(t, "the earlier ref's other file", p.sh(`git show "$(git for-each-ref --format='%(refname)' refs/belay/earlier)^3:u"`), "public")
	p.sh("rm .belay.toml")
	p.belay("gc")
	equal(t, "the earlier ref's file", p.belay("show", "withdrawn/2", "data/dump").stdout, "PRIVATE 1\n")
	p.belay("restore", "withdrawn/1", "--", "data")
	equal(t, "the restored file", p.read("data/dump"), "PRIVATE 2\n")
	contains(t, "the default session's log", p.belay("log").stdout, "Session manual")
	p.belay("check")
}

func TestRefWithUnreachableBaseIsDropped(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const keptRefs, droppedRefs = "manual/1 manual/2 manual/3 manual/4", "manual/1 manual/3 manual/4"
	for name, c := range map[string]struct{ first, second, expectedRefs string }{
		"amend":           {"git rm -q dump; git commit -q --amend --allow-empty -m fixed", ":", droppedRefs},
		"reset":           {"git reset -q --hard HEAD~", ":", droppedRefs},
		"rebase":          {"git commit -q --allow-empty -m next; git rebase -q --onto main HEAD~", ":", droppedRefs},
		"pruned old HEAD": {"git reset -q --hard main; git reflog expire --expire=now --all; git gc -q --prune=now", ":", droppedRefs},
		"deleted branch":  {"git checkout -q main", "git branch -qD topic/one", droppedRefs},
		"deleted packed":  {"git checkout -q main; git pack-refs --all", "git branch -qD topic/one", droppedRefs},
		"other branch":    {"git checkout -q main", ":", keptRefs},
		"tag":             {"git tag kept; git checkout -q main", "git branch -qD topic/one", keptRefs},
		"other worktree":  {"git checkout -q main; git worktree add -q --detach ../linked topic/one", "git branch -qD topic/one", keptRefs},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.published()
			p.sh("git checkout -qb topic/one; echo PRIVATE > dump; git add .; git commit -qm oops; echo untracked > u")
			p.published()
			p.sh("rm u;" + c.first)
			time.Sleep(30 * time.Millisecond) // The refs' timestamps become reliable, so only their change triggers the next check.
			p.published()
			p.sh(c.second)
			p.published()
			equal(t, "the refs", p.listPublishedRefs(), c.expectedRefs)
			equal(t, "whether a ref holds the commit", strings.Contains(p.reachableText(), "PRIVATE"), c.expectedRefs == keptRefs)
			equal(t, "the point's file", p.belay("show", "manual/2", "u").stdout, "untracked\n")
		})
	}
}

func TestGCDropsAForeignRefWithUnreachableBaseAfterStoringItsFiles(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.published()
	p.sh("echo committed > dump; git add .; git commit -qm oops; echo staged > a.txt; git add a.txt; echo work > a.txt; echo untracked > u")
	p.publishLikeReleasedBuild("refs/belay/earlier/lost/1-0123456789")
	p.sh("git reset -q --hard HEAD~; rm u")
	p.belay("gc")
	equal(t, "the refs", p.listPublishedRefs(), "manual/1")
	for _, file := range [][3]string{{"1", "a.txt", "staged"}, {"2", "a.txt", "work"}, {"2", "dump", "committed"}, {"3", "u", "untracked"}} {
		equal(t, file[1], p.belay("show", "withdrawn/"+file[0], file[1]).stdout, file[2]+"\n")
	}
}

func TestDamagedRefDoesNotStopWithdrawal(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("echo PRIVATE > dump")
	p.published()
	p.sh(`echo other > other`)
	p.publishLikeReleasedBuild("refs/belay/checkpoints/damaged/1")
	p.sh(`tree=$(git rev-parse refs/belay/checkpoints/damaged/1^3^{tree} | sed 's|..|&/|'); rm -f .git/objects/$tree; echo dump > .gitignore`)
	p.published()
	equal(t, "the sound ref's untracked files", p.sh("git ls-tree refs/belay/checkpoints/manual/1^3"), "")
}

func TestForgetPathRewritesEveryRefWithAConstantNumberOfProcesses(t *testing.T) {
	t.Parallel()
	countProcesses := func(refCount int) int {
		p := newRepo(t)
		for index := range refCount {
			p.sh(fmt.Sprintf("echo PRIVATE %[1]d | tee src/dump > src/c.txt; echo %[1]d > a.txt", index))
			p.published()
		}
		p.publishLikeReleasedBuild("refs/belay/earlier/lost/1-0123456789")
		logged, readGitLog := p.withGitLog()
		logged.belay("forget", "--path", "src")
		p.expectUnpublished("PRIVATE")
		equal(t, "the number of refs", len(strings.Fields(p.listPublishedRefs())), refCount+1)
		equal(t, "whether files were rescued", strings.Contains(p.belay("sessions").stdout, "withdrawn"), false)
		return len(readGitLog())
	}
	const configurationProcesses = 6 // Git's configuration is read again while its timestamp is too recent to trust.
	if few, many := countProcesses(2), countProcesses(14); many > few+configurationProcesses {
		t.Errorf("forget --path started %d git processes for 14 refs and %d for 2", many, few)
	}
}

func TestRefsAreRewrittenWithoutTheWorkspaceLock(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{"forget": {"forget", "--path", "dump"}, "checkpoint": {"checkpoint"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh("echo PRIVATE > dump")
			p.published()
			p.write(".gitignore", "dump\n")
			// The wrapper pauses the git process that reads the refs' objects, until the test has tried the lock.
			paused, _ := p.withGitLog()
			p.sh(`mkfifo ../paused ../resume
				sed 's|^exec|case "$*" in *"cat-file --batch") echo > ../paused; cat ../resume > /dev/null;; esac; exec|' ../bin/git > ../git
				cat ../git > ../bin/git`)
			command := paused.command(args...)
			succeeds(0, command.Start())(t)
			lock := flock.New(p.sh("cat ../paused > /dev/null; ls $BELAY_HOME/locks/workspace-*"))
			equal(t, "whether the workspace lock is free", succeeds(lock.TryLock())(t), true)
			succeeds(0, lock.Unlock())(t)
			p.sh("echo > ../resume")
			succeeds(0, command.Wait())(t)
			p.expectUnpublished("PRIVATE")
		})
	}
}
