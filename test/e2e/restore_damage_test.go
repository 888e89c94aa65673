//go:build unix

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/belay/belay"
)

func listNotePaths(notes []belay.PathNote) []string {
	var paths []string
	for _, note := range notes {
		paths = append(paths, note.Path)
	}
	return paths
}

func TestRestoreRewritesADamagedCopyBeforeItDeletesTheFile(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(p *project){
		"corrupt": func(p *project) { p.corruptObjects("content-marker") },
		"missing": func(p *project) { p.alterObjects(`DELETE FROM objects`, "content-marker") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.belay("checkpoint")
			random := incompressible(1 << 20)
			p.write("chunked", random[:500_000]+"content-marker"+random[500_000:])
			p.write("one-piece", random[:100_000]+"content-marker")
			p.write("a.txt", "content-marker")
			p.sh("ln -s content-marker-target link")
			expected := p.tree()
			p.belay("checkpoint")
			damage(p)
			equalLists(t, "restored", p.report("restore", "1").changes(), "modified a.txt", "deleted chunked", "deleted link", "deleted one-piece")
			p.belay("undo")
			p.expectTree(expected)
			p.belay("check")
		})
	}
}

// runDamaged runs an operation that must report damage and end with exitCode, and returns its result.
func (p *project) runDamaged(exitCode int, args ...string) (result belay.Result) {
	p.t.Helper()
	succeeds(0, json.Unmarshal([]byte(p.exits(exitCode, "", append(args, "--json")...).stdout), &result))(p.t)
	equal(p.t, "damaged", result.Damaged, true)
	return result
}

func TestRestoreSkipsOnlyDamagedFile(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"restore", "rewind"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.sh("echo marker-1 > deleted; echo marker-2 > modified; (echo marker-3; seq 9) > merged")
			p.shellTurn("s", "rm deleted; echo agent | tee modified a.txt; echo agent >> merged")
			p.sh("(echo user; cat merged) > new; mv new merged")
			p.alterObjects(`UPDATE objects SET data = x'00ff'`, "marker-")
			for exitCode, flags := range [][]string{{"--dry-run"}, nil} {
				result := p.runDamaged(exitCode, append([]string{command, "s/1"}, flags...)...)
				equalLists(t, "lost", listNotePaths(result.Lost), "deleted", "merged", "modified")
				equal(t, "file count", len(result.Files), 1)
			}
			p.expectContents("a.txt", "a", "deleted", "<missing>", "modified", "agent")
			equalLists(t, "undone", p.report("undo").changes(), "modified a.txt")
			contains(t, "the output", p.exits(1, "check --repair", command, "s/1").stdout, "Lost:\n  deleted (its stored copy is damaged)")
		})
	}
}

func TestRestoreSkipsOnlyDamagedDirectory(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.write("src/leaf-name", "leaf")
	p.shellTurn("s", "rm src/leaf-name; echo agent > a.txt")
	p.corruptObjects("leaf-name")
	p.deleteCaches()
	equalLists(t, "lost", listNotePaths(p.runDamaged(1, "restore", "s/1").Lost), "src")
	p.expectContents("a.txt", "a", "src/c.txt", "c")
}

func TestRestoreSkipsOnlyDamagedStagedPath(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("echo staged-marker > a.txt; echo staged > b.txt; git add .; echo later > a.txt")
	p.shellTurn("s", "git reset -q --hard")
	p.corruptObjects("staged-marker")
	equalLists(t, "lost", listNotePaths(p.runDamaged(1, "restore", "s/1").Lost), "a.txt")
	equal(t, "the status", p.sh("git status --short"), " M a.txt\nM  b.txt")
}
