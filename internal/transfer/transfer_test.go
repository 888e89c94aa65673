package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/transfer"
)

func generateRandomBytes(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func TestTransferRoundTripsSession(t *testing.T) {
	laptop, fleet, other := newLaptop(t, fileSet{"a": "0", "mine": "0"}), newFleet(t), newLaptop(t, nil)
	laptop.recordTurn("fix", fileSet{"a": "1"})
	laptop.writeFiles(laptop.Dir(), fileSet{"by-hand": "before the push"})
	laptop.enqueuePrompts("fix", "two", "three", "four")
	laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	laptop.requireQueue("")
	fleet.requireQueue("two three four")
	_, err := laptop.openSession("fix").Enqueue(t.Context(), belay.Prompt{Text: "late"})
	laptop.requireError(err, belay.ErrRefused, "has moved")
	if info, err := laptop.openSession("fix").Info(t.Context()); err != nil || info.Activity != belay.Moved {
		t.Errorf("the pushed session is listed as %q: %v", info.Activity, err)
	}
	laptop.writeFiles(laptop.Dir(), fileSet{"mine": "after the push"})
	laptop.runGC()
	fleet.runGC()

	fleet.recordTurn("fix", fileSet{"a": "2", "new/b": "2"})
	dir := laptop.pullSession(fleet, "fix", belay.TransferOptions{}).Dir
	laptop.requireFiles(laptop.Dir(), fileSet{"a": "1", "mine": "after the push", "by-hand": "before the push"})
	laptop.requireFiles(dir, fileSet{"a": "2", "new/b": "2", "mine": "0", "by-hand": "before the push"})
	if fleet.canRun("fix") || other.canRun("fix") {
		t.Fatal("the session can run in two stores")
	}
	_, err = laptop.openSession("fix").Pick(t.Context(), belay.MergeOptions{})
	laptop.requireNoError(err)
	laptop.requireFiles(laptop.Dir(), fileSet{"a": "2", "new/b": "2", "mine": "after the push", "by-hand": "before the push"})

	laptop.recordTurn("fix", fileSet{"a": "3"})
	laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	other.pullSession(fleet, "fix", belay.TransferOptions{})
	other.recordTurn("fix", fileSet{"new/b": ""})
	other.pushSession(fleet, "fix", belay.TransferOptions{})
	dir = laptop.pullSession(fleet, "fix", belay.TransferOptions{}).Dir
	_, err = laptop.openSession("fix").Pick(t.Context(), belay.MergeOptions{})
	laptop.requireNoError(err)
	laptop.requireFiles(laptop.Dir(), fileSet{"a": "3", "mine": "after the push", "by-hand": "before the push"})

	var expected []string
	for _, prompt := range []string{"", "two", "three", "four"} {
		expected = append(expected, "prompt "+prompt, "reply", "result", "done")
	}
	for _, m := range []machine{laptop, fleet, other} {
		messages, err := m.openSession("fix").Conversation(t.Context())
		ledger, ledgerErr := m.openSession("fix").Ledger(t.Context())
		links, linksErr := m.engine.Autocommit(t.Context()).MessageLinks(m.loadRow("fix").ID)
		m.requireNoError(errors.Join(err, ledgerErr, linksErr))
		if fmt.Sprintf("%s", messages) != fmt.Sprint(expected) || len(ledger) != 4 || len(links) != len(expected) {
			t.Errorf("the conversation is %q, with %d calls and %d stored messages", messages, len(ledger), len(links))
		}
	}
	_, err = laptop.openSession("fix").Rewind(t.Context(), belay.RewindOptions{To: new(laptop.findPoint("fix/1"))})
	laptop.requireNoError(err)
	laptop.requireFiles(dir, fileSet{"a": "0", "mine": "0", "by-hand": "before the push"})
}

func TestPushSendsOnlyMissingObjects(t *testing.T) {
	big, files := generateRandomBytes(1, 3<<20), fileSet{}
	for i := range 300 {
		files[fmt.Sprintf("d%d/f%d", i%10, i)] = fmt.Sprint("file ", i)
	}
	files["big"] = big
	laptop, fleet := newLaptop(t, files), newFleet(t)
	laptop.recordTurn("one", nil)
	if first := laptop.pushSession(fleet, "one", belay.TransferOptions{}); first.Bytes > 3300<<10 {
		t.Errorf("the files and their commit took %d bytes", first.Bytes)
	}
	laptop.recordTurn("two", fileSet{"big": big[:1<<20] + "edit" + big[1<<20:], "d1/f1": "edit"})
	laptop.runGit(laptop.Dir(), "commit", "-qam", "near")
	if second := laptop.pushSession(fleet, "two", belay.TransferOptions{}); second.Objects > 30 || second.Bytes > 400<<10 {
		t.Errorf("a push from a near commit sent %d objects, %d bytes", second.Objects, second.Bytes)
	}
}

func TestInterruptedTransferLeavesOneOwner(t *testing.T) {
	if testing.Short() {
		t.Skip("creates new stores for each message of a push and of a pull")
	}
	errLost := errors.New("connection lost")
	for _, direction := range []string{"push", "pull"} {
		for faultIndex, isInjected := 0, true; isInjected; faultIndex++ {
			source, fleet := newLaptop(t, fileSet{"a": "0"}), newFleet(t)
			source.recordTurn("fix", fileSet{"a": "1"})
			source.enqueuePrompts("fix", "next")
			destination, move := fleet, func(r belay.Remote) (belay.Transfer, error) {
				return source.openSession("fix").Push(t.Context(), r, belay.TransferOptions{})
			}
			if direction == "pull" {
				source.pushSession(fleet, "fix", belay.TransferOptions{})
				source, destination = fleet, newLaptop(t, nil)
				move = func(r belay.Remote) (belay.Transfer, error) {
					return destination.Pull(t.Context(), r, "fix", belay.TransferOptions{})
				}
			}
			// Each request and each response is dropped once, together with all later ones.
			messageCount := 0
			_, _ = move(func(ctx context.Context, verb string, request []byte) (answer []byte, err error) {
				messageCount++
				if messageCount <= faultIndex {
					answer, err = fleet.serveRequest(ctx, verb, request)
				}
				messageCount++
				if messageCount > faultIndex {
					return nil, errLost
				}
				return answer, err
			})
			isInjected = messageCount > faultIndex
			if source.canRun("fix") && destination.canRun("fix") {
				t.Fatalf("%s interrupted at %d: both sides can run the session", direction, faultIndex)
			}
			if _, err := move(fleet.serveRequest); err != nil && !errors.Is(err, belay.ErrRefused) || source.canRun("fix") || !destination.canRun("fix") {
				t.Fatalf("%s interrupted at %d: the retry did not finish it: %v", direction, faultIndex, err)
			}
			source.requireQueue("")
			destination.requireQueue("next")
		}
	}
}

func TestPushRetryReusesSentObjects(t *testing.T) {
	laptop, fleet := newLaptop(t, fileSet{"big": generateRandomBytes(2, 10<<20)}), newFleet(t)
	laptop.recordTurn("fix", nil)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	_, err := laptop.openSession("fix").Push(ctx, func(ctx context.Context, verb string, request []byte) ([]byte, error) {
		if verb == transfer.VerbPut {
			defer interrupt()
		}
		return fleet.serveRequest(ctx, verb, request)
	}, belay.TransferOptions{})
	if !errors.Is(err, context.Canceled) || !laptop.canRun("fix") || fleet.canRun("fix") {
		t.Fatalf("the session should remain at the source: %v", err)
	}
	if result := laptop.pushSession(fleet, "fix", belay.TransferOptions{}); result.Bytes > 7<<20 {
		t.Errorf("the retry sent %d bytes", result.Bytes)
	}
}

func TestUnconfirmedPushBlocksOtherDestinations(t *testing.T) {
	laptop, fleet, second := newLaptop(t, nil), newFleet(t), newFleet(t)
	laptop.recordTurn("fix", nil)
	_, err := laptop.openSession("fix").Push(t.Context(), func(ctx context.Context, verb string, request []byte) ([]byte, error) {
		if answer, err := fleet.serveRequest(ctx, verb, request); verb != transfer.VerbImport {
			return answer, err
		}
		return nil, errors.New("no response")
	}, belay.TransferOptions{})
	laptop.requireError(err, nil, "may have arrived")
	_, err = laptop.openSession("fix").Push(t.Context(), second.serveRequest, belay.TransferOptions{})
	laptop.requireError(err, belay.ErrRefused, "is being moved")
	_, err = laptop.Fork(t.Context(), laptop.findPoint("fix"), belay.ForkOptions{Name: "meanwhile"})
	laptop.requireNoError(err)
	laptop.pullSession(fleet, "fix", belay.TransferOptions{})
	if !laptop.canRun("fix") || !laptop.canRun("meanwhile") {
		t.Error("the session and its fork should both be able to run")
	}
}

func TestTransferRefusals(t *testing.T) {
	laptop, fleet, other := newLaptop(t, nil), newFleet(t), newLaptop(t, nil)
	r, err := laptop.beginCall("fix", belay.Intent{Class: belay.ClassWorkspace})
	laptop.requireNoError(err)
	_, err = r.Push(t.Context(), fleet.serveRequest, belay.TransferOptions{})
	laptop.requireError(err, belay.ErrRefused, "in use by a test")
	laptop.endTurn(r, belay.Outcome{})
	_, err = r.Push(t.Context(), laptop.serveRequest, belay.TransferOptions{})
	laptop.requireError(err, belay.ErrRefused, "the same store")
	_, err = laptop.Pull(t.Context(), fleet.serveRequest, "fix", belay.TransferOptions{})
	laptop.requireError(err, belay.ErrNotFound, "no session named")
	_, err = laptop.Pull(t.Context(), fleet.serveRequest, "--upload-pack=x", belay.TransferOptions{})
	laptop.requireError(err, belay.ErrInvalid, "cannot name a session")

	other.recordTurn("FIX", nil)
	other.pushSession(fleet, "FIX", belay.TransferOptions{})
	_, err = r.Push(t.Context(), fleet.serveRequest, belay.TransferOptions{})
	laptop.requireError(err, belay.ErrRefused, "session named")
	_, err = laptop.Pull(t.Context(), fleet.serveRequest, "FIX", belay.TransferOptions{})
	laptop.requireError(err, belay.ErrRefused, "session named")
	if !laptop.canRun("fix") || !fleet.canRun("FIX") {
		t.Fatal("a refused move has left a session suspended")
	}
	laptop.pushSession(fleet, "fix", belay.TransferOptions{Name: "mine"})
	if name := laptop.pullSession(fleet, "mine", belay.TransferOptions{}).Session; name != "fix" {
		t.Errorf("the session came back as %s", name)
	}
	laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	_, err = laptop.openSession("fix").Forget(t.Context(), true)
	laptop.requireNoError(err)
	laptop.pullSession(fleet, "mine", belay.TransferOptions{})
}

func TestTransferKeepsLedgerAndDropsApprovals(t *testing.T) {
	laptop, fleet, other := newLaptop(t, nil), newFleet(t), newLaptop(t, nil)
	_ = laptop.recordEffect("fix", "pay")
	_, err := laptop.Fork(t.Context(), laptop.findPoint("fix/1"), belay.ForkOptions{Name: "forked"})
	laptop.requireNoError(err)
	_, err = laptop.openSession("fix").Rewind(t.Context(), belay.RewindOptions{To: new(laptop.findPoint("fix/1"))})
	laptop.requireNoError(err)
	_, err = laptop.openSession("fix").AllowEffect(t.Context(), laptop.recordEffect("fix", "pay").Key())
	laptop.requireNoError(err)
	for _, name := range []string{"fix", "forked"} {
		laptop.pushSession(fleet, name, belay.TransferOptions{})
		other.pullSession(fleet, name, belay.TransferOptions{})
		if hold := other.recordEffect(name, "pay"); hold == nil || len(hold.Earlier) != 1 {
			t.Errorf("%s would pay again: %v", name, hold)
		}
	}
	if other.recordEffect("forked", "mail") == nil {
		t.Error("a fork no longer asks before it makes an external call")
	}

	r, err := other.beginCall("fix", belay.Intent{Class: belay.ClassExternal, Targets: []string{"ship"}, Repeatable: true})
	other.requireNoError(err)
	request := belay.Request{Kind: belay.Approval, Text: "ship it"}
	other.requireNoError(errors.Join(r.Ask(t.Context(), request), r.Decide(t.Context(), request, belay.Decision{Yes: true}), r.Close()))
	other.pushSession(fleet, "fix", belay.TransferOptions{})
	laptop.pullSession(fleet, "fix", belay.TransferOptions{})
	r, err = laptop.openSession("fix").Record(t.Context(), belay.RecordOptions{})
	laptop.requireNoError(err)
	defer r.Close()
	state, err := r.Load(t.Context())
	decision, decisionErr := r.Decision(t.Context(), request)
	laptop.requireNoError(errors.Join(err, decisionErr))
	if decision != nil || len(state.Pending) != 1 || !state.Pending[0].Interrupted {
		t.Errorf("the decision is %v, and the pending calls are %+v", decision, state.Pending)
	}
	if hold := laptop.recordEffect("after", "ship"); hold != nil {
		t.Errorf("an unrelated session is held: %v", hold)
	}
}

func TestTransferNeitherSendsNorDeletesPrivateFiles(t *testing.T) {
	public := fileSet{".gitignore": "*.log\nout/\nlater\n", "a": "0"}
	private := fileSet{".env": "env 2", "run.log": "log", "out/bin": "bin", "conf/id_rsa": "key", "later": "was not ignored"}
	laptop, fleet, other := newLaptop(t, fileSet{".gitignore": "*.log\nout/\n", "a": "0"}), newFleet(t), newLaptop(t, nil)
	laptop.writeFiles(laptop.Dir(), fileSet{".env": "env 1", "conf/id_rsa": "staged key"})
	laptop.runGit(laptop.Dir(), "add", "conf")
	laptop.recordTurn("fix", private)
	laptop.recordTurn("fix", public)
	result := laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	if got, expected := listPaths(result.Missing), slices.Sorted(maps.Keys(fileSet{".env": "", "run.log": "", "out": "", "conf/id_rsa": "", "later": ""})); !slices.Equal(got, expected) {
		t.Errorf("reported as missing: %q", got)
	}
	for _, content := range append(slices.Collect(maps.Values(private)), "env 1", "staged key") {
		if fleet.hasObject(content) {
			t.Errorf("%q was sent", content)
		}
	}

	dir := other.pullSession(fleet, "fix", belay.TransferOptions{}).Dir
	other.requireFiles(dir, public)
	other.recordTurn("fix", fileSet{"a": "1", ".env": "their env", "conf": ""})
	other.recordTurn("fix", fileSet{".env": ""})
	other.pushSession(fleet, "fix", belay.TransferOptions{Ignored: true, Secrets: true})
	laptop.pullSession(fleet, "fix", belay.TransferOptions{})
	expected := maps.Clone(private)
	maps.Copy(expected, public)
	expected["a"] = "1"
	picked, err := laptop.openSession("fix").Pick(t.Context(), belay.MergeOptions{})
	laptop.requireNoError(err)
	if len(picked.Kept) > 0 {
		t.Errorf("an omitted file is reported as changed: %v", picked.Kept)
	}
	laptop.requireFiles(laptop.Dir(), expected)
	for _, point := range []string{"fix/3.end", "fix"} {
		_, err = laptop.Restore(t.Context(), laptop.findPoint(point), belay.RestoreOptions{})
		laptop.requireNoError(err)
		laptop.requireFiles(laptop.Dir(), expected)
	}
	var old bytes.Buffer
	laptop.requireNoError(laptop.CopyFile(t.Context(), &old, laptop.findPoint("fix/1"), ".env"))
	if old.String() != "env 1" || laptop.hasObject("their env") {
		t.Errorf("the laptop's own first point holds %q, or the other machine's secret came", old.String())
	}
}

func TestPushOmitsIgnoredFilesThatAreNoLongerCaptured(t *testing.T) {
	laptop, fleet := newLaptop(t, nil), newFleet(t)
	laptop.recordTurn("fix", fileSet{"data/customers": "in a large directory", "dump": "in a large file", "target/a": "in a dependency"})
	grown := fileSet{".gitignore": "data\ndump\ntarget\n", "dump": generateRandomBytes(1, 17<<20)}
	for i := range 501 {
		grown[fmt.Sprint("data/", i)] = "row"
	}
	laptop.recordTurn("fix", grown)
	laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	for _, content := range []string{"in a large directory", "in a large file", "in a dependency"} {
		if !laptop.hasObject(content) || fleet.hasObject(content) {
			t.Errorf("%q was sent, or never captured", content)
		}
	}
}

func TestPushOmitsFilesLastCapturedAsIgnored(t *testing.T) {
	laptop, fleet := newLaptop(t, nil), newFleet(t)
	laptop.recordTurn("fix", fileSet{"d/deleted": "ignored, then deleted", "kept": "ignored by hand", "d/freed": "ignored for a while"})
	laptop.recordTurn("fix", fileSet{".gitignore": "deleted\nfreed\n"})
	laptop.recordTurn("fix", fileSet{"d/deleted": ""})
	laptop.writeFiles(laptop.Dir(), fileSet{".gitignore": "deleted\nkept\n"})
	for round := range 3 { // After a pull, the session's directory has none of the ignored files.
		laptop.pushSession(fleet, "fix", belay.TransferOptions{})
		if deleted, kept := fleet.hasObject("ignored, then deleted"), fleet.hasObject("ignored by hand"); deleted || kept {
			t.Fatalf("push %d sent the deleted file: %t, the kept one: %t", round+1, deleted, kept)
		}
		laptop.requireFiles(laptop.pullSession(fleet, "fix", belay.TransferOptions{}).Dir, fileSet{".gitignore": "deleted\nkept\n", "d/freed": "ignored for a while"})
	}
}

func TestTransferIncludesPrivateFilesOnRequest(t *testing.T) {
	all := fileSet{".gitignore": "*.log\n", "run.log": "log", ".env": "env"}
	for _, opts := range []belay.TransferOptions{{Ignored: true}, {Secrets: true}, {Ignored: true, Secrets: true}} {
		laptop, fleet := newLaptop(t, nil), newFleet(t)
		laptop.recordTurn("fix", all)
		laptop.pushSession(fleet, "fix", opts)
		if fleet.hasObject("log") != opts.Ignored || fleet.hasObject("env") != opts.Secrets {
			t.Errorf("with %+v the fleet has the log: %t, the secret: %t", opts, fleet.hasObject("log"), fleet.hasObject("env"))
		}
		laptop.pullSession(fleet, "fix", belay.TransferOptions{})
		_, err := laptop.openSession("fix").Pick(t.Context(), belay.MergeOptions{})
		laptop.requireNoError(err)
		laptop.requireFiles(laptop.Dir(), all)
	}
	laptop, fleet := newLaptop(t, nil), newFleet(t)
	laptop.recordTurn("fix", all)
	laptop.pushSession(fleet, "fix", belay.TransferOptions{Ignored: true, Secrets: true})
	laptop.requireFiles(laptop.pullSession(fleet, "fix", belay.TransferOptions{Ignored: true, Secrets: true}).Dir, all)
}

func TestRewindAfterPullKeepsLocalSecret(t *testing.T) {
	laptop, fleet, other := newLaptop(t, nil), newFleet(t), newLaptop(t, nil)
	other.recordTurn("fix", fileSet{".env": "theirs", "a": "1"})
	other.pushSession(fleet, "fix", belay.TransferOptions{Secrets: true})
	dir := laptop.pullSession(fleet, "fix", belay.TransferOptions{}).Dir
	laptop.writeFiles(dir, fileSet{".env": "theirs"})
	_, err := laptop.openSession("fix").Rewind(t.Context(), belay.RewindOptions{To: new(laptop.findPoint("fix/1"))})
	laptop.requireNoError(err)
	laptop.requireFiles(dir, fileSet{".env": "theirs"})
}

func TestTransferWakesAndStopsFleetSession(t *testing.T) {
	laptop, fleet := newLaptop(t, fileSet{"a": "0", "server.key": "committed key"}), newFleet(t)
	laptop.recordTurn("fix", fileSet{"a": "1"})
	laptop.enqueuePrompts("fix", "two", "three")
	laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	var wakeupCount atomic.Int32
	fleet.requireNoError(fleet.store.PassOnWakeups(t.Context(), func(int64, bool) error { wakeupCount.Add(1); return nil }))
	if wakeupCount.Load() != 1 {
		t.Errorf("the push made %d wake-ups", wakeupCount.Load())
	}
	r, err := fleet.beginCall("fix", belay.Intent{Class: belay.ClassWorkspace})
	fleet.requireNoError(err)
	fleet.runGit(r.Workspace().Dir(), "commit", "-qam", "on the fleet")
	_, err = laptop.Pull(t.Context(), fleet.serveRequest, "fix", belay.TransferOptions{})
	laptop.requireError(err, belay.ErrRefused, "a test")
	fleet.endTurn(r, belay.Outcome{})
	if log := fleet.runGit(fleet.checkOutSession("fix"), "log", "--format=%s"); log != "on the fleet\n" {
		t.Errorf("the next worker's log is %q", log)
	}

	_, err = laptop.Pull(t.Context(), func(ctx context.Context, verb string, request []byte) ([]byte, error) {
		if verb == transfer.VerbFinish {
			return nil, errors.New("no response")
		}
		return fleet.serveRequest(ctx, verb, request)
	}, "fix", belay.TransferOptions{})
	laptop.requireNoError(err)
	laptop.requireQueue("three")
	if due, err := fleet.openSession("fix").Due(t.Context()); due != belay.NothingDue || err != nil {
		t.Errorf("the fleet still has work for the session: %v, %v", due, err)
	}
	_, err = fleet.openSession("fix").Workspace().Restore(t.Context(), fleet.findPoint("fix/1"), belay.RestoreOptions{})
	fleet.requireError(err, belay.ErrRefused, "being moved")
}

func TestPushEndsAbandonedCommand(t *testing.T) {
	laptop, fleet := newLaptop(t, nil), newFleet(t)
	r, err := laptop.openSession("fix").Record(t.Context(), belay.RecordOptions{})
	laptop.requireNoError(err)
	laptop.requireError(r.Exec(t.Context(), "make", func(belay.Checkpoint) error { return r.Close() }), belay.ErrFenced, "")
	laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	if due, err := fleet.openSession("fix").Due(t.Context()); due != belay.NothingDue || err != nil {
		t.Errorf("a worker would send the command's call to a model: %v, %v", due, err)
	}
}
