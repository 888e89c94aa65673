//go:build integration

package fleet_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/scripted"
	"github.com/belay/belay/internal/testutil"
)

const drillSessions = 50

// drill runs four turns in each of many sessions: one in peace, and one under each kind of fault.
type drill struct {
	*cluster
	postgres *testutil.Postgres
	workers  map[string]*testutil.Process
	names    []string
	turns    int

	// outside is where the effects go, and posts counts them by SESSION/TURN.
	outside string
	mu      sync.Mutex
	posts   map[string]int
	// lineUp makes the model keep each turn's first reply back, so that all the sessions are under way at once.
	lineUp atomic.Bool
}

func newDrill(t *testing.T, postgres *testutil.Postgres) *drill {
	d := &drill{postgres: postgres, workers: map[string]*testutil.Process{}, posts: map[string]int{}}
	outside := httptest.NewServer(http.HandlerFunc(d.receive))
	t.Cleanup(outside.Close)
	d.outside = outside.URL
	// A request to loopback is no effect by default. Each turn's gets a target of its own.
	d.cluster = newCluster(t, d.postgres, d.script, `effects.external = ["sh post 1", "sh post 2", "sh post 3", "sh post 4"]`)
	return d
}

func TestDrill(t *testing.T) {
	postgres := must(testutil.StartPostgres())(t)
	t.Cleanup(postgres.Remove)
	d := newDrill(t, postgres)
	d.serve()
	for _, name := range []string{"first", "second", "third"} {
		d.addWorker(name)
	}
	d.startSessions(drillSessions)

	began := time.Now()
	d.turn(func() {})
	calm, calmPoints := time.Since(began), d.countPoints()
	var afterKill, afterPause []time.Duration
	d.turn(func() { afterKill = d.killWorker() })
	d.turn(func() { afterPause = d.pauseWorker() })
	d.turn(d.crashDatabaseAndServer)
	whole, points := time.Since(began), d.countPoints()

	done, unknown := d.verify()
	if t.Failed() {
		return
	}
	fmt.Printf("%d sessions on 3 workers ran %d prompts, each once, and have the right files.\n", drillSessions, drillSessions*d.turns)
	fmt.Printf("Effects: %d done, %d cut short and then held; none sent twice.\n", done, unknown)
	fmt.Printf("Take-over after a kill:  %s\nTake-over after a pause: %s\n", spread(afterKill), spread(afterPause))
	fmt.Printf("Points per second: %.0f with no fault (%d in %.1f s), %.0f over the whole drill (%d in %.1f s).\n",
		float64(calmPoints)/calm.Seconds(), calmPoints, calm.Seconds(), float64(points)/whole.Seconds(), points, whole.Seconds())
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprintf("median %.1f s, slowest %.1f s, of %d sessions (the goal is under 10 s).", times[len(times)/2].Seconds(), times[len(times)-1].Seconds(), len(times))
}

// receive answers late, so that faults find calls that have had their effect and do not know it.
func (d *drill) receive(_ http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	d.posts[strings.TrimPrefix(r.URL.Path, "/")]++
	d.mu.Unlock()
	time.Sleep(400 * time.Millisecond)
}

func (d *drill) postsSoFar() map[string]int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.posts)
}

// script is a model that writes a file, adds a line to a log, posts, and notes what git says. A step whose outcome is
// unknown it makes again: the log's with care, and the post to the letter, which only the gate can stop.
func (d *drill) script(conversation scripted.Conversation) scripted.Reply {
	prompt, results := lastTurn(conversation)
	_, turn, _ := strings.Cut(prompt, "/")
	step, again := 0, false
	for _, result := range results {
		if again = result.Failed && !strings.HasPrefix(result.Text, "Held"); !again {
			step++
		}
	}
	for len(results) == 0 && d.lineUp.Load() {
		time.Sleep(20 * time.Millisecond)
	}
	switch {
	case len(results) > 20:
		return scripted.Reply{Text: "Stuck: " + results[20].Text}
	case step == 0:
		return call("bash", fields{"command": fmt.Sprintf("mkdir -p turns && echo %s >turns/%s", prompt, turn)})
	case step == 1 && again:
		return call("bash", fields{"command": fmt.Sprintf("grep -qx %s log || echo %[1]s >>log", turn)})
	case step == 1:
		return call("bash", fields{"command": fmt.Sprintf("echo %s >>log", turn)})
	case step == 2:
		return call("bash", fields{"command": "sh post " + turn})
	case step == 3:
		return call("bash", fields{"command": "{ git log --format=%s && git diff --name-only; } >git-says"})
	}
	return scripted.Reply{Text: "Finished " + prompt}
}

