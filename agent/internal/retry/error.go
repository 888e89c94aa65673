package retry

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/agent"
)

const (
	maxMessageLength = 600
	// shortKey is the length below which a key may well be part of an ordinary word.
	shortKey = 8
)

// kind sorts failures by how many attempts they deserve.
type kind int

const (
	permanent kind = iota
	passing
	// unreachable is mostly a server that is not running, which the user should hear about soon.
	unreachable
	// silent costs minutes each time.
	silent
	kinds
)

func (k kind) attempts() int {
	return [kinds]int{permanent: 1, passing: maxAttempts, unreachable: 4, silent: 2}[k]
}

// Error is the failure of one attempt. It wraps nothing, because the errors of SDKs hold the request and its key.
type Error struct {
	// Status is the HTTP status, or zero if the failure had none.
	Status int
	// Type and Code are the provider's names for the failure.
	Type, Code string
	Message    string
	RequestID  string

	kind   kind
	hint   time.Duration
	hinted bool
}

// Broken reports a stream that cannot be made into a whole reply. It is tried again.
func Broken(format string, args ...any) *Error {
	return &Error{Message: fmt.Sprintf(format, args...), kind: passing}
}

// Overflowed reports a reply that ran into the end of the model's context, which a shorter conversation would not.
func Overflowed() *Error { return &Error{Message: "the reply exceeds the context that is left"} }

// Unfinished explains a stream that stopped before its final event. err is the SDK's error, if it has one.
func Unfinished(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if err != nil {
		return Broken("read the reply: %v", err)
	}
	return Broken("the stream ended before the reply did")
}

func (e *Error) Error() string {
	details := []string{"", e.Type, e.Code, e.RequestID}
	if e.Status != 0 {
		details[0] = fmt.Sprintf("HTTP %d", e.Status)
	}
	details = slices.Compact(slices.DeleteFunc(details, func(s string) bool { return s == "" }))
	if len(details) == 0 {
		return e.Message
	}
	return fmt.Sprintf("%s (%s)", e.Message, strings.Join(details, ", "))
}

// Mentions reports whether the type, the code or the message holds any of the lower-case phrases.
func (e *Error) Mentions(phrases ...string) bool {
	text := strings.ToLower(e.Type + "\n" + e.Code + "\n" + e.Message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// objects reports whether the server found fault with the content of the request, by a status or in an event.
func (e *Error) objects() bool {
	inEvent := e.Status == 0 && e.Type+e.Code != ""
	return e.kind == permanent && e.sentinel() == nil &&
		(inEvent || e.Status == http.StatusBadRequest || e.Status == http.StatusNotFound || e.Status == http.StatusUnprocessableEntity)
}

func (e *Error) throttled() bool {
	return e.Status == http.StatusTooManyRequests || e.Mentions("rate_limit")
}

// sentinel names a cause that waiting will not cure. It reads messages too, because not every such cause has a code.
func (e *Error) sentinel() error {
	switch {
	case e.Status == http.StatusUnauthorized || e.Mentions("authentication_error", "invalid_api_key"):
		return agent.ErrAuth
	case e.Status == http.StatusPaymentRequired || e.Mentions("insufficient_quota", "billing_error", "credit_balance",
		"credit balance", "spend_limit", "usage_limit", "api usage limit"):
		return agent.ErrUsageLimit
	case e.Status == http.StatusRequestEntityTooLarge || e.overflows():
		return agent.ErrContextOverflow
	}
	return nil
}

// overflows reports whether the request is too long, in the words of any server that is known to have its own.
func (e *Error) overflows() bool {
	const overRate = "tokens must be reduced" // OpenAI's 429 for a request larger than a whole minute's allowance.
	return e.Mentions(overRate, "context_length_exceeded", "prompt is too long", "input is too long", "maximum context length",
		"maximum prompt length", "exceed context limit", "exceeds the context", "exceed_context_size",
		"exceeds the available context", "greater than the context length", "context window exceeds",
		"exceeds the maximum number of tokens", "exceeded model token limit", "reduce the length of the messages")
}

// tidy makes text from a server fit to print: one line of bounded length, without control characters or the key.
func (e *Error) tidy(key string) {
	for _, field := range []*string{&e.Type, &e.Code, &e.Message, &e.RequestID} {
		words := strings.FieldsFunc(hide(*field, key), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
		*field = strings.Join(words, " ")
		if len(*field) > maxMessageLength {
			*field = strings.ToValidUTF8((*field)[:maxMessageLength], "") + "..."
		}
	}
}

func hide(text, key string) string {
	switch {
	case key == "":
		return text
	case len(key) >= shortKey:
		return strings.ReplaceAll(text, key, "[key]")
	}
	word := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(strings.ToValidUTF8(key, "?")) + `($|\W)`)
	return word.ReplaceAllString(text, "${1}[key]${2}")
}
