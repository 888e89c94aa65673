//go:build unix

package gitrepo

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.DevNull} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, environment(), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// openRepo returns a repository whose index has git's notes of some trees and not of others.
func openRepo(t testing.TB, initFlags, setup string) *Repo {
	t.Helper()
	rootDir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	sh(t, rootDir, "git init -q "+initFlags+`; mkdir -p a/b/c a-b far/away; for f in a.c a0 a/b/c/d a/b/e a/f a-b/g far/away/h; do echo $f > $f; done
		git add .; git -c user.name=t -c user.email=t@localhost commit -qm first; echo new > a/b/new; ln -s f a/link; git add .
		`+setup)
	repo, err := Open(t.Context(), rootDir, t.TempDir(), true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(repo.Close)
	return repo
}

const longPath = `git update-index --add --cacheinfo "100644,$(git rev-parse :a0),long/$(printf %05000d 1)"; `

func TestIndexReadsAsGitReadsIt(t *testing.T) {
	for name, c := range map[string]struct{ initFlags, setup string }{
		"version 2":  {"", longPath},
		"version 3":  {"", "touch a/later; git add -N a/later; git update-index --skip-worktree a.c"},
		"version 4":  {"", longPath + "git update-index --index-version 4"},
		"in blocks":  {"", "git -c index.threads=3 update-index --index-version 4"},
		"extensions": {"", "git update-index --untracked-cache 2>&1; git status"},
		"split":      {"", "git update-index --split-index; git rm -q a0; echo x > a.c; git add a.c"},
		"sparse":     {"", "git sparse-checkout set --sparse-index a"},
		"SHA-256":    {"--object-format=sha256", "git update-index --index-version 4"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := openRepo(t, c.initFlags, c.setup)
			index, err := repo.Index()
			if err != nil {
				t.Fatal(err)
			}
			var got strings.Builder
			for i := range index.slots {
				e := index.entry(i)
				fmt.Fprintf(&got, "%s %o %s %d\t%s\n", map[bool]string{true: "S", false: "H"}[e.SkipWorktree()], e.Mode, e.OID, e.Stage(), e.Path)
			}
			got.WriteString(index.Root(nil).Tree().String())
			if expected := sh(t, repo.RootDir, "git ls-files -st; git write-tree"); got.String() != expected {
				t.Errorf("got\n%s\nwant\n%s", &got, expected)
			}
		})
	}
}

func TestParseIndexDoesNotPanicOnCorruptInput(t *testing.T) {
	for _, setup := range []string{"git update-index --skip-worktree a.c", "git update-index --index-version 4"} {
		whole, err := os.ReadFile(filepath.Join(openRepo(t, "", setup).GitDir, "index"))
		if err != nil {
			t.Fatal(err)
		}
		random, parsed := rand.New(rand.NewPCG(1, 1)), 0
		for round := range 20000 {
			data := slices.Clone(whole)
			if round < len(whole) {
				data = slices.Clip(data[:round])
			}
			for i := 0; round >= len(whole) && i <= round%8; i++ {
				data[random.IntN(len(data))] = []byte{0, '/', 'a', '-', '9', 0xff, byte(random.Uint32())}[random.IntN(7)]
			}
			if index, err := parseIndex(data, Format{}); err == nil {
				parsed++
				index.cached = []*cachedTree{nil, index.cached}[round%2]
				index.Root(nil).Tree()
				index.FlagDigest()
				index.Entries("a/f")
			}
		}
		if parsed < 1000 {
			t.Errorf("only %d damaged indexes got past the parser", parsed)
		}
	}
}
