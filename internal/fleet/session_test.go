//go:build integration

package fleet_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/testutil"
)

// newFleet has an obedient model, and no process yet.
func newFleet(t *testing.T) *cluster {
	t.Parallel()
	return newCluster(t, testutil.SharedPostgres(t), obedient, "")
}

// run gives a session a prompt, and waits for what comes of it.
func (c *cluster) run(session, prompt string) belay.SessionInfo {
	c.Helper()
	c.do("POST /sessions/"+session+"/queue", fields{"text": prompt})
	return c.settled(session)
}

func (c *cluster) lastReply(session string) string {
	c.Helper()
	return c.do("GET /sessions/"+session+"/conversation?last=1", nil)
}

func (c *cluster) events(session string, kind belay.EventType) []belay.Event {
	c.Helper()
	return slices.DeleteFunc(must(c.session(session).Events(c.Context(), 0))(c.T), func(e belay.Event) bool { return e.Type != kind })
}

func (c *cluster) awaitTools(session string, count int) {
	c.Helper()
	c.await("the tool has started", func() bool { return len(c.events(session, belay.ToolStarted)) == count })
}

func TestApprovalsAndQuestionsParkASessionUntilTheyAreSettled(t *testing.T) {
	c := newFleet(t)
	c.serve()
	c.worker("w")
	c.do("POST /sessions", fields{"name": "s", "prompt": "echo approved >a"})
	asked := c.settled("s").Waiting
	other := *asked
	other.Text = "rm -r ."
	c.expect(http.StatusNotFound, "POST /sessions/s/decision", fields{"request": other, "yes": true})
	c.expect(http.StatusBadRequest, "POST /sessions/s/decision", fields{"request": asked})
	c.do("POST /sessions/s/decision", fields{"request": asked, "yes": true})
	c.settled("s")
	c.do("POST /sessions/s/decision", fields{"request": c.run("s", "echo denied >a").Waiting, "yes": false, "text": "not now"})
	c.settled("s")
	c.contains(c.lastReply("s"), "declined", "not now")
	c.contains(c.file("s", "a"), "approved")
	c.do("POST /sessions/s/decision", fields{"request": c.run("s", "Which colour?").Waiting, "yes": true, "text": "teal"})
	c.settled("s")
	c.contains(c.lastReply("s"), "teal")
}

func TestAbortAndCancellationInTemporalStopATool(t *testing.T) {
	c := newFleet(t)
	c.serve()
	c.worker("w")
	c.do("POST /sessions", fields{"name": "s", "yes": true})
	for i, stop := range []func(){
		func() { c.contains(c.do("POST /sessions/s/abort", nil), `"discarded":1`) },
		func() { must(0, temporal.CancelWorkflow(t.Context(), c.queue+"-session-1", ""))(t) },
	} {
		c.do("POST /sessions/s/queue", fields{"text": "sleep 600"})
		c.do("POST /sessions/s/queue", fields{"text": "touch never"})
		c.awaitTools("s", i+1)
		c.expect(http.StatusConflict, "POST /sessions/s/rewind", nil)
		stop()
		c.await("the turn has ended", func() bool { return len(c.events("s", belay.TurnEnded)) == i+1 })
		if info := c.settled("s"); info.Activity != belay.Idle || info.Queued != 0 {
			t.Fatalf("after the abort: %+v", info)
		}
	}
	c.run("s", "ls; echo alive")
	c.contains(c.lastReply("s"), "Result: alive")
}

func TestWorkerShutdownHandsOffSession(t *testing.T) {
	c := newFleet(t)
	c.serve()
	first := c.worker("first")
	c.do("POST /sessions", fields{"name": "s", "yes": true, "prompt": "echo half >a; sleep 600"})
	c.await("the tool has written", func() bool {
		text, _ := os.ReadFile(filepath.Join(c.dir, "first", "sessions", "1", "a"))
		return len(text) > 0
	})
	if code := first.Stop(syscall.SIGTERM); code != 0 {
		t.Fatalf("the worker's exit code is %d", code)
	}
	c.worker("second")
	c.settled("s")
	c.run("s", "cat a; pwd")
	c.contains(c.lastReply("s"), `half\n`, "/second/")
}

func TestServeRunsPromptCommittedBeforeCrash(t *testing.T) {
	c := newFleet(t)
	c.worker("w")
	// This is all that a server has done if it dies before it signals.
	must(c.store.StartRoaming(t.Context(), belay.RoamingOptions{Name: "s", Agent: agent.Name, Settings: []byte(`{"yes":true}`), Prompt: "echo woken"}))(t)
	c.serve()
	c.settled("s")
	c.contains(c.lastReply("s"), "Result: woken")
}

