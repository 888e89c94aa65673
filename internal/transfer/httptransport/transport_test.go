package httptransport_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/cli"
	"github.com/belay/belay/internal/transfer/httptransport"
)

const token = "a made-up token"

// TestMain lets the test binary act as belay and as belay-fleet.
func TestMain(m *testing.M) {
	if os.Getenv("TRANSFER_TEST_COMMAND") == "" {
		os.Exit(m.Run())
	}
	if os.Args[1] != "push" && os.Args[1] != "pull" {
		os.Exit(cli.Main())
	}
	root := &cobra.Command{Use: "belay-fleet"}
	root.AddCommand(cli.TransferCommands(os.Exit)...)
	_ = root.ExecuteContext(context.Background())
	os.Exit(2)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFleetHandler serves a new store behind a token check.
func newFleetHandler(t *testing.T) (http.Handler, *belay.Workspace) {
	store, err := belay.Open(t.Context(), t.TempDir(), belay.Options{})
	requireNoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	handler := httptransport.NewHandler(store, app.AdmitSettings)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}), store.Roaming()
}

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

type laptop struct {
	*testing.T
	dir, home string
	env       []string
}

func newLaptop(t *testing.T, fleet string) *laptop {
	l := &laptop{T: t, dir: t.TempDir(), home: t.TempDir()}
	l.env = []string{
		"TRANSFER_TEST_COMMAND=1", "PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "BELAY_HOME=" + l.home,
		"BELAY_FLEET_URL=" + fleet, httptransport.TokenVariable + "=" + token,
	}
	requireNoError(t, errors.Join(os.WriteFile(filepath.Join(l.dir, "a"), []byte("a"), 0o644), os.WriteFile(filepath.Join(l.dir, ".env"), []byte("KEY=1"), 0o600)))
	l.expectExit(0, "", "checkpoint", "--session", "fix")
	return l
}

func (l *laptop) newCommand(args ...string) *exec.Cmd {
	self, _ := os.Executable()
	command := exec.Command(self, args...)
	command.Dir, command.Env = l.dir, l.env
	return command
}

func (l *laptop) expectExit(code int, text string, args ...string) string {
	l.Helper()
	command := l.newCommand(args...)
	out, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code || !strings.Contains(string(out), text) {
		l.Fatalf("%v exited with %d, expected %d and %q:\n%s", args, command.ProcessState.ExitCode(), code, text, out)
	}
	return string(out)
}

func TestPushAndPullOverTLS(t *testing.T) {
	handler, _ := newFleetHandler(t)
	server := httptest.NewTLSServer(handler)
	defer server.Close()
	ca, tokenFile := filepath.Join(t.TempDir(), "ca.pem"), filepath.Join(t.TempDir(), "token")
	requireNoError(t, errors.Join(os.WriteFile(tokenFile, []byte(token+"\n"), 0o600),
		os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600)))
	l := newLaptop(t, server.URL)
	l.env = append(l.env, httptransport.TokenVariable+"=wrong")

	l.expectExit(1, "--ca", "push")
	l.expectExit(1, "did not accept the token", "push", "--ca", ca)
	l.expectExit(0, ".env (ignored or secret", "push", "--ca", ca, "--token-file", tokenFile)
	l.expectExit(3, `"code":3`, "push", "fix", "--ca", ca, "--token-file", tokenFile, "--json")
	l.expectExit(3, "belay-fleet pull", "checkpoint", "--session", "fix")
	l.expectExit(1, "on the fleet: there is no session", "pull", "other", "--ca", ca, "--token-file", tokenFile)
	requireNoError(t, errors.Join(os.Mkdir(filepath.Join(l.dir, "keys"), 0o700), os.Symlink(ca, filepath.Join(l.dir, "keys", "ca")), os.Symlink(tokenFile, filepath.Join(l.dir, "keys", "token"))))
	l.expectExit(1, "on the fleet: there is no session", "pull", "other", "-C", "keys", "--ca", "ca", "--token-file", "token")
	requireNoError(t, os.RemoveAll(filepath.Join(l.dir, "keys")))
	l.expectExit(3, "inside the workspace", "pull", "fix", "--ca", ca, "--token-file", tokenFile, "--dir", "sub")
	var result belay.Transfer
	requireNoError(t, json.Unmarshal([]byte(l.expectExit(0, "", "pull", "fix", "--ca", ca, "--token-file", tokenFile, "--json")), &result))
	requireNoError(t, os.WriteFile(filepath.Join(result.Dir, "a"), []byte("changed"), 0o644))
	l.expectExit(0, "M a", "pick", "fix")
	l.expectExit(0, "", "undo")
	l.expectExit(0, "", "check")
}

