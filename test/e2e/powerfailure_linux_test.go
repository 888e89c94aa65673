//go:build integration

package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// loopDisk is an ext4 image that is mounted over a project's base directory. It needs root.
type loopDisk struct {
	// host runs commands outside the mount.
	host              *project
	mountDir, options string
}

// newLoopDisk copies the project, its home and its store into a template image.
func newLoopDisk(p *project, options string) *loopDisk {
	p.t.Helper()
	d := &loopDisk{host: p.in(p.t.TempDir()), mountDir: p.base, options: options}
	d.host.sh("mkfs.ext4 -q -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 -d " + p.base + " template.img 160M")
	p.t.Cleanup(func() { _ = unix.Unmount(d.mountDir, unix.MNT_DETACH) })
	return d
}

// reset mounts a new copy of the template.
func (d *loopDisk) reset() {
	d.host.t.Helper()
	d.host.sh(fmt.Sprintf(`! mountpoint -q %[1]s || umount %[1]s; rm -f live.img; cp --sparse=always template.img live.img
		mount -o loop,commit=600,%[2]s live.img %[1]s`, d.mountDir, d.options))
}

// cutPower mounts a copy of what has reached the device, which lacks all that was only in the page cache.
// With commitJournal, another program's fsync comes first: it makes every name durable, and no unsynced content.
func (d *loopDisk) cutPower(commitJournal bool) {
	t := d.host.t
	t.Helper()
	file := succeeds(os.Create(filepath.Join(d.mountDir, "unrelated")))(t)
	if commitJournal {
		succeeds(0, file.Sync())(t)
	}
	const shutdownRequest, withoutFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN keeps the image from changing during the copy.
	succeeds(0, unix.IoctlSetPointerInt(int(file.Fd()), shutdownRequest, withoutFlush))(t)
	_ = file.Close()
	d.host.sh(fmt.Sprintf("rm -f cut.img; cp --sparse=always live.img cut.img; umount %[1]s; mount -o loop cut.img %[1]s", d.mountDir))
}

// runWithDescendants runs cmd, and also waits for the git processes that outlive it.
func runWithDescendants(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	alive, inherited, err := os.Pipe()
	succeeds(0, err)(t)
	defer alive.Close()
	cmd.ExtraFiles = []*os.File{inherited}
	outcome := finish(t, cmd)
	_ = inherited.Close()
	succeeds(io.Copy(io.Discard, alive))(t)
	return outcome
}

// TestPowerFailureAtEveryWrite cuts the power at each failpoint, which lie between a command's durable writes, and after its end.
func TestPowerFailureAtEveryWrite(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	cases := slices.DeleteFunc(slices.Clone(crashCases), func(c crashCase) bool { return c.name == "undo" || c.name == "restore" })
	cases = append(cases, crashCase{name: "capture", line: "checkpoint --session s", prepare: func(p *project) {
		for turn := range 15 { // The next turn's pack starts a merge.
			p.write("new.txt", fmt.Sprint(turn))
			p.belay("checkpoint", "--session", "s")
		}
	}})
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			site := newCrashSite(t, c)
			expectedRefs := site.publishedPoints()
			site.reset()
			disk := newLoopDisk(site.project, "noauto_da_alloc") // ext4 would otherwise flush a file that replaces another.
			for index, finished := 1, false; !finished; index++ {
				for _, commitJournal := range []bool{false, true} {
					disk.reset()
					outcome := runWithDescendants(t, site.with(fmt.Sprintf("%s=kill::%d", faultVar, index)).command(site.args()...))
					disk.cutPower(commitJournal)
					what := fmt.Sprintf("cut at write %d, journal committed: %t", index, commitJournal)
					equal(t, what+": git fsck", site.sh("git fsck --no-dangling 2>&1 || echo failed"), "")
					finished = outcome.code != -1
					if finished {
						equal(t, what+": exit code", outcome.code, 0)
						equal(t, what+": refs", site.publishedPoints(), expectedRefs)
						equal(t, "more than three writes", index > 3, true)
						t.Log(what)
					}
					site.expectWhole(what, outcome)
					site.sh("for fork in ../state/forks/*/; do test ! -e $fork || git -C $fork fsck --no-dangling; done")
				}
			}
		})
	}
}

// Git does not sync a commit's loose objects, and a checkpoint's ref must not survive without them.
func TestPowerFailureKeepsCheckpointBase(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := newRepo(t)
	p.published()
	disk := newLoopDisk(p, "defaults")
	disk.reset()
	p.sh("echo committed > a.txt; git commit -qam second; echo staged > b.txt; git add b.txt")
	ref := p.published()
	disk.cutPower(false)
	equal(t, "the checkpoint's files", p.sh("git show "+ref+"^1:a.txt "+ref+"^2:b.txt"), "committed\nstaged")
	p.expectNoDamage()
}
