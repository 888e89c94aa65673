//go:build unix && integration

package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/scripted"
)

const shopServer = `package shop

import "net/http"

// Routes returns the shop's API.
func Routes(store *Store) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /items", list(store))
	mux.Handle("POST /orders", order(store))
	return mux
}
`

const shopLimit = `package shop

// limited refuses a client's requests beyond n a minute.
func limited(n int, next http.Handler) http.Handler {
	buckets := newBuckets(n, time.Minute)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !buckets.take(r.RemoteAddr) {
			http.Error(w, "slow down", http.StatusTooManyRequests)
			return
		}
		next.ServeHTTP(w, r)
	})
}
`

// shop returns a project whose session has an abandoned line with an effect on it, a fork and a queue.
func shop(t *testing.T) *project {
	p := newRepo(t)
	p.write("api.go", shopServer)
	p.sh("git add .; git commit -qm shop; git init -q --bare ../origin; git remote add origin ../origin")
	write := func(path, content string) scripted.Reply { return callOf("write", "path", path, "content", content) }
	routes := strings.NewReplacer("order(store)", "limited(10, order(store))", "return mux", "return limited(600, mux)", "API.", "API, rate limited.")
	p.useModel(plays(map[string][]scripted.Reply{
		"Rate-limit the orders API":   {callOf("read", "path", "api.go"), write("limit.go", shopLimit), write("api.go", routes.Replace(shopServer))},
		"Keep the counters in Redis":  {write("redis.go", "package shop\n"), bashOf("git push -q origin main")},
		"Keep them in memory instead": {write("buckets.go", "package shop\n"), write("buckets_test.go", "package shop\n")},
		"Try a sliding window":        {write("window.go", "package shop\n")},
		"Document the limits":         {write("LIMITS.md", "# Limits\n")},
	}))
	run := func(session, prompt string) { p.belay("run", "--yes", "--session", session, prompt) }
	run("limits", "Rate-limit the orders API")
	run("limits", "Keep the counters in Redis")
	p.belay("rewind")
	run("limits", "Keep them in memory instead")
	p.belay("fork", "limits/3", "--name", "window")
	run("window", "Try a sliding window")
	run("limits", "Document the limits")
	p.belay("queue", "add", "--session", "limits", "Add a Retry-After header")
	return p
}

func TestBrowserShowsTimelineAndRewinds(t *testing.T) {
	p := shop(t)
	b := p.serve().browse()
	b.sees(".row.rewound", "Keep the counters in Redis")
	b.sees(".row.abandoned", "redis.go")
	b.sees(".row.forked", "Try a sliding window")
	b.press("Home")
	b.sees(".split td.added", "limited(600, mux)")
	b.sees("td.added", "slow down")
	b.photograph("changes")
	b.click("button", "Unified")
	b.sees(".unified td.removed", "return mux")
	b.click("button", "Whole task")
	b.sees(".file", "LIMITS.md")
	b.click("#panel button", "Compare")
	b.enter("[aria-label=From]", "limits")
	b.enter("[aria-label=To]", "window")
	b.click("form button", "Show")
	b.sees(".file:has(.mark.added)", "window.go")
	b.sees(".file:has(.mark.deleted)", "buckets.go")

	b.click(".row", "git push")
	b.press("2")
	b.sees(".card.user", "Keep the counters in Redis")
	b.photograph("conversation")
	b.press("3")
	b.sees(".outlived", "git push")
	b.photograph("effects")
	b.press("4")
	p.belay("queue", "add", "--session", "limits", "--steer", "From another process")
	b.click(".card:has(.tag) button", "Remove")
	b.until("!" + holding(".card", "From another process"))
	b.enter("textarea", "From the page")
	b.click("#panel button", "Queue")
	b.click(".card button", "Move up")
	b.sees(".card:first-child", "From the page")
	b.photograph("queue")

	before := p.tree()
	b.click(".row", "Keep them in memory")
	b.click("#rewind", "")
	b.sees("#preview", "buckets_test.go")
	b.photograph("rewind")
	p.expectTree(before)
	b.confirm("Rewind")
	equal(t, "buckets.go", p.read("buckets.go"), "<missing>")
	b.click("#undo", "")
	b.confirm("Undo")
	p.expectTree(before)

	b.click(".row", "Try a sliding window")
	b.click("#pick:not([hidden])", "")
	b.confirm("Pick")
	equal(t, "window.go", p.read("window.go"), "package shop\n")

	b.click(".row", "Rate-limit")
	b.click("#tabs button", "Changes")
	b.click("#panel button", "Turn")
	b.sees("#panel .dim", "limits/1.4b")
	b.click(".file:has(.mark.modified) button", "Restore")
	b.confirm("Restore")
	equal(t, "api.go", p.read("api.go")+p.read("limit.go"), shopServer+shopLimit)

	b.click("#fork", "")
	b.enter("dialog input", "again")
	b.confirm("Fork")
	b.sees(".row[aria-selected=true]", "again")
}

