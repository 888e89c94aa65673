//go:build integration

package fleet_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/scripted"
	"github.com/belay/belay/internal/testutil"
)

// What the tests share: the directory with the two programs, and one Temporal, in which each has a task queue.
var (
	programs        string
	temporalAddress string
	temporal        client.Client
)

func TestMain(m *testing.M) {
	code, err := withTemporal(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func withTemporal(m *testing.M) (code int, err error) {
	if programs, err = os.MkdirTemp("", "belay-fleet-test-"); err != nil {
		return 0, err
	}
	defer os.RemoveAll(programs)
	port, err := testutil.FreePort()
	if err != nil {
		return 0, err
	}
	temporalAddress = "127.0.0.1:" + port
	start := exec.Command("temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port)
	start.Env = []string{"HOME=" + programs}
	server, err := testutil.Start(start, filepath.Join(programs, "temporal.log"), syscall.SIGKILL)
	if err != nil {
		return 0, fmt.Errorf("%w; scripts/fleet-drill installs Temporal", err)
	}
	defer server.Stop(syscall.SIGKILL)
	if out, err := exec.Command("go", "build", "-o", programs, "../../cmd/belay", "../../cmd/belay-fleet").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w\n%s", err, out)
	}
	if temporal, err = client.NewLazyClient(client.Options{HostPort: temporalAddress}); err != nil {
		return 0, err
	}
	defer temporal.Close()
	err = server.Await(func() error {
		_, err := temporal.ListWorkflow(context.Background(), &workflowservice.ListWorkflowExecutionsRequest{})
		return err
	})
	if err != nil {
		return 0, err
	}
	return testutil.Main(m), nil
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// cluster is a fleet of real processes, with a database of its own and a scripted model.
type cluster struct {
	*testing.T
	dir, token, queue, url, database string
	env                              []string
	model                            *scripted.Server
	server                           *testutil.Process
	client                           *http.Client
	db                               *sql.DB
	// store is the test's own view of the database.
	store *belay.Store
}

// newCluster starts no process of belay's. settings are added to the workers' settings file.
func newCluster(t *testing.T, postgres *testutil.Postgres, script scripted.Script, settings string) *cluster {
	c := &cluster{T: t, dir: t.TempDir(), token: rand.Text(), queue: rand.Text(), model: scripted.New(script), client: http.DefaultClient}
	model := httptest.NewServer(c.model)
	t.Cleanup(model.Close)
	c.db, c.database = postgres.NewDatabase(t)
	c.store = must(belay.OpenDB(t.Context(), c.db, filepath.Join(c.dir, "observer"), belay.Options{}))(t)
	c.url = "http://127.0.0.1:" + must(testutil.FreePort())(t)
	c.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + c.dir, "TMPDIR=" + c.dir, "GIT_CONFIG_NOSYSTEM=1", "ANTHROPIC_API_KEY=made-up-model-key", "ANTHROPIC_BASE_URL=" + model.URL,
		"BELAY_FLEET_DATABASE=" + c.database, "DATABASE_URL=" + c.database, "BELAY_FLEET_TOKEN=" + c.token,
		"BELAY_FLEET_TEMPORAL=" + temporalAddress, "BELAY_FLEET_QUEUE=" + c.queue, "BELAY_FLEET_URL=" + c.url,
	}
	c.write(".config/belay/config.toml", settings)
	t.Cleanup(func() {
		if rejected := c.model.Rejected(); len(rejected) > 0 {
			t.Errorf("the model refused conversations: %q", rejected)
		}
	})
	return c
}

func (c *cluster) write(name, text string) string {
	c.Helper()
	path := filepath.Join(c.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		c.Fatal(err)
	}
	return path
}

func (c *cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(programs, program), args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

// start runs belay-fleet until the test ends, and waits until it has printed ready.
func (c *cluster) start(name, ready string, args ...string) *testutil.Process {
	c.Helper()
	p := must(testutil.Start(c.command("belay-fleet", args...), filepath.Join(c.dir, name+rand.Text()+".log"), syscall.SIGKILL))(c.T)
	c.Cleanup(func() {
		if p.Stop(syscall.SIGKILL); c.Failed() {
			c.Logf("%s wrote:\n%.6000s", name, p.Log())
		}
	})
	err := p.Await(func() error {
		if !strings.Contains(p.Log(), ready) {
			return fmt.Errorf("it has not printed %q", ready)
		}
		return nil
	})
	return must(p, err)(c.T)
}

func (c *cluster) serve(args ...string) {
	_, address, _ := strings.Cut(c.url, "//")
	c.server = c.start("serve", "Listening", append([]string{"serve", "--listen", address}, args...)...)
}

func (c *cluster) worker(name string, args ...string) *testutil.Process {
	return c.start(name, "is taking sessions", append([]string{"worker", "--name", name, "--dir", filepath.Join(c.dir, name)}, args...)...)
}

// fields is a request's body.
type fields map[string]any

// try makes a request of the API, such as "POST /sessions". The status is zero if there was no answer.
func (c *cluster) try(request string, body fields) (status int, answer string) {
	method, path, _ := strings.Cut(request, " ")
	var content io.Reader
	if body != nil {
		encoded, _ := json.Marshal(body)
		content = bytes.NewReader(encoded)
	}
	r, _ := http.NewRequestWithContext(c.Context(), method, c.url+"/api"+path, content)
	r.Header.Set("Authorization", "Bearer "+c.token)
	return read(c.client.Do(r))
}

func read(response *http.Response, err error) (status int, body string) {
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (c *cluster) expect(expected int, request string, body fields) string {
	c.Helper()
	status, answer := c.try(request, body)
	if status != expected {
		c.Fatalf("%s gave %d, want %d: %s", request, status, expected, answer)
	}
	return answer
}

func (c *cluster) do(request string, body fields) string {
	c.Helper()
	return c.expect(http.StatusOK, request, body)
}

func (c *cluster) contains(text string, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func (c *cluster) await(what string, happened func() bool) {
	c.Helper()
	for deadline := time.Now().Add(90 * time.Second); !happened(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

// settled waits until no worker has anything to do for a session, and returns what the API says of it.
func (c *cluster) settled(name string) (info belay.SessionInfo) {
	c.Helper()
	c.await(name+" has settled", func() bool {
		due := must(c.session(name).Due(c.Context()))(c.T)
		info = belay.SessionInfo{}
		return json.Unmarshal([]byte(c.do("GET /sessions/"+name, nil)), &info) == nil && due == belay.NothingDue && info.Activity != belay.Running
	})
	return info
}

func (c *cluster) session(name string) *belay.Session {
	c.Helper()
	return must(c.store.Roaming().Session(c.Context(), name))(c.T)
}

// file returns a file at a session's head, or the error's text.
func (c *cluster) file(session, path string) string {
	c.Helper()
	s, content := c.session(session), &strings.Builder{}
	if err := s.Workspace().CopyFile(c.Context(), content, must(s.Head(c.Context()))(c.T), path); err != nil {
		return err.Error()
	}
	return content.String()
}

// lastTurn returns the last prompt, and the results that have come since.
func lastTurn(conversation scripted.Conversation) (prompt string, results []scripted.Message) {
	for _, message := range conversation.Messages {
		if message.Role == "tool" {
			results = append(results, message)
		} else if message.Role == "user" && !strings.HasPrefix(message.Text, "<belay-notice>") {
			prompt, results = message.Text, nil
		}
	}
	return prompt, results
}

func call(tool string, input fields) scripted.Reply {
	encoded, _ := json.Marshal(input)
	return scripted.Reply{Calls: []scripted.Call{{Tool: tool, Input: string(encoded)}}}
}

// obedient runs each prompt as a shell command, or asks it if it is a question, and then repeats the result.
func obedient(conversation scripted.Conversation) scripted.Reply {
	switch prompt, results := lastTurn(conversation); {
	case len(results) > 0:
		return scripted.Reply{Text: "Result: " + results[0].Text}
	case strings.HasSuffix(prompt, "?"):
		return call("ask_user", fields{"question": prompt})
	default:
		return call("bash", fields{"command": prompt})
	}
}
