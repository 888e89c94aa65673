//go:build unix

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay/belay"
)

// corruptObjects overwrites every uncompressed object that contains text: a small file, or a tree with such a name in it.
func (p *project) corruptObjects(text string) {
	p.t.Helper()
	p.alterObjects(`UPDATE objects SET data = x'00ff'`, text)
}

func (p *project) alterObjects(statement, text string) {
	p.t.Helper()
	db := p.openDatabase()
	defer db.Close()
	result := succeeds(db.Exec(statement+` WHERE instr(data, CAST(? AS BLOB))`, text))(p.t)
	if succeeds(result.RowsAffected())(p.t) == 0 {
		p.t.Fatalf("no object contains %q", text)
	}
}

func (p *project) countObjects(text string) (objectCount int) {
	p.t.Helper()
	db := p.openDatabase()
	defer db.Close()
	if err := db.QueryRow(`SELECT count(*) FROM objects WHERE instr(data, CAST(? AS BLOB))`, text).Scan(&objectCount); err != nil {
		p.t.Fatal(err)
	}
	return objectCount
}

// deleteCaches removes the second source of trees.
func (p *project) deleteCaches() { p.in(p.base).sh("rm -rf state/cache") }

// stateContains reports whether any file in the state directory contains text.
func (p *project) stateContains(text string) bool {
	return p.in(p.base).sh("grep -rlaF "+text+" state || true") != ""
}

func (p *project) runCheck(expectedCode int, flags ...string) (report belay.CheckReport) {
	p.t.Helper()
	output := p.exits(expectedCode, "", append([]string{"check", "--json"}, flags...)...)
	if err := json.Unmarshal([]byte(output.stdout), &report); err != nil {
		p.t.Fatal(err, output)
	}
	return report
}

// newSibling returns another workspace that uses the same store.
func (p *project) newSibling() *project {
	p.in(p.base).sh("mkdir sibling")
	return p.in(p.base + "/sibling")
}

func TestRepairRewritesObjectsFromIntactCopies(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for name, damage := range map[string]func(p *project){
		"corrupt file":    func(p *project) { p.corruptObjects("untracked-content") },
		"missing file":    func(p *project) { p.alterObjects(`DELETE FROM objects`, "untracked-content") },
		"corrupt tree":    func(p *project) { p.corruptObjects("leaf-name"); p.deleteCaches() },
		"superseded tree": func(p *project) { p.write("dir/new", "new"); p.belay("checkpoint"); p.corruptObjects("leaf-name") },
		"staged content":  func(p *project) { p.corruptObjects("staged-content") },
		"every object":    func(p *project) { p.alterStore(`DELETE FROM objects`); p.deleteCaches() },
		"chunk of a file that has grown": func(p *project) {
			p.sh("echo more >> large")
			p.corruptObjects("chunk-marker")
		},
		"file that only a commit has": func(p *project) {
			p.sh("rm committed")
			p.corruptObjects("committed-content")
		},
		"file that only a fork has": func(p *project) {
			p.forkedAs("f", "manual/1")
			p.sh("rm -r dir")
			p.corruptObjects("untracked-content")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh("echo committed-content > committed; git add .; git commit -qm second; echo staged-content > a.txt; git add .; echo later > a.txt")
			p.write("dir/leaf-name", "untracked-content")
			p.write("large", "chunk-marker"+noiseBytes(1, 1<<20))
			p.belay("checkpoint")
			expected := p.tree()
			damage(p)
			equal(t, "repairs by a plain check", len(p.runCheck(1).Repaired), 0)
			report := p.runCheck(0, "--repair")
			equal(t, "whether a repair is reported", len(report.Repaired) > 0, true)
			equalLists(t, "problems after the repair", p.runCheck(0).Problems)
			p.deleteCaches()
			p.sh("rm -rf ./*")
			p.belay("restore", "manual/1")
			p.expectTree(expected)
		})
	}
}

func TestCheckNamesThePathAndPointsOfDamage(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.write("dir/lost", "lost-content")
	p.belay("checkpoint", "--session", "first")
	p.belay("checkpoint", "--session", "second")
	p.sh("rm dir/lost")
	p.belay("checkpoint", "--session", "third")
	p.corruptObjects("lost-content")
	report := p.runCheck(1, "--repair")
	equalLists(t, "repairs", report.Repaired)
	equal(t, "the number of problems", len(report.Problems), 1)
	contains(t, "the problem", report.Problems[0], "dir/lost in "+p.dir, "first/1, second/1")
	equal(t, "the path", report.Damaged[0].Path, "dir/lost")
	equalLists(t, "the sessions", report.Damaged[0].Sessions, "first", "second")
}

func TestCaptureRewritesADamagedObjectThatItReads(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.write("file", "shared-content")
	p.belay("checkpoint")
	p.corruptObjects("shared-content")
	sibling := p.newSibling()
	sibling.write("copy", "shared-content")
	sibling.belay("checkpoint")
	equal(t, "the copy", sibling.belay("show", "1", "copy").stdout, "shared-content")
}

func TestDamagedTreeDoesNotStopTheNextCheckpoint(t *testing.T) {
	withoutWatcher(t) // It would still have the sound tree in memory.
	t.Parallel()
	for _, name := range []string{"root-name", "leaf-name"} {
		for _, cached := range []bool{true, false} {
			p := newRepo(t)
			p.sh("echo 1 > root-name; echo 1 > src/leaf-name")
			p.belay("checkpoint")
			if p.corruptObjects(name); !cached {
				p.deleteCaches()
			}
			p.sh("echo 2 > root-name; echo 2 > src/leaf-name")
			p.belay("status")
			p.belay("checkpoint")
			p.belay("log")
			expected := p.tree()
			p.sh("rm -r root-name src")
			p.belay("restore", "2")
			p.expectTree(expected)
			if cached {
				p.belay("check")
			}
		}
	}
}

