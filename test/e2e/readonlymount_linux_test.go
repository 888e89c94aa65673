//go:build integration

package e2e

import (
	"os"
	"strings"
	"testing"
)

// TestStoreOnReadOnlyMountIsReadable needs unshare, and a kernel that lets a user have namespaces.
func TestStoreOnReadOnlyMountIsReadable(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.recordHookedTurn()
	script := `test -s "$BELAY_HOME/belay.db-wal"; mount --bind "$BELAY_HOME" "$BELAY_HOME"; mount -o remount,bind,ro "$BELAY_HOME"
		"$SELF" ` + strings.Join(readingCommands, `; "$SELF" `) + `; "$SELF" checkpoint 2>&1 || true`
	p = p.with(asBelay+"=1", "SELF="+succeeds(os.Executable())(t), "SCRIPT="+script)
	contains(t, "the output with no writer", p.sh(`unshare -Urm sh -ec "$SCRIPT"`), "+changed", "read-only")
	writer := p.openDatabase()
	defer writer.Close()
	succeeds(writer.Exec(`UPDATE points SET label = CAST('from-writer' AS BLOB)`))(t)
	contains(t, "the output beside a writer", p.sh(`unshare -Urm sh -ec "$SCRIPT"`), "+changed", "from-writer")
}
