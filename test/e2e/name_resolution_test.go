//go:build unix

package e2e

import (
	"path/filepath"
	"testing"
)

func TestForgottenSessionNameDoesNotResolveToOtherWorkspace(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	p.belay("forget", "manual")
	p.sh("git init -q ../other")
	p.in(filepath.Join(p.base, "other")).exits(1, "nothing has been recorded", "log")
}

func TestSessionOfOtherWorktreeDoesNotResolveAsLocal(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("git worktree add -q ../linked")
	p.belay("checkpoint", "--session", "work")
	linked := p.in(filepath.Join(p.base, "linked"))
	linked.exits(3, p.dir, "checkpoint", "--session", "work")
	linked.exits(0, p.dir, "restore", "1", "--session", "work", "--dry-run")
}

func TestAmbiguousLabelAndSessionNameIsRejected(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint", "--session", "fix", "-m", "fix")
	p.belay("restore", "fix")
	p.belay("checkpoint", "--session", "fix")
	p.refusesUntouched("both the label of fix/1", "restore", "fix")
}

func TestDiffReportsPatternGivenAsPath(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.shellTurn("work", "touch new.go")
	p.exits(0, "not as a pattern", "diff", "--", "*.go")
}