func TestDiffAndForkSkipOnlyWhatIsDamaged(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("echo lost-content > a.txt; echo 1 > src/leaf-name; echo sound-content > z.txt")
	p.belay("checkpoint")
	p.sh("echo 2 | tee a.txt src/leaf-name z.txt")
	p.corruptObjects("lost-content")
	p.corruptObjects("leaf-name")
	p.deleteCaches()
	patch := p.belay("diff")
	contains(t, "the patch", patch.stdout, "-sound-content", "# modified a.txt (its stored copy is damaged")
	contains(t, "the warnings", patch.stderr, "a.txt cannot be compared", "src differs too")
	contains(t, "the statistics", p.belay("diff", "--stat").stdout, "z.txt")
	contains(t, "the warnings of status", p.belay("status").stderr, "the changes to src")
	equal(t, "z.txt at the point", p.belay("show", "1", "z.txt").stdout, "sound-content\n")
	output := p.belay("fork", "1", "--name", "f", "--dir", p.base+"/fork")
	contains(t, "the output of fork", output.stdout+output.stderr, "a.txt", "src", "damaged")
	fork := p.in(p.base + "/fork")
	equal(t, "z.txt in the fork", fork.read("z.txt"), "sound-content\n")
	equal(t, "a.txt in the fork", fork.read("a.txt"), "<missing>")
}

func TestGCKeepsObjectsReachableFromDamagedTree(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.write("dir/leaf-name", "hidden-content")
	p.belay("checkpoint", "-m", "kept")
	p.sh("rm -r dir")
	sibling := p.newSibling()
	sibling.write("old", "expired-content")
	sibling.belay("checkpoint")
	p.alterStore(`CREATE TABLE backup AS SELECT * FROM objects; DELETE FROM works`)
	p.corruptObjects("leaf-name")
	p.deleteCaches()
	p.letDaysPass(60)
	contains(t, "the warnings", p.belay("gc").stderr, "dir in "+p.dir+", at manual/1")
	equal(t, "expired objects of the other workspace", p.countObjects("expired-content"), 0)
	p.alterStore(`UPDATE objects SET data = (SELECT data FROM backup WHERE backup.hash = objects.hash) WHERE data = x'00ff'`)
	equal(t, "the file below the tree", p.belay("show", "kept", "dir/leaf-name").stdout, "hidden-content")
}

func TestGCToleratesDamagedChangeList(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.shellTurn("s", "echo 1 > a")
	p.shellTurn("s", "echo 2 > a")
	p.belay("restore", "1")
	p.alterStore(`UPDATE works SET changes = x'09'; UPDATE operations SET plan = x'09'`)
	p.belay("gc")
	contains(t, "the problems", strings.Join(p.runCheck(1).Problems, "\n"), "of works", "of operations")
}

func TestForgetPathErasesASecretDespiteDamage(t *testing.T) {
	t.Parallel()
	for name, treeName := range map[string]string{
		"in another workspace": "sibling-name", "beside the secret": "other-name", "above the secret": "secret-name", "at the root": "root-name",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newDirectory(t)
			sibling := p.newSibling()
			sibling.write("sibling-name", "sibling-content")
			sibling.belay("checkpoint")
			p.sh("mkdir dir other; echo MADEUPSECRET > dir/secret-name; echo other-content > other/other-name; echo 1 > root-name")
			p.belay("checkpoint")
			p.alterObjects(`UPDATE objects SET data = CAST(data || x'ff' AS BLOB)`, treeName)
			p.deleteCaches()
			p.belay("forget", "--path", "dir/secret-name")
			p.try("check", "--repair")
			equal(t, "whether the secret is in the store", p.stateContains("MADEUPSECRET"), false)
			equal(t, "objects of the other workspace", p.countObjects("sibling-content"), 1)
			if treeName != "root-name" {
				equal(t, "the other file", p.belay("show", "1", "other/other-name").stdout, "other-content\n")
			}
			p.belay("checkpoint")
		})
	}
}

func TestForgetPathToleratesDamagedChangeList(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.write("../source", "MADEUPSECRET")
	p.shellTurn("s", "cp ../source key")
	p.alterStore(`UPDATE works SET changes = x'09'`)
	p.belay("forget", "--path", "key")
	equal(t, "whether the secret is in the store", p.stateContains("MADEUPSECRET"), false)
	p.belay("check")
}

func TestHooksContinueAfterLossOfLastRootTree(t *testing.T) {
	withoutWatcher(t) // It would still have the sound tree in memory.
	t.Parallel()
	p := newRepo(t)
	p.write("root-name", "1")
	agent := hooked(p, "claude", "one")
	agent.prompt("first")
	call := shellCall("1", "echo 2 > a.txt")
	agent.before(call)
	p.corruptObjects("root-name")
	p.deleteCaches()
	p.sh(call.Input.Command)
	contains(t, "the reply", agent.after(call), "previous snapshot")
	agent.stop()
	agent.turn("echo 3 > a.txt")
	p.belay("rewind", "--code")
	equal(t, "a.txt after a rewind of the later turn", p.read("a.txt"), "2\n")
	p.exits(3, "", "rewind", "--code", "1")
}
