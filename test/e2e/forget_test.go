//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay"
)

func TestForgetSession(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	_, w := p.libraryWorkspace(belay.Options{})
	tool := startToolTurn(t, w, "s", belay.Intent{Class: belay.ClassExternal})
	p.write("big", noiseBytes(1, 1<<20))
	p.exits(3, "in use", "forget", "s")
	tool.end()
	p.sh("rm big")
	p.shellTurn("s2", "echo other > a.txt")
	p.belay("forget", "s")

	equal(t, "whether the space is back", len(p.databaseFiles()) < 1<<18, true)
	equal(t, "whether the conversation is stored", strings.Contains(p.databaseFiles(), "\x00reply"), false)
	equal(t, "whether the effect is stored", strings.Contains(p.databaseFiles(), "doneexternal"), true)
	equal(t, "refs", p.publishedPoints(), "s2/1")
	equal(t, "a new session of that name", p.report("checkpoint", "--session", "s").ID, "s/1")
	p.belay("rewind", "s2/1")
	p.expectContents("a.txt", "a")
	p.expectNoDamage()
}

func TestForgetFork(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	stays := func(fork *project) bool {
		_, err := os.Stat(fork.dir)
		return err == nil
	}
	picked, forced := p.forkedAs("picked", "manual"), p.forkedAs("forced", "manual")
	picked.write("new", "work")
	p.exits(3, "has not been picked (new)", "forget", "picked")
	p.belay("pick", "picked")
	p.belay("forget", "picked")
	equal(t, "whether a picked fork's directory stays", stays(picked), false)
	p.belay("undo")
	p.expectContents("new", "<missing>")

	forced.write("big", noiseBytes(1, 1<<20))
	forced.belay("restore", "forced")
	forced.write("new", "work")
	p.belay("forget", "forced", "--force")
	equal(t, "whether a forced one's stays", stays(forced), false)
	equal(t, "whether the space is back", len(p.databaseFiles()) < 1<<18, true)

	p.forkedAs("unknown", "manual").sh("git init -q nested")
	p.exits(3, "nested/.git", "forget", "unknown")

	committed, placed := p.forkedAs("committed", "manual"), p.forkedAs("placed", "manual", "--dir", "../placed")
	committed.sh("git commit -q --allow-empty -m mine")
	for name, fork := range map[string]*project{"committed": committed, "placed": placed} {
		contains(t, "the warning", p.belay("forget", name).stderr, "directory stays")
		equal(t, "whether the directory stays of "+name, stays(fork), true)
	}
	p.expectNoDamage()
}

func TestForgetReportsDataRetainedByReader(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.write("key", "precious")
	p.belay("checkpoint")
	db := succeeds(sql.Open("sqlite3", filepath.Join(p.base, "state", "belay.db")))(t)
	defer db.Close()
	reading := succeeds(db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))(t)
	succeeds(reading.Exec(`SELECT * FROM objects`))(t)
	contains(t, "the warning", p.belay("forget", "--path", "key").stderr, "still in its files")
	succeeds(0, reading.Rollback())(t)
	p.belay("gc")
	equal(t, "whether it is stored", strings.Contains(p.databaseFiles(), "precious"), false)
}

func TestForgetOriginKeepsForks(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	_, w := p.libraryWorkspace(belay.Options{})
	startToolTurn(t, w, "s", belay.Intent{}).end()
	p.forkedAs("child", "s")
	p.shellTurn("child", "echo child > a.txt")
	p.forkedAs("grandchild", "child").write("b.txt", "grandchild")
	p.belay("forget", "s")
	p.belay("pick", "child")
	p.belay("forget", "child")
	p.belay("pick", "grandchild")
	p.expectContents("a.txt", "child", "b.txt", "grandchild")
	equal(t, "messages", len(succeeds(w.Conversation(t.Context(), succeeds(w.Point(t.Context(), "grandchild"))(t)))(t)), 3)
	p.expectNoDamage()
}

func TestForgetPathLeavesNoByte(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	var secrets []string
	// The secrets cannot be compressed, so their bytes would show. They have many sizes, and share pages with what stays.
	writeSecrets := func(in *project) {
		for i, size := range []int{40, 100, 300, 700, 1500, 3000, 9000, 300 << 10} {
			secrets = append(secrets, noiseBytes(len(secrets), size))
			in.write(fmt.Sprint("private/", i), secrets[len(secrets)-1])
			in.write(fmt.Sprint("public/", i), noiseBytes(1000+len(secrets), min(size, 2000)))
		}
	}
	for range 4 {
		writeSecrets(p)
		p.belay("checkpoint")
	}
	p.sh("git add private/0")
	writeSecrets(p)
	p.belay("checkpoint")
	p.belay("rewind", "2")
	writeSecrets(p.forkedAs("f", "manual", "--dir", "../fork"))
	p.belay("pick", "f")
	stored := func() (count int) {
		files := p.sh("cat ../state/belay.db*; find ../state/cache -type f -exec cat {} +")
		for _, secret := range secrets {
			if strings.Contains(files, secret[:16]) || strings.Contains(files, secret[len(secret)-16:]) {
				count++
			}
		}
		return count
	}
	equal(t, "secrets stored at first", stored(), len(secrets))

	p.exits(2, "inside the workspace", "forget", "--path", ".")
	p.belay("forget", "--path", "private")
	equal(t, "secrets stored", stored(), 0)
	equal(t, "secrets published", p.sh("git rev-list --objects --glob=refs/belay | grep private || true"), "")
	present := p.read("private/1")
	equal(t, "skipped", p.report("restore", "manual/1").Skipped[0].Path, "private")
	equal(t, "the file after a restore", p.read("private/1"), present)
	equal(t, "another file", p.read("public/0"), noiseBytes(1001, 40))
	p.expectNoDamage()
}
