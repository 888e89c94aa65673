//go:build unix

package e2e

import "testing"

func TestForgetForkNeedsForceToDeleteALastCopy(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const commit = "$(git commit-tree -p HEAD -m mine HEAD^{tree})"
	for name, test := range map[string]struct{ script, expected string }{
		"a linked worktree's branch": {`git worktree add -q "$HOME/wt" -b side; cd "$HOME/wt"; git commit -q --allow-empty -m mine`, "commit "},
		"a detached linked worktree": {`git worktree add -q --detach "$HOME/wt"; cd "$HOME/wt"; git commit -q --allow-empty -m mine; rm -r "$HOME/wt"`, "commit "},
		"a worktree with no commit":  {`git worktree add -q --detach "$HOME/wt"`, "linked worktree"},
		"a branch":                   {"git branch side " + commit, "commit "},
		"a reflog":                   {"git branch side " + commit + "; git branch -f side HEAD", "commit "},
		"a tag":                      {"git tag v1 " + commit, "commit "},
		"an annotated tag":           {"git tag -m message v1", "tag object"},
		"a note":                     {"git notes add -m note", "commit "},
		"any other ref":              {"git update-ref refs/custom/one " + commit, "commit "},
		"a staged file":              {"echo mine > a.txt; git add a.txt; echo a > a.txt", "the staged version of a.txt"},
		"a repository among dependencies": {
			"git init -q node_modules/package; git -C node_modules/package commit -q --allow-empty -m mine", "in node_modules/package",
		},
		"a submodule that is not checked out": {
			`git init -q "$HOME/sub"; git -C "$HOME/sub" commit -q --allow-empty -m mine; mkdir .git/modules; mv "$HOME/sub/.git" .git/modules/sub`, "modules/sub",
		},
		"an origin that is gone": {`rm -rf "$HOME/../project/.git"`, "commit "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.belay("checkpoint")
			fork := p.forkedAs("f", "manual")
			fork.sh(test.script)
			contains(t, "the refusal", p.exits(3, test.expected, "forget", "f").stderr, "--force")
			equal(t, "a.txt in the fork", fork.read("a.txt"), "a\n")
			p.belay("forget", "f", "--force")
			equal(t, "a.txt after --force", fork.read("a.txt"), "<missing>")
		})
	}
}

func TestForgetForkDeletesCommitsThatExistElsewhere(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("git tag -m message v1; git branch old; echo staged > b.txt; git add b.txt; echo b > b.txt; git init -q --bare ../remote")
	p.belay("checkpoint")
	fork := p.forkedAs("f", "manual")
	fork.belay("checkpoint", "--session", "f")
	fork.sh(`for name in fetched pushed; do git branch $name $(git commit-tree -p HEAD -m $name HEAD^{tree}); done
		git remote add remote "$HOME/../remote"; git push -q remote pushed; echo new > new; git add new`)
	p.belay("pick", "f")
	p.sh("git fetch -q " + fork.dir + " fetched:fetched; git commit -q --amend -m amended")
	p.belay("forget", "f")
	equal(t, "a.txt in the fork", fork.read("a.txt"), "<missing>")
}

// loseEvent sends a prompt whose hook cannot write to the store.
func (a *hookedAgent) loseEvent(prompt string) {
	a.faults = []string{faultVar + "=full:store.commit:1"}
	contains(a.t, "the reply", a.prompt(prompt), "not recorded")
	a.faults = nil
}

func TestForgetDeletesEveryCopyInTheStateDirectory(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := newRepo(t)
	p.write(".belay.toml", "# SETTINGSSECRET\n")
	agent := hooked(p, "claude", "one")
	agent.prompt("PROMPTSECRET")
	agent.write("../scan.pdf", "%PDF-1.4 ATTACHMENTSECRET")
	agent.enqueue("--attach", "../scan.pdf", "read this")
	agent.stop()
	session := agent.session()
	agent.loseEvent("GAPSECRET")
	for _, secret := range []string{"SETTINGSSECRET", "PROMPTSECRET", "ATTACHMENTSECRET", "GAPSECRET"} {
		equal(t, "whether the state directory has "+secret, p.stateContains(secret), true)
	}
	p.in(p.base).sh("mv project moved")
	p = p.in(p.base + "/moved")
	p.belay("forget", session)
	equal(t, "files that hold a secret", p.in(p.base).sh("grep -rla SECRET state || true"), "")
}

func TestForgetPathDeletesTheCopyOfTheSettings(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write(".belay.toml", "# MADEUPSECRET\n")
	p.belay("checkpoint")
	p.forkedAs("f", "manual", "--dir", "../fork").belay("checkpoint")
	p.belay("forget", "--path", ".belay.toml")
	equal(t, "whether the secret is in the state directory", p.stateContains("MADEUPSECRET"), false)
}

func TestRetentionDeletesOldGaps(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	hooked(p, "claude", "old").loseEvent("OLDPROMPT")
	p.sh("touch -t 200101010000 ../state/gaps/*")
	hooked(p, "claude", "recent").loseEvent("RECENTPROMPT")
	p.belay("gc")
	equal(t, "whether the old prompt stays", p.stateContains("OLDPROMPT"), false)
	equal(t, "whether the recent prompt stays", p.stateContains("RECENTPROMPT"), true)
}