func (d *drill) addWorker(name string) {
	d.workers[name] = d.worker(name, "--sessions", fmt.Sprint(drillSessions))
}

func (d *drill) startSessions(count int) {
	for i := range count {
		name := fmt.Sprint("s", i)
		files := []fields{{"path": "log", "text": name + "\n"}, {"path": "post", "text": fmt.Sprintf("curl -fsS -d x %s/%s/$1\n", d.outside, name)}}
		d.do("POST /sessions", fields{"name": name, "files": files, "yes": true})
		d.names = append(d.names, name)
	}
}

// turn gives every session a prompt, lets the fault happen once some have got half way, and waits for them all.
// The last prompts are sent during the fault, and each is sent until it is accepted, and then once more.
func (d *drill) turn(fault func()) {
	const late = 5
	d.turns++
	var sending sync.WaitGroup
	send := func(names []string) {
		for _, name := range names {
			prompt := fmt.Sprint(name, "/", d.turns)
			sending.Go(func() {
				for accepted := 0; accepted < 2 && d.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
					if status, _ := d.try("POST /sessions/"+name+"/queue", fields{"text": prompt, "key": prompt}); status == http.StatusOK {
						accepted++
					}
				}
			})
		}
	}
	before := len(d.postsSoFar())
	d.lineUp.Store(true)
	defer d.lineUp.Store(false)
	send(d.names[late:])
	d.await("the sessions are all running", func() bool {
		return len(must(d.store.Roaming().Running(d.Context()))(d.T)) >= drillSessions-late
	})
	d.lineUp.Store(false)
	d.await("ten sessions have posted", func() bool { return len(d.postsSoFar()) >= before+10 })
	send(d.names[:late])
	fault()
	sending.Wait()
	for _, name := range d.names {
		if info := d.settled(name); info.Activity != belay.Idle || info.Queued > 0 || info.Paused {
			d.Fatalf("after turn %d: %+v", d.turns, info)
		}
	}
}

// held returns the sessions that each worker is running.
func (d *drill) held() map[string][]string {
	held := map[string][]string{}
	for _, info := range must(d.store.Roaming().Running(d.Context()))(d.T) {
		worker, _, _ := strings.Cut(strings.TrimPrefix(info.Holder, "worker "), ",")
		held[worker] = append(held[worker], info.Name)
	}
	return held
}

// strike sends a signal to the busiest worker, and times how long it is until each of its sessions runs on another.
func (d *drill) strike(signal syscall.Signal) (victim string, takeOvers []time.Duration) {
	held := d.held()
	victim = slices.MaxFunc(slices.Collect(maps.Keys(d.workers)), func(a, b string) int { return len(held[a]) - len(held[b]) })
	d.workers[victim].Signal(signal)
	struck := time.Now()
	for _, name := range d.held()[victim] {
		session := d.session(name)
		d.await(name+" has been taken over", func() bool {
			for _, event := range must(session.Events(d.Context(), 0))(d.T) {
				if event.Type == agent.RunStarted && event.Time.After(struck) {
					takeOvers = append(takeOvers, event.Time.Sub(struck))
					return true
				}
			}
			return must(session.Due(d.Context()))(d.T) == belay.NothingDue // It had just finished.
		})
	}
	if len(takeOvers) == 0 {
		d.Fatal("the fault hit no session")
	}
	return victim, takeOvers
}

