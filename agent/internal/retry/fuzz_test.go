package retry

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"unicode"

	"github.com/belay/belay/agent"
)

// FuzzFailure checks that whatever a server says leads to a bounded wait, or to an error that is fit to print.
func FuzzFailure(f *testing.F) {
	const key = "sk-made-up-0123"
	f.Add(429, "1e400", `{"error":{"message":"try again in 9999999h","code":"rate_limit_exceeded"}}`)
	f.Add(503, "-1", `{"error":{"message":"Try again in NaN seconds"}}`)
	f.Add(401, "Fri, 31 Dec 9999 23:59:59 GMT", `{"error":"bad \u001b[2J`+key+`"}`)
	f.Add(400, "0x1p4", `{"type":"error","error":{"type":"`+key+`","details":{"error_code":7}}}`)
	f.Add(502, "0.5", "<html>\n"+strings.Repeat("é", 2000))
	f.Fuzz(func(t *testing.T, status int, retryAfter, body string) {
		resp := &http.Response{StatusCode: status, Header: http.Header{"Retry-After": {retryAfter}}}
		for _, failure := range []*Error{fromResponse(resp, []byte(body)), FromEvent([]byte(body))} {
			failure.tidy(key)
			if text := failure.Error(); strings.Contains(text, key) || strings.ContainsFunc(text, unicode.IsControl) || len(text) > 5*maxMessageLength {
				t.Errorf("unfit to print: %q", text)
			}
			for attempt := 1; ; attempt++ {
				wait, err := plan(failure, attempt, attempt)
				limit, limited := errors.AsType[*agent.LimitError](err)
				if wait < 0 || wait > maxHint || attempt > maxAttempts || limited && limit.Wait < 0 {
					t.Fatalf("attempt %d: wait %s, error %v", attempt, wait, err)
				}
				if err != nil {
					break
				}
			}
		}
	})
}
