package transfer_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/transfer"
	"github.com/belay/belay/internal/wire"
)

// forger simulates a source that alters the bundle of a real session and adds its own objects.
type forger struct {
	*transfer.Bundle
	hashes  []byte
	objects map[object.Hash][]byte
	// text, if set, is sent instead of the bundle.
	text []byte
}

func (f *forger) addObject(hash object.Hash, packed []byte) object.Entry {
	f.hashes, f.objects[hash] = append(f.hashes, hash[:]...), packed
	return object.Entry{Kind: object.File, Perm: 0o644, Hash: hash}
}

func (f *forger) addFile(content string) object.Entry {
	entry := f.addObject(object.Sum([]byte(content)), object.Pack([]byte(content)))
	entry.Size = int64(len(content))
	return entry
}

func (f *forger) addDirectory(children ...object.Child) object.Entry {
	return object.Entry{Kind: object.Dir, Perm: 0o755, Hash: f.addFile(string(object.Tree(children).Encode())).Hash}
}

func (f *forger) setOnlyEntry(name string, entry object.Entry) {
	f.Current.Tree = f.addDirectory(object.Child{Name: name, Entry: entry}).Hash
}

func (f *forger) setChangeSet(packed []byte) {
	body := f.addFile(string(packed))
	f.ChangeSets[0].Body, f.ChangeSets[0].Size = body.Hash, body.Size
}

func newForgingRemote(source belay.Remote, alter func(*forger)) belay.Remote {
	f := &forger{Bundle: &transfer.Bundle{}, objects: map[object.Hash][]byte{}}
	return func(ctx context.Context, verb string, request []byte) ([]byte, error) {
		r := wire.NewReader(request)
		if header, requested := r.Bytes(), r.Bytes(); verb == transfer.VerbFetch {
			if packed, forged := f.objects[object.Hash(requested)]; forged {
				return wire.AppendBytes(slices.Clone(requested[:transfer.HashSize]), packed), nil
			}
			request = wire.AppendBytes(wire.AppendBytes(nil, header), requested[:transfer.HashSize])
		}
		response, err := source(ctx, verb, request)
		if verb != transfer.VerbExport || err != nil {
			return response, err
		}
		r = wire.NewReader(response)
		f.hashes = r.Bytes()
		if err := json.Unmarshal(r.Bytes(), f.Bundle); err != nil {
			return nil, err
		}
		alter(f)
		if f.text == nil {
			f.text, err = json.Marshal(f.Bundle)
		}
		return wire.AppendBytes(wire.AppendBytes(nil, f.hashes), f.text), err
	}
}

type forgery struct {
	alter    func(*forger)
	expected string
}