func TestPushResumesAfterKill(t *testing.T) {
	for _, verb := range []string{"put", "accept"} {
		handler, fleet := newFleetHandler(t)
		pushProcess := make(chan *os.Process, 1)
		var isKilled atomic.Bool
		l := newLaptop(t, startServer(t, func(w http.ResponseWriter, r *http.Request) {
			if path.Base(r.URL.Path) != verb || isKilled.Swap(true) {
				handler.ServeHTTP(w, r)
				return
			}
			handler.ServeHTTP(httptest.NewRecorder(), r)
			_ = (<-pushProcess).Kill()
		}))
		command := l.newCommand("push")
		requireNoError(t, command.Start())
		pushProcess <- command.Process
		if command.Wait() == nil {
			t.Fatal("the push was not killed")
		}
		l.expectExit(3, "is being moved", "checkpoint", "--session", "fix")
		l.expectExit(0, `"objects":0`, "push", "--json")
		if sessions, err := fleet.Sessions(t.Context()); err != nil || len(sessions) != 1 {
			t.Errorf("after a kill at %s the fleet has %v, %v", verb, sessions, err)
		}
	}
}

func TestNewRemoteRejectsUnsafeURLs(t *testing.T) {
	t.Setenv(httptransport.TokenVariable, token)
	for _, address := range []string{"http://fleet.invalid", "http://127.0.0.1.invalid", "https://me:pw@fleet.invalid", "https://fleet.invalid?token=x", "fleet.invalid", "ftp://fleet.invalid"} {
		if _, err := httptransport.NewRemote(httptransport.ClientOptions{URL: address}); !errors.Is(err, belay.ErrInvalid) {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestPushReportsUnexpectedResponses(t *testing.T) {
	redirectTarget := startServer(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	l := newLaptop(t, "")
	l.expectExit(2, "--fleet", "push")
	for expected, handler := range map[string]http.HandlerFunc{
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, redirectTarget, http.StatusTemporaryRedirect)
		},
		"status 200":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"longer than": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9999999999") },
		"on the fleet: ": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":"\u001b[2J"}`, http.StatusBadGateway)
		},
	} {
		if out := l.expectExit(1, expected, "push", "--fleet", startServer(t, handler)); strings.Contains(out, "\x1b") {
			t.Errorf("the server's text reached the terminal raw: %q", out)
		}
	}
	l.expectExit(0, "", "checkpoint", "--session", "fix")
}

func TestTransferDropsYesSetting(t *testing.T) {
	handler, fleet := newFleetHandler(t)
	l := newLaptop(t, startServer(t, handler.ServeHTTP))
	store, err := belay.Open(t.Context(), l.home, belay.Options{})
	requireNoError(t, err)
	defer store.Close()
	local, err := store.Workspace(t.Context(), l.dir)
	requireNoError(t, err)
	session, err := local.Session(t.Context(), "fix")
	requireNoError(t, err)
	r, err := session.Record(t.Context(), belay.RecordOptions{Agent: agent.Name, Settings: []byte(`{"model":"ollama/a","yes":true}`)})
	requireNoError(t, err)
	requireNoError(t, r.Close())
	l.expectExit(0, "Pushed fix", "push")
	l.expectExit(0, "Pulled fix into", "pull", "fix")
	for _, workspace := range []*belay.Workspace{fleet, local} {
		if sessions, err := workspace.Sessions(t.Context()); err != nil || string(sessions[0].Settings) != `{"model":"ollama/a"}` {
			t.Errorf("the sessions are %+v, %v", sessions, err)
		}
	}
}