func TestBrowserResolvesPendingRequests(t *testing.T) {
	p := newRepo(t)
	server := p.useModel(plays(map[string][]scripted.Reply{"go": {
		bashOf("touch approved"), bashOf("touch denied # \u202e"), callOf("ask_user", "question", "Which colour?"), bashOf("touch aborted"),
	}}))
	p.exits(4, "touch approved", "run", "--session", "s", "go")
	b := p.serve().browse()
	settle := func(shown, text, verb, next string) {
		b.sees("#waiting pre", shown)
		b.enter("#waiting textarea", text)
		b.photograph("waiting")
		b.click("#waiting button", verb)
		b.until("!" + holding("#waiting pre", ""))
		p.exits(4, next, "resume")
	}
	settle("touch approved", "", "Approve", "touch denied")
	settle(`\u{202e}`, "not now", "Deny", "Which colour?")
	contains(t, "the denial", lastResult(server.last()), "not now")
	settle("Which colour?", "teal", "Answer", "touch aborted")
	equal(t, "the answer", lastResult(server.last()), "teal")
	b.sees("#waiting pre", "touch aborted")
	b.click("#abort:not([hidden])", "")
	b.click("dialog .primary", "Abort")
	b.sees("#abort[hidden]", "")
	equal(t, "the files", p.read("approved")+p.read("denied")+p.read("aborted"), "<missing><missing>")
}

func TestBrowserReportsRunError(t *testing.T) {
	p := newRepo(t)
	p.useModel(plays(map[string][]scripted.Reply{"go": {bashOf("true")}}))
	p.exits(1, "cap of 1 tokens", "run", "--yes", "--max-tokens", "1", "go")
	b := p.serve().browse()
	b.sees("#failure", "cap of 1 tokens")
	b.photograph("failure")
	p.belay("resume")
	b.until("!" + holding("#failure", "cap"))
}

func TestBrowserQueuesADraftOnce(t *testing.T) {
	p := newRepo(t)
	p.belay("checkpoint", "--session", "s")
	u := p.serve()
	b := u.browse()
	b.sees(".row", "checkpoint")
	b.press("4")
	for round := 1; round <= 2; round++ { // The same words typed again are another prompt.
		b.enter("#panel textarea", "test")
		b.eval("(button => (button.click(), button.click()))(" + holding("#panel button", "Queue") + ")")
		b.until("!document.querySelector('#panel textarea').value")
		b.until(fmt.Sprintf("document.querySelectorAll('#panel .card').length >= %d", round))
		equal(t, "the prompts", strings.Count(u.ok("GET /sessions/s/queue", ""), `"text":"test"`), round)
	}
}

func TestBrowserEscapesUntrustedText(t *testing.T) {
	const markup = "<img src=x onerror=window.ran=1>"
	p := newRepo(t)
	p.useModel(plays(map[string][]scripted.Reply{markup: {callOf("write", "path", markup, "content", markup), {Text: markup}}}))
	p.belay("run", "--yes", markup)
	p.belay("queue", "add", markup)
	b := p.serve().browse()
	for _, view := range [][2]string{{"1", ".file .path"}, {"1", "td.code"}, {"2", ".card:not(.user, .tool) .words"}, {"4", ".card.bar"}, {"r", "dialog .path"}} {
		b.sees(".row", markup)
		if view[0] == "r" {
			b.press("Home")
		}
		b.press(view[0])
		b.sees(view[1], markup)
		equal(t, "images beside the logo, and scripts run", b.eval("[document.images.length - 1, window.ran]"), "[0,null]")
	}
}

func TestBrowserStaysSmallOnALargeSession(t *testing.T) {
	const points, files = 5000, 2000
	p, ctx := newDirectory(t), t.Context()
	store := succeeds(belay.Open(ctx, filepath.Join(p.base, "state"), belay.Options{}))(t)
	defer store.Close()
	session := succeeds(succeeds(store.Workspace(ctx, p.dir))(t).OpenSession(ctx, "big"))(t)
	rec := succeeds(session.Record(ctx, belay.RecordOptions{Agent: "test"}))(t)
	defer rec.Close()
	for turn := 1; turn <= points/2; turn++ {
		succeeds(rec.BeginTurn(ctx, belay.Prompt{Text: fmt.Sprint("prompt ", turn)}, []byte("prompt")))(t)
		succeeds(rec.RecordReply(ctx, belay.Reply{Message: []byte("reply")}))(t)
	}
	for i := range files {
		p.write(fmt.Sprintf("d%02d/f%04d", i/100, i), strings.Repeat(fmt.Sprintln("line of", i), 40))
	}
	b := p.serve().browse()
	clock := func() int { return succeeds(strconv.Atoi(b.eval("Math.round(performance.now())")))(t) }
	b.sees(".row", "prompt 2500")
	t.Logf("%d points drawn: %d ms after navigation", points, clock())
	timed := func(what string, do func()) {
		start := clock()
		do()
		t.Logf("%s: %d ms", what, clock()-start)
		if n := succeeds(strconv.Atoi(b.eval("document.querySelectorAll('*').length")))(t); n > 10000 {
			t.Errorf("%s: the page has %d elements", what, n)
		}
	}
	timed("jump to the first point", func() { b.press("Home"); b.sees(".row[aria-selected=true]", "prompt 1") })
	timed("open the diff", func() { b.click("button", "Whole task"); b.sees("strong", "2,000 files"); b.sees(".file", "f0000") })
	timed("scroll to more files", func() {
		b.until("(document.getElementById('panel').scrollTop = 1e9, " + holding(".path", "f0020") + ")")
	})
	timed("find the last file", func() { b.enter("[type=search]", "f1999"); b.sees("td.added", "line of 1999") })
}
