package timeline

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzPointNames(f *testing.F) {
	for _, seed := range []string{"3", "fix/3.2b", "fix/007.1", "a/1.end", "saved/2", "1.0", "a/b/1", "1\n", "٣", "9999999999"} {
		f.Add(seed, uint16(3), uint16(1))
	}
	f.Add("fix-1", uint16(0), uint16(0))
	f.Fuzz(func(t *testing.T, text string, turn, step uint16) {
		address, ok := ParseAddress(text)
		if ok && address.Session != "" && address.Phase != "" {
			expectAddress(t, address)
		}
		if CheckName(text) != nil {
			return
		}
		if ok || !filepath.IsLocal("x"+text) || strings.ContainsAny(text, "./ ") {
			t.Errorf("the session %q could be taken for a point or a path", text)
		}
		expectAddress(t, Address{text, int(turn), 0, TurnStart})
		expectAddress(t, Address{text, int(turn), int(step) + 1, Replied})
	})
}

func expectAddress(t *testing.T, expected Address) {
	t.Helper()
	name := Point{Turn: expected.Turn, Step: expected.Step, Phase: expected.Phase}.Name(expected.Session)
	if got, _ := ParseAddress(name); got != expected {
		t.Errorf("%q is read as %+v, want %+v", name, got, expected)
	}
}
