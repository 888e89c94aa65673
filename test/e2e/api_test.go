//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/scripted"
)

func TestAPIGuards(t *testing.T) {
	t.Parallel()
	u := newRepo(t).serve()
	origin := strings.TrimSuffix(u.API, "/api")
	for name, c := range map[string]struct {
		change func(*http.Request)
		status int
	}{
		"its own origin": {func(r *http.Request) { r.Header.Set("Origin", origin) }, 200},
		"no token":       {func(r *http.Request) { r.Header.Del("Authorization") }, 401},
		"a wrong token":  {func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+u.Token[1:]) }, 401},
		"another host":   {func(r *http.Request) { r.Host = "elsewhere.invalid:" + r.URL.Port() }, 403},
		"another origin": {func(r *http.Request) { r.Header.Set("Origin", origin+"0") }, 403},
		"a null origin":  {func(r *http.Request) { r.Header.Set("Origin", "null") }, 403},
	} {
		r := u.request("GET /sessions", "")
		c.change(r)
		status, _, _ := fetch(t, r)
		equal(t, name, status, c.status)
	}
	for url, expected := range map[string]int{u.URL: 200, origin + "/": 401, origin + "/index.html": 401, u.URL + "missing.js": 404} {
		status, header, _ := fetch(t, succeeds(http.NewRequest(http.MethodGet, url, nil))(t))
		equal(t, url, status, expected)
		contains(t, "the policy", header.Get("Content-Security-Policy"), "default-src 'none'")
	}
	u.answers(413, "POST /recorders", `{"agent":"`+strings.Repeat("x", 16<<20)+`"}`)

	u.belay("exec", "--", "sh", "-c", "echo new > a.txt")
	for _, body := range []string{`{"dryrun":true}`, `{"scope":"files"}`, `{}{}`, `{`} {
		u.answers(400, "POST /sessions/manual/rewind", body)
	}
	u.answers(400, "POST /sessions/manual/rewind?dry_run=true", "")
	u.answers(400, "POST /sessions/manual/restore", `{"point":"1","paths":["../home"]}`)
	u.answers(400, "GET /sessions/manual/patches?offset=-1", "")
	u.answers(404, "GET /sessions/nobody/log", "")
	contains(t, "an unknown route", u.answers(404, "POST /sessions/manual/revert", ""), `"code":"not_found"`)
	contains(t, "a wrong method", u.answers(405, "GET /sessions/manual/rewind", ""), `"code":"invalid"`)
	equal(t, "a.txt", u.read("a.txt"), "new\n")
}

func TestAPIOpensBrowserWithSingleUseURL(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`mkdir ../bin; for name in open xdg-open; do printf '#!/bin/sh\necho "$1" > ../part; mv ../part ../opened\n' > ../bin/$name; done; chmod +x ../bin/*`)
	p.with("PATH=" + filepath.Join(p.base, "bin") + ":" + os.Getenv("PATH")).spawn("ui")
	p.awaitFile("../opened")
	for _, expected := range []int{200, 401} {
		status, _, _ := fetch(t, succeeds(http.NewRequest(http.MethodGet, strings.TrimSpace(p.read("../opened")), nil))(t))
		equal(t, "the status", status, expected)
	}
}

