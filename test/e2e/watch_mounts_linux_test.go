//go:build integration

package e2e

import (
	"os"
	"testing"
)

// TestWatcherHandlesMountPoints needs unshare, and a kernel that lets a user have namespaces. Each script must print nothing.
func TestWatcherHandlesMountPoints(t *testing.T) {
	t.Parallel()
	const prelude = `set -e
		belay() { "$SELF" "$@"; }
		watched() { git init -q; top=$PWD; belay watch; for _ in 1 2 3; do sleep 0.05; belay checkpoint; done; } >/dev/null 2>&1
		unseen() { belay checkpoint >/dev/null 2>&1; BELAY_WATCH=0 belay diff --name-status; }
		trap 'belay -C "$top" watch --stop >/dev/null' EXIT
	`
	for name, script := range map[string]string{
		// Mounting again makes the kernel forget the names that it has looked up, as a want of memory does.
		// It is done in another namespace, whose table the watcher does not see.
		"an overlay's lower file with two links": `
			mkdir layers merged; mount -t tmpfs none layers; mkdir -p layers/lower/p layers/upper layers/work
			echo old > layers/lower/p/file; ln layers/lower/p/file layers/lower/link
			mount -t overlay none -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work merged
			cd merged/p; watched; unshare -m mount -o remount ..; echo new >> file; unseen`,
		"a mount comes and goes": `
			mkdir m; echo under > m/file; watched
			mount -t tmpfs none m; echo over > m/file; unseen; echo again > m/file; unseen; umount m; unseen`,
		"a mount point moves": `
			mkdir -p a/m; mount -t tmpfs none a/m; watched; mv a b; watched
			grep -s "sdev:$(printf %x "$(stat -c %Ld b/m)") " /proc/"$(belay --json watch | tr -dc 0-9)"/fdinfo/* || true`,
		"the workspace's drive is unmounted": `
			mkdir drive; mount -t tmpfs none drive; cd drive; git init -q; touch file; git add file
			watched; cd ..; umount drive`,
		"the user runs out of instances": `
			seq 400 | xargs touch; echo 0 > /proc/sys/user/max_inotify_instances; top=$PWD
			belay checkpoint >/dev/null 2>&1; echo new > 9; unseen; sleep 0.5; ls "$BELAY_HOME" | grep watchers || true`,
		"the user runs out of watches": `
			for d in 1 2 3 4; do mkdir $d; (cd $d; seq 20 | xargs touch); done
			echo 30 > /proc/sys/user/max_inotify_watches; watched; for d in 1 2 3 4; do echo new > $d/9; done; unseen`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			self, _ := os.Executable()
			p := newDirectory(t).with(asBelay+"=1", "BELAY_WATCH=", "SELF="+self, "SCRIPT="+prelude+script)
			equal(t, "what it printed", p.sh(`unshare -Urm sh -c "$SCRIPT"`), "")
		})
	}
}
