//go:build unix

package tools

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

func TestBashSaysWhatItWouldDo(t *testing.T) {
	bash := Bash(t.TempDir(), Options{External: []string{"make deploy"}})
	for command, expected := range map[string]agent.Action{
		"ls -l >x":    {Class: belay.ClassWorkspace, Commands: [][]string{{"ls", "-l"}}, Opaque: true},
		"git push":    {Class: belay.ClassExternal, Commands: [][]string{{"git", "push"}}, Targets: []string{"git push"}},
		"make deploy": {Class: belay.ClassExternal, Commands: [][]string{{"make", "deploy"}}, Targets: []string{"make deploy"}},
	} {
		got, err := bash.Prepare(encode(bashInput{Command: command}))
		check(t, err)
		if got.Run, expected.Summary = nil, command; !reflect.DeepEqual(got, expected) {
			t.Errorf("%s: got %+v", command, got)
		}
	}
}

func TestOnlyACertainFailureIsNotDone(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer silent.Close()
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	closed.Close()
	t.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	const post = "curl -q --noproxy '*' -d hi http://mail.example.invalid/send --connect-to ::"
	const diverged = `git init -q --bare remote; git init -q -b main w; cd w; git remote add origin ../remote
		git config user.name n; git config user.email n@example.invalid; git commit -q --allow-empty -m a
		git -C ../remote fetch -q ../w main:main; git commit -q --allow-empty --amend -m b; git branch other
	`
	for command, expected := range map[string]bool{
		post + closed.Addr().String():           true,
		post + silent.Listener.Addr().String():  false,
		diverged + "git push origin main":       true,
		diverged + "git push origin main other": false,
	} {
		text, err := call(t.Context(), Bash(t.TempDir(), Options{}), encode(bashInput{Command: command}))
		expectError(t, err, "exit status")
		if errors.Is(err, agent.ErrNotDone) != expected {
			t.Errorf("%s: not done should be %v: %v\n%s", command, expected, err, text)
		}
	}
}

func TestBashStartFailureReturnsErrNotDone(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for dir, ctx := range map[string]context.Context{t.TempDir(): cancelled, filepath.Join(t.TempDir(), "gone"): t.Context()} {
		if _, err := call(ctx, Bash(dir, Options{}), `{"command": "true"}`); !errors.Is(err, agent.ErrNotDone) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCommandEnvDropsInheritedKey(t *testing.T) {
	for key, expected := range map[string][]string{"": {"A=1"}, "new": {"A=1", keyVariable + "=new"}} {
		env := commandEnv([]string{keyVariable + "=old", "A=1", "S=2"}, key, []string{"S"})
		if got := env[:len(env)-2]; !slices.Equal(got, expected) {
			t.Errorf("key %q: got %q", key, got)
		}
	}
}
