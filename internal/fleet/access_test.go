//go:build integration

package fleet_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testutil"
)

func TestToolsGetNoAddressOrToken(t *testing.T) {
	c := newFleet(t)
	postgres := testutil.SharedPostgres(t)
	c.env = append(c.env, "PGPASSWORD="+postgres.Password, "HARMLESS=inherited", "COPY=Bearer made-up-model-key")
	// This git notes what the worker's own runs of it inherit, as a filter in the repository's settings could.
	git := c.write("bin/git", fmt.Sprintf("#!/bin/sh\nenv >>~/seen-by-git\nexec %s \"$@\"\n", must(exec.LookPath("git"))(t)))
	must(0, os.Chmod(git, 0o700))(t)
	c.env = append(c.env, "PATH="+filepath.Dir(git)+":"+os.Getenv("PATH"))
	c.serve()
	c.worker("w")
	c.do("POST /sessions", fields{"name": "s", "yes": true})
	c.run("s", `{ env; cat /proc/self/environ /proc/$PPID/cmdline /proc/$PPID/environ; ls -l /proc/self/fd; } >seen 2>&1`)
	seen := c.file("s", "seen") + string(must(os.ReadFile(filepath.Join(c.dir, "seen-by-git")))(t))
	c.contains(seen, "HARMLESS=inherited", "GIT_OPTIONAL_LOCKS=0", "worker\x00--name\x00w\x00")
	for _, secret := range []string{postgres.Password, "postgres://", c.token, temporalAddress, "made-up-model-key", "memfd", "socket:"} {
		if strings.Contains(seen, secret) {
			t.Errorf("a tool saw %q in:\n%q", secret, seen)
		}
	}
}

func TestServeUsesTLSAndRequiresTokenExceptForHealth(t *testing.T) {
	c := newFleet(t)
	lender := httptest.NewTLSServer(nil) // It lends its certificate for 127.0.0.1, and a client that trusts it.
	defer lender.Close()
	pair := lender.TLS.Certificates[0]
	cert := c.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	key := c.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))(t)})))
	c.url, c.client = strings.Replace(c.url, "http:", "https:", 1), lender.Client()
	c.serve("--tls-cert", cert, "--tls-key", key)
	for path, expected := range map[string]int{
		"/healthz": 200, "/readyz": 200, "/" + c.token + "/": 200, "/" + c.token + "/main.js": 200,
		"/": 401, "/api/sessions": 401, "/api/metrics": 401, "/api/transfer/hello": 401,
	} {
		if status, body := read(c.client.Get(c.url + path)); status != expected {
			t.Errorf("%s gave %d, want %d: %s", path, status, expected, body)
		}
	}
	c.contains(c.do("GET /openapi.json", nil), `"/sessions/{session}/decision"`)
	c.expect(http.StatusNotFound, "GET /sessions/a%00b", nil)
	c.expect(http.StatusBadRequest, "POST /sessions", fields{"name": "s", "effects": "always"})
	c.expect(http.StatusRequestEntityTooLarge, "POST /sessions", fields{"name": "s", "prompt": strings.Repeat("x", 16<<20)})
	c.do("POST /sessions", fields{"name": "s", "prompt": "true", "yes": true})
	c.expect(http.StatusConflict, "POST /sessions", fields{"name": "s"})

	worker := c.worker("w", "--listen", "127.0.0.1:0")
	c.settled("s")
	c.contains(c.do("GET /metrics", nil), "belay_wakeups_total 1", `belay_request_seconds_count{code="409",method="post"} 1`)
	_, metrics := read(http.Get(regexp.MustCompile(`http://\S+`).FindString(worker.Log()) + "/metrics"))
	c.contains(metrics, `belay_events_total{type="turn.started"} 1`)
}

func TestBadSetUpsAreRefusedWithTheirCause(t *testing.T) {
	c := newFleet(t)
	c.worker("w")
	c.write("mine/notes", "the user's own")
	for _, bad := range []struct{ variable, args, expected string }{
		{"BELAY_FLEET_TOKEN=short", "serve --listen 127.0.0.1:0", "set BELAY_FLEET_TOKEN"},
		{"", "serve --listen 127.0.0.1:0 --tls-cert cert.pem", "go together"},
		{"BELAY_FLEET_DATABASE=", "gc", "set BELAY_FLEET_DATABASE"},
		{"BELAY_FLEET_DATABASE=postgres://u:hush@127.0.0.1:port/d", "gc", "is not an address"},
		{"", "worker --dir w", "another worker"},
		{"", "worker --dir mine", "is not empty"},
	} {
		cmd := c.command("belay-fleet", strings.Fields(bad.args)...)
		cmd.Env = slices.Concat(cmd.Env, strings.Fields(bad.variable))
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), bad.expected) || strings.Contains(string(out), "hush") {
			t.Errorf("%s %s: %v\n%s", bad.variable, bad.args, err, out)
		}
	}
}

// succeed runs one of the two programs in a directory of the cluster's.
func (c *cluster) succeed(dir, program string, args ...string) {
	c.Helper()
	cmd := c.command(program, args...)
	cmd.Dir = filepath.Join(c.dir, dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		c.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

func TestPushRunAndPullSession(t *testing.T) {
	c := newFleet(t)
	c.serve()
	c.worker("w")
	c.write("laptop/.env", "SECRET=1\n")
	log := c.write("laptop/log", "committed\n")
	git := "git -c user.name=t -c user.email=t@example.com"
	c.succeed("laptop", "belay", "run", "--yes", "--session", "fix", fmt.Sprintf("git init -q && git add log && %s commit -qm start && echo laptop >>log", git))
	for round, expected := range []string{"committed\nlaptop\nfleet\n", "committed\nlaptop\nfleet\nfleet\n"} {
		c.succeed("laptop", "belay", "queue", "add", "--session", "fix", "echo fleet >>log; git log --format=%s; git status --short; ls -A")
		c.succeed("laptop", "belay-fleet", "push", "fix")
		asked := c.settled("fix").Waiting // The laptop's --yes has stayed behind.
		c.do("POST /sessions/fix/decision", fields{"request": asked, "yes": true})
		c.settled("fix")
		c.contains(c.lastReply("fix"), `Result: start\n M log\n.git\nlog`)
		c.succeed("laptop", "belay-fleet", "pull", "fix")
		c.expect(http.StatusConflict, "POST /sessions/fix/queue", fields{"text": "too late"})
		c.succeed("laptop", "belay", "pick", "fix")
		if got := string(must(os.ReadFile(log))(t)); got != expected {
			t.Fatalf("after round %d the laptop has %q", round+1, got)
		}
	}
	c.succeed("", "belay-fleet", "check")
}

func TestPushConvertsCheckpointToAgentSession(t *testing.T) {
	c := newFleet(t)
	c.serve()
	c.worker("w")
	c.write("laptop/notes", "mine\n")
	c.succeed("laptop", "belay", "checkpoint", "--session", "fix")
	c.succeed("laptop", "belay-fleet", "push", "fix")
	c.run("fix", "touch never")
	c.do("POST /sessions/fix/abort", nil)
	c.settled("fix")
	c.succeed("laptop", "belay-fleet", "pull", "fix")
	c.succeed("laptop", "belay", "resume", "fix")
}
