package belay_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
)

func TestCheckOutDeletesOnlyItsOwnDirectory(t *testing.T) {
	ctx, c := t.Context(), newCluster(t)
	store, userDir := c.openMachine(), t.TempDir()
	userFile := filepath.Join(userDir, "notes")
	session := mustGet(store.Roaming().Session(ctx, "s"))(t)
	h := harness{Recorder: mustGet(session.TakeOver(ctx, belay.RecordOptions{}))(t), t: t}
	defer h.Close()
	h.requireError(os.WriteFile(userFile, []byte("the only copy"), 0o600), nil)
	t.Chdir(userDir)
	for dir, expected := range map[string]error{"": belay.ErrInvalid, ".": belay.ErrRefused, userDir: belay.ErrRefused, userFile: belay.ErrRefused} {
		h.requireError(getError(h.CheckOut(ctx, belay.Checkout{Dir: dir})), expected)
		h.requireError(store.Discard(belay.Checkout{Dir: dir}), expected)
	}
	h.requireError(store.Discard(belay.Checkout{Dir: filepath.Dir(store.Dir()), Overwrite: true}), belay.ErrRefused)

	checkout := mustGet(h.CheckOut(ctx, belay.Checkout{Dir: t.TempDir()}))(t)
	redirected := checkout
	redirected.Dir = userDir
	h.requireError(store.Discard(redirected), belay.ErrRefused)
	h.requireError(store.Discard(belay.Checkout{Dir: checkout.Dir}), nil) // As after a restart.
	h.requireError(getError(os.Stat(checkout.Dir)), os.ErrNotExist)

	h.requireError(os.Symlink(userDir, checkout.Dir), nil)
	mustGet(h.CheckOut(ctx, belay.Checkout{Dir: checkout.Dir, Overwrite: true}))(t)
	mustGet(os.Stat(filepath.Join(checkout.Dir, "src", "a.txt")))(t)
	mustGet(os.Stat(userFile))(t)
}

func TestCheckoutIsNotReusedByAnotherSession(t *testing.T) {
	ctx, c := t.Context(), newCluster(t)
	mustGet(c.openMachine().StartRoaming(ctx, belay.RoamingOptions{Name: "other", Files: []belay.File{{Path: "other.txt"}}}))(t)
	_, checkout := c.takeOver("s", belay.Checkout{})
	c.takeOver("other", belay.Checkout{}) // Both workspaces now have the same epoch.
	h, _ := c.takeOver("other", checkout)
	h.runShell("test -f other.txt && test ! -e src")
}

func TestTakeOverRestoresFilesAndFencesOldWriter(t *testing.T) {
	ctx, c := t.Context(), newCluster(t)
	old, _ := c.takeOver("s", belay.Checkout{})
	old.recordCommand("echo b >b.txt && git add b.txt && git -c user.name=t -c user.email=t@example.com commit -qm b && mkdir node_modules && echo more >>src/a.txt")
	commit := old.runShell("git rev-parse HEAD")
	old.recordTurn(belay.Call{ID: "1", Tool: "bash"}, belay.Call{ID: "2", Tool: "bash"}, belay.Call{ID: "3", Tool: "bash"})
	mustGet(old.BeginTool(ctx, "1", belay.Intent{}))(t)
	old.runShell("echo c >c.txt") // No point holds this yet, though its call has ended.
	old.requireError(old.EndTool(ctx, "1", belay.Outcome{}), nil)
	mustGet(old.BeginTool(ctx, "2", belay.Intent{}))(t)
	if info := mustGet(c.findSession("s").Info(ctx))(t); info.Activity != belay.Running {
		t.Fatalf("from another machine, the session is %s", info.Activity)
	}

	current, _ := c.takeOver("s", belay.Checkout{})
	current.requireOutput("git rev-parse HEAD; git status --short; git fsck", commit+" M src/a.txt\n?? c.txt\n")
	if pending := mustGet(current.Load(ctx))(t).Pending; len(pending) != 2 || !pending[0].Interrupted || pending[1].Started {
		t.Fatalf("the pending calls are %+v", pending)
	}
	if notices := mustGet(current.Notices(ctx))(t); len(notices) != 1 || !strings.Contains(notices[0].Text, "lacks: node_modules") {
		t.Fatalf("the notices are %v", notices)
	}
	old.runShell("echo late >c.txt")
	old.requireError(old.EndTool(ctx, "2", belay.Outcome{}), belay.ErrFenced)
	_, err := old.BeginTool(ctx, "3", belay.Intent{})
	old.requireError(err, belay.ErrFenced)
	_, err = old.BeginTurn(ctx, belay.Prompt{}, nil)
	old.requireError(err, belay.ErrFenced)
	old.requireError(old.KeepLease(ctx), belay.ErrFenced)
	old.requireError(old.Close(), nil)
	leaseCtx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	current.requireError(current.KeepLease(leaseCtx), nil)
	third, _ := c.takeOver("s", belay.Checkout{})
	third.requireOutput("cat c.txt", "c\n")
}

