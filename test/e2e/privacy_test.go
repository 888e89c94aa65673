//go:build unix

package e2e

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay"
)

// generateCredential returns a made-up token in GitHub's format. It is assembled at run time, so that no scanner flags the source.
func generateCredential(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return "ghp" + "_" + base32.StdEncoding.EncodeToString(sum[:])[:36]
}

// withCredentials returns the project with two made-up credentials in $FIRST and $SECOND.
func (p *project) withCredentials() *project {
	return p.with("FIRST="+generateCredential("first"), "SECOND="+generateCredential("second"))
}

// takeCheckpointListingWithheld takes a checkpoint that must be published, and returns its ref and the withheld paths.
func (p *project) takeCheckpointListingWithheld() (ref, withheldPaths string) {
	p.t.Helper()
	checkpoint := jsonOf[struct {
		refReport
		Withheld []belay.PathNote
	}](p, "checkpoint")
	equal(p.t, "why there is no ref", checkpoint.NoRef, "")
	var paths []string
	for _, note := range checkpoint.Withheld {
		paths = append(paths, note.Path)
	}
	return checkpoint.Ref, strings.Join(paths, " ")
}

func (p *project) expectUnpublished(text string) {
	p.t.Helper()
	equal(p.t, "whether a ref holds "+text, strings.Contains(p.reachableText(), text), false)
}

// withGitLog returns the project with a git wrapper on its PATH, and a function that returns the commands since its last call.
func (p *project) withGitLog() (*project, func() []string) {
	p.t.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		p.t.Fatal(err)
	}
	p.write("../bin/git", fmt.Sprintf("#!/bin/sh\necho \"$*\" >> '%s/git.log'\nexec '%s' \"$@\"\n", p.base, git))
	p.sh("chmod +x ../bin/git; : > ../git.log")
	return p.with("PATH=" + p.base + "/bin:" + p.sh("echo $PATH")), func() []string {
		return strings.FieldsFunc(p.sh("cat ../git.log; : > ../git.log"), func(character rune) bool { return character == '\n' })
	}
}

func TestUncommittedCredentialsAreNotPublished(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, withheld string }{
		"untracked":         {`echo "KEY = '$FIRST'" > src/settings_local.py`, "src/settings_local.py"},
		"tracked":           {`echo $FIRST >> a.txt`, "a.txt"},
		"staged":            {`echo $FIRST >> a.txt; git add a.txt`, "a.txt"},
		"staged only":       {`echo $FIRST > new; git add new; rm new`, "new"},
		"intent to add":     {`echo $FIRST > new; git add -N new`, "new"},
		"force-added":       {`echo local > .git/info/exclude; echo $FIRST > local; git add -f local`, "local"},
		"converted CRLF":    {`git config core.autocrlf true; printf 'a\r\n%s\r\n' $FIRST > a.txt`, "a.txt"},
		"UTF-16":            {`echo $FIRST | sed 's/./&~/g' | tr '~' '\000' > keys.ps1`, "keys.ps1"},
		"backup names":      {`echo $FIRST > '#.env#'; echo x > '.env copy'`, "#.env# .env copy"},
		"owner-only":        {`echo PRIVATE > notes; echo PRIVATE >> a.txt; chmod 600 notes a.txt`, "a.txt notes"},
		"owner-only staged": {`echo PRIVATE > src/notes; git add src/notes; chmod 600 src/notes`, "src/notes"},
		"owner-only parent": {`mkdir -m 700 own; echo PRIVATE > own/notes; echo PRIVATE > src/c.txt; chmod 700 src`, "own src/c.txt"},
		"excluded staged":   {`echo PRIVATE > dump; git add dump; echo 'snapshots.exclude = ["dump"]' > .belay.toml`, "dump"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t).withCredentials()
			p.sh("mkdir -p .git/info; echo public > b.txt; echo public > u;" + c.script)
			files := p.tree()
			var ref, withheld string
			for range 2 { // The second checkpoint takes its results from the memo.
				ref, withheld = p.takeCheckpointListingWithheld()
				equal(t, "the withheld paths", withheld, c.withheld)
				p.sh("echo more >> u")
			}
			contains(t, "the output", p.belay("checkpoint").stdout, "Kept out of the ref: "+strings.Fields(c.withheld)[0])
			p.expectUnpublished("PRIVATE")
			published := strings.ReplaceAll(p.reachableText(), "\x00", "")
			equal(t, "whether a ref holds the credential", strings.Contains(published, generateCredential("first")), false)
			p.sh("git reset -q --hard; git clean -qfd; git stash apply -q --index " + ref + "; git fsck --strict")
			equal(t, "the other changes", p.sh("cat b.txt u | tr -d '\\r'"), "public\npublic\nmore")
			if name != "excluded staged" {
				p.belay("restore", "1")
				p.expectTree(files)
			}
		})
	}
}

