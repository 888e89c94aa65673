//go:build integration

package e2e

import (
	"os"
	"testing"
)

// TestRewindOnANearlyFullDisk needs unshare, and a kernel that lets a user have namespaces.
func TestRewindOnANearlyFullDisk(t *testing.T) {
	t.Parallel()
	const script = `set -e
		mount -t tmpfs -o size=120m none .; cd "$PWD"; export BELAY_HOME=$PWD/state; mkdir work; cd work
		for i in 1 2 3 4; do head -c 3M /dev/zero > file$i; done
		"$SELF" exec -- sh -c 'head -c 20M /dev/zero > junk; for i in 1 2 3 4; do echo agent >> file$i; done'
		echo unsaved > mine
		head -c "$(($(df -k --output=avail . | tail -1) - 4096))K" /dev/zero > ../filler
		rm junk; head -c 20M /dev/zero >> ../filler
		"$SELF" rewind --dry-run >&2; "$SELF" rewind >&2
		cat file? | wc -c; cat mine`
	self, _ := os.Executable()
	p := newDirectory(t).with(asBelay+"=1", "SELF="+self, "SCRIPT="+script)
	equal(t, "the files after the rewind", p.sh(`unshare -Urm sh -c "$SCRIPT"`), "12582912\nunsaved")
}

// TestReplacedFileKeepsItsGroupOrLosesGroupAccess needs root and setpriv, to act as users that have no account.
func TestReplacedFileKeepsItsGroupOrLosesGroupAccess(t *testing.T) {
	t.Parallel()
	self, _ := os.Executable()
	p := newDirectory(t).with(asBelay + "=1")
	p.sh(`cp ` + self + ` ../belay; echo old | tee member outsider; chmod 755 ../..; chown -R 54321:54321 ..
		chgrp 54322 member; chgrp 54323 outsider; chmod 640 member outsider`)
	const asUser = "setpriv --reuid=54321 --regid=54321 --groups 54322 ../belay "
	p.sh(asUser + `exec -- sh -c 'echo new | tee member outsider'`)
	contains(t, "the output", p.sh(asUser+"rewind 2>&1"), "outsider now has mode 0600; could not keep group 54323")
	equal(t, "modes and groups", p.sh("stat -c '%a %g' member outsider"), "640 54322\n600 54321")
	p.expectContents("member", "old", "outsider", "old")
	p.sh(asUser + "undo")
	p.expectContents("member", "new", "outsider", "new")
}
