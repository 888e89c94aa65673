//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/watch"
)

// project is a directory with a user of its own: a scratch home, a scratch store, and no git identity.
type project struct {
	t *testing.T
	// base holds the project's directory, the home and the store, and has room for more.
	base, dir string
	env       []string
}

// newDirectory returns an empty project that is not a repository.
func newDirectory(t *testing.T) *project {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := &project{t: t, base: base, dir: filepath.Join(base, "project"), env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(base, "home"), "BELAY_HOME=" + filepath.Join(base, "state"),
		"GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0", "BELAY_WATCH=0",
	}}
	if err := errors.Join(os.Mkdir(p.dir, 0o755), os.Mkdir(filepath.Join(base, "home"), 0o755)); err != nil {
		t.Fatal(err)
	}
	return p
}

// newRepo returns a repository on the branch main, with a.txt, b.txt and src/c.txt committed.
func newRepo(t *testing.T) *project {
	t.Helper()
	p := newDirectory(t)
	p.sh("git init -q -b main; git config maintenance.auto false; mkdir src; echo a > a.txt; echo b > b.txt; echo c > src/c.txt; git add .; git commit -qm first")
	return p
}

// in returns the same user at work in another directory.
func (p *project) in(dir string) *project { return &project{p.t, p.base, dir, p.env} }

// with returns the project with more environment variables.
func (p *project) with(env ...string) *project {
	return &project{p.t, p.base, p.dir, slices.Concat(p.env, env)}
}

// identity is given to the test's own commands, and never to belay.
var identity = []string{"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost"}

// sh runs a script that must succeed, and returns its output without the final newline.
func (p *project) sh(script string) string {
	p.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, slices.Concat(p.env, identity)
	result := finish(p.t, cmd)
	if result.code != 0 {
		p.t.Fatalf("%s: %v", script, result)
	}
	return strings.TrimSuffix(result.stdout, "\n")
}

type result struct {
	stdout, stderr string
	// code is -1 if the process was killed.
	code int
}

func (r result) String() string { return fmt.Sprintf("exit code %d\n%s%s", r.code, r.stdout, r.stderr) }

func finish(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// command returns a belay process that has not been started.
func (p *project) command(args ...string) *exec.Cmd {
	if p.isWatched() {
		p = p.with("BELAY_WATCH=")
		p.keepWatched()
	}
	return p.bareCommand(args...)
}

func (p *project) bareCommand(args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		p.t.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Dir, cmd.Env = p.dir, append(slices.Clone(p.env), asBelay+"=1")
	return cmd
}

// isWatched reports whether commands get a watcher, as a user's do. A test opts out with withoutWatcher,
// and one that sets BELAY_WATCH itself manages its own. Under -short, no time is spent on starting one.
func (p *project) isWatched() bool {
	settingCount := 0
	for _, variable := range p.env {
		if strings.HasPrefix(variable, "BELAY_WATCH=") {
			settingCount++
		}
	}
	testName, _, _ := strings.Cut(p.t.Name(), "/")
	_, isOptedOut := unwatchedTests.Load(testName)
	return settingCount == 1 && !isOptedOut && !testing.Short() && watch.Supports(p.base) == nil
}

// skipIfShort skips a test that takes many seconds, under go test -short.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("skipped under -short")
	}
}

// unwatchedTests holds the names of the top-level tests that have called withoutWatcher.
var unwatchedTests sync.Map

// withoutWatcher makes a top-level test and its subtests run every command in a process of its own.
func withoutWatcher(t *testing.T) { unwatchedTests.Store(t.Name(), true) }

