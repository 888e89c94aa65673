package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay"
)

// callRecorder is the part of recording that the session's own conversation and a subagent's have in common.
type callRecorder interface {
	Gate(ctx context.Context, callID string, intent belay.Intent) (*belay.Hold, error)
	BeginTool(ctx context.Context, callID string, intent belay.Intent) (key string, err error)
	EndTool(ctx context.Context, callID string, outcome belay.Outcome) error
}

// thread is one conversation with the model: the session's own, or a subagent's.
type thread struct {
	*run
	calls    callRecorder
	messages []Message
	pending  []belay.PendingCall
	isSub    bool
}

func (r *run) newThread(calls callRecorder, state belay.State) (*thread, error) {
	messages, err := Decode(state.Messages)
	return &thread{run: r, calls: calls, messages: messages, pending: state.Pending}, err
}

func (t *thread) tools(ctx context.Context, wait bool) []Tool {
	if t.MoreTools == nil {
		return t.Tools
	}
	return slices.Concat(t.Tools, t.MoreTools(ctx, wait))
}

func (t *thread) request(ctx context.Context) Request {
	// A session and its forks share their first message, and so their cache.
	key := sha256.Sum256([]byte(t.System + t.messages[0].Text))
	request := Request{System: t.System, Messages: t.messages, CacheKey: fmt.Sprintf("belay-%x", key[:16])}
	if t.isSub {
		request.System += subagentSystem
	} else {
		request.Tools = []ToolSpec{askSpec(), subagentSpec()}
	}
	for _, tool := range t.tools(ctx, false) {
		request.Tools = append(request.Tools, tool.Spec())
	}
	if t.OnText != nil && !t.isSub {
		request.OnText = func(text string) {
			t.OnText(belay.Event{Type: TextDelta, Time: time.Now(), Session: t.rec.Name(), Text: text})
		}
	}
	return request
}

// reply asks the model, within the run's limits.
func (r *run) reply(ctx context.Context, request Request) (Reply, error) {
	request.OnRetry = func(cause error, wait time.Duration) {
		_ = r.rec.Emit(ctx, belay.Event{Type: ModelRetry, Text: fmt.Sprintf("%v; trying again in %v", cause, wait.Round(100*time.Millisecond))})
	}
	for backoff := time.Minute; ; backoff = min(2*backoff, 15*time.Minute) {
		if err := r.checkTokens(); err != nil {
			return Reply{}, err
		}
		reply, err := r.Model.Reply(ctx, request)
		if !errors.Is(err, ErrUsageLimit) || !r.Limits.WaitOnUsage {
			r.usage, reply.Message.Tokens = r.usage.Add(reply.Usage), reply.Usage.Total()
			return reply, err
		}
		wait := backoff
		if limit, ok := errors.AsType[*LimitError](err); ok {
			wait = max(limit.Wait, time.Second)
		}
		event := belay.Event{Type: RunWaiting, Text: fmt.Sprintf("%v; waiting until %s", err, time.Now().Add(wait).Format(time.TimeOnly))}
		if err := r.rec.Emit(ctx, event); err != nil {
			return Reply{}, err
		}
		if err := sleep(ctx, wait); err != nil {
			return Reply{}, err
		}
	}
}

func recordOf(reply Reply) belay.Reply {
	return belay.Reply{Message: encode(reply.Message), Calls: reply.Message.Calls, Usage: reply.Usage, Text: reply.Message.Text}
}

// take adds a reply that has been recorded, and reports whether it asks for calls.
func (t *thread) take(reply Reply) bool {
	t.messages = append(t.messages, reply.Message)
	for _, call := range reply.Message.Calls {
		t.pending = append(t.pending, belay.PendingCall{Call: call})
	}
	return len(t.pending) > 0
}

func encode(message Message) []byte {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false) // A provider's own JSON keeps its bytes.
	if err := encoder.Encode(message); err != nil {
		message.Native = nil // Only raw JSON can be invalid, and Text and Calls say the same.
		return encode(message)
	}
	return buf.Bytes()
}

// Decode reads the messages of a session that this package recorded.
func Decode(stored [][]byte) ([]Message, error) {
	messages := make([]Message, len(stored))
	for i, data := range stored {
		if err := json.Unmarshal(data, &messages[i]); err != nil {
			return nil, fmt.Errorf("read message %d of the conversation: %w", i+1, err)
		}
	}
	return messages, nil
}
