package diff

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func git(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	return cmd
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func withMode(mode fs.FileMode, data string) File {
	return File{Exists: true, Mode: mode, Data: []byte(data)}
}

func regular(data string) File { return withMode(0o644, data) }
func link(target string) File  { return withMode(fs.ModeSymlink, target) }

func put(t *testing.T, dir, name string, f File) {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	if f.isLink() {
		check(t, os.Symlink(string(f.Data), path))
	} else if f.Exists {
		check(t, os.WriteFile(path, f.Data, f.Mode))
	}
}

func get(t *testing.T, dir, name string) File {
	t.Helper()
	path := filepath.Join(dir, name)
	if target, err := os.Readlink(path); err == nil {
		return link(target)
	}
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}
	}
	check(t, err)
	data, err := os.ReadFile(path)
	check(t, err)
	return withMode(info.Mode(), string(data))
}

// roundTrip has git apply one patch for all the files, and then reverse it.
func roundTrip(t *testing.T, files map[string][2]File, format string) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs symlinks and permission bits")
	}
	dir := t.TempDir()
	check(t, git(dir, "init", "--object-format="+format).Run())
	var patch bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		put(t, dir, name, files[name][0])
		check(t, WritePatch(&patch, name, files[name][0], files[name][1], PatchOptions{Binary: true, SHA256: format == "sha256"}))
	}
	for i, args := range [][]string{{"apply"}, {"apply", "-R"}} {
		cmd := git(dir, args...)
		cmd.Stdin = bytes.NewReader(patch.Bytes())
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v\n%s\n%.2000s", args, err, out, &patch)
		}
		for name, states := range files {
			got, expected := get(t, dir, name), states[1-i]
			if got.Exists != expected.Exists || got.gitMode() != expected.gitMode() || !bytes.Equal(got.Data, expected.Data) {
				t.Errorf("after git %v, %q is %v %q, want %v %q", args, name, got.Mode, got.Data, expected.Mode, expected.Data)
			}
		}
	}
}

func everyChange() map[string][2]File {
	r := seeded()
	states := []File{
		{}, regular(""), regular("a\nb\n"), regular("a\nb"), regular("a\r\nb\r\n"), regular("-- a\n\\ \xff\n"),
		withMode(0o755, "a\nb\n"), withMode(0o600, "a\nb\n"), withMode(0o700, ""), link("here"), link("there"),
		regular("\x00\x01"), withMode(0o755, "\x00\x01"),
		regular("\x00" + string(join(generate(40, func(int) string { return fmt.Sprint(r.Uint64()) })))),
	}
	files := map[string][2]File{}
	for i, before := range states {
		for j, after := range states {
			files[fmt.Sprintf("%d-%d", i, j)] = [2]File{before, after}
		}
	}
	return files
}

func TestGitAppliesEveryKindOfChange(t *testing.T) {
	roundTrip(t, everyChange(), "sha1")
	roundTrip(t, everyChange(), "sha256")
}

func TestGitAppliesPatchesForOddNames(t *testing.T) {
	names := []string{"a b/c d", " a ", `q"\`, "new\nline x", "tab\t", "cr\r", "日本 語", "x b/x", "-"}
	if runtime.GOOS == "linux" {
		names = append(names, "\xff\xfe")
	}
	files := map[string][2]File{}
	for i, states := range [][2]File{
		{{}, regular("")}, {regular("a\n"), {}}, {regular("a\n"), regular("b\n")}, {{}, regular("\x00")},
		{regular("a"), withMode(0o755, "a")}, {regular("a"), withMode(0o600, "a")}, {regular("a"), link("a")},
	} {
		for _, name := range names {
			files[fmt.Sprintf("%d/%s", i, name)] = states
		}
	}
	roundTrip(t, files, "sha1")
}

func TestGitAppliesRandomEdits(t *testing.T) {
	r := seeded()
	line := func(int) string { return []string{"", "}\r", "func f", fmt.Sprint(r.IntN(20))}[r.IntN(4)] }
	files := map[string][2]File{}
	for i := range 300 {
		lines := generate(r.IntN(50), line)
		before, after := join(lines), join(mutate(r, lines, line))
		after = after[:max(len(after)-r.IntN(2), 0)]
		files[fmt.Sprint(i)] = [2]File{regular(string(before)), regular(string(after))}
	}
	roundTrip(t, files, "sha1")
}

func TestGitAppliesALonePermissionChange(t *testing.T) {
	roundTrip(t, map[string][2]File{"key": {regular("a\n"), withMode(0o600, "a\n")}}, "sha1")
}

func TestPatchText(t *testing.T) {
	const title = "diff --git a/f b/f\n"
	const body = "func f() {\n\t1\n\t2\n\t3\n\t4\n"
	for _, tt := range []struct {
		before, after File
		expected      string
	}{
		{regular("a"), regular("a"), ""},
		{regular("a"), withMode(0o755, "a"), title + "old mode 100644\nnew mode 100755\n"},
		{regular("a"), withMode(0o700, "a"), "# permissions of f: 0644 -> 0700\n" + title + "old mode 100644\nnew mode 100755\n"},
		{File{}, regular(""), title + "new file mode 100644\nindex 0000000..e69de29\n"},
		{regular(""), regular("\x00"), title + "index e69de29..f76dd23 100644\nBinary files a/f and b/f differ\n"},
		{regular(body), regular(body + "}"), "@@ -3,3 +3,4 @@ func f() {\n \t2\n \t3\n \t4\n+}\n\\ No newline at end of file\n"},
	} {
		var out strings.Builder
		check(t, WritePatch(&out, "f", tt.before, tt.after, PatchOptions{}))
		got := out.String()
		if _, hunks, ok := strings.Cut(got, "+++ b/f\n"); ok {
			got = hunks
		}
		if got != tt.expected {
			t.Errorf("got\n%s\nwant\n%s", got, tt.expected)
		}
	}
}

func TestWritePatchReturnsTheWritersError(t *testing.T) {
	r, w := io.Pipe()
	check(t, r.Close())
	if err := WritePatch(w, "f", File{}, regular("a"), PatchOptions{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
