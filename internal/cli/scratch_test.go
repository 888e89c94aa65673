//go:build unix

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/scripted"
)

// rootDir is the top of this repository, and programs the directory in which its commands are built.
var rootDir, programs string

func TestMain(m *testing.M) {
	var rootErr, programsErr error
	rootDir, rootErr = filepath.Abs("../..")
	programs, programsErr = os.MkdirTemp("", "belay-programs-")
	if err := errors.Join(rootErr, programsErr); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programs)
	m.Run()
}

var build = sync.OnceValue(func() error {
	if _, err := os.ReadDir("../fleet"); err != nil { // So go test learns that its cached result depends on that package too.
		return err
	}
	if output, err := exec.Command("go", "build", "-C", rootDir, "-buildvcs=false", "-ldflags=-w", "-o", programs, "./cmd/...").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// scratch is a repository with a home, a store and a scripted model of its own, and the real programs on its path.
type scratch struct {
	t   *testing.T
	dir string
	env []string
}

func newScratch(t *testing.T) *scratch {
	t.Helper()
	base := t.TempDir()
	s := &scratch{t: t, dir: filepath.Join(base, "project")}
	if err := errors.Join(build(), os.Mkdir(s.dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	model := httptest.NewServer(scripted.New(obey()))
	t.Cleanup(model.Close)
	s.env = []string{
		"PATH=" + programs + ":" + os.Getenv("PATH"), "HOME=" + base, "BELAY_HOME=" + filepath.Join(base, "state"), "TOP=" + rootDir,
		"ANTHROPIC_API_KEY=made-up", "ANTHROPIC_BASE_URL=" + model.URL, "GIT_CONFIG_NOSYSTEM=1",
	}
	s.sh(`git config --global user.name test; git config --global user.email test@localhost; git config --global maintenance.auto false
		git init -q -b main; echo 'package main' >main.go; git add .; git commit -qm first`)
	return s
}

// obey runs a prompt that starts with "$ " as a command and asks one that ends in "??" back. For any other it writes a new file.
func obey() scripted.Script {
	var files atomic.Int64
	return func(c scripted.Conversation) scripted.Reply {
		last := c.Messages[len(c.Messages)-1]
		if last.Role != "user" {
			return scripted.Reply{Text: "Done."}
		}
		tool, input := "bash", map[string]string{"command": fmt.Sprintf("echo work >work-%d.txt", files.Add(1))}
		if command, ok := strings.CutPrefix(last.Text, "$ "); ok {
			input["command"] = command
		} else if strings.HasSuffix(last.Text, "??") {
			tool, input = "ask_user", map[string]string{"question": last.Text}
		}
		encoded, _ := json.Marshal(input)
		return scripted.Reply{Calls: []scripted.Call{{Tool: tool, Input: string(encoded)}}}
	}
}

// try runs a script up to its first failure, and returns all that it printed and its exit code.
func (s *scratch) try(script string) (string, int) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", script)
	shell.Dir, shell.Env, shell.WaitDelay = s.dir, s.env, time.Second
	output, err := shell.CombinedOutput()
	if shell.ProcessState == nil {
		s.t.Fatal(err)
	}
	return string(output), shell.ProcessState.ExitCode()
}

// sh runs a script that must succeed.
func (s *scratch) sh(script string) string {
	s.t.Helper()
	output, code := s.try(script)
	if code != 0 {
		s.t.Fatalf("exit code %d from\n%s\n\n%s", code, script, output)
	}
	return output
}
