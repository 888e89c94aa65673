//go:build unix

package e2e

import (
	"database/sql"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay"
)

// shellTurn records a script as a turn of the session.
func (p *project) shellTurn(session, script string) {
	p.t.Helper()
	p.with(identity...).belay("exec", "--session", session, "--", "sh", "-ec", script)
}

// forkedAs forks a point, and returns the fork's directory.
func (p *project) forkedAs(name, point string, flags ...string) *project {
	p.t.Helper()
	return p.in(p.report(append([]string{"fork", point, "--name", name}, flags...)...).Dir)
}

// sessionHeads lists every session's head, the most recently active first.
func (p *project) sessionHeads() (heads []string) {
	p.t.Helper()
	for _, session := range jsonOf[struct{ Sessions []belay.SessionInfo }](p, "sessions").Sessions {
		heads = append(heads, session.Head)
	}
	return heads
}

// refusesUntouched runs a command that must be refused and leave every file as it is.
func (p *project) refusesUntouched(message string, args ...string) {
	p.t.Helper()
	before := p.tree()
	p.exits(3, message, args...)
	p.expectTree(before)
}

// expectContents takes pairs of a path and what it must hold, with spaces for its newlines.
func (p *project) expectContents(pairs ...string) {
	p.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		equal(p.t, pairs[i], strings.Join(strings.Fields(p.read(pairs[i])), " "), pairs[i+1])
	}
}

func (p *project) openDatabase() *sql.DB {
	return succeeds(sql.Open("sqlite3", filepath.Join(p.base, "state", "belay.db")))(p.t)
}

func (p *project) alterStore(statement string, args ...any) {
	p.t.Helper()
	db := p.openDatabase()
	defer db.Close()
	if _, err := db.Exec(statement, args...); err != nil {
		p.t.Fatal(err)
	}
}

// letDaysPass makes all that has been recorded that much older.
func (p *project) letDaysPass(days int) {
	p.t.Helper()
	for _, statement := range []string{
		`UPDATE points SET created = created - ?`, `UPDATE sessions SET active = active - ?`, `UPDATE workspaces SET captured = captured - ?`,
	} {
		p.alterStore(statement, int64(days)*int64(24*time.Hour))
	}
}

var litterName = regexp.MustCompile(`/(\.belay-[^/]*|[^/]*\.tmp|\.git/.*(\.lock|tmp_[^/]*)|state/forking/.*)$`)

// expectNoDamage checks the store and the repository, and that no temporary file or lock of git's is left.
func (p *project) expectNoDamage() {
	p.t.Helper()
	p.belay("check")
	p.sh("test ! -e .git || git fsck --no-dangling")
	err := filepath.WalkDir(p.base, func(path string, _ fs.DirEntry, err error) error {
		if litterName.MatchString(path) {
			p.t.Errorf("%s is left behind", path)
		}
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
}

// libraryWorkspace opens the project through the library, as a harness would.
func (p *project) libraryWorkspace(opts belay.Options) (*belay.Store, *belay.Workspace) {
	p.t.Helper()
	store := succeeds(belay.Open(p.t.Context(), filepath.Join(p.base, "state"), opts))(p.t)
	p.t.Cleanup(func() { _ = store.Close() })
	return store, succeeds(store.Workspace(p.t.Context(), p.dir))(p.t)
}

// succeeds takes a call's results, and returns a function that fails the test on its error.
func succeeds[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// runningTool is a turn of an agent whose one tool call has begun.
type runningTool struct {
	t   *testing.T
	rec *belay.Recorder
}

// startToolTurn begins a turn and its tool. With no paths, the tool is a shell command.
func startToolTurn(t *testing.T, w *belay.Workspace, session string, intent belay.Intent) runningTool {
	t.Helper()
	ctx := t.Context()
	rec := succeeds(succeeds(w.OpenSession(ctx, session))(t).Record(ctx, belay.RecordOptions{Agent: "test", Holder: "the test's agent"}))(t)
	succeeds(rec.BeginTurn(ctx, belay.Prompt{Text: "prompt"}, []byte("prompt")))(t)
	succeeds(rec.RecordReply(ctx, belay.Reply{Message: []byte("reply"), Calls: []belay.Call{{ID: "call", Tool: "tool", Input: "{}"}}}))(t)
	if _, err := rec.BeginTool(ctx, "call", intent); err != nil {
		t.Fatal(err)
	}
	return runningTool{t, rec}
}

func (r runningTool) end() {
	r.t.Helper()
	succeeds(0, r.rec.EndTool(r.t.Context(), "call", belay.Outcome{Message: []byte("result")}))(r.t)
	succeeds(0, r.rec.Close())(r.t)
}