func TestAPIDiffsAndRewinds(t *testing.T) {
	t.Parallel()
	u := newRepo(t).serve()
	contains(t, "the description", u.ok("GET /openapi.json", ""), `"openapi":"3.1.0"`)
	u.belay("exec", "--", "sh", "-c", "echo new > a.txt; rm b.txt; echo hunter2 > .env; yes | head -n 600000 > long")
	const s = "/sessions/manual"
	equalLists(t, "the diff", u.reportOf("GET "+s+"/diff?turn=1", "").changes(), "added .env", "modified a.txt", "deleted b.txt", "added long")
	patches := u.ok("GET "+s+"/patches?task=true&limit=2", "")
	contains(t, "the patches", patches, `-a\n+new\n`, `"hidden":true`)
	equal(t, "shows a secret or a third file", strings.Contains(patches, "hunter2") || strings.Contains(patches, "b.txt"), false)
	contains(t, "a long patch", u.ok("GET "+s+"/patches?offset=3", ""), `"truncated":true`)

	after := u.tree()
	equal(t, "files in the preview", len(u.reportOf("POST "+s+"/rewind", `{"dry_run":true}`).Files), 4)
	u.expectTree(after)
	equalLists(t, "restored", u.reportOf("POST "+s+"/restore", `{"point":"1","paths":["b.txt"]}`).changes(), "added b.txt")
	u.ok("POST "+s+"/undo", "")
	u.expectTree(after)

	fork := u.reportOf("POST "+s+"/fork", `{"name":"other"}`)
	u.in(fork.Dir).belay("exec", "--session", "other", "--", "touch", "forked")
	equalLists(t, "two sessions", u.reportOf("GET "+s+"/diff?from=manual&to=other", "").changes(), "added forked")
	equalLists(t, "picked", u.reportOf("POST /sessions/other/pick", "").changes(), "added forked")

	u.write("a.txt", "mine\n")
	contains(t, "the refusal", u.answers(409, "POST "+s+"/rewind", ""), `"code":"conflict"`, `"path":"a.txt"`)
	u.ok("POST "+s+"/rewind", `{"keep":["a.txt"]}`)
	equal(t, "the files", u.read("a.txt")+u.read("b.txt"), "mine\nb\n")
}

func TestAPIGatesARepeatedEffect(t *testing.T) {
	t.Parallel()
	u := newRepo(t).serve()
	const external = `{"class":"external","targets":["team"]}`
	rec := u.recorder()
	u.askToMail(rec)
	u.answers(400, "POST "+rec+"/calls/c/begin", `{"class":"External"}`)
	u.ok("POST "+rec+"/calls/c/begin", external)
	u.ok("POST "+rec+"/calls/c/end", `{"message":"sent"}`)
	u.ok("DELETE "+rec, "")
	contains(t, "the rewind", u.ok("POST /sessions/s/rewind", `{"point":"1"}`), `"tool":"mail"`)

	rec = u.recorder()
	u.askToMail(rec)
	approved := `{"class":"external","targets":["team"],"approved":true}`
	contains(t, "an approval of no hold", u.answers(409, "POST "+rec+"/calls/c/begin", approved), `"code":"held"`, `"may_ask":true`)
	u.ok("POST "+rec+"/calls/c/end", `{"message":"held"}`)
	u.askToMail(rec)
	u.answers(409, "POST "+rec+"/calls/c/begin", external)
	u.ok("POST "+rec+"/calls/c/begin", approved)
	u.ok("POST "+rec+"/calls/c/end", `{"message":"sent"}`)
	equalLists(t, "the ledger", u.timeline("s").ledger(), "mail done", "mail held", "mail done")
	contains(t, "the effects", u.ok("GET /sessions/s/effects", ""), `"abandoned":true`)
}

func TestAPIHarnessResumesAfterItsCrash(t *testing.T) {
	t.Parallel()
	u := newRepo(t).serve()
	old := u.recorder()
	u.askToMail(old)
	u.ok("POST "+old+"/calls/c/begin", `{"class":"external"}`)
	u.answers(409, "POST /recorders", `{"session":"s","agent":"test"}`)
	rec := "/recorders/" + u.reportOf("POST /recorders", `{"session":"s","agent":"test","take_over":true}`).ID
	contains(t, "the old recorder", u.answers(409, "POST "+old+"/calls/c/end", `{"message":"sent"}`), `"code":"fenced"`)
	contains(t, "the state", u.ok("GET "+rec, ""), `"interrupted":true`, `"messages":["mail them","mailing"]`)
	u.answers(409, "POST "+rec+"/calls/c/begin", `{"class":"external"}`)
	u.ok("POST "+rec+"/calls/c/end", `{"state":"unknown","message":"lost"}`)

	key := jsonOf[struct{ Effects []struct{ Key string } }](u.project, "effects").Effects[0].Key
	u.ok("POST /sessions/s/effects/"+key+"/resolve", `{"state":"failed"}`)
	u.ok("POST "+rec+"/notices", fmt.Sprintf(`{"notice":%q,"message":"told"}`, u.state(rec).Notices[0]))
	u.belay("abort")
	contains(t, "the signals", u.ok("GET "+rec+"/signals", ""), `"abort":true`)
	u.ok("POST "+rec+"/turns/end", "")
	contains(t, "the state", u.ok("GET "+rec, ""), `"open":false`, `"notices":[]`, `"told"`)

	_ = u.process.Process.Signal(os.Interrupt)
	u.process.endsWith(t, 0)
}

