package diff

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzCompareIsMinimal(f *testing.F) {
	f.Add("abcabba", "cbabac")
	f.Fuzz(func(t *testing.T, from, to string) {
		before, after := strings.Split(from[:min(len(from), 300)], ""), strings.Split(to[:min(len(to), 300)], "")
		if got, expected := checkedCost(t, before, after), len(before)+len(after)-2*commonLength(before, after); got != expected {
			t.Errorf("%d lines change, where %d would do", got, expected)
		}
	})
}

func FuzzMergeFavoursNeitherSide(f *testing.F) {
	f.Add([]byte("a\nb\nc\n"), []byte("A\nb\nc\n"), []byte("a\nb\nC"))
	f.Add([]byte("a\n\n\n"), []byte("b\n\n"), []byte("a\n\n"))
	f.Add([]byte("\x00"), []byte("a\r\n"), []byte{})
	f.Fuzz(func(t *testing.T, base, ours, theirs []byte) {
		agreed, clean := Merge(base, ours, theirs, Neither)
		won, _ := Merge(base, ours, theirs, Ours)
		mirrored, mirrorClean := Merge(base, theirs, ours, Theirs)
		if clean != mirrorClean || !bytes.Equal(won, mirrored) || clean && !bytes.Equal(agreed, won) {
			t.Errorf("got %q (clean: %t), %q with a side preferred, and %q (clean: %t) with the sides swapped", agreed, clean, won, mirrored, mirrorClean)
		}
		for _, line := range splitLines(won) {
			if !bytes.Contains(ours, []byte(line)) && !bytes.Contains(theirs, []byte(line)) {
				t.Errorf("%q is on neither side", line)
			}
		}
	})
}

func FuzzGitAppliesThePatch(f *testing.F) {
	f.Add("a b", "x\r\n-- \n\\ y", "@@ -1 +1 @@\nx\r\n")
	f.Add("\"\té", "", "\x00")
	f.Fuzz(func(t *testing.T, name, before, after string) {
		if name = "f" + strings.ToValidUTF8(name, ""); before != after && len(name) < 200 && !strings.ContainsAny(name, "/\\\x00") {
			roundTrip(t, map[string][2]File{name: {regular(before), regular(after)}}, "sha1")
		}
	})
}
