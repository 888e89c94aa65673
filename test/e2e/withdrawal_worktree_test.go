//go:build unix

package e2e

import "testing"

func TestCaptureDropsRefsOfDeletedWorktreeBranch(t *testing.T) {
	p := newRepo(t)
	p.belay("checkpoint")
	p.sh("git worktree add -q -b feature ../linked")
	linked := p.in(p.dir + "/../linked")
	linked.sh("echo private > notes && git add notes && git commit -qm notes")
	linked.belay("checkpoint")
	commit := linked.sh("git log -1 --format=format:%H")
	p.sh("git worktree remove --force ../linked && git branch -qD feature")
	p.belay("checkpoint")
	equal(t, "refs that reach the deleted commit", p.sh("git for-each-ref --contains "+commit), "")
}
