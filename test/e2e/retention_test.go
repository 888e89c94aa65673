//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay"
)

// pointsWithFiles lists a session's points that still have their snapshots.
func (p *project) pointsWithFiles(session string) string {
	p.t.Helper()
	var names []string
	for _, point := range jsonOf[belay.Log](p, "log", "--session", session).Points {
		if point.HasFiles {
			names = append(names, strings.TrimPrefix(point.ID, session+"/"))
		}
	}
	return strings.Join(names, " ")
}

func (p *project) publishedPoints() string {
	p.t.Helper()
	return strings.Join(strings.Fields(p.sh("git for-each-ref --format='%(refname:lstrip=3)' refs/belay")), " ")
}

func (p *project) setRetention(settings string) {
	p.t.Helper()
	for _, dir := range []string{".config", "Library/Application Support"} {
		p.in(p.base).write("home/"+dir+"/belay/config.toml", "[retention]\n"+settings)
	}
}

// databaseFiles returns all that is in the database and its log.
func (p *project) databaseFiles() string {
	p.t.Helper()
	state := p.in(filepath.Join(p.base, "state"))
	return state.read("belay.db") + state.read("belay.db-wal")
}

// noiseBytes returns bytes that are the same for the same seed.
func noiseBytes(seed, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return string(data)
}

// numberedTurns records turns that each write their number to a.txt.
func (p *project) numberedTurns(session string, from, to int) {
	p.t.Helper()
	for turn := from; turn <= to; turn++ {
		p.shellTurn(session, fmt.Sprint("echo ", turn, " > a.txt"))
	}
}

func TestRetentionModes(t *testing.T) {
	t.Parallel()
	for keep, expected := range map[string]struct{ points, refs string }{
		"all":    {"1 1.1a 1.1b 2 2.1a 2.1b 3 3.1a 3.1b", "s/1 s/2 s/3"},
		"turns":  {"1 1.1b 2 3 3.1b", "s/1 s/2 s/3"},
		"latest": {"1 1.1b 3 3.1b", "s/1 s/3"},
	} {
		t.Run(keep, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			p.setRetention(fmt.Sprintf("keep = %q", keep))
			p.numberedTurns("s", 1, 3)
			p.belay("label", "1.1", "wanted")
			p.write("b.txt", "user")
			p.belay("gc")
			equal(t, "points", p.pointsWithFiles("s"), expected.points)
			equal(t, "refs", p.publishedPoints(), expected.refs)
			for _, to := range [][2]string{{"wanted", "1"}, {"3", "2"}, {"1", "a"}} {
				p.belay("rewind", to[0])
				p.expectContents("a.txt", to[1], "b.txt", "user")
			}
			p.expectNoDamage()
		})
	}
}

func TestRetentionByAge(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.numberedTurns("idle", 1, 1)
	fork := p.forkedAs("f", "idle")
	fork.write("b.txt", "fork")
	_, w := p.libraryWorkspace(belay.Options{})
	startToolTurn(t, w, "talk", belay.Intent{Class: belay.ClassExternal}).end()
	p.numberedTurns("live", 1, 2)
	p.belay("label", "live/2", "wanted")
	p.belay("restore", "live/2.end")
	p.letDaysPass(29)
	equal(t, "dropped after 29 days", jsonOf[belay.GCReport](p, "gc").Points, 0)
	p.letDaysPass(2)
	p.numberedTurns("live", 3, 3)
	p.belay("gc")

	equal(t, "the idle session's points", p.pointsWithFiles("idle"), "")
	equal(t, "the live session's", p.pointsWithFiles("live"), "1 2 3 3.1a 3.1b")
	equal(t, "refs", p.publishedPoints(), "live/1 live/2 live/3")
	talk := succeeds(w.Session(t.Context(), "talk"))(t)
	equal(t, "messages", len(succeeds(w.Conversation(t.Context(), succeeds(talk.Head(t.Context()))(t)))(t)), 3)
	equal(t, "the ledger", len(succeeds(talk.Ledger(t.Context()))(t)), 1)
	p.refusesUntouched("retention has dropped", "restore", "idle/1")
	p.refusesUntouched("retention has dropped", "undo")
	p.refusesUntouched("cannot be distinguished from others'", "rewind", "wanted", "--force")
	p.belay("restore", "wanted")
	p.belay("pick", "f")
	p.expectContents("a.txt", "1", "b.txt", "fork")
	p.expectNoDamage()
}

func TestRewindToOldLabelBetweenRecentPoints(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.numberedTurns("s", 1, 3)
	p.belay("label", "2", "wanted")
	p.letDaysPass(40)
	p.belay("rewind", "1")
	p.belay("undo")
	p.belay("gc")
	p.belay("rewind", "wanted")
	p.expectContents("a.txt", "1")
}

