package gc

import (
	"context"
	"errors"
	"os"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// GitUsage is the space that checkpoints take in a repository. belay.GitUsage documents the fields.
type GitUsage struct{ Bytes, Limit int64 }

// MeasureGitUsage returns the usage of the repository of w, or zero if w has no repository.
func MeasureGitUsage(ctx context.Context, w *workspace.Workspace) (GitUsage, error) {
	if w.Dir() == "" {
		return GitUsage{}, nil
	}
	repo, err := w.OpenRepoReadOnly(ctx)
	if errors.Is(err, gitrepo.ErrNoRepository) {
		return GitUsage{}, nil
	} else if err != nil {
		return GitUsage{}, err
	}
	defer repo.Close()
	usage := GitUsage{Limit: gitstash.MaxGitBytes}
	usage.Bytes, err = repo.MeasureUsage()
	return usage, err
}

func formatTurnName(session string, turn int) string {
	return timeline.Point{Turn: turn, Phase: timeline.TurnStart}.Name(session)
}

// dropExpiredRefs deletes the ref of each turn whose start is not in kept, including refs that an earlier collection
// failed to delete. It reports a failure as a warning.
func dropExpiredRefs(wtx *workspace.Tx, sessions []timeline.Session, kept []timeline.Held) (droppedCount int) {
	type turnKey struct {
		sessionID int64
		turn      int
	}
	isKept, isExpired := map[turnKey]bool{}, map[string]bool{}
	for _, point := range kept {
		if point.Step == 0 {
			isKept[turnKey{point.Session, point.Turn}] = true
		}
	}
	for _, session := range sessions {
		for turn := 1; turn <= session.Turns; turn++ {
			if !isKept[turnKey{session.ID, turn}] {
				isExpired[formatTurnName(session.Name, turn)] = true
			}
		}
	}
	if _, err := os.Stat(wtx.Dir()); err != nil || len(isExpired) == 0 {
		return 0
	}
	droppedCount, err := wtx.DropRefs(func(point string) bool { return isExpired[point] })
	if err != nil {
		wtx.Store.Warn("old checkpoints are still published in %s: %v", wtx.Dir(), err)
	}
	return droppedCount
}

// trimOldestRefs deletes the oldest refs of the turns in kept, until git can prune the repository's GitUsage to its limit.
// It reports a failure as a warning.
func trimOldestRefs(wtx *workspace.Tx, sessions []timeline.Session, kept []timeline.Held) (droppedCount int) {
	sessionNames := map[int64]string{}
	for _, session := range sessions {
		sessionNames[session.ID] = session.Name
	}
	var refNames []string // Oldest first.
	for _, point := range kept {
		if point.Phase == timeline.TurnStart {
			refNames = append(refNames, gitstash.RefPrefix+formatTurnName(sessionNames[point.Session], point.Turn))
		}
	}
	if len(refNames) < 2 {
		return 0
	}
	err := wtx.WithRepo(func(repo *gitrepo.Repo) error {
		refs, err := gitstash.ListCheckpointRefs(repo)
		if err != nil {
			return err
		}
		refsByName := map[string]gitrepo.Ref{}
		for _, ref := range refs {
			refsByName[ref.Name] = ref
		}
		refs = nil
		for _, name := range refNames {
			if ref, isPublished := refsByName[name]; isPublished {
				refs = append(refs, ref)
			}
		}
		droppedCount, err = repo.TrimRefs(refs, gitstash.MaxGitBytes)
		return err
	})
	if err != nil {
		wtx.Store.Warn("cannot limit the size of the checkpoints in the repository of %s: %v", wtx.Dir(), err)
	}
	return droppedCount
}
