package object

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var someFile = Entry{Kind: File, Perm: 0o644, Size: 300, Hash: Hash{1}}

func FuzzTree(f *testing.F) {
	f.Add(Tree{{".git", Omit(Repository)}, {"a", someFile}, {"é", Entry{Kind: Dir}}}.Encode())
	f.Add(Tree{{"..", someFile}}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		tree, err := DecodeTree(data)
		if err != nil {
			return
		}
		if again, err := DecodeTree(tree.Encode()); err != nil || !slices.Equal(again, tree) {
			t.Errorf("%v came back as %v, %v", tree, again, err)
		}
		for _, child := range tree {
			if filepath.Dir(filepath.Join("top", "d", child.Name)) != filepath.Join("top", "d") || tree.Find(child.Name) != child.Entry ||
				strings.EqualFold(child.Name, ".git") && child.Kind != Omitted {
				t.Errorf("the entry %v was let through", child)
			}
		}
	})
}

func FuzzChanges(f *testing.F) {
	changes := slices.Repeat([]Change{{"a/b", someFile, Omit(Excluded)}, {"c", Entry{}, someFile}}, 3)
	f.Add(must(Unpack(EncodeChanges(changes))))
	f.Fuzz(func(t *testing.T, data []byte) {
		changes, err := DecodeChanges(packPlain(data))
		if err != nil && !errors.Is(err, ErrCorrupt) {
			t.Errorf("damage is reported as %v", err)
		}
		if again, err := DecodeChanges(EncodeChanges(changes)); err != nil || !slices.Equal(again, changes) {
			t.Errorf("%v came back as %v, %v", changes, again, err)
		}
	})
}

func FuzzPacked(f *testing.F) {
	text := bytes.Repeat([]byte("text "), 200)
	for _, seed := range [][]byte{nil, text, Pack(text), packQuickly(text), packPlain(text), {packedSnappy, 0xff, 0xff, 0xff, 0xff, 7}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, pack := range []func([]byte) []byte{Pack, packQuickly} {
			if got, err := UnpackInto(make([]byte, len(data)), pack(data)); err != nil || !bytes.Equal(got, data) {
				t.Errorf("%q came back as %q, %v", data, got, err)
			}
		}
		content, err := UnpackInto(make([]byte, 4096), data)
		if err != nil {
			return
		}
		pool := NewPool(memory{})
		err = pool.Admit(Sum(content), data)
		if got, readErr := pool.Bytes(Sum(content)); len(content) > 4096 || err != nil || readErr != nil || !bytes.Equal(got, content) {
			t.Errorf("%d bytes were admitted with %v, and read with %v", len(content), err, readErr)
		}
	})
}
