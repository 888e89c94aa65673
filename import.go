package belay

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Import adds a turn to a session, which it creates if necessary, for each of the named commits. They must be shaped like
// stashes, as Cline's checkpoints are. It returns the new points, and skips a commit that the session has imported under the same name.
//
// A stash has no ignored files, and one with two parents has no untracked ones, so restoring it leaves
// those unchanged. It has no attribution either, so such a point can be restored, compared and forked but not rewound to.
func (w *Workspace) Import(ctx context.Context, session string, names []string) (points []Point, err error) {
	if err := w.engine.CheckSnapshotsEnabled(); err != nil {
		return nil, err
	}
	stashes, err := w.engine.ReadStashes(ctx, names)
	if err != nil {
		return nil, err
	}
	s, err := w.OpenSession(ctx, session)
	if err != nil {
		return nil, err
	}
	r, err := s.claimWriter(ctx, RecordOptions{Brief: true})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	log, err := s.Log(ctx)
	if err != nil {
		return nil, err
	}
	isImported := map[string]bool{}
	for _, point := range log.Points {
		isImported[point.Prompt] = true
	}
	err = r.withCapture(ctx, workspace.CaptureOptions{}, func(wtx *workspace.Tx) error {
		if wtx.LastCapture == nil || wtx.LastCapture.Repo == nil || wtx.Dir() != w.Dir() {
			return workspace.Errorf(ErrRefused, "session %s is not in this repository; import into another", s.Name())
		}
		for i, stash := range stashes {
			source := fmt.Sprintf("%s (%.10s)", names[i], stash.Commit)
			prompt := "imported from " + source
			if isImported[prompt] {
				continue
			}
			coverage, err := wtx.LoadStash(stash)
			if err != nil {
				return fmt.Errorf("import from %s: %w", source, err)
			}
			point, err := r.commitImportedTurn(wtx, timeline.Point{Prompt: prompt, Knows: coverage})
			if err != nil {
				return err
			}
			points, isImported[prompt] = append(points, point), true
		}
		return nil
	})
	return points, err
}

// commitImportedTurn commits start as the next turn's first point, between two rewind barriers.
func (r *Recorder) commitImportedTurn(wtx *workspace.Tx, start timeline.Point) (point Point, err error) {
	r.writer.Turns++
	start.Turn, start.Phase = r.writer.Turns, timeline.TurnStart
	err = r.commit(wtx.Context(), wtx, func(tx *writerTx) error {
		if err := tx.checkStepEnded(); err != nil {
			return err
		}
		tx.row.Turns = start.Turn
		if err := tx.appendRewindBarrier(); err != nil {
			return err
		}
		if err := tx.appendPoint(start); err != nil {
			return err
		}
		point = newPoint(tx.head, r.Name())
		return tx.appendRewindBarrier()
	})
	return point, err
}

// appendRewindBarrier appends a pruned change set, which no rewind can cross.
func (tx *writerTx) appendRewindBarrier() error {
	changeSet := timeline.ChangeSet{Session: tx.row.ID, Pruned: true}
	if err := tx.AppendChangeSet(&changeSet); err != nil {
		return fmt.Errorf("store the change set: %w", err)
	}
	tx.row.ChangeSet = changeSet.ID
	return nil
}

// Refs lists the refs of the workspace's repository that match pattern, in the syntax of git for-each-ref.
func (w *Workspace) Refs(ctx context.Context, pattern string) ([]string, error) {
	return w.engine.ListRefNames(ctx, pattern)
}
