// Package scripted is a model server that answers from a script. It streams the wire formats of Anthropic Messages,
// OpenAI Responses and Chat Completions, and refuses the malformed conversations that those APIs refuse.
package scripted

import (
	"net/http"
	"time"
)

// The wire formats, as Conversation.Format names them.
const (
	Anthropic = "anthropic"
	Responses = "responses"
	Chat      = "chat"
)

// Script decides the reply to an accepted request. Requests that overlap call it concurrently.
type Script func(Conversation) Reply

// Conversation is a request, in the same form whichever format carried it.
type Conversation struct {
	Format, Model, System string
	// Tools holds the names of the tools on offer.
	Tools    []string
	Messages []Message
}

// The roles of a Message.
const (
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"
)

// Message is one block of the user's text, one reply of the assistant or one tool result.
type Message struct {
	// Role is "user", "assistant" or "tool".
	Role  string
	Text  string
	Calls []Call
	// CallID names the call that a result answers, and Failed says that it went wrong.
	CallID string
	Failed bool
	// Attachments counts the files that came before the text.
	Attachments int
}

// Call is a request to run a tool. In a Reply, an empty ID is made up, and Input is sent as it is, valid JSON or not.
type Call struct{ ID, Tool, Input string }

// Reply is what the server does with a request. The zero value is a finished reply that says nothing.
type Reply struct {
	Text  string
	Calls []Call
	Stop  Stop
	// Reason, if set, is sent as it is in place of the stop reason of Messages or the finish reason of Chat Completions.
	Reason string

	// Redacted adds a block of redacted thinking to an Anthropic reply.
	Redacted bool
	// Bound makes the reply's thinking or reasoning valid only after the same system prompt, tools and messages,
	// as the newest Anthropic models do. Otherwise it is valid in any conversation with the same model.
	Bound bool

	// Delay passes before the first byte. Hang sends nothing until the client leaves.
	Delay time.Duration
	Hang  bool
	// Header is added to the response.
	Header http.Header
	// Status, if set, makes the response an HTTP error. Its body is Body, or else Error in the format's shape.
	Status int
	Body   string
	Error  Error
	// Cut ends the stream after the text and calls, before the events that finish it.
	Cut Cut
}

// getStopReason returns r.Reason, or else the one of a format's stop reasons that describes r.
func (r Reply) getStopReason(length, refusal, toolUse, done string) string {
	switch {
	case r.Reason != "":
		return r.Reason
	case r.Stop == Length:
		return length
	case r.Stop == Refusal:
		return refusal
	case len(r.Calls) > 0:
		return toolUse
	}
	return done
}

// Stop says why a reply ends.
type Stop int

// The reasons for which a reply ends.
const (
	// Done is the model's own choice.
	Done Stop = iota
	// Length is the token limit, reached halfway through the last call's input if there is a call.
	Length
	// Refusal is the provider's filter.
	Refusal
)

// Cut is a way for a stream to go wrong.
type Cut int

// The ways for a stream to go wrong.
const (
	// Whole leaves the stream alone.
	Whole Cut = iota
	// CutConnection breaks the connection.
	CutConnection
	// CutQuietly ends the response as if it were complete.
	CutQuietly
	// CutWithError sends Reply.Error as an event.
	CutWithError
	// CutAndHang sends nothing more until the client leaves.
	CutAndHang
)

// Error is an API's account of a failure. Empty fields get values that suit the status.
type Error struct{ Type, Code, Message string }
