package retry

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// report covers the shapes in which providers and compatible servers describe an error.
type report struct {
	// Error is a nested report, or just a message.
	Error   json.RawMessage `json:"error"`
	Type    string          `json:"type"`
	Message string          `json:"message"`
	// Code is a name, or an HTTP status.
	Code    json.RawMessage `json:"code"`
	Details struct {
		Code string `json:"error_code"`
	} `json:"details"`
}

// parse takes what it can from body: a field of another type than expected leaves the rest readable.
func parse(body []byte) *Error {
	var r report
	_ = json.Unmarshal(body, &r)
	if nested := r.Error; len(nested) > 0 && json.Unmarshal(nested, &r.Message) != nil {
		_ = json.Unmarshal(nested, &r)
	}
	failure := &Error{Code: r.Details.Code, Message: cmp.Or(r.Message, string(body))}
	if r.Type != "error" {
		failure.Type = r.Type
	}
	if json.Unmarshal(r.Code, &failure.Code) != nil {
		_ = json.Unmarshal(r.Code, &failure.Status)
	}
	failure.hint, failure.hinted = messageHint(failure.Message)
	return failure
}

// FromEvent reads an error that came inside a stream. The request was accepted, so the error is taken to be
// passing unless it blames the request.
func FromEvent(data []byte) *Error {
	failure := parse(data)
	names := Error{Type: failure.Type, Code: failure.Code}
	blamed := names.Mentions("invalid", "policy", "image", "permission", "not_found", "mismatch")
	if passes(failure.Status) || failure.Status == 0 && !blamed {
		failure.kind = passing
	}
	return failure
}

func fromResponse(resp *http.Response, body []byte) *Error {
	failure := parse(body)
	failure.Status = resp.StatusCode
	failure.RequestID = cmp.Or(resp.Header.Get("Request-Id"), resp.Header.Get("X-Request-Id"))
	switch {
	case resp.StatusCode < http.StatusMultipleChoices:
		failure.Message = "the answer is not an event stream, check the base URL: " + failure.Message
	case resp.StatusCode < http.StatusBadRequest:
		failure.Message = "the server redirects to " + resp.Header.Get("Location") + ", check the base URL"
	case failure.Message == "":
		failure.Message = "the server gave no reason"
	}
	if should := resp.Header.Get("X-Should-Retry"); should == "true" || should != "false" && passes(resp.StatusCode) {
		failure.kind = passing
	}
	if hint, ok := headerHint(resp.Header); ok {
		failure.hint, failure.hinted = hint, true
	}
	return failure
}

func passes(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusConflict ||
		status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

func headerHint(header http.Header) (time.Duration, bool) {
	if wait, ok := count(header.Get("Retry-After-Ms"), time.Millisecond); ok {
		return wait, true
	}
	if wait, ok := count(header.Get("Retry-After"), time.Second); ok {
		return wait, true
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil && time.Until(at) > 0 {
		return time.Until(at), true
	}
	return 0, false
}

func count(text string, unit time.Duration) (time.Duration, bool) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n < 0 || math.IsNaN(n) {
		return 0, false
	}
	return time.Duration(min(n*float64(unit), math.MaxInt64/2)), true
}

// messageHint reads "try again in 1.5s" or "in 35 seconds", which is all that an error inside a stream can offer.
func messageHint(message string) (time.Duration, bool) {
	_, rest, _ := strings.Cut(strings.ToLower(message), "try again in ")
	word, unit, _ := strings.Cut(rest, " ")
	if strings.HasPrefix(unit, "second") {
		return count(word, time.Second)
	}
	wait, err := time.ParseDuration(strings.TrimRight(word, ".,"))
	return max(wait, 0), err == nil && wait >= 0
}