func TestSessionSetupFailureIsReportedAndResumable(t *testing.T) {
	c := newFleet(t)
	c.serve()
	c.worker("w")
	c.do("POST /sessions", fields{"name": "s", "yes": true, "model": "nobody/nothing", "prompt": "echo mended"})
	if info := c.settled("s"); !info.Paused || info.Queued != 1 {
		t.Fatalf("with an unknown model: %+v", info)
	}
	c.contains(c.do("GET /sessions/s", nil), `"failure":"worker w could not`, `\"nobody/nothing\" is not`)
	c.do("PUT /sessions/s/choices", fields{"model": "anthropic/any"})
	c.do("POST /sessions/s/resume", nil)
	c.settled("s")
	c.contains(c.lastReply("s"), "Result: mended")
}

func TestRunStartupFailureIsReported(t *testing.T) {
	c := newFleet(t)
	session := must(c.store.StartRoaming(t.Context(), belay.RoamingOptions{Name: "s", Agent: agent.Name}))(t)
	rec := must(session.TakeOver(t.Context(), belay.RecordOptions{}))(t)
	must(rec.CheckOut(t.Context(), belay.Checkout{Dir: filepath.Join(c.dir, "directory")}))(t)
	must(rec.BeginTurn(t.Context(), belay.Prompt{Text: "hello"}, []byte("not a message of the agent's")))(t)
	must(0, errors.Join(rec.Close(), session.Unpause(t.Context())))(t)
	c.serve()
	c.worker("w")
	c.settled("s")
	c.contains(c.do("GET /sessions/s", nil), `"paused":true`, `"failure":"read message 1 of the conversation`)
}

func TestForksRunOnDifferentWorkersAndOneIsPicked(t *testing.T) {
	c := newFleet(t)
	c.serve()
	c.worker("left", "--sessions", "1")
	c.worker("right", "--sessions", "1")
	c.do("POST /sessions", fields{"name": "s", "yes": true, "prompt": "echo base >base", "files": []fields{{"path": "way", "base64": []byte("none\n")}}})
	point := c.settled("s").Head
	for _, fork := range []string{"a", "b"} {
		c.do("POST /sessions/s/fork", fields{"name": fork, "point": point})
		// Each waits for the other, which one worker could not do.
		c.do("POST /sessions/"+fork+"/queue", fields{"text": fmt.Sprintf("cat base; echo %s >way; touch ~/%[1]s; until [ -e ~/a ] && [ -e ~/b ]; do sleep 0.1; done; pwd", fork)})
	}
	c.settled("a")
	c.settled("b")
	c.contains(c.lastReply("a")+c.lastReply("b"), `Result: base\n`, "/left/", "/right/")
	c.contains(c.do("GET /sessions/a/patches?from=a&to=b", nil), `-a\n+b\n`)
	c.contains(c.do("POST /sessions/b/pick", fields{"dry_run": true}), `"path":"way"`)
	c.do("POST /sessions/a/pick", nil)
	c.contains(c.expect(http.StatusConflict, "POST /sessions/b/pick", nil), `"code":"conflict"`)
	c.contains(c.do("GET /sessions/s/patches?from=s", nil), `-none\n+a\n`)

	for _, args := range [][]string{{"forget", "b", "--force"}, {"forget", "a"}, {"gc"}, {"check"}} {
		c.succeed("", "belay-fleet", args...)
	}
	c.run("s", "git diff")
	c.contains(c.lastReply("s"), `-none\n+a`)
	c.do("POST /sessions/s/restore", fields{"point": "1"})
	c.run("s", "git status --short; cat way")
	c.contains(c.lastReply("s"), "Result: none")
}

func TestWorkerRunsScheduledGC(t *testing.T) {
	c := newFleet(t)
	c.serve()
	c.worker("w")
	must(0, temporal.CancelWorkflow(t.Context(), c.queue+"-gc", ""))(t) // The server has started it, for tomorrow.
	must(c.db.Exec(`INSERT INTO objects VALUES (sha256('garbage'), 'garbage')`))(t)
	run := must(temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: c.queue, WorkflowRunTimeout: time.Minute}, "belay.gc"))(t)
	var objects int
	must(0, errors.Join(run.Get(t.Context(), nil), c.db.QueryRow(`SELECT count(*) FROM objects`).Scan(&objects)))(t)
	if objects != 0 {
		t.Fatal("the garbage is still there")
	}
}

func TestTemporalSeesOnlyIDsInShortHistories(t *testing.T) {
	c := newFleet(t)
	c.serve()
	c.worker("w")
	c.do("POST /sessions", fields{"name": "private-name", "yes": true})
	for range 5 {
		c.run("private-name", "echo private-text")
	}
	id, histories := c.queue+"-session-1", 0
	query := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("WorkflowId = '%s'", id)}
	for _, run := range must(temporal.ListWorkflow(t.Context(), query))(t).Executions {
		events := temporal.GetWorkflowHistory(t.Context(), id, run.Execution.RunId, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for length := 1; events.HasNext(); length++ {
			if event := must(events.Next())(t).String(); strings.Contains(event, "private") || length > 25 {
				t.Fatalf("event %d of a history: %s", length, event)
			}
		}
		histories++
	}
	if histories == 0 {
		t.Fatal("Temporal lists no run")
	}
}