func TestCommittedCredentialDoesNotWithholdOtherEdits(t *testing.T) {
	t.Parallel()
	p := newRepo(t).withCredentials()
	p.sh(`echo $FIRST | tee a.txt b.txt > src/c.txt; git commit -qam fixtures
		echo edit >> a.txt; echo staged >> b.txt; git mv src/c.txt moved; echo renamed >> moved; git add b.txt moved`)
	ref, withheld := p.takeCheckpointListingWithheld()
	equal(t, "the withheld paths", withheld, "")
	equal(t, "the edits", p.sh(fmt.Sprintf("git show %[1]s:a.txt %[1]s^2:b.txt %[1]s:moved | grep -v $FIRST", ref)), "edit\nstaged\nrenamed")

	p.sh("echo $SECOND >> a.txt")
	_, withheld = p.takeCheckpointListingWithheld()
	equal(t, "the withheld paths with a new credential", withheld, "a.txt")
	p.sh("git commit -qam second; echo edit >> a.txt")
	_, withheld = p.takeCheckpointListingWithheld()
	equal(t, "the withheld paths once that is committed", withheld, "")
	p.sh("git reset -q --soft HEAD~")
	_, withheld = p.takeCheckpointListingWithheld()
	equal(t, "the withheld paths once the commit is undone", withheld, "a.txt")
	p.expectUnpublished(generateCredential("second"))
}

func TestOwnerOnlyModeIsNotPrivateUnderUmask077(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.sh(`umask 077; git init -q; echo a > a.txt; git add .; git commit -qm first
		echo edit >> a.txt; mkdir new; echo u > new/u; echo PRIVATE > locked; chmod 400 locked`)
	ref, withheld := p.takeCheckpointListingWithheld()
	equal(t, "the withheld paths", withheld, "locked")
	equal(t, "the published files", p.sh(fmt.Sprintf("git show %[1]s:a.txt %[1]s^3:new/u", ref)), "a\nedit\nu")
}

func TestOrdinaryTurnStartsNoGitProcess(t *testing.T) {
	t.Parallel()
	p := newRepo(t).withCredentials()
	p.sh("echo $FIRST > a.txt; git commit -qam fixture; git checkout -qb other; git commit -q --allow-empty -m other")
	p.published()
	p.sh("git checkout -q main; echo $SECOND > local.py; echo staged > b.txt; git add b.txt")
	logged, readGitLog := p.withGitLog()
	var commands []string
	for range 50 { // Recently written configuration and refs are read again until their timestamps are reliable.
		p.sh("echo edit >> a.txt")
		logged.published()
		if commands = readGitLog(); len(commands) == 0 {
			return
		}
	}
	t.Errorf("every turn starts git: %q", commands)
}

func TestDiffHidesAPatchThatShowsACredential(t *testing.T) {
	t.Parallel()
	p := newRepo(t).withCredentials()
	p.sh("echo $FIRST | tee removed context > distant; seq -f line%g 10 >> distant")
	p.published()
	p.sh("echo $SECOND > added; echo edit > removed; echo edit >> context; echo shown >> distant")
	patch := p.belay("diff", "manual/1").stdout
	equal(t, "whether the patch shows a credential", strings.Contains(patch, "ghp"), false)
	contains(t, "the patch", patch, "added (ignored or secret", "removed (ignored or secret", "context (ignored or secret", "+shown")
	contains(t, "the revealed patch", p.belay("diff", "manual/1", "--reveal").stdout, generateCredential("second"))
}
