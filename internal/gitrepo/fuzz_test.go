//go:build unix

package gitrepo

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// FuzzIndex overwrites part of a real index. Where both can still read it, git and the parser must list the same entries.
func FuzzIndex(f *testing.F) {
	for _, at := range []uint16{0, 7, 36, 72, 74, 77, 600} {
		f.Add(at%2 == 0, at, []byte{3})
	}
	f.Add(true, uint16(0), []byte{})
	f.Add(false, uint16(77), []byte("000"))
	repo, wholes := openRepo(f, "", "git update-index --skip-worktree a.c"), map[bool][]byte{}
	wholes[false] = readFile(f, repo.GitDir, "index")
	sh(f, repo.RootDir, "git update-index --index-version 4")
	wholes[true] = readFile(f, repo.GitDir, "index")
	f.Fuzz(func(t *testing.T, version4 bool, at uint16, damage []byte) {
		data := slices.Clone(wholes[version4])
		copy(data[int(at)%len(data):], damage)
		index, err := parseIndex(data, Format{})
		if err != nil {
			return
		}
		index.Digest()
		var got strings.Builder
		for i := range index.slots {
			e := index.entry(i)
			if e.Path == "" || strings.Contains(e.Path, "\x00") || e.Mode == ModeTree || int(e.flags&flagNameLength) != len(e.Path) {
				return // Git lists these without checking them, and not as they are.
			}
			fmt.Fprintf(&got, "%06o %s %d\t%s\x00", e.Mode, e.OID, e.Stage(), e.Path)
		}
		temp := filepath.Join(t.TempDir(), "index")
		check(t, os.WriteFile(temp, data, 0o600))
		if expected, err := repo.run(call{args: []string{"ls-files", "-sz"}, index: temp}); err == nil && got.String() != string(expected) {
			t.Errorf("got %q, want %q", &got, expected)
		}
	})
}

func FuzzCachedTrees(f *testing.F) {
	f.Add([]byte("\x00-1 2\na\x001 0\n01234567890123456789b\x00-1 0\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var encode func(tree cachedTree) []byte
		encode = func(tree cachedTree) []byte {
			out := fmt.Appendf(nil, "%s\x00%d %d\n%s", tree.name, tree.entries, len(tree.subs), string(tree.oid))
			for _, sub := range tree.subs {
				out = append(out, encode(sub)...)
			}
			return out
		}
		var first, second cachedTree
		if _, ok := first.parse(data, 20, 0); !ok {
			return
		}
		if rest, ok := second.parse(encode(first), 20, 0); !ok || len(rest) > 0 || !bytes.Equal(encode(first), encode(second)) {
			t.Errorf("%+v came back as %+v", first, second)
		}
	})
}

func FuzzRefs(f *testing.F) {
	for _, seed := range []string{"", "ID\n", "ID trailing\r\n", "ref: refs/heads/ab\n", "0000000000000000000000000000000000000000\n", " ID", "IDabcdefabcdefabcdefabcdef"} {
		f.Add(seed, true)
	}
	f.Add("", false)
	repo := openRepo(f, "", "git branch a; git branch ab; git tag refs/heads/b; git pack-refs --all")
	f.Fuzz(func(t *testing.T, text string, loose bool) {
		for _, name := range []string{"refs/heads/a", "refs/heads/c"} {
			path := filepath.Join(repo.GitDir, name)
			if check(t, os.RemoveAll(path)); loose {
				check(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "ID", repo.head.Commit.String())), 0o600))
			}
			got, _ := repo.ReadRef(name)
			if expected, _ := repo.askRef(name); got != expected {
				t.Errorf("%s is %s, want %s", name, got, expected)
			}
		}
	})
}

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"", " = Off", " = 00", " = 0k", "=2", "=0x0", " = \"\"", "=no\n[a \"b\\\"\"]\nc=\"\\n\"\n[core]\nsymlinks"} {
		f.Add(seed)
	}
	repo := openRepo(f, "", "git config include.path more; git config --unset core.symlinks || true")
	f.Fuzz(func(t *testing.T, rest string) {
		check(t, os.WriteFile(filepath.Join(repo.GitDir, "more"), []byte("[core]\nsymlinks"+rest+"\n"), 0o600))
		expected, err := repo.git("config", "--type=bool", "core.symlinks")
		if err != nil {
			return
		}
		if got, _, err := repo.askConfig(); err == nil && strconv.FormatBool(got.Symlinks) != expected {
			t.Errorf("got %t, want %s", got.Symlinks, expected)
		}
	})
}

// FuzzTreesAndPacks has git build the tree that belay has, and read it back from a pack.
func FuzzTreesAndPacks(f *testing.F) {
	for _, seed := range []string{"a.c/a/a0/a-/é", "gitmod~1", "gi7eba~1", "g~123456", ".GIT ./x\\.git", ".gitmodules:x", "\xff/\n"} {
		f.Add(seed, uint8(0b10010), uint32(len(seed)*5000))
	}
	repo := openRepo(f, "", "")
	f.Fuzz(func(t *testing.T, names string, directories uint8, size uint32) {
		blob := NewObject("blob", bytes.Repeat([]byte{directories}, int(size%(1<<19))))
		writer := repo.NewWriter()
		oid, err := writer.Write(blob)
		check(t, err)
		inner := repo.Config.Format.NameTree([]TreeEntry{{"f", Blob{ModeFile, oid}}})
		var entries []TreeEntry
		var infos []string
		for i, name := range slices.Compact(slices.Sorted(strings.SplitSeq(names, "/"))) {
			switch isDirectory := directories>>(i%8)&1 != 0; {
			case name == "" || name == "." || name == ".." || strings.Contains(name, "\x00") || !SafeName(name, !isDirectory):
			case isDirectory:
				entries, infos = append(entries, TreeEntry{name, Blob{ModeTree, inner.OID}}), append(infos, indexInfo(name+"/f", Blob{ModeFile, oid}, 0))
			default:
				entries, infos = append(entries, TreeEntry{name, Blob{ModeLink, oid}}), append(infos, indexInfo(name, Blob{ModeLink, oid}, 0))
			}
		}
		tree, index := repo.Config.Format.NameTree(entries), filepath.Join(t.TempDir(), "index")
		writer.WriteAs(inner.OID, inner.Object)
		writer.WriteAs(tree.OID, tree.Object)
		check(t, writer.Commit())
		_, err = repo.git("cat-file", "tree", tree.OID.String())
		check(t, err)
		_, err = repo.run(call{args: []string{"-c", "core.protectHFS=true", "update-index", "-z", "--index-info"}, stdin: joinZ(infos), index: index})
		check(t, err)
		if expected, _, err := repo.ask(call{args: []string{"write-tree"}, index: index}); err != nil || expected != tree.OID.String() {
			t.Errorf("the tree of %q is %s; git's is %s, %v", infos, tree.OID, expected, err)
		}
	})
}