func TestAPIQueueAndEvents(t *testing.T) {
	t.Parallel()
	u := newRepo(t).serve()
	u.belay("queue", "add", "--session", "s", "first")
	response, err := http.DefaultClient.Do(u.request("GET /sessions/s/events?new=true", ""))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	u.belay("queue", "add", "second")
	stream := bufio.NewReader(response.Body)
	equal(t, "the event's id", succeeds(stream.ReadString('\n'))(t), "id: 2\n")
	contains(t, "the event", succeeds(stream.ReadString('\n'))(t), `"type":"queue.added"`)

	rec := u.recorder()
	u.ok("POST /sessions/s/queue/2/move", `{"place":1}`)
	u.ok("PUT /sessions/s/queue/2", `{"text":"edited"}`)
	u.ok("DELETE /sessions/s/queue/1", "")
	contains(t, "the state", u.ok("GET "+rec, ""), `"next_prompt":{"id":2,"text":"edited"`)
	u.answers(404, "POST "+rec+"/turns", `{"id":2,"text":"second","message":"second"}`)
	u.ok("POST "+rec+"/turns", `{"id":2,"text":"edited","message":"edited"}`)
	u.ok("POST /sessions/s/queue", `{"text":"gently","steer":true}`)
	u.ok("POST "+rec+"/steers", fmt.Sprintf(`{"id":%d,"text":"gently","message":"gently"}`, u.state(rec).Steer.ID))
	contains(t, "the queue", u.ok("GET /sessions/s/queue", ""), `"prompts":[]`)
	contains(t, "the state", u.ok("GET "+rec, ""), `"messages":["edited","gently"]`)
}

func TestAPIRewindsAndForksAHookedSession(t *testing.T) {
	t.Parallel()
	a := hooked(newRepo(t), "claude", "old")
	a.turn("echo one > one")
	a.turn("rm a.txt")
	u, s := a.serve(), "/sessions/"+a.session()
	contains(t, "the conversation", u.ok("GET "+s+"/conversation", ""), "rm a.txt")
	contains(t, "the fork's command", strings.Join(u.reportOf("POST "+s+"/fork", `{"point":"2","name":"f"}`).Resume, " "), "claude --resume")
	contains(t, "the rewind's command", strings.Join(u.reportOf("POST "+s+"/rewind", "").Resume, " "), "claude --resume")
	equal(t, "a.txt", a.read("a.txt"), "a\n")
}

func TestAPIReportsRunError(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.useModel(plays(map[string][]scripted.Reply{"go": {bashOf("true")}}))
	fail := func() { p.exits(1, "cap of 1 tokens", "run", "--yes", "--session", "s", "--max-tokens", "1", "go") }
	fail()
	u := p.serve()
	says := func(expected bool) {
		t.Helper()
		for _, request := range []string{"GET /sessions", "GET /sessions/s"} {
			equal(t, request, strings.Contains(u.ok(request, ""), `"failure":"the run has reached its cap`), expected)
		}
	}
	says(true)
	p.belay("rewind") // The queue stays paused, and no longer for that reason.
	says(false)
	fail()
	says(true)
	p.belay("resume")
	says(false)
}
