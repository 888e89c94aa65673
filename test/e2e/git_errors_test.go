//go:build unix

package e2e

import (
	"strings"
	"testing"
)

// gitFault is a state in which git cannot serve a repository.
type gitFault struct {
	script string
	// replacesPath makes the project's base directory, which has no git unless script adds one, belay's whole PATH.
	replacesPath    bool
	expectedMessage string
}

// dubiousOwnerScript installs a git that treats every repository as another user's, which needs no privileges.
const dubiousOwnerScript = `printf '#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec %s "$@"\n' "$(command -v git)" > ../git; chmod +x ../git; touch .git/config`

func listGitFaults() map[string]gitFault {
	return map[string]gitFault{
		"broken config":  {script: "echo '[junk' >> .git/config", expectedMessage: "bad config"},
		"corrupt index":  {script: "echo junk > .git/index", expectedMessage: "index"},
		"missing binary": {script: "touch .git/config", replacesPath: true, expectedMessage: "executable file not found"},
		"dubious owner":  {script: dubiousOwnerScript, replacesPath: true, expectedMessage: "git rev-parse"},
		"missing HEAD":   {script: "rm .git/HEAD", expectedMessage: "does not recognise"},
		"FIFO as HEAD":   {script: "rm .git/HEAD; mkfifo .git/HEAD", expectedMessage: "not a regular file"},
		"FIFO as config": {script: "rm .git/config; mkfifo .git/config", expectedMessage: "not a regular file"},
		"FIFO as index":  {script: "rm .git/index; mkfifo .git/index", expectedMessage: "not a regular file"},
	}
}

func (f gitFault) applyTo(p *project) *project {
	p.sh(f.script)
	if f.replacesPath {
		return p.with("PATH=" + p.base)
	}
	return p
}

func newRepoWithTrackedIgnoredFile(t *testing.T) *project {
	p := newRepo(t)
	p.sh("mkdir node_modules; echo node_modules > .gitignore; echo patched > node_modules/lib.js; git add -f .; git commit -qm vendor")
	return p
}

func TestGitErrorIsReportedAndTrackedIgnoredFilesAreCaptured(t *testing.T) {
	t.Parallel()
	for name, fault := range listGitFaults() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := fault.applyTo(newRepoWithTrackedIgnoredFile(t))
			contains(t, "stderr", p.belay("checkpoint").stderr, "git cannot read the repository", fault.expectedMessage)
			p.write("node_modules/lib.js", "overwritten")
			p.belay("restore", "1")
			equal(t, "the tracked ignored file", p.read("node_modules/lib.js"), "patched\n")
		})
	}
}

func TestPreviousSnapshotSubstitutesForUnreadableIndex(t *testing.T) {
	t.Parallel()
	p := newRepoWithTrackedIgnoredFile(t)
	p.belay("checkpoint")
	p.sh("echo junk > .git/index; echo '[junk' >> .git/config; echo second > node_modules/lib.js; echo x > node_modules/untracked.js")
	equal(t, "the number of paths left out", len(p.report("checkpoint").Skipped), 1)
	p.write("node_modules/lib.js", "overwritten")
	p.belay("restore", "2")
	equal(t, "the tracked ignored file", p.read("node_modules/lib.js"), "second\n")
}

func TestHeadGuardHoldsWhenGitFails(t *testing.T) {
	t.Parallel()
	for name, fault := range listGitFaults() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.belay("exec", "--", "sh", "-c", "echo agent > new.txt")
			p.sh("git checkout -q --orphan other; git commit -qm unrelated")
			p = fault.applyTo(p)
			p.exits(3, "descends from", "rewind")
			equal(t, "the file after the refusal", p.read("new.txt"), "agent\n")
			p.belay("rewind", "--force")
			equal(t, "the file after the forced rewind", p.read("new.txt"), "<missing>")
		})
	}
}

func TestForkSucceedsWhenGitFails(t *testing.T) {
	t.Parallel()
	faults := listGitFaults()
	faults["missing objects"] = gitFault{script: "rm -rf .git/objects/??"}
	faults["FIFO as exclude file"] = gitFault{script: "mkdir -p .git/info; rm -f .git/info/exclude; mkfifo .git/info/exclude"}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepoWithTrackedIgnoredFile(t)
			p.belay("checkpoint")
			equal(t, "the fork's file", fault.applyTo(p).forkedAs("copy", "1").read("node_modules/lib.js"), "patched\n")
		})
	}
}

func TestForkKeepsFilterKeysAndConfiguration(t *testing.T) {
	t.Parallel()
	const filter = `tr "$(cat "$(git rev-parse --git-dir)/crypt/keys/default")" n-za-m`
	for name, configure := range map[string]string{
		"repository config":   "cat ../filter.config >> .git/config",
		"conditional include": `git config --global "includeIf.gitdir:$PWD/.path" "$PWD/../filter.config"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.write("../filter.sh", "set -e; test -f \"$(git rev-parse --git-dir)/crypt/keys/default\"; "+filter)
			p.write("../filter.config", strings.ReplaceAll("[filter \"crypt\"]\nclean = sh BASE/filter.sh\nsmudge = sh BASE/filter.sh\nrequired = true\n", "BASE", p.base))
			p.sh(configure + `; mkdir -p .git/crypt/keys; printf a-z > .git/crypt/keys/default; chmod 600 .git/crypt/keys/default
				echo '*.enc filter=crypt' > .gitattributes; echo plain > data.enc; git add .; git commit -qm encrypted`)
			p.belay("checkpoint")
			fork := p.forkedAs("copy", "1")
			equal(t, "the fork's status", fork.sh("touch data.enc; git status --porcelain"), "")
			equal(t, "what the fork stages", fork.sh("echo other > data.enc; git add data.enc; git show :data.enc"), "bgure")
			contains(t, "the key's mode", fork.sh("ls -l .git/crypt/keys/default"), "-rw-------")
		})
	}
}