func (d *drill) killWorker() []time.Duration {
	victim, takeOvers := d.strike(syscall.SIGKILL)
	d.workers[victim].Stop(syscall.SIGKILL)
	delete(d.workers, victim)
	must(0, os.RemoveAll(filepath.Join(d.dir, victim)))(d.T)
	d.addWorker("fourth")
	return takeOvers
}

// pauseWorker lets the worker go on once its sessions are another's, so that it tries to carry on with them.
func (d *drill) pauseWorker() []time.Duration {
	victim, takeOvers := d.strike(syscall.SIGSTOP)
	d.workers[victim].Signal(syscall.SIGCONT)
	return takeOvers
}

func (d *drill) crashDatabaseAndServer() {
	d.postgres.Crash()
	time.Sleep(time.Second)
	must(0, d.postgres.Start())(d.T)
	d.server.Stop(syscall.SIGKILL)
	d.serve()
	d.await("the drill's own connections work again", func() bool {
		d.db.SetMaxIdleConns(0)
		d.db.SetMaxIdleConns(4)
		return d.db.Ping() == nil
	})
}

func (d *drill) countPoints() (points int) {
	must(0, d.db.QueryRow(`SELECT count(*) FROM points`).Scan(&points))(d.T)
	return points
}

// verify checks every session, and counts the effects that are known to be done and those that are not.
func (d *drill) verify() (done, unknown int) {
	posts := d.postsSoFar()
	for _, name := range d.names {
		d.verifyFiles(name)
		d.verifyConversation(name)
		effects := must(d.session(name).Effects(d.Context()))(d.T)
		for turn := 1; turn <= d.turns; turn++ {
			var states []belay.CallState
			for _, effect := range effects {
				if strings.Contains(effect.Input, fmt.Sprint("sh post ", turn)) {
					states = append(states, effect.State)
				}
			}
			switch sent := posts[fmt.Sprint(name, "/", turn)]; {
			case sent == 1 && slices.Equal(states, []belay.CallState{belay.Done}):
				done++
			case sent <= 1 && slices.Equal(states, []belay.CallState{belay.Unknown, belay.Held}):
				unknown++
			default:
				d.Errorf("the effect of %s/%d was sent %d times, and the ledger has %q", name, turn, sent, states)
			}
		}
	}
	if out, err := d.command("belay-fleet", "check").CombinedOutput(); err != nil {
		d.Errorf("check: %v\n%s", err, out)
	}
	if strings.Contains(d.postgres.Log(), "deadlock") {
		d.Errorf("the database met a deadlock:\n%s", d.postgres.Log())
	}
	return done, unknown
}

func (d *drill) verifyFiles(name string) {
	expected := map[string]string{"log": name + "\n", "git-says": "Start with the given files\nlog\n"}
	for turn := 1; turn <= d.turns; turn++ {
		expected["log"] += fmt.Sprintln(turn)
		expected[fmt.Sprint("turns/", turn)] = fmt.Sprint(name, "/", turn, "\n")
	}
	session, got := d.session(name), map[string]string{}
	diff := must(session.Workspace().Diff(d.Context(), belay.DiffOptions{From: must(session.Start(d.Context()))(d.T)}))(d.T)
	diff.Close()
	for _, file := range diff.Files {
		got[file.Path] = d.file(name, file.Path)
	}
	if !maps.Equal(got, expected) {
		d.Errorf("the files of %s are %q, want %q", name, got, expected)
	}
}

// verifyConversation checks that each prompt is there once, in order, and has one final reply.
func (d *drill) verifyConversation(name string) {
	var got, expected []string
	for _, stored := range must(d.session(name).Conversation(d.Context()))(d.T) {
		var message agent.Message
		must(0, json.Unmarshal(stored, &message))(d.T)
		if message.Role != agent.RoleTool && !message.Notice && len(message.Calls) == 0 {
			got = append(got, message.Text)
		}
	}
	for turn := 1; turn <= d.turns; turn++ {
		expected = append(expected, fmt.Sprint(name, "/", turn), fmt.Sprint("Finished ", name, "/", turn))
	}
	if !slices.Equal(got, expected) {
		d.Errorf("the conversation of %s is %q", name, got)
	}
}
