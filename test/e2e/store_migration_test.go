//go:build unix

package e2e

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"
)

var writeStore = flag.String("write-store", "", "write a store for TestStoresOfEarlierVersions to this file in testdata/stores")

// The scripts that made the stores' files. They, and the stores, must never change.
const (
	storedFiles = `mkdir -p empty private; chmod 700 private; echo .env > .gitignore; echo KEY=made-up > .env; ln -s a.txt link
		printf '#!/bin/sh\n' > run; chmod 755 run; printf 'caf\303\251\r\n' > private/名前; seq 300 > short
		awk 'BEGIN { for (i = 0; i < 40000; i++) print "a line of a large file", int(i / 100) }' > large
		echo staged > a.txt; git add a.txt; echo unstaged >> a.txt`
	storedChange = "echo later > b.txt; rm run; echo more >> large"
)

func newStoredShop(t *testing.T) (*project, *model) {
	p, server := newShop(t)
	p.with("GIT_AUTHOR_DATE=1700000000 +0000", "GIT_COMMITTER_DATE=1700000000 +0000").sh("git commit -q --amend --reset-author -m first")
	p.sh(storedFiles)
	return p, server
}

// TestStoresOfEarlierVersions opens a store of each format, as the version that introduced it wrote it.
// For a new format, add one with -write-store format-N.db.gz.
func TestStoresOfEarlierVersions(t *testing.T) {
	t.Parallel()
	if *writeStore != "" {
		recordStore(t, filepath.Join("testdata", "stores", *writeStore))
	}
	stores, _ := filepath.Glob("testdata/stores/*.db.gz")
	if len(stores) == 0 {
		t.Fatal("there are no stores")
	}
	for _, store := range stores {
		t.Run(filepath.Base(store), func(t *testing.T) {
			t.Parallel()
			p, server := newStoredShop(t)
			first := p.tree()
			p.sh(storedChange)
			second := p.tree()
			p.adoptStore(store)
			p.expectNoDamage()
			equal(t, "what has changed", p.belay("diff", "--name-status", "manual/2").stdout, "")

			p.belay("undo")
			equal(t, "what the stored rewind took back", p.read("by-exec"), "x\n")
			p.sh("git reset -q; find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -r {} +")
			p.belay("restore", "start")
			p.expectTree(first)
			equal(t, "what is staged", p.sh("git show :a.txt"), "staged")
			p.belay("restore", "manual/2")
			p.expectTree(second)

			equalLists(t, "the ledger", p.effectStates("shop"), "done")
			p.belay("resume", "shop")
			equalLists(t, "the prompts that the model got", textsOf(server.last(), "user")[:1], "pay")
			contains(t, "the queue's prompt", p.belay("log", "--session", "shop").stdout, "wait")
			p.belay("rewind", "shop/1", "--chat")
			p.belay("run", "-y", "--session", "shop", "pay again")
			equalLists(t, "the ledger after a repeat", p.effectStates("shop"), "done", "held")
			p.expectNoDamage()
		})
	}
}

// moveStore makes the store's one workspace that at path.
func (p *project) moveStore(path string) {
	p.alterStore(`UPDATE workspaces SET path = ?1, family = ?1, identity = ''`, []byte(path))
	p.alterStore(`UPDATE sessions SET family = ?1`, []byte(path))
}

func (p *project) adoptStore(file string) {
	zipped := succeeds(gzip.NewReader(bytes.NewReader(succeeds(os.ReadFile(file))(p.t))))(p.t)
	p.write("../state/belay.db", string(succeeds(io.ReadAll(zipped))(p.t)))
	p.moveStore(p.dir)
}

func recordStore(t *testing.T, file string) {
	p, _ := newStoredShop(t)
	p.belay("checkpoint", "-m", "start")
	p.sh(storedChange)
	p.belay("checkpoint")
	p.belay("run", "-y", "--session", "shop", "pay")
	p.belay("queue", "add", "--session", "shop", "wait")
	p.belay("exec", "--session", "other", "--", "sh", "-c", "echo x > by-exec")
	p.belay("rewind", "--session", "other")
	p.moveStore("/project")
	p.alterStore(`VACUUM INTO ?1`, filepath.Join(p.base, "whole.db"))
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	succeeds(io.WriteString(writer, p.read("../whole.db")))(t)
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, zipped.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}