// keepWatched starts a watcher for the project if it has none, and leaves all else to the command that follows.
func (p *project) keepWatched() {
	isReady := func() bool {
		_, ready, _ := watch.Find(filepath.Join(p.base, "state"), p.dir).Process()
		return ready
	}
	if _, err := os.Stat(p.dir); err != nil || isReady() {
		return
	}
	finish(p.t, p.bareCommand("watch", "--stop")) // This makes the store.
	watcher, ended := p.bareCommand("watch", "--serve"), make(chan struct{})
	if err := watcher.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = watcher.Wait()
		close(ended)
	}()
	p.t.Cleanup(func() {
		_ = watcher.Process.Kill()
		<-ended
	})
	for timeout := time.After(2 * time.Second); !isReady(); {
		select {
		case <-timeout: // The command then scans by itself.
			return
		case <-ended: // It is a subdirectory of a watched one, or no workspace.
			return
		case <-time.After(2 * time.Millisecond):
			if _, ready, _ := watch.Find(filepath.Join(p.base, "state"), filepath.Dir(p.dir)).Process(); ready {
				return
			}
		}
	}
}

// try runs belay, whatever comes of it.
func (p *project) try(args ...string) result {
	p.t.Helper()
	return finish(p.t, p.command(args...))
}

// belay runs a command that must succeed.
func (p *project) belay(args ...string) result {
	p.t.Helper()
	return p.exits(0, "", args...)
}

// exits runs a command that must end with that code and say something that holds message.
func (p *project) exits(code int, message string, args ...string) result {
	p.t.Helper()
	r := p.try(args...)
	if r.code != code || !strings.Contains(r.stderr, message) {
		p.t.Fatalf("belay %s: expected exit code %d and %q, got %v", strings.Join(args, " "), code, message, r)
	}
	return r
}

// jsonOf runs a command that must succeed, with --json, and decodes its one object.
func jsonOf[T any](p *project, args ...string) (value T) {
	p.t.Helper()
	r := p.belay(append([]string{"--json"}, args...)...)
	if err := json.Unmarshal([]byte(r.stdout), &value); err != nil {
		p.t.Fatalf("belay %s: %v in %v", strings.Join(args, " "), err, r)
	}
	return value
}

// report holds the JSON fields that most commands share.
type report struct {
	ID, Session, Dir, Head, Saved string
	Ref                           *string
	Files                         []struct{ Path, Status string }
	Skipped, Kept                 []struct{ Path, Reason string }
	Resume                        []string
}

// changes lists the files as "added a.txt".
func (r report) changes() []string {
	var changes []string
	for _, file := range r.Files {
		changes = append(changes, file.Status+" "+file.Path)
	}
	return changes
}

func (p *project) report(args ...string) report {
	p.t.Helper()
	return jsonOf[report](p, args...)
}

func (p *project) write(path, content string) {
	p.t.Helper()
	path = filepath.Join(p.dir, path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		p.t.Fatal(err)
	}
}

// read returns a file's content, or "<missing>".
func (p *project) read(path string) string {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.dir, path))
	if errors.Is(err, fs.ErrNotExist) {
		return "<missing>"
	} else if err != nil {
		p.t.Fatal(err)
	}
	return string(data)
}

// tree is the mode and content of every path outside .git directories.
type tree map[string]string

func (p *project) tree() tree {
	p.t.Helper()
	found := tree{}
	err := filepath.WalkDir(p.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == p.dir {
			return err
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		info, err := entry.Info()
		if err != nil || entry.Name() == ".git" {
			return err
		}
		var content []byte
		if target, notLink := os.Readlink(path); notLink == nil {
			content = []byte(target)
		} else if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		found[path[len(p.dir)+1:]] = info.Mode().String() + " " + string(content)
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
	return found
}

func (p *project) expectTree(expected tree) {
	p.t.Helper()
	got, all := p.tree(), maps.Clone(expected)
	maps.Copy(all, got)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if got[path] != expected[path] {
			p.t.Errorf("%s is %.200q, expected %.200q", path, got[path], expected[path])
		}
	}
	if p.t.Failed() {
		p.t.FailNow()
	}
}

func equal[T comparable](t *testing.T, what string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s: got %#v, expected %#v", what, got, expected)
	}
}

func equalLists(t *testing.T, what string, got []string, expected ...string) {
	t.Helper()
	if !slices.Equal(got, expected) {
		t.Fatalf("%s: got %q, expected %q", what, got, expected)
	}
}

func contains(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%s lacks %q:\n%s", what, part, text)
		}
	}
}
