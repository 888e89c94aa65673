package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestFallbackExcludesWhatAnInvalidFileMayMean(t *testing.T) {
	for content, expected := range map[string][]string{
		"[snapshots]\nexclude = ['a', \"b c\"]\noops =":                         {"a", "b c"},
		"[snapshots]\nexclude = [\n  'a', # first\n  'b'\n":                     {"a", "b"},
		"[snapshots]\nexclude = [\"a, \"b\"]":                                   {"a", "b"},
		"[snapshots]\nexclude = [\"a\", \"b]":                                   {"a", "b"},
		"[snapshots]\nexclude = [a\", \"b\"]":                                   {"a", "b"},
		"[snapshots]\nexclude = [*.key, b]":                                     {"*.key", "b"},
		"[snapshots]\nexclude [\"a\"]":                                          {"a"},
		"[snapshots]\nexclude = [“a”]":                                          {"a"},
		"[snapshot]\nexlude = ['a', '!b']\ninclude = ['c']":                     {"a"},
		"snapshots = { include = ['c'], exclude = 'a' }":                        {"a"},
		"snapshots.exclude = ['./a', 'b\\c']":                                   {"./a", "/a", `b\c`, "b/c"},
		"<<<<<<< HEAD\nexclude = ['a']\n=======\nexclude = ['b']\n>>>>>>> side": {"a", "b"},
		"\xff\xfee\x00x\x00c\x00l\x00u\x00d\x00e\x00=\x00'\x00a\x00'\x00":       {"a"},
		"not TOML at all": nil,
	} {
		rootDir := t.TempDir()
		if err := os.WriteFile(filepath.Join(rootDir, WorkspaceFile), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		snapshots := Fallback(Config{}, t.TempDir(), rootDir).Snapshots
		if !slices.Equal(snapshots.Exclude, expected) || !isSet(snapshots.Publish, false) {
			t.Errorf("%q: excluded %q, expected %q and no publishing", content, snapshots.Exclude, expected)
		}
	}
}
