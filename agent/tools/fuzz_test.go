package tools

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/belay/belay"
)

func TestLargeInputsAreDealtWithQuickly(t *testing.T) {
	dir := workspace(t, map[string]string{strings.Repeat("a", 60): "", "zeros": strings.Repeat("0\n", 500_000), "few": strings.Repeat("0", 1000)})
	for _, tt := range []struct{ tool, input, expected string }{
		{"glob", encode(globInput{Pattern: strings.Repeat("{a,a}", 28) + "b"}), "alternatives"},
		{"glob", encode(globInput{Pattern: strings.Repeat("{", 50_000)}), "longer than"},
		{"grep", encode(grepInput{Pattern: strings.Repeat("0?", 50_000)}), "longer than"},
		{"read", encode(readInput{Path: strings.Repeat("a/", 50_000) + "b"}), "longer than"},
		{"bash", encode(bashInput{Command: strings.Repeat(":;", 1<<16)}), "longer than"},
		{"edit", encode(editInput{Path: "zeros", Old: strings.Repeat("0\n", 30_000) + "1", New: new("")}), "not found"},
		{"edit", encode(editInput{Path: "zeros", Old: "0", New: new(""), ReplaceAll: true}), "more than 100000"},
		{"edit", encode(editInput{Path: "few", Old: "0", New: new(strings.Repeat("1", 1<<20)), ReplaceAll: true}), "grow past 32 MiB"},
	} {
		start := time.Now()
		for _, tool := range All(dir, Options{}) {
			if tool.Spec().Name == tt.tool {
				_, err := call(t.Context(), tool, tt.input)
				expectError(t, err, tt.expected)
			}
		}
		if elapsed := time.Since(start); elapsed > 10*time.Second {
			t.Errorf("%s %.40s took %s", tt.tool, tt.input, elapsed)
		}
	}
}

// FuzzPrepare runs nothing: it checks that what a tool accepts is JSON, and that what it declares stays in the workspace.
func FuzzPrepare(f *testing.F) {
	for _, input := range []string{
		``, `null`, `{"path":"f"}}`, `{"path":"f"}]`, `{"command":"git push","timeout":1e308}`, `{"path":"d/../g","content":"x"}`,
		`{"path":"../g","content":""}`, `{"path":".GIT/x","content":""}`, `{"path":"f","old_string":"a","new_string":"b"}`, `{"pattern":"d/**/{a,b}"}`,
	} {
		f.Add(input)
	}
	dir := f.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "f"), []byte("a\n"), 0o644); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, tool := range All(dir, Options{}) {
			action, err := tool.Prepare(input)
			if err != nil {
				continue
			}
			escapes := func(path string) bool { return !filepath.IsLocal(path) || inGit(path) }
			if strings.TrimSpace(input) != "" && !json.Valid([]byte(strings.TrimSpace(input))) || action.Run == nil || action.Summary == "" ||
				slices.ContainsFunc(action.Paths, escapes) || (action.Class == belay.ClassExternal) != (len(action.Targets) > 0) {
				t.Errorf("%s gave %+v", tool.Spec().Name, action)
			}
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			t.Errorf("the workspace now holds %v", entries)
		}
		expectFile(t, dir, "f", "a\n")
	})
}

// FuzzEditFinds compares the search with a regular expression, which is slower and plainly right.
func FuzzEditFinds(f *testing.F) {
	f.Add("a\r\nb\na\nb", "a\nb")
	f.Add("\r\r\n\n\r\n", "\n")
	f.Add("a\r\n", "\r\n")
	f.Add("x\n\tif a {\n", "  if a{")
	f.Fuzz(func(t *testing.T, file, old string) {
		in := editInput{Old: old, ReplaceAll: true}
		pattern := regexp.QuoteMeta(old)
		if !in.exactEndings() {
			pattern = strings.ReplaceAll(pattern, "\n", `\r?\n`)
		}
		re, err := regexp.Compile(pattern)
		if err != nil || old == "" || !utf8.ValidString(file) {
			return
		}
		var expected []span
		for _, m := range re.FindAllStringIndex(file, -1) {
			expected = append(expected, span{m[0], m[1]})
		}
		if got, err := in.find([]byte(file)); !slices.Equal(got, expected) || (err == nil) != (len(expected) > 0) {
			t.Errorf("got %v, %v; want %v", got, err, expected)
		}
	})
}

func FuzzNeedles(f *testing.F) {
	f.Add(`(?i)(a|Bk)+s`, "b\u212a\u017f")
	f.Add("a\ufffd?|x{0,2}y", "a\xff")
	f.Fuzz(func(t *testing.T, expr, line string) {
		p, err := compilePattern(expr)
		if err != nil {
			return
		}
		haystack := []byte(line)
		if p.folded {
			haystack = lowerASCII(nil, haystack)
		}
		if p.MatchString(line) && !p.mayMatch(haystack) {
			t.Errorf("the needles are %q", p.needles)
		}
	})
}

var patternTree = []string{"a", "b.c", "d/a", "d/b.c", "d/d/a", "d/e/ab", "e/d"}

func patternWorkspace(t *testing.T) string {
	t.Helper()
	files := map[string]string{}
	for _, name := range patternTree {
		files[name] = ""
	}
	return workspace(t, files)
}

// FuzzGlobSplit checks that walking only a pattern's fixed directories finds what matching every path would.
func FuzzGlobSplit(f *testing.F) {
	for _, pattern := range []string{"d/*", "d/**/a*", "{d,e}/?", "d/e/[a-c]b", `d/\a`, "**/*.c", "d/{d/a,b.c}"} {
		f.Add(pattern)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		whole, err := newSelection(".", "", pattern)
		if err != nil || !filepath.IsLocal(pattern) || filepath.ToSlash(filepath.Clean(pattern)) != pattern || strings.ContainsAny(pattern, "~\x00") {
			return
		}
		got, err := call(t.Context(), Glob(patternWorkspace(t)), encode(globInput{Pattern: pattern}))
		for _, name := range patternTree {
			if expected := whole.matches(name); expected && !slices.Contains(strings.Split(got, "\n"), name) {
				t.Errorf("%s is not in %q, %v", name, got, err)
			}
		}
	})
}

func FuzzIgnoreRulesAgreeWithGit(f *testing.F) {
	f.Add("*.c\nd/\n!d/", "!b.c\n/a")
	f.Add("d/**\n!d/e/", "e/a?")
	f.Add("[a-b]*\n#a\n**/d/a ", "!a*")
	plain := regexp.MustCompile(`^[a-e./*?!#\n \[\]-]*$`)
	f.Fuzz(func(t *testing.T, rootDir, nested string) {
		if !plain.MatchString(rootDir + nested) {
			return
		}
		dir := patternWorkspace(t)
		put(t, filepath.Join(dir, ".gitignore"), rootDir)
		put(t, filepath.Join(dir, "d", ".gitignore"), nested)
		git(t, dir, "init", "--template=")
		expected := git(t, dir, "ls-files", "-o", "--exclude-standard")
		if expected == "" {
			expected = listFiles(nil)
		}
		expectOutput(t, Glob(dir), `{"pattern": "*"}`, expected)
	})
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = dir, commandEnv(os.Environ(), "", nil)
	out, err := cmd.Output()
	check(t, err)
	return string(out)
}
