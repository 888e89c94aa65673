package workspace

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/gitstash"
)

func TestWithdrawalResumesAfterItsTimeLimit(t *testing.T) {
	const refCount = 3
	w := newTestWorkspace(t)
	writeFile(t, w, "dump", "private")
	for turn := 1; turn <= refCount; turn++ {
		writeFile(t, w, "a", fmt.Sprint(turn))
		publishCheckpoint(t, w, fmt.Sprint("fix/", turn))
	}
	writeFile(t, w, ".gitignore", "dump\n")
	repo, err := w.OpenRepoReadOnly(t.Context())
	requireNoError(t, err)
	defer repo.Close()
	limited := &withdrawal{Workspace: w, state: gitstash.RequestFullWithdrawal(w.Directory, repo), timeLimit: time.Nanosecond}
	for run := 1; run <= refCount; run++ { // Each run has time for one ref.
		_, err := limited.runChecks(t.Context())
		requireNoError(t, err)
		for turn := 1; turn <= refCount; turn++ {
			untracked := runGit(t, w.Dir(), "ls-tree", "--name-only", fmt.Sprintf("refs/belay/checkpoints/fix/%d^3", turn))
			if holdsFile := strings.Contains(untracked, "dump"); holdsFile != (turn > run) {
				t.Fatalf("after run %d, whether the ref of turn %d holds the file is %t", run, turn, holdsFile)
			}
		}
		if isPending := limited.state.Pending != 0; isPending != (run < refCount) {
			t.Fatalf("after run %d, whether checks are pending is %t", run, isPending)
		}
	}
}

func publishCheckpoint(t *testing.T, w *Workspace, pointName string) {
	t.Helper()
	wtx, err := w.Begin(t.Context())
	requireNoError(t, err)
	defer wtx.Close()
	requireNoError(t, wtx.Capture(CaptureOptions{Staging: true}))
	wtx.StartStash(pointName)
	requireNoError(t, wtx.CommitNoSync())
	if publication := wtx.Publish(pointName); publication.Ref == "" {
		t.Fatalf("%s was not published: %s", pointName, publication.NoRef)
	}
}
