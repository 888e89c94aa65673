package snapshot

import (
	"testing"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
)

// memoryBackend is an object.Backend for one goroutine.
type memoryBackend map[object.Hash][]byte

func (m memoryBackend) Has(hash object.Hash) (bool, error) { return m[hash] != nil, nil }

func (m memoryBackend) Get(hash object.Hash) ([]byte, error) {
	if m[hash] == nil {
		return nil, object.ErrMissing
	}
	return m[hash], nil
}

func (m memoryBackend) Put(hash object.Hash, packed []byte) error {
	m[hash] = packed
	return nil
}

func TestMerge(t *testing.T) {
	pool := object.NewPool(memoryBackend{})
	saveFile := func(content string) object.Entry {
		hash, err := pool.Save([]byte(content))
		if err != nil {
			t.Fatal(err)
		}
		return object.Entry{Kind: object.File, Perm: 0o644, Size: int64(len(content)), Hash: hash}
	}
	makeExecutable := func(entry object.Entry) object.Entry {
		entry.Perm = 0o755
		return entry
	}
	// Each case rewinds the session's change from before to after, with the file now at current.
	before, after, absent := saveFile("a\nb\nc\n"), saveFile("A\nb\nc\n"), object.Entry{}
	link, omitted := object.Entry{Kind: object.Link, Size: after.Size, Hash: after.Hash}, object.Omit(object.TooLarge)
	for name, tt := range map[string]struct {
		before, after, current object.Entry
		// expected is the result with force. Without force, a conflict leaves current unchanged.
		expected object.Entry
		cause    Cause
		skipped  bool
	}{
		"edit":                  {before, after, after, before, "", false},
		"creation":              {absent, after, after, absent, "", false},
		"deletion":              {before, absent, absent, before, "", false},
		"already reverted":      {before, after, before, before, "", false},
		"foreign distant line":  {before, after, saveFile("A\nb\nC\n"), saveFile("a\nb\nC\n"), "", false},
		"foreign same line":     {before, after, saveFile("X\nb\nc\n"), before, Overlap, false},
		"foreign adjacent line": {before, after, saveFile("A\nB\nc\n"), before, Overlap, false},
		"foreign deletion":      {before, after, absent, before, Overlap, false},
		"foreign symlink":       {before, after, link, before, Overlap, false},
		"foreign chmod":         {before, after, makeExecutable(after), makeExecutable(before), "", false},
		"chmod, foreign edit":   {before, makeExecutable(before), makeExecutable(after), after, "", false},
		"created, then edited":  {absent, before, after, absent, Overlap, false},
		"deleted, then created": {before, absent, after, before, Overlap, false},
		"uncertain attribution": {before, after, after, before, UnknownOwner, false},
		"omitted in target":     {omitted, after, after, after, "", true},
		"omitted in current":    {before, after, omitted, omitted, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			tree := object.Tree{}
			if tt.current != absent {
				tree = append(tree, object.Child{Name: "f", Entry: tt.current})
			}
			root, err := pool.SaveTree(tree)
			if err != nil {
				t.Fatal(err)
			}
			moves := timeline.Moves([]object.Change{{Path: "f", Old: tt.after, New: tt.before}})
			if tt.cause == UnknownOwner {
				moves[0].Attribution = timeline.Uncertain
			}
			unforced := tt.expected
			if tt.cause != "" {
				unforced = tt.current
			}
			for force, expected := range map[bool]object.Entry{false: unforced, true: tt.expected} {
				merged, err := Merge(pool, root, moves, force)
				if err != nil {
					t.Fatal(err)
				}
				got, cause := getMergeResult(merged, "f", tt.current)
				if got != expected || cause != tt.cause || (len(merged.Skipped) > 0) != tt.skipped {
					t.Errorf("force=%t: got %v, cause %q, skipped %v; expected %v, %q, %t", force, got, cause, merged.Skipped, expected, tt.cause, tt.skipped)
				}
			}
		})
	}
}

// getMergeResult returns the entry at path, which is current unless merged edits it, and the cause of its conflict, if any.
func getMergeResult(merged Merged, path string, current object.Entry) (object.Entry, Cause) {
	if entry, ok := merged.Edits[path]; ok {
		current = entry
	}
	for _, conflict := range merged.Conflicts {
		if conflict.Path == path {
			return current, conflict.Cause
		}
	}
	return current, ""
}