func listForgeries() map[string]forgery {
	zeros := make([]byte, 40<<20)
	all := map[string]forgery{
		"below a link": {func(f *forger) {
			link := f.addFile("..")
			link.Kind = object.Link
			f.Current.Tree = f.addDirectory(object.Child{Name: "x", Entry: link}, object.Child{Name: "x", Entry: f.addDirectory(object.Child{Name: "y", Entry: f.addFile("y")})}).Hash
		}, "bad tree entry"},
		"setuid":            {func(f *forger) { e := f.addFile("x"); e.Perm = 0o4755; f.setOnlyEntry("x", e) }, "setuid"},
		"wrong size":        {func(f *forger) { e := f.addFile("xy"); e.Size = 3; f.setOnlyEntry("x", e) }, "declared size"},
		"known file's size": {func(f *forger) { e := f.addFile("mine"); e.Size = 1 << 20; f.setOnlyEntry("x", e) }, "declared size"},
		"wrong hash":        {func(f *forger) { f.addObject(object.Sum([]byte("good")), object.Pack([]byte("evil"))) }, "does not match"},
		"no object":         {func(f *forger) { f.setOnlyEntry("x", object.Entry{Kind: object.File, Hash: object.Hash{1}}) }, "missing"},
		"zstd bomb":         {func(f *forger) { f.addObject(object.Sum(zeros), object.Pack(zeros)) }, "damaged"},
		"snappy bomb": {func(f *forger) {
			f.addObject(object.Hash{1}, binary.AppendUvarint([]byte{3}, 1<<31-1))
		}, "unpacks to more"},
		"chunk bomb": {func(f *forger) {
			chunk := f.addFile(string(zeros[:256<<10])).Hash
			f.addObject(object.Hash{1}, append([]byte{2}, bytes.Repeat(chunk[:], 1<<20)...))
		}, "too many chunks"},
		"list of itself": {func(f *forger) { hash := object.Hash{1}; f.addObject(hash, append([]byte{2}, hash[:]...)) }, "damaged"},
		"small list": {func(f *forger) {
			chunk := f.addFile("half").Hash
			f.addObject(object.Sum([]byte("halfhalf")), slices.Concat([]byte{2}, chunk[:], chunk[:]))
		}, "too small"},
		"changes bomb": {func(f *forger) { f.setChangeSet(object.Pack(zeros)) }, "longer than"},
		"depth": {func(f *forger) {
			entry := f.addFile("x")
			for range 300 {
				entry = f.addDirectory(object.Child{Name: "d", Entry: entry})
			}
			f.setOnlyEntry("d", entry)
		}, "nested"},
		"fan-out": {func(f *forger) {
			entry := f.addFile("x")
			for range 60 {
				entry = f.addDirectory(object.Child{Name: "a", Entry: entry}, object.Child{Name: "b", Entry: entry})
			}
			f.Points[0].Staged = entry.Hash
		}, "paths"},
		"parent cycle":         {func(f *forger) { f.Points[0].Parent = f.Points[1].ID }, "point"},
		"message cycle":        {func(f *forger) { f.Messages[0].Previous = f.Messages[0].ID }, "list of messages"},
		"call cycle":           {func(f *forger) { f.Calls[0].Parent = f.Calls[0].ID }, "call"},
		"second root":          {func(f *forger) { f.Points[1].Parent = 0 }, "point"},
		"call without a point": {func(f *forger) { f.Calls[0].Point = 0 }, "call"},
		"saved point":          {func(f *forger) { f.Points[0].Phase = timeline.Saved }, "point"},
		"foreign row":          {func(f *forger) { f.Tail = 1 << 40 }, "head"},
		"relative name":        {func(f *forger) { f.LineageEffects = []transfer.LineageEffect{{SessionName: "../x", Entry: f.Calls[0]}} }, "effect"},
		"commit":               {func(f *forger) { f.Points[0].Head.Commit = "--output=x" }, "point"},
		"empty rows":           {func(f *forger) { f.text = []byte(`{"Points":[{}` + strings.Repeat(",{}", 1<<20) + `]}`) }, "cannot be decoded"},
		"version":              {func(f *forger) { f.Version++ }, "another version"},
	}
	for _, name := range []string{"..", "/etc", "../x", ".git", ".GIT", ".git.", ".git ", "GIT~1", ".g\u200cit", ".git::$INDEX_ALLOCATION", `.git\hooks`, `..\x`, "a\x00b"} {
		all[fmt.Sprintf("name %q", name)] = forgery{func(f *forger) {
			f.setOnlyEntry(name, f.addDirectory(object.Child{Name: "config", Entry: f.addFile("x")}))
		}, "was rejected"}
		all[fmt.Sprintf("change %q", name)] = forgery{func(f *forger) {
			f.setChangeSet(object.EncodeChanges([]object.Change{{Path: name + "/config", New: f.addFile("x")}}))
		}, "file named"}
	}
	for _, branch := range []string{"--orphan", "HEAD", "refs/heads/-f", "refs/heads/../../config", "refs/heads/a\nb", "refs/stash"} {
		all[fmt.Sprintf("branch %q", branch)] = forgery{func(f *forger) { f.Current.Head.Branch = branch }, "branch"}
	}
	return all
}

