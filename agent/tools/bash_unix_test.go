//go:build unix

package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"
)

// TestMain lets the test binary stand in for an agent that runs one command and exits.
func TestMain(m *testing.M) {
	if command := os.Getenv("TOOLS_TEST_COMMAND"); command != "" {
		if _, err := call(context.Background(), Bash(".", Options{}), encode(bashInput{Command: command})); err != nil {
			panic(err)
		}
		return
	}
	m.Run()
}

func startAgent(t *testing.T, dir, command string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	check(t, err)
	cmd := exec.Command(self)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TOOLS_TEST_COMMAND="+command)
	check(t, cmd.Start())
	return cmd
}

// stubborn ignores SIGTERM, and has a child that does too. Both hold the named pipe "alive" open.
const stubborn = `trap '' TERM; echo started; exec 4>alive; sleep 60 & sleep 60`

// watchPipe makes the named pipe "alive". It returns what is written there, once every writer has gone.
func watchPipe(t *testing.T, dir string) (opened <-chan struct{}, result func() string) {
	t.Helper()
	path := filepath.Join(dir, "alive")
	check(t, syscall.Mkfifo(path, 0o600))
	open, closed := make(chan struct{}), make(chan struct{})
	var data []byte
	go func() {
		defer close(closed)
		f, err := os.Open(path)
		close(open)
		if err == nil {
			data, _ = io.ReadAll(f)
			f.Close()
		}
	}()
	return open, func() string {
		t.Helper()
		if !within(20*time.Second, closed) {
			t.Fatal("a process is still running")
		}
		return string(data)
	}
}

func TestBash(t *testing.T) {
	dir := workspace(t, map[string]string{"f": "here"})
	for _, name := range []string{"GIT_DIR", "GIT_INDEX_FILE", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "KEPT"} {
		t.Setenv(name, "marker")
	}
	for command, expected := range map[string]string{
		`cat f; echo 2 >&2; echo 3`: "here2\n3\n",
		`cat`:                       "[No output.]",
		`printf 'a\377'`:            "a\ufffd",
		`true & wait; echo done`:    "done\n",
		`env | grep =marker`:        "KEPT=marker\n",
	} {
		expectOutput(t, Bash(dir, Options{}), encode(bashInput{Command: command}), expected)
	}
	got, err := call(t.Context(), Bash(dir, Options{}), `{"command": "echo oops; exit 3"}`)
	expectError(t, err, "exit status 3")
	if got != "oops\n" {
		t.Errorf("got %q", got)
	}
}

func TestBashFallsBackOnSh(t *testing.T) {
	sh, err := exec.LookPath("sh")
	check(t, err)
	bin := t.TempDir()
	symlink(t, bin, "sh", sh)
	t.Setenv("PATH", bin)
	expectOutput(t, Bash(bin, Options{}), `{"command": "echo ${0##*/}"}`, "sh\n")
}

func TestTimeoutIsCapped(t *testing.T) {
	for seconds, expected := range map[float64]time.Duration{0: 2 * time.Minute, 1.5: 1500 * time.Millisecond, 1e30: 10 * time.Minute} {
		if got := (bashInput{Timeout: seconds}).timeout(); got != expected {
			t.Errorf("%v seconds became %v", seconds, got)
		}
	}
}

func TestLongOutputKeepsItsEnds(t *testing.T) {
	all := "first" + strings.Repeat("日本", 200_000) + "last"
	got, err := call(t.Context(), Bash(workspace(t, map[string]string{"f": all}), Options{}), `{"command": "cat f"}`)
	check(t, err)
	parts := strings.Split(got, "\n")
	head, note, tail := parts[0], parts[1], parts[2]
	if !strings.HasPrefix(all, head) || !strings.HasSuffix(all, tail) || !utf8.ValidString(got) || len(got) > headSize+tailSize+100 ||
		!strings.HasPrefix(note, fmt.Sprintf("[%d bytes cut", len(all)-len(head)-len(tail))) {
		t.Errorf("got %d bytes, %s, %d bytes", len(head), note, len(tail))
	}
}

func TestTimeoutEndsTheGroup(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, result := watchPipe(t, dir)
	got, err := call(t.Context(), Bash(dir, Options{}), encode(bashInput{Command: stubborn, Timeout: 1}))
	if got != "started\n" || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %q, %v", got, err)
	}
	result()
}

func TestAbortLetsTheCommandCleanUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	opened, result := watchPipe(t, dir)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-opened
		cancel()
	}()
	got, err := call(ctx, Bash(dir, Options{}), encode(bashInput{Command: `trap 'echo cleaned; exit' TERM; sleep 60 >alive & wait`}))
	if got != "cleaned\n" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q, %v", got, err)
	}
	result()
}

func TestKillingTheAgentEndsTheGroup(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	opened, result := watchPipe(t, dir)
	cmd := startAgent(t, dir, stubborn)
	<-opened
	check(t, cmd.Process.Kill())
	expectError(t, cmd.Wait(), "killed")
	result()
}

func TestBashBackgroundProcessOutlivesAgent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, result := watchPipe(t, dir)
	check(t, syscall.Mkfifo(filepath.Join(dir, "request"), 0o600))
	server := `(exec 4>alive; read -r line <request; for i in 1 2 3; do printf '%100000s' log; done && echo "$line" >&4) &`
	check(t, startAgent(t, dir, server).Wait())
	go func() { _ = os.WriteFile(filepath.Join(dir, "request"), []byte("ping\n"), 0) }()
	if got := result(); got != "ping\n" {
		t.Errorf("the server answered %q", got)
	}
}

func TestBashRunsMaxLengthCommand(t *testing.T) {
	expectOutput(t, Bash(workspace(t, nil), Options{}), encode(bashInput{Command: "#" + strings.Repeat("x", maxCommand-1)}), "[No output.]")
}
