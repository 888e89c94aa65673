package object

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomTree(random *rand.Rand, pool *Pool, depth int) Hash {
	var tree Tree
	for _, name := range []string{"a", "a-b", "a.c", "b\xff"} {
		perm, content := uint16(0o700+random.IntN(2)), Sum([]byte{byte(random.IntN(2))})
		switch kind := Kind(random.IntN(4)); {
		case kind == File:
			tree = append(tree, Child{name, Entry{Kind: File, Perm: perm, Size: 1, Hash: content}})
		case kind == Link:
			tree = append(tree, Child{name, Entry{Kind: Link, Size: 1, Hash: content}})
		case kind == Dir && depth > 0:
			tree = append(tree, Child{name, Entry{Kind: Dir, Perm: perm, Hash: randomTree(random, pool, depth-1)}})
		}
	}
	return must(pool.SaveTree(tree))
}

func edited(t *testing.T, pool *Pool, root Hash, changes []Change) (Hash, []string) {
	t.Helper()
	edits := Edits{}
	for _, change := range changes {
		edits[change.Path] = change.New
	}
	tree, blocked, err := pool.Edit(root, edits)
	if err != nil {
		t.Fatal(err)
	}
	return tree, blocked
}

func TestEditingByADiffGivesItsOtherSide(t *testing.T) {
	random, pool := rand.New(rand.NewPCG(1, 1)), NewPool(memory{})
	for range 1000 {
		from, to := randomTree(random, pool, 3), randomTree(random, pool, 3)
		changes, back := must(pool.Diff(from, to)), must(pool.Diff(to, from))
		if got, blocked := edited(t, pool, from, changes); got != to || blocked != nil {
			t.Fatalf("%v left %v, and blocked %q", changes, must(pool.Diff(got, to)), blocked)
		}
		if !slices.EqualFunc(changes, back, func(a, b Change) bool { return a == b.Reversed() }) {
			t.Fatalf("%v is not the reverse of %v", changes, back)
		}
		if decoded := must(DecodeChanges(EncodeChanges(changes))); !slices.Equal(decoded, changes) {
			t.Fatalf("%v was stored as %v", changes, decoded)
		}
	}
}

func TestNoEditReachesWhatIsOmitted(t *testing.T) {
	random, pool := rand.New(rand.NewPCG(2, 2)), NewPool(memory{})
	for range 500 {
		whole, to := randomTree(random, pool, 3), randomTree(random, pool, 3)
		paths := must(pool.Diff(Hash{}, whole))
		if len(paths) == 0 {
			continue
		}
		path := paths[random.IntN(len(paths))].Path
		got, _ := edited(t, pool, must(pool.Forget(whole, path)), must(pool.Diff(whole, to)))
		if entry := must(pool.Lookup(got, path)); entry != Omit(Forgotten) {
			t.Fatalf("%s became %v", path, entry)
		}
		for _, change := range must(pool.Diff(got, to)) {
			if !Under(change.Path, path) {
				t.Fatalf("omitting %s held back %v", path, change)
			}
		}
	}
}

func TestTreesThatCouldLeadARestoreAstrayAreRejected(t *testing.T) {
	file := Entry{Kind: File}
	trees := []Tree{{{"b", file}, {"a", file}}, {{"a", file}, {"a", file}}, {{"a", Entry{}}}, {{"a", Entry{Kind: Omitted + 1}}}}
	for _, name := range []string{"", ".", "..", "a/b", "a\x00", ".git", ".GIT"} {
		trees = append(trees, Tree{{name, file}})
	}
	damaged := [][]byte{Tree{{"a", file}}.Encode()[:20]}
	for _, tree := range trees {
		damaged = append(damaged, tree.Encode())
	}
	for _, data := range damaged {
		pool := NewPool(memory{})
		_, decodeErr := DecodeTree(data)
		if _, err := pool.Diff(Hash{}, must(pool.Save(data))); !errors.Is(err, ErrCorrupt) || !errors.Is(decodeErr, ErrCorrupt) {
			t.Errorf("%q: got %v and %v", data, err, decodeErr)
		}
	}
}