func TestRetentionBySize(t *testing.T) {
	t.Parallel()
	const megabyte = 1 << 20
	p := newDirectory(t)
	p.setRetention("max_gib = 0.001")
	checkpoint := func(turn int) {
		p.write("big", noiseBytes(turn, megabyte/2))
		p.belay("checkpoint")
	}
	for turn := 1; turn <= 8; turn++ {
		checkpoint(turn)
	}
	p.belay("label", "2", "wanted")
	p.belay("fork", "3", "--name", "f")
	p.write("big", "backup snapshot")
	p.belay("restore", "8")
	equal(t, "dropped on the first day", jsonOf[belay.GCReport](p, "gc").Points, 0)
	p.letDaysPass(2)
	checkpoint(9)
	checkpoint(10)
	before := len(p.databaseFiles())

	p.setRetention("max_gib = 0.0046")
	report := jsonOf[belay.GCReport](p, "gc")
	equal(t, "points within a wide limit", p.pointsWithFiles("manual"), "1 2 3 6 7 8 9 10")
	equal(t, "whether it fits", report.Size < 47*megabyte/10, true)
	p.setRetention("max_gib = 0.001")
	p.belay("gc")
	equal(t, "points within a limit that cannot be met", p.pointsWithFiles("manual"), "1 2 3 9 10")
	if after := len(p.databaseFiles()); after > before-2*megabyte || after > 7*megabyte/2 {
		t.Errorf("the store's files went from %d to %d bytes", before, after)
	}
	p.belay("undo", "--force")
	p.expectContents("big", "backup snapshot")
	p.expectNoDamage()
}

func TestRetentionRunsAutomatically(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.numberedTurns("old", 1, 1)
	p.letDaysPass(31)
	p.belay("checkpoint")
	equal(t, "refs before it is due", p.publishedPoints(), "manual/1 old/1")
	stamp, yesterday := filepath.Join(p.base, "state", "last-gc"), time.Now().Add(-25*time.Hour)
	succeeds(0, os.Chtimes(stamp, yesterday, yesterday))(t)

	// The background process inherits the pipe, so it has ended when the shell's cat does.
	p.with(asBelay + "=1").sh(fmt.Sprintf("'%s' checkpoint 3>&1 | cat", p.command().Path))
	equal(t, "refs", p.publishedPoints(), "manual/1 manual/2")
	equal(t, "points", p.pointsWithFiles("old"), "")
}

func TestGCRemovesPreviouslyInaccessibleRefs(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.numberedTurns("s", 1, 1)
	p.letDaysPass(31)
	p.sh("mv .git ../away")
	p.belay("gc")
	p.sh("mv ../away .git")
	equal(t, "refs deleted", jsonOf[belay.GCReport](p, "gc").Refs, 1)
	p.numberedTurns("s", 2, 2)
	p.belay("gc", "--refs")
	equal(t, "refs", p.publishedPoints(), "")
	p.belay("restore", "2")
	p.expectContents("a.txt", "1")
}

// Contents keep coming back just as GC finds them unused, which is when it could delete what a new point needs.
func TestGCConcurrentWithCaptures(t *testing.T) {
	t.Parallel()
	p, ctx := newDirectory(t), t.Context()
	opts := belay.Options{Retention: belay.Retention{Keep: belay.KeepLatest}}
	collector, _ := p.libraryWorkspace(opts)
	var writers sync.WaitGroup
	for writer := range 3 {
		directory := p.in(filepath.Join(p.base, fmt.Sprint("writer", writer)))
		directory.write("first", "")
		store, w := directory.libraryWorkspace(opts)
		session := succeeds(w.ManualSession(ctx))(t)
		writers.Go(func() {
			for turn := range 40 {
				written := os.WriteFile(filepath.Join(directory.dir, "file"), fmt.Append(nil, writer, turn%4), 0o644)
				_, err := session.Checkpoint(ctx, "")
				time.Sleep(3 * time.Millisecond) // GC deletes only while nobody is at work.
				report, unchecked := store.Check(ctx)
				if written != nil || err != nil || unchecked != nil || len(report.Problems) > 0 {
					t.Error(written, err, unchecked, report.Problems)
					return
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	done := make(chan struct{})
	go func() { writers.Wait(); close(done) }()
	for deleted, running := 0, true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		report, err := collector.GC(ctx)
		if deleted += report.Objects; err != nil || !running && deleted == 0 {
			t.Errorf("gc deleted %d objects: %v", deleted, err)
		}
	}
	p.belay("check")
}

func TestCheckFindsDamage(t *testing.T) {
	t.Parallel()
	const ofContent = ` WHERE instr(data, CAST('precious' AS BLOB))`
	for damage, expected := range map[string]string{
		`DELETE FROM objects` + ofContent:                                            "is missing",
		`UPDATE objects SET data = x'0041'` + ofContent:                              "does not match its hash",
		`DELETE FROM objects WHERE hash IN (SELECT tree FROM points)`:                "is missing",
		`DELETE FROM messages WHERE id = 1`:                                          "has lost its previous",
		`UPDATE messages SET body = x'01ff'`:                                         "damaged",
		`UPDATE works SET changes = x'09'`:                                           "damaged",
		`DELETE FROM points WHERE id = (SELECT head FROM sessions WHERE name = 's')`: "has lost its head",
	} {
		p := newDirectory(t)
		_, w := p.libraryWorkspace(belay.Options{})
		tool := startToolTurn(t, w, "s", belay.Intent{})
		p.write("file", "precious")
		tool.end()
		p.alterStore(damage)
		contains(t, damage, p.exits(1, "", "check").stdout, expected)
	}
}

func TestStatusShowsDiskUsage(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	p.write("big", noiseBytes(1, 1<<20))
	p.belay("checkpoint")
	fork := p.forkedAs("f", "manual")
	space := jsonOf[struct{ Space belay.Space }](p, "status").Space
	equal(t, "whether the shared file counts once", space.Snapshots > 1<<20 && space.Snapshots < 3<<19, true)
	equal(t, "the limit", space.Limit, 5<<30)
	equal(t, "workspaces", len(space.Workspaces), 2)
	equalLists(t, "forks", space.Forks, fork.dir)
	contains(t, "status", p.belay("status").stdout, "1 snapshot of "+p.dir, "1 fork directory")
}
