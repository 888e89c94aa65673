package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay"
)

// Model is a language model behind some provider's API.
type Model interface {
	// Reply streams one reply, retrying failures that may pass. It returns a whole reply or an error, never a part.
	Reply(ctx context.Context, req Request) (Reply, error)
}

// Request is everything that a model sees.
type Request struct {
	System   string
	Messages []Message
	Tools    []ToolSpec
	// CacheKey is the same for all requests that share a prefix. Providers route their prompt caches by it.
	CacheKey string
	// OnText, if set, receives the reply's text as it streams.
	OnText func(text string)
	// OnRetry, if set, is called before each wait for another attempt. Text streamed so far is void.
	OnRetry func(cause error, wait time.Duration)
}

// Reply is a model's finished answer.
type Reply struct {
	Message Message
	Stop    StopReason
	Usage   belay.Usage
}

// StopReason says why a model stopped writing.
type StopReason string

// The reasons for which a model stops.
const (
	// StopDone means that the model finished, with or without tool calls.
	StopDone StopReason = "done"
	// StopLength means that the reply was cut at a token limit. A call that was cut short is left out of the message.
	StopLength StopReason = "length"
	// StopRefused means that the provider declined to go on. The message holds no calls.
	StopRefused StopReason = "refused"
)

// Errors that a Model wraps, so that callers can tell the causes apart.
var (
	ErrAuth            = errors.New("the provider rejected the API key")
	ErrUsageLimit      = errors.New("the provider's usage limit is reached")
	ErrContextOverflow = errors.New("the conversation does not fit the model's context")
	// ErrRejected is a fault that the provider finds with the request, and will find each time that it is sent.
	ErrRejected = errors.New("the provider rejected the request")
)

// LimitError is ErrUsageLimit from a provider that said when to try again.
type LimitError struct{ Wait time.Duration }

func (e *LimitError) Error() string {
	return fmt.Sprintf("%v, try again in %s", ErrUsageLimit, e.Wait.Round(time.Second))
}

// Unwrap returns ErrUsageLimit.
func (e *LimitError) Unwrap() error { return ErrUsageLimit }

// Role says who wrote a message.
type Role string

// The roles in a conversation.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a conversation, in a form that every provider can send.
// Each call of an assistant's message is answered by one RoleTool message before any other message follows.
// Several RoleUser messages may follow one another or a RoleTool message.
type Message struct {
	Role        Role               `json:"role"`
	Text        string             `json:"text,omitempty"`
	Attachments []belay.Attachment `json:"attachments,omitempty"`
	Calls       []belay.Call       `json:"calls,omitempty"`
	// CallID names the call that a RoleTool message answers, and Failed says that it went wrong.
	CallID string `json:"call_id,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Notice marks a RoleUser message that the harness wrote, and not the user.
	Notice bool `json:"notice,omitempty"`
	// Tokens is how long the conversation was up to and including an assistant's message, by its provider's count.
	Tokens int64 `json:"tokens,omitempty"`
	// Native is an assistant's message as its provider sent it.
	Native *Native `json:"native,omitempty"`
}

// Native keeps a reply's raw JSON, because signed thinking and encrypted reasoning must go back unchanged.
// A Model replays Items when it can read them, and otherwise rebuilds the message from Text and Calls.
type Native struct {
	// Format names the wire format, and Model the model that wrote the reply.
	Format string            `json:"format"`
	Model  string            `json:"model"`
	Items  []json.RawMessage `json:"items"`
}
