//go:build unix

package e2e

import (
	"testing"

	"github.com/belay/belay/internal/scripted"
)

// newRepoWithPushScript returns a repository whose scripts/sync.sh pushes to a bare repository beside it.
func newRepoWithPushScript(t *testing.T) *project {
	p := newRepo(t)
	p.write("scripts/sync.sh", "git push origin HEAD:refs/heads/\"$1\"\n")
	p.sh("git init -q --bare ../remote.git && git remote add origin ../remote.git && git add -A && git commit -qm script")
	return p
}

func TestRepeatInsideScriptIsHeld(t *testing.T) {
	t.Parallel()
	p := newRepoWithPushScript(t)
	server := p.useModel(plays(map[string][]scripted.Reply{
		"typed":    {bashOf("git push origin HEAD:refs/heads/first")},
		"scripted": {bashOf("cd scripts && sh sync.sh second")},
	}))
	p.belay("run", "-y", "--session", "s", "typed")
	p.belay("rewind")
	p.belay("run", "-c", "scripted")
	contains(t, "the held call's result", lastResult(server.last()), "Held")
	equal(t, "the remote's branches", p.sh("git -C ../remote.git for-each-ref --format='%(refname:short)'"), "first")
}

func TestHookedRepeatInsideScriptIsHeld(t *testing.T) {
	t.Parallel()
	a := hooked(newRepoWithPushScript(t), "claude", "one")
	a.turn("sh scripts/sync.sh first")
	resumeCommand := a.report("rewind").Resume
	resumed := hooked(a.project, "claude", resumeCommand[len(resumeCommand)-1])
	resumed.prompt("again")
	contains(t, "the hook's reply", resumed.before(shellCall("second", "git push")), `"ask"`)
}
