//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/scripted"
)

// A prompt is in the queue, the conversation or the discard list, exactly one of them, at every instant:
// while a real process drains the queue, the model fails, and the user adds, edits, aborts, interrupts and kills.
func TestEveryPromptIsInExactlyOnePlace(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newQueueWorld(t, seed)
			for range 150 {
				w.act()
				w.verify()
			}
			w.finish()
		})
	}
}

type queueWorld struct {
	*project
	random  *rand.Rand
	session *belay.Session
	runner  *exec.Cmd
	exited  chan struct{}
	// texts holds the text of each prompt that the user has not removed. No two are alike.
	texts   map[int64]string
	written int
	calm    func()
}

func newQueueWorld(t *testing.T, seed uint64) *queueWorld {
	w := &queueWorld{project: newDirectory(t), random: rand.New(rand.NewPCG(seed, 9)), texts: map[int64]string{}}
	var mu sync.Mutex
	moods, calm := rand.New(rand.NewPCG(seed, 1)), false
	w.calm = func() {
		mu.Lock()
		defer mu.Unlock()
		calm = true
	}
	w.useModel(func(c scripted.Conversation) scripted.Reply {
		mu.Lock()
		defer mu.Unlock()
		replies := []scripted.Reply{
			{Text: "done"}, {Text: "done"}, {Text: "slow", Delay: 80 * time.Millisecond}, bashOf(fmt.Sprint("echo ", len(c.Messages), " >> work; sleep 0.03")),
			{Status: http.StatusBadRequest}, {Stop: scripted.Refusal}, {Status: http.StatusPaymentRequired},
		}
		if calm {
			return replies[0]
		}
		return replies[moods.IntN(len(replies))]
	})
	store, err := belay.Open(t.Context(), filepath.Join(w.base, "state"), belay.Options{})
	w.succeeds(err)
	t.Cleanup(func() { _ = store.Close() })
	workspace, err := store.Workspace(t.Context(), w.dir)
	w.succeeds(err)
	w.session, err = workspace.OpenSession(t.Context(), "s")
	w.succeeds(err)
	return w
}

// succeeds reports whether there was no error, and fails the test on any but the expected ones.
func (w *queueWorld) succeeds(err error, expected ...error) bool {
	w.t.Helper()
	if err != nil && !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		w.t.Fatal(err)
	}
	return err == nil
}

func (w *queueWorld) newText() string {
	w.written++
	return fmt.Sprint("prompt ", w.written)
}

func (w *queueWorld) act() {
	ctx, id := w.t.Context(), int64(len(w.texts)-w.random.IntN(4)+1)
	switch n := w.random.IntN(20); {
	case n < 6:
		prompt, err := w.session.Enqueue(ctx, belay.Prompt{Text: w.newText(), Delivery: []belay.Delivery{belay.Queued, belay.Queued, belay.Steer}[n%3]})
		w.succeeds(err)
		w.texts[prompt.ID] = prompt.Text
	case n < 8:
		if text := w.newText(); w.succeeds(w.session.EditPrompt(ctx, id, text), belay.ErrNotFound) {
			w.texts[id] = text
		}
	case n == 8:
		if w.succeeds(w.session.RemovePrompt(ctx, id), belay.ErrNotFound) {
			w.texts[id] = ""
		}
	case n == 9:
		w.succeeds(w.session.MovePrompt(ctx, id, 1+w.random.IntN(3)), belay.ErrNotFound)
	case n < 12:
		_, err := w.session.Abort(ctx)
		w.succeeds(err, belay.ErrRefused)
	case n == 12:
		_, err := w.session.RestorePrompts(ctx)
		w.succeeds(err)
	case n == 13:
		w.stop([]syscall.Signal{syscall.SIGKILL, syscall.SIGINT}[w.random.IntN(2)])
	default:
		w.start()
	}
	time.Sleep(time.Duration(w.random.IntN(15)) * time.Millisecond)
}

// start runs the queue unless it is running. Half of the processes die at one of their commits.
func (w *queueWorld) start() {
	if w.runner != nil {
		select {
		case <-w.exited:
		default:
			return
		}
	}
	runner, exited := w.with(faultAt("kill", "store.commit", w.random.IntN(2)*w.random.IntN(30))).command("resume", "s", "--yes"), make(chan struct{})
	w.succeeds(runner.Start())
	w.runner, w.exited = runner, exited
	go func() {
		_ = runner.Wait()
		close(exited)
	}()
}

func (w *queueWorld) stop(signal syscall.Signal) {
	if w.runner != nil {
		_ = w.runner.Process.Signal(signal)
		<-w.exited
	}
}

func (w *queueWorld) delivered() map[string]int {
	stored, err := w.session.Conversation(w.t.Context())
	w.succeeds(err)
	messages, err := agent.Decode(stored)
	w.succeeds(err)
	counts := map[string]int{}
	for _, message := range messages {
		if message.Role == agent.RoleUser && !message.Notice {
			counts[message.Text]++
		}
	}
	return counts
}

// verify reads the conversation on both sides of the queue, since a prompt may move between two reads.
func (w *queueWorld) verify() {
	before := w.delivered()
	queue, err := w.session.Queue(w.t.Context())
	w.succeeds(err)
	after, waiting := w.delivered(), map[string]int{}
	for _, prompt := range slices.Concat(queue.Prompts, queue.Discarded) {
		waiting[prompt.Text]++
	}
	for id, text := range w.texts {
		if text != "" && (waiting[text]+before[text] > 1 || waiting[text]+after[text] == 0 || after[text] > 1) {
			w.t.Fatalf("prompt %d (%s) waits %d times, and was delivered %d and then %d times", id, text, waiting[text], before[text], after[text])
		}
		delete(waiting, text)
		delete(after, text)
	}
	if len(waiting)+len(after) > 0 {
		w.t.Fatalf("removed or replaced prompts are still there: %v %v", waiting, after)
	}
}

func (w *queueWorld) finish() {
	w.stop(syscall.SIGKILL)
	w.calm()
	w.belay("queue", "restore")
	w.belay("resume", "s", "--yes")
	w.verify()
	queue := w.queue()
	equal(w.t, "prompts left", len(queue.Prompts)+len(queue.Discarded), 0)
	w.belay("check")
}
