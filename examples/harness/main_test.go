package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv("AS_HARNESS") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestResumeRewindAndFork(t *testing.T) {
	store, dir := t.TempDir(), t.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(must(os.Executable()), append([]string{store}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "AS_HARNESS=1", "GORACE=atexit_sleep_ms=0")
		return cmd
	}
	harness := func(want string, args ...string) {
		t.Helper()
		if out, err := command(args...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%q: want %q, got %v: %s", args, want, err, out)
		}
	}
	files := func(pattern string) int { return len(must(filepath.Glob(pattern))) }
	var posts atomic.Int32
	arrived := make(chan struct{}, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		posts.Add(1)
		arrived <- struct{}{}
		<-r.Context().Done()
	}))
	defer server.Close()

	for _, prompt := range []string{"write one", "post " + server.URL, "write two"} {
		harness("", "s", "add", prompt)
	}
	killed := command("s", "run")
	check(killed.Start())
	<-arrived
	check(killed.Process.Kill())
	_ = killed.Wait()
	harness("result: interrupted, and not run again\nresult: wrote two", "s", "run")

	harness("", "s", "fork", "3")
	if files(filepath.Join(store, "forks", "*", "one")) != 1 || files(filepath.Join(store, "forks", "*", "two")) != 0 {
		t.Error("the fork does not hold the files of turn 3's start")
	}
	harness("", "s", "rewind", "1")
	if files(filepath.Join(dir, "*")) != 0 {
		t.Error("the rewind left files")
	}
	for _, session := range []string{"s", "s-fork"} {
		harness("", session, "add", "post "+server.URL)
		harness("Held", session, "run")
	}
	if posts.Load() != 1 {
		t.Errorf("%d posts, want 1", posts.Load())
	}
}
