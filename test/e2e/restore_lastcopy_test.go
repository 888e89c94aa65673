//go:build unix

package e2e

import (
	"testing"
	"time"

	"github.com/belay/belay"
)

// newRepoWithLeftOutData returns a repository whose ignored directories data and build are too large for snapshots.
func newRepoWithLeftOutData(t *testing.T) *project {
	t.Helper()
	p := newRepo(t)
	p.write(".gitignore", "/data/\n/build/\n")
	p.hollow("data/large", 17<<20)
	p.hollow("data/sub/large", 17<<20)
	p.hollow("build/large", 17<<20)
	p.sh("echo row-one > data/r1; echo row-two > data/r2; mkdir data/empty node_modules; echo m > node_modules/m; echo download > ../download")
	time.Sleep(25 * time.Millisecond) // File timestamps must be distinguishable from the first point's.
	return p
}

func TestOperationsKeepLastCopyOfExcludedData(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const missing, unrelated = "<missing>", "; cat a.txt b.txt > new.txt; echo agent > a.txt"
	for name, c := range map[string]struct {
		turns, kept, lost []string
		// contents holds pairs of a path and its expected content.
		contents []string
	}{
		"move": {
			[]string{"rm data/large data/sub/large; mv data dataset"}, []string{"dataset"}, []string{"data"}, []string{"dataset/r1", "row-one"},
		},
		"partial move":   {[]string{"mv data/r1 src" + unrelated}, []string{"src/r1"}, nil, []string{"src/r1", "row-one", "new.txt", missing}},
		"move and edit":  {[]string{"mv data/r1 r1; echo more >> r1"}, []string{"r1"}, nil, []string{"r1", "row-one more"}},
		"move over file": {[]string{"mv data/r1 b.txt" + unrelated}, []string{"b.txt"}, nil, []string{"b.txt", "row-one", "new.txt", missing}},
		"move and append, with another file replaced": {
			[]string{"mv data/r1 r1; echo more >> r1" + unrelated + "; rm b.txt"}, []string{"r1"}, nil, []string{"r1", "row-one more", "b.txt", "b", "new.txt", missing},
		},
		"move and edit by rename": {
			[]string{"mv data/r1 src/ && sed s/one/1/ src/r1 > edited && mv edited src/r1"}, []string{"src/r1"}, nil, []string{"src/r1", "row-1"},
		},
		"move from outside and append, with another file deleted": {
			[]string{"mv ../download .; echo more >> download; rm b.txt"}, []string{"download"}, nil, []string{"download", "download more", "b.txt", "b"},
		},
		"move a temporary file from outside": {
			[]string{"cat a.txt b.txt > ../temporary; mv ../temporary new.txt"}, nil, nil, []string{"new.txt", missing},
		},
		"delete an unrelated file after cd": {
			[]string{"cat data/r1 > data/r3; cat data/r? > new.txt; cd src && rm c.txt"}, nil, nil, []string{"new.txt", missing},
		},
		"copy, then delete a part after cd": {
			[]string{"cp data/r1 copy; cd data && rm r1"}, []string{"copy"}, []string{"data"}, []string{"copy", "row-one"},
		},
		"move over directory": {
			[]string{"rm -r src; mv data/r1 src"}, []string{"src"}, nil, []string{"src", "row-one"},
		},
		"move from outside": {[]string{"mv ../download ." + unrelated}, []string{"download"}, nil, []string{"download", "download", "new.txt", missing}},
		"partial move, renamed later": {
			[]string{"mv data/r1 first", "mv first second"}, []string{"second"}, nil, []string{"second", "row-one", "first", missing},
		},
		"copy, then delete in a later turn": {
			[]string{"mkdir copy; cp data/r? copy; echo literal > note.txt", "rm -r data", "cat a.txt b.txt > new.txt"},
			[]string{"copy"}, []string{"data"}, []string{"copy/r1", "row-one", "new.txt", missing, "note.txt", missing},
		},
		"copy, then delete a part": {[]string{"cp data/r1 copy; rm data/r1"}, []string{"copy"}, []string{"data"}, []string{"copy", "row-one"}},
		"archive, then delete":     {[]string{"tar cf rows.tar data/r1; rm -r data; echo agent > a.txt"}, []string{"rows.tar"}, []string{"data"}, nil},
		"delete dependencies and build output": {
			[]string{"rm -r node_modules build" + unrelated}, nil, []string{"build", "node_modules"}, []string{"new.txt", missing},
		},
		"copy only": {[]string{"cp -p data/r1 copy; ln data/r2 link"}, nil, nil, []string{"copy", missing, "link", missing}},
		"move captured files and recreate them": {
			[]string{"mv src old; cp -r old src; mv b.txt b.bak; cp b.bak b.txt"}, nil, nil, []string{"old/c.txt", missing, "b.bak", missing},
		},
		"partial move that does not keep the inode": {
			[]string{`cp -p data/r1 copy; mv data/r1 ../elsewhere` + unrelated}, []string{"copy"}, nil, []string{"copy", "row-one", "new.txt", missing},
		},
		"move captured files": {
			[]string{"mv src lib; mv b.txt moved; echo more >> moved"}, nil, nil, []string{"lib/c.txt", missing, "moved", missing, "b.txt", "b"},
		},
	} {
		for _, command := range []string{"rewind", "restore"} {
			t.Run(name+"/"+command, func(t *testing.T) {
				t.Parallel()
				p := newRepoWithLeftOutData(t)
				for _, script := range c.turns {
					p.shellTurn("s", script)
				}
				kept, contents := c.kept, c.contents
				if command == "restore" && len(c.turns) == 3 { // A restore compares two snapshots, and so cannot tell what came later.
					kept, contents = []string{"copy", "new.txt"}, contents[:2]
				}
				result := jsonOf[belay.Result](p, command, "s/1")
				equalLists(t, "kept", listNotePaths(result.Kept), kept...)
				equalLists(t, "lost", listNotePaths(result.Lost), c.lost...)
				p.expectContents(append([]string{"a.txt", "a"}, contents...)...)
				for _, path := range listNotePaths(result.Skipped) {
					p.sh("test -e " + path)
				}
			})
		}
	}
}

