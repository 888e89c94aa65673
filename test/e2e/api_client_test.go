//go:build unix

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
)

// ui is a running belay ui.
type ui struct {
	*project
	process         *background
	URL, API, Token string
}

func (p *project) serve() *ui {
	p.t.Helper()
	u := &ui{project: p, process: p.spawn("ui", "--no-open", "--json")}
	waitUntil(p.t, "the address", func() bool { return strings.HasSuffix(u.process.output(), "\n") })
	if err := json.Unmarshal([]byte(u.process.output()), u); err != nil || u.Token == "" {
		p.t.Fatalf("%v in %s", err, u.process.output())
	}
	return u
}

// request takes a line such as "GET /sessions".
func (u *ui) request(line, body string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	r := succeeds(http.NewRequestWithContext(u.t.Context(), method, u.API+path, strings.NewReader(body)))(u.t)
	r.Header.Set("Authorization", "Bearer "+u.Token)
	return r
}

func fetch(t *testing.T, r *http.Request) (status int, header http.Header, body string) {
	t.Helper()
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header, string(succeeds(io.ReadAll(response.Body))(t))
}

// answers makes a request that must get that status, and returns the body.
func (u *ui) answers(expected int, line, body string) string {
	u.t.Helper()
	status, _, answer := fetch(u.t, u.request(line, body))
	if status != expected {
		u.t.Fatalf("%s %.200s: expected status %d, got %d %s", line, body, expected, status, answer)
	}
	return answer
}

func (u *ui) ok(line, body string) string {
	u.t.Helper()
	return u.answers(http.StatusOK, line, body)
}

func (u *ui) reportOf(line, body string) (r report) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.ok(line, body)), &r); err != nil {
		u.t.Fatal(err)
	}
	return r
}

// recorder opens one for the session s, and returns its path.
func (u *ui) recorder() string {
	u.t.Helper()
	return "/recorders/" + u.reportOf("POST /recorders", `{"session":"s","agent":"test"}`).ID
}

// askToMail begins a turn whose reply asks for an external call named c.
func (u *ui) askToMail(recorder string) {
	u.t.Helper()
	u.ok("POST "+recorder+"/turns", `{"text":"mail them","message":"mail them"}`)
	u.ok("POST "+recorder+"/replies", `{"message":"mailing","calls":[{"id":"c","tool":"mail","input":"{}"}]}`)
}

type recorderState struct {
	Notices []string
	Steer   struct{ ID int } `json:"next_steer"`
}

func (u *ui) state(recorder string) (state recorderState) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.ok("GET "+recorder, "")), &state); err != nil {
		u.t.Fatal(err)
	}
	return state
}