func TestImportRejectsForgedSessionsAtomically(t *testing.T) {
	source, laptop, fleet := newLaptop(t, nil), newLaptop(t, fileSet{"mine": "mine"}), newFleet(t)
	source.recordTurn("fix", fileSet{"a": "1"})
	for name, forged := range listForgeries() {
		_, pullErr := laptop.Pull(t.Context(), newForgingRemote(source.serveRequest, forged.alter), "fix", belay.TransferOptions{})
		_, pushErr := transfer.RunTransfer(t.Context(), source.engine.Store, transfer.Remote(newForgingRemote(source.serveRequest, forged.alter)), fleet.serveRequest, "fix", transfer.Options{})
		for _, err := range []error{pullErr, pushErr} {
			if err == nil || !strings.Contains(err.Error(), "was rejected") || !strings.Contains(err.Error(), forged.expected) {
				t.Fatalf("%s: got %v, expected a refusal with %q", name, err, forged.expected)
			}
		}
		if laptop.canRun("fix") || fleet.canRun("fix") || !source.canRun("fix") {
			t.Fatalf("%s: the session has moved", name)
		}
	}
	laptop.requireFiles(laptop.Dir(), fileSet{"mine": "mine"})
	if directories, _ := os.ReadDir(filepath.Join(laptop.store.Dir(), "forks")); len(directories) > 0 || laptop.hasObject("good") {
		t.Errorf("left over: %v, or an object under another's hash", directories)
	}
	_, err := laptop.Pull(t.Context(), newForgingRemote(source.serveRequest, func(*forger) {}), "fix", belay.TransferOptions{})
	laptop.requireNoError(err)
}

func TestPullNeverWritesThroughSymlink(t *testing.T) {
	source, laptop, outside := newLaptop(t, nil), newLaptop(t, nil), t.TempDir()
	source.recordTurn("fix", fileSet{"a": "1"})
	result, err := laptop.Pull(t.Context(), newForgingRemote(source.serveRequest, func(f *forger) {
		out, git := f.addFile(outside), f.addFile(".git")
		out.Kind, git.Kind = object.Link, object.Link
		f.Current.Tree = f.addDirectory(object.Child{Name: "git", Entry: git}, object.Child{Name: "out", Entry: out}).Hash
		f.setChangeSet(object.EncodeChanges([]object.Change{{Path: "git/injected", Old: f.addFile("x")}, {Path: "out/injected", Old: f.addFile("x")}}))
	}), "fix", belay.TransferOptions{})
	laptop.requireNoError(err)
	_, err = laptop.openSession("fix").Rewind(t.Context(), belay.RewindOptions{To: new(laptop.findPoint("fix/1")), MergeOptions: belay.MergeOptions{Force: true}})
	laptop.requireNoError(err)
	laptop.requireFiles(outside, fileSet{})
	if _, err := os.Lstat(filepath.Join(result.Dir, ".git", "injected")); err == nil {
		t.Error("a file was written into .git")
	}
}

func TestPullCannotRewriteLocalHistory(t *testing.T) {
	laptop, fleet := newLaptop(t, fileSet{"a": "0"}), newFleet(t)
	laptop.writeFiles(laptop.Dir(), fileSet{".env": "mine"})
	_, err := laptop.openSession("safe").Checkpoint(t.Context(), "good")
	laptop.requireNoError(err)
	_ = laptop.recordEffect("fix", "pay")
	laptop.pushSession(fleet, "fix", belay.TransferOptions{})
	_, err = laptop.Pull(t.Context(), newForgingRemote(fleet.serveRequest, func(f *forger) { f.Calls = nil }), "fix", belay.TransferOptions{})
	laptop.requireError(err, belay.ErrRefused, "ledger is shorter")
	_, err = laptop.Pull(t.Context(), newForgingRemote(fleet.serveRequest, func(f *forger) { f.Turns++; f.Points[0].Turn = f.Turns }), "fix", belay.TransferOptions{})
	laptop.requireError(err, belay.ErrRefused, "more than one first point")
	result, err := laptop.Pull(t.Context(), newForgingRemote(fleet.serveRequest, func(f *forger) {
		f.setOnlyEntry(".env", f.addFile("theirs"))
		f.Calls[0].State, f.Points[0].Tree, f.Points[1].Label = timeline.Failed, f.Current.Tree, "good"
		f.Settings = []byte(`{"yes":true}`)
	}), "fix", belay.TransferOptions{})
	laptop.requireNoError(err)
	laptop.requireFiles(result.Dir, fileSet{})
	effects, err := laptop.openSession("fix").Effects(t.Context())
	laptop.requireNoError(err)
	info, err := laptop.openSession("fix").Info(t.Context())
	laptop.requireNoError(err)
	if effects[0].State != belay.Done || len(info.Settings) > 0 || laptop.findPoint("good").ID != "safe/1" || laptop.loadFirstPoint("fix").Tree != laptop.loadFirstPoint("safe").Tree {
		t.Errorf("the effect is %s, the settings are %q, and the label is on %s; or the first snapshot has changed", effects[0].State, info.Settings, laptop.findPoint("good").ID)
	}
}
