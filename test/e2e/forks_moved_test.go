//go:build unix

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/disk"
)

func TestForkMovedImmediatelyKeepsSession(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	p.belay("fork", "--name", "other", "--dir", "../fork")
	p.sh("mv ../fork ../moved; echo forked > ../moved/a.txt")
	moved := p.in(filepath.Join(p.base, "moved"))
	equal(t, "the fork is known", moved.try("log", "--session", "other").code == 0, disk.Identity(moved.dir) != "")
	p.belay("check")
}
