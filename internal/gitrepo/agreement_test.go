//go:build unix

package gitrepo

import (
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPathsInSettingsAreExpandedAsGitExpandsThem(t *testing.T) {
	me, err := user.Current()
	check(t, err)
	for _, value := range []string{"~/ignore", "~" + me.Username + "/ignore", "%(prefix)/etc/ignore", ":(optional)a0"} {
		repo := openRepo(t, "", "git config core.excludesFile '"+value+"'")
		if expected := expandPath(repo.RootDir, sh(t, repo.RootDir, "git config --type=path core.excludesFile")); repo.Config.ExcludesFile != expected {
			t.Errorf("%s is read as %s, want %s", value, repo.Config.ExcludesFile, expected)
		}
	}
}

func TestOnlyTheRepositorysOwnFileSetsExtensions(t *testing.T) {
	repo := openRepo(t, "--object-format=sha1", `git config -f .git/more extensions.objectFormat sha256; git config include.path more`)
	if repo.Config.Format.SHA256 {
		t.Errorf("git takes the repository for %s", sh(t, repo.RootDir, "git rev-parse --show-object-format"))
	}
}

func TestConfigIncludeFollowsBranchSwitch(t *testing.T) {
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "init.defaultRefFormat") // A git that has no reftable ignores it.
	t.Setenv("GIT_CONFIG_VALUE_0", "reftable")
	first := openRepo(t, "", `git config -f .git/more core.autocrlf true; git config includeIf.onbranch:other.path more`)
	for _, branch := range []string{"plain", "other"} {
		sh(t, first.RootDir, "git switch -qc "+branch)
		time.Sleep(50 * time.Millisecond) // Settings that have only just changed are not cached.
		repo, err := Open(t.Context(), first.RootDir, first.scratch, true)
		check(t, err)
		if repo.Close(); repo.Config.AutoCRLF != (branch == "other") {
			t.Errorf("on %s, autocrlf is %t", branch, repo.Config.AutoCRLF)
		}
	}
}

func TestIndexRejectsTruncatedFile(t *testing.T) {
	if _, err := openRepo(t, "", ": > .git/index").Index(); err == nil || !strings.Contains(err.Error(), "smaller than expected") {
		t.Errorf("got %v", err)
	}
}

func TestReplacedObjectsAreReadAsThemselves(t *testing.T) {
	repo := openRepo(t, "", `git replace HEAD $(git -c user.name=t -c user.email=t@localhost commit-tree -m other $(git write-tree))`)
	parts, err := repo.Parts(repo.Head().Commit)
	check(t, err)
	if expected := sh(t, repo.RootDir, "git --no-replace-objects rev-parse HEAD^{tree}"); parts[1].OID.String() != expected {
		t.Errorf("the tree is %s, want %s", parts[1].OID, expected)
	}
	check(t, repo.ReadObjects([]OID{parts[0].OID}, func(oid OID, _ int64, content io.Reader) error {
		data, err := io.ReadAll(content)
		if got, _ := repo.Config.Format.Hash(NewObject("commit", data)); got != oid {
			t.Errorf("asked for %s, and got %s", oid, got)
		}
		return err
	}))
}

func TestCloneIntoCreatesIndependentRefs(t *testing.T) {
	// A git that cannot keep refs outside the repository ignores the variable.
	repo := openRepo(t, "", "rm -rf .git; GIT_REFERENCE_BACKEND=files://"+t.TempDir()+" git init -q; git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m first")
	clone := t.TempDir()
	check(t, repo.CloneInto(clone, repo.Head()))
	sh(t, clone, "git branch theirs")
	if got := sh(t, repo.RootDir, "git branch --list theirs"); got != "" {
		t.Errorf("the source has gained %s", got)
	}
}

func TestParseIndexBoundsMemory(t *testing.T) {
	trees := strings.Repeat("\x00-1 100000\n", 100_000)
	data := append(be.AppendUint32([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x00TREE"), uint32(len(trees))), trees...)
	if index, err := parseIndex(append(data, make([]byte, 20)...), Format{}); err != nil || index.cached != nil {
		t.Errorf("trees nested without end gave %v", err)
	}
	entry := string(make([]byte, 63))
	paths := "DIRC\x00\x00\x00\x04\x00\x00\x27\x10" + entry + strings.Repeat("long", 1<<17) + strings.Repeat("\x00"+entry, 9999)
	if _, err := parseIndex(append([]byte(paths), make([]byte, 21)...), Format{}); err == nil {
		t.Error("5 GB of paths were spelt out")
	}
}

func readFile(t testing.TB, parts ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(parts...))
	check(t, err)
	return data
}