func TestLaterDamageToMovedDataIsStillReversed(t *testing.T) {
	t.Parallel()
	p := newRepoWithLeftOutData(t)
	p.shellTurn("s", "mv data dataset")
	p.shellTurn("s", "echo spoiled > dataset/r1; rm dataset/r2; cat a.txt b.txt > new.txt")
	contains(t, "the output", p.belay("rewind", "s/1").stdout, "Lost:\n  data (it is gone", "Kept:\n  dataset (")
	p.expectContents("dataset/r1", "row-one", "dataset/r2", "row-two", "new.txt", "<missing>")
	p.sh("test -d dataset/empty")
}

func TestRevertKeepsACopyWhoseOriginalWasDeletedLater(t *testing.T) {
	t.Parallel()
	p := newRepoWithLeftOutData(t)
	p.shellTurn("s", "cp data/r1 copy; echo agent > a.txt")
	p.sh("rm -r data")
	equalLists(t, "kept", listNotePaths(jsonOf[belay.Result](p, "revert", "1").Kept), "copy")
	p.expectContents("copy", "row-one", "a.txt", "a")
}

func TestLastCopyGuardIgnoresDataMovedBackOrNotForked(t *testing.T) {
	t.Parallel()
	p := newRepoWithLeftOutData(t)
	p.shellTurn("s", "mv data dataset")
	p.shellTurn("s", "mv dataset data")
	rewound := jsonOf[belay.Result](p, "rewind", "s/1")
	equal(t, "files, kept and lost", len(rewound.Files)+len(rewound.Kept)+len(rewound.Lost), 0)

	fork := p.forkedAs("f", "s/1")
	for _, command := range []string{"rewind", "restore"} {
		fork.shellTurn("f", "cat a.txt b.txt > new.txt")
		equalLists(t, command+" in the fork", fork.report(command, "f/1").changes(), "deleted new.txt")
	}
}