func TestCheckOutReusesOnlyCurrentDirectory(t *testing.T) {
	c := newCluster(t)
	h, checkout := c.takeOver("s", belay.Checkout{})
	h.recordCommand("mkdir node_modules && echo b >b.txt")
	h.requireError(h.Close(), nil)
	h, checkout = c.takeOver("s", checkout)
	h.requireOutput("ls", "b.txt\nnode_modules\nsrc\n")
	h.requireError(h.Close(), nil)
	mustGet(c.findSession("s").Rewind(t.Context(), belay.RewindOptions{}))(t)
	h, _ = c.takeOver("s", checkout)
	h.requireOutput("ls", "src\n")
}

func TestRoamingDiffAndPickNeedNoDirectory(t *testing.T) {
	ctx, c := t.Context(), newCluster(t)
	origin, _ := c.takeOver("s", belay.Checkout{})
	origin.recordCommand("seq 9 >n.txt")
	server := c.findSession("s")
	for name, command := range map[string]string{"one": "sed -i.bak s/1/one/ n.txt && rm n.txt.bak", "uno": "echo uno >n.txt"} {
		mustGet(server.Workspace().Fork(ctx, mustGet(server.Head(ctx))(t), belay.ForkOptions{Name: name}))(t)
		fork, _ := c.takeOver(name, belay.Checkout{})
		fork.recordCommand(command)
		fork.requireError(fork.Close(), nil)
	}
	origin.recordCommand("echo 10 >>n.txt")
	_, err := c.findSession("one").Pick(ctx, belay.MergeOptions{})
	origin.requireError(err, belay.ErrRunning)
	_, err = server.Rewind(ctx, belay.RewindOptions{})
	origin.requireError(err, belay.ErrRunning)
	origin.requireError(origin.Close(), nil)

	mustGet(c.findSession("one").Pick(ctx, belay.MergeOptions{}))(t)
	if _, err = c.findSession("uno").Pick(ctx, belay.MergeOptions{}); !errors.As(err, new(*belay.ConflictError)) {
		t.Fatalf("picking the second fork gave %v", err)
	}
	diff := mustGet(server.Workspace().Diff(ctx, belay.DiffOptions{From: mustGet(server.Head(ctx))(t)}))(t)
	var patch bytes.Buffer
	origin.requireError(diff.WritePatch(&patch, false), nil)
	diff.Close()
	if !strings.Contains(patch.String(), "-1\n+one\n") {
		t.Fatalf("since the head:\n%s", &patch)
	}
	mustGet(c.findSession("one").Forget(ctx, false))(t)
	_, err = c.findSession("uno").Forget(ctx, false)
	origin.requireError(err, belay.ErrRefused)
	origin, _ = c.takeOver("s", belay.Checkout{})
	origin.requireOutput("head -n 1 n.txt; tail -n 1 n.txt", "one\n10\n")
	origin.requireError(origin.Close(), nil)
	mustGet(server.Workspace().Undo(ctx, 0, belay.MergeOptions{}))(t)
	origin, _ = c.takeOver("s", belay.Checkout{})
	origin.requireOutput("head -n 1 n.txt", "1\n")
}

func TestStartRoamingRejectsInvalidPathsAndNames(t *testing.T) {
	store, h := newCluster(t).openMachine(), harness{t: t}
	for _, paths := range []string{"../x", "/x", "", ".", "a//b", ".git/config", "a/.GIT/b", "a\x00", "a a", "a a/b", strings.Repeat("n", 256)} {
		opts := belay.RoamingOptions{Name: "new"}
		for path := range strings.SplitSeq(paths, " ") {
			opts.Files = append(opts.Files, belay.File{Path: path})
		}
		_, err := store.StartRoaming(t.Context(), opts)
		h.requireError(err, belay.ErrInvalid)
	}
	_, err := store.StartRoaming(t.Context(), belay.RoamingOptions{Name: "S"})
	h.requireError(err, belay.ErrRefused)
}
