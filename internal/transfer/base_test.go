package transfer_test

import (
	"os"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/workspace"
)

// checkOutSession creates a directory from the store alone, as a worker does.
func (m machine) checkOutSession(name string) string {
	m.Helper()
	tx, directory := m.engine.Autocommit(m.ctx), m.engine.Store.NewDirectory(m.TempDir(), workspace.Settings{})
	row := m.loadRow(name)
	workspaceRow, err := tx.Workspace(row.Workspace)
	m.requireNoError(err)
	objects, err := m.engine.Store.OpenObjects(m.ctx)
	m.requireNoError(err)
	defer objects.Close()
	m.requireNoError(os.MkdirAll(directory.CacheDir, 0o700))
	_, err = directory.WriteTree(m.ctx, objects.Pool, workspaceRow.Tree, nil)
	m.requireNoError(err)
	m.requireNoError(workspace.CheckOutRepository(m.ctx, tx, objects.Pool, directory, row.Lineage, workspaceRow.WorkspaceState))
	return directory.Root
}

func TestBaseRestoresDeletedRepository(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Setenv("GIT_DEFAULT_HASH", format)
		m := newLaptop(t, fileSet{"a": "first"})
		for _, text := range []string{strings.Repeat("second\n", 100_000), "staged"} {
			m.runGit(m.Dir(), "commit", "-q", "--allow-empty", "-m", "next")
			m.writeFiles(m.Dir(), fileSet{"a": text})
			m.runGit(m.Dir(), "add", ".")
		}
		describeRepository := func(dir string) string {
			return m.runGit(dir, "status", "--porcelain=v2", "--branch") + m.runGit(dir, "diff", "HEAD", "--stat")
		}
		expected, session := describeRepository(m.Dir()), m.openSession("fix")
		_, err := session.Checkpoint(m.ctx, "")
		m.requireNoError(err)
		wtx, err := m.engine.Begin(m.ctx)
		m.requireNoError(err)
		m.requireNoError(wtx.KeepBase(m.loadRow("fix").ID, m.loadFirstPoint("fix").Head.Commit))
		wtx.Close()
		m.requireNoError(os.RemoveAll(m.Dir()))
		m.runGC()

		other := m.checkOutSession("fix")
		if got := describeRepository(other); got != expected {
			t.Errorf("the new repository shows\n%s\nexpected\n%s", got, expected)
		}
		m.runGit(other, "commit", "-q", "-m", "on the other machine")
		m.runGit(other, "fsck", "--strict")
	}
}

func TestPushOmitsCommittedSecretButLaterCommitsKeepIt(t *testing.T) {
	laptop, fleet := newLaptop(t, fileSet{"app/a": "a", "app/server.key": "committed key"}), newFleet(t)
	laptop.recordTurn("fix", fileSet{"app/a": "b"})
	laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	if fleet.hasObject("committed key") {
		t.Error("the key was sent")
	}
	dir := fleet.checkOutSession("fix")
	if status := fleet.runGit(dir, "status", "--porcelain"); status != " M app/a\n" {
		t.Errorf("git status shows %q", status)
	}
	fleet.runGit(dir, "commit", "-qam", "work")
	if files := fleet.runGit(dir, "ls-tree", "-r", "--name-only", "HEAD"); files != "app/a\napp/server.key\n" {
		t.Errorf("the commit contains %q", files)
	}
}
