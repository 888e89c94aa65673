//go:build unix

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
)

// asNobody makes a belay process that was started by root give up its privileges.
const (
	asNobody = "E2E_AS_NOBODY"
	nobodyID = 65534
)

func init() {
	if os.Getenv(asNobody) != "" && os.Geteuid() == 0 {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(nobodyID), syscall.Setuid(nobodyID)); err != nil {
			panic(err)
		}
	}
}

// unprivileged returns the project with a belay that file permissions bind. What exists so far becomes its own.
func (p *project) unprivileged() *project {
	p.t.Helper()
	p.t.Cleanup(func() { p.in(p.base).sh("chmod -R u+rwx .") })
	if os.Geteuid() != 0 {
		return p
	}
	p.in(p.base).sh("chmod 755 ..; chown -hR 65534:65534 .")
	return p.with(asNobody + "=1")
}

// shellCommand returns a script like those of sh, not yet started, for a goroutine that may not end the test.
func (p *project) shellCommand(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, slices.Concat(p.env, identity)
	return cmd
}
