package tools

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGrep(t *testing.T) {
	dir := workspace(t, map[string]string{
		"a.go": bom + "one\r\ntwo\r\nthree\r\nfour\r\nfive()\r\n", "d/b.txt": "Two\ntwo\n", "binary": "two\x00",
		"long":        strings.Repeat("x", 1000) + "needle" + strings.Repeat("y", 1000),
		".git/config": "two", ".gitignore": "out/\n", "out/c": "two",
	})
	for input, expected := range map[string]string{
		`{"pattern": "^(one|two)$"}`:                                 "a.go:1:one\na.go:2:two\nd/b.txt:2:two\n",
		`{"pattern": "two", "glob": "*.txt"}`:                        "d/b.txt:2:two\n",
		`{"pattern": "two", "path": "out"}`:                          "out/c:1:two\n",
		`{"pattern": "two", "path": "a.go", "context": 1}`:           "a.go-1-one\na.go:2:two\na.go-3-three\n",
		`{"pattern": "two", "output": "files"}`:                      "a.go\nd/b.txt\n",
		`{"pattern": "TWO", "output": "count", "ignore_case": true}`: "a.go:1\nd/b.txt:2\n",
		`{"pattern": "e(", "literal": true}`:                         "a.go:5:five()\n",
		`{"pattern": "six", "path": "d"}`:                            "[No match in 1 file. Those that git ignores were left out.]\n",

		`{"pattern": "needle"}`: "long:1:…" + strings.Repeat("x", 100) + "needle" + strings.Repeat("y", 294) + "…\n",
	} {
		expectOutput(t, Grep(dir), input, expected)
	}
}

func TestSearchesAreBoundedAndOrdered(t *testing.T) {
	files := map[string]string{}
	for i := range maxGlobFiles + 1 {
		files[fmt.Sprintf("%03d", i)] = "a\na\n"
	}
	dir := workspace(t, files)
	expectOutput(t, Grep(dir), `{"pattern": "a", "limit": 3}`,
		"000:1:a\n000:2:a\n001:1:a\n[There is more. Narrow the pattern, path or glob, or raise limit.]\n")
	got, err := call(t.Context(), Glob(dir), `{"pattern": "*"}`)
	if err != nil || !strings.Contains(got, "\n499\n[501 files match") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGrepNamesAFileThatIsTooLarge(t *testing.T) {
	dir := workspace(t, map[string]string{"huge": strings.Repeat("a\n", 50_000)})
	check(t, os.Truncate(filepath.Join(dir, "huge"), maxFileSize+1))
	if got, err := call(t.Context(), Grep(dir), `{"pattern": "a"}`); err != nil || !strings.Contains(got, "Not searched: huge") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNeedlesNeverHideAMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(n int, parts ...string) (s string) {
		for range 1 + r.IntN(n) {
			s += parts[r.IntN(len(parts))]
		}
		return s
	}
	for range 3000 {
		p, err := compilePattern(pick(6, "a", "B", "ab", "k", "É", "\ufffd", "|", "(a|Bk)", "(?i)", "(?i:b)", "*", "+", "?", "{0,2}", ".", "[aA]"))
		if err != nil {
			continue
		}
		for range 30 {
			line := []byte(pick(6, "a", "A", "b", "B", "k", "\u212a", "é", "É", "\xff"))
			haystack := line
			if p.folded {
				haystack = lowerASCII(nil, line)
			}
			if p.Match(line) && !p.mayMatch(haystack) {
				t.Fatalf("%s matches %q, but its needles %q do not", p, line, p.needles)
			}
		}
	}
}

func TestGlob(t *testing.T) {
	dir := workspace(t, map[string]string{"a.go": "", "b.md": "", "d/c.go": "", "d/d/e.go": "", "[id]/f.ts": ""})
	for in, expected := range map[globInput]string{
		{Pattern: "*.go"}:                          "a.go\nd/c.go\nd/d/e.go\n",
		{Pattern: "./*.{go,md}"}:                   "a.go\nb.md\n",
		{Pattern: "d/*.go"}:                        "d/c.go\n",
		{Pattern: "d/"}:                            "d/c.go\nd/d/e.go\n",
		{Pattern: "**/e.go"}:                       "d/d/e.go\n",
		{Pattern: "d/*", Path: "d"}:                "d/d/e.go\n",
		{Pattern: `\[id\]/*`}:                      "[id]/f.ts\n",
		{Pattern: filepath.ToSlash(dir) + "/*.go"}: "a.go\n",
		{Pattern: "*.rs"}:                          "[No files match. Those that git ignores were left out.]\n",
	} {
		expectOutput(t, Glob(dir), encode(in), expected)
	}
}

func TestGlobIgnoresWhatGitIgnores(t *testing.T) {
	dir := workspace(t, map[string]string{
		".gitignore": "*.log\nbuild/\n/top\n!wanted.bak\n", "d/.gitignore": "!keep.log\n!build/\n/local\n",
		".git/info/exclude": "private\n", "private": "", "x.bak": "", "wanted.bak": "",
		"a.log": "", "top": "", "local": "", "build/x": "",
		"d/keep.log": "", "d/b.log": "", "d/top": "", "d/local": "", "d/build/x": "", "d/e/local": "", "e/keep.log": "",
	})
	put(t, filepath.Join(os.Getenv("XDG_CONFIG_HOME"), "git", "ignore"), "*.bak\n")
	git(t, dir, "init")
	for _, directory := range []string{".", "d", "d/e"} {
		expectOutput(t, Glob(dir), encode(globInput{Pattern: "*", Path: directory}), git(t, dir, "ls-files", "-o", "--exclude-standard", directory))
	}
}
