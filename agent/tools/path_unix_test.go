//go:build unix

package tools

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func symlink(t *testing.T, dir, name, target string) {
	t.Helper()
	check(t, os.Symlink(target, filepath.Join(dir, name)))
}

func TestFileToolsStayInside(t *testing.T) {
	dir, out := workspace(t, nil), workspace(t, map[string]string{"f": "secret"})
	symlink(t, dir, "directory", out)
	symlink(t, dir, "file", filepath.Join(out, "f"))
	symlink(t, dir, "dangling", filepath.Join(out, "new"))
	for _, path := range []string{out + "/f", "../" + filepath.Base(out) + "/f", "directory/f", "directory/a/b", "file", "dangling", "~/f"} {
		for i, input := range []string{
			encode(readInput{Path: path}), encode(writeInput{Path: path, Content: new("x")}),
			encode(editInput{Path: path, Old: "secret", New: new("x")}),
			encode(grepInput{Path: path, Pattern: "s"}), encode(globInput{Path: path, Pattern: "*"}),
		} {
			_, err := All(dir, Options{})[i+1].Prepare(input)
			expectError(t, err, "outside the workspace")
		}
	}
	expectOutput(t, Grep(dir), `{"pattern": "secret"}`, "[No match in 0 files. Those that git ignores were left out.]\n")
	expectOutput(t, Glob(dir), `{"pattern": "*"}`, "dangling\ndirectory\nfile\n")
}

func TestWriteRejectsSymlinkCreatedDuringApproval(t *testing.T) {
	dir := workspace(t, map[string]string{".git/HEAD": ""})
	for _, target := range []string{t.TempDir(), ".git"} {
		action, err := Write(dir).Prepare(`{"path": "d/f", "content": "x"}`)
		check(t, err)
		symlink(t, dir, "d", target)
		_, err = action.Run(t.Context())
		if _, statErr := os.Stat(filepath.Join(dir, "d/f")); err == nil || statErr == nil {
			t.Errorf("wrote through a link to %s: %v", target, err)
		}
		check(t, os.Remove(filepath.Join(dir, "d")))
	}
}

func TestWriteRefusesGit(t *testing.T) {
	dir := workspace(t, map[string]string{".git/config": ""})
	symlink(t, dir, "link", ".git/config")
	for _, path := range []string{".git/config", ".GIT/x", "sub/.git", "link"} {
		_, err := Write(dir).Prepare(encode(writeInput{Path: path, Content: new("x")}))
		expectError(t, err, "inside .git")
	}
}

func TestWriteNamesTheRealFile(t *testing.T) {
	dir, alias := workspace(t, map[string]string{"d/f": ""}), t.TempDir()
	symlink(t, alias, "top", dir)
	symlink(t, dir, "relative", "d/f")
	symlink(t, dir, "absolute", filepath.Join(dir, "d"))
	symlink(t, dir, "dangling", "absolute/new")
	for path, expected := range map[string]string{"relative": "d/f", "absolute/g": "d/g", "dangling": "d/new", alias + "/top/h": "h"} {
		action, err := Write(alias + "/top").Prepare(encode(writeInput{Path: path, Content: &path}))
		check(t, err)
		if !slices.Equal(action.Paths, []string{expected}) {
			t.Errorf("%s: paths are %v, want %s", path, action.Paths, expected)
		}
		_, err = action.Run(t.Context())
		check(t, err)
		expectFile(t, dir, expected, path)
	}
}

func TestEditKeepsTheMode(t *testing.T) {
	for _, mode := range []fs.FileMode{0o600, 0o777, 0o444} {
		dir := workspace(t, map[string]string{"f": "a"})
		check(t, os.Chmod(filepath.Join(dir, "f"), mode))
		expectOutput(t, Edit(dir), `{"path": "f", "old_string": "a", "new_string": "b"}`, "f: replaced 1 occurrence, at line 1.")
		info, err := os.Stat(filepath.Join(dir, "f"))
		check(t, err)
		if info.Mode() != mode {
			t.Errorf("mode %v became %v", mode, info.Mode())
		}
	}
}

func TestPipesAndLoopsDoNotHang(t *testing.T) {
	dir := workspace(t, map[string]string{"f": "a"})
	check(t, syscall.Mkfifo(filepath.Join(dir, ".gitignore"), 0o644))
	symlink(t, dir, "loop", "missing/../loop")
	_, err := call(t.Context(), Read(dir), `{"path": ".gitignore"}`)
	expectError(t, err, "pipe")
	_, err = call(t.Context(), Write(dir), `{"path": ".gitignore", "content": ""}`)
	expectError(t, err, "pipe")
	_, err = call(t.Context(), Read(dir), `{"path": "loop"}`)
	expectError(t, err, "links")
	expectOutput(t, Grep(dir), `{"pattern": "a"}`, "f:1:a\n")
	if got, _ := call(t.Context(), Grep(dir), `{"pattern": "a", "path": ".gitignore"}`); !strings.Contains(got, "pipe") {
		t.Errorf("got %q", got)
	}
}
