package transfer_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/belay/belay"
)

func TestPushOmitsUncommittedCredentials(t *testing.T) {
	// The tokens are made up, and assembled at run time so that no scanner flags the source.
	generateToken := func(seed string) string { return fmt.Sprintf("ghp%s%.18x\n", "_", sha256.Sum256([]byte(seed))) }
	committed := fileSet{"fixture": generateToken("committed"), "config.py": "debug\n", "a": "0"}
	edited := fileSet{"fixture": committed["fixture"] + "edit\n", "config.py": generateToken("tracked"), "local.py": generateToken("untracked"), "a": "0"}
	for _, opts := range []belay.TransferOptions{{}, {Secrets: true}} {
		laptop, fleet := newLaptop(t, committed), newFleet(t)
		laptop.recordTurn("fix", fileSet{"local.py": generateToken("replaced")})
		laptop.recordTurn("fix", edited)
		missing := listPaths(laptop.pushSession(fleet, "fix", opts).Missing)
		if !opts.Secrets && !slices.Equal(missing, []string{"config.py", "local.py"}) {
			t.Errorf("reported as missing: %q", missing)
		}
		for _, seed := range []string{"tracked", "untracked", "replaced"} {
			if isSent := fleet.hasObject(generateToken(seed)); isSent != opts.Secrets {
				t.Errorf("with %+v the %s credential was sent: %t", opts, seed, isSent)
			}
		}
		if !fleet.hasObject(edited["fixture"]) {
			t.Error("the edit of a file with a committed credential was not sent")
		}
		recorder, err := fleet.beginCall("fix", belay.Intent{Class: belay.ClassWorkspace})
		fleet.requireNoError(err)
		fleet.endTurn(recorder, belay.Outcome{})
		laptop.pullSession(fleet, "fix", belay.TransferOptions{})
		picked, err := laptop.openSession("fix").Pick(t.Context(), belay.MergeOptions{})
		laptop.requireNoError(err)
		if len(picked.Kept) > 0 {
			t.Errorf("an omitted file is reported as changed: %v", picked.Kept)
		}
		_, err = laptop.Restore(t.Context(), laptop.findPoint("fix"), belay.RestoreOptions{})
		laptop.requireNoError(err)
		laptop.requireFiles(laptop.Dir(), edited)
	}
}
