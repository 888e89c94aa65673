package belay_test

import (
	"slices"
	"testing"

	"github.com/belay/belay"
)

func TestNoFolderSupportsForkRewindAndUndo(t *testing.T) {
	ctx := t.Context()
	store := openStore(t, t.TempDir(), belay.Options{})
	h := newHarnessIn(t, store, mustGet(store.NoFolder(ctx))(t))
	h.recordTurn()
	h.recordTurn()
	h.requireError(h.Close(), nil)
	fork := mustGet(h.Workspace().Fork(ctx, mustGet(h.Head(ctx))(t), belay.ForkOptions{Name: "copy"}))(t)
	mustGet(h.Rewind(ctx, belay.RewindOptions{}))(t)
	lengths := []int{len(mustGet(h.Conversation(ctx))(t)), len(mustGet(fork.Conversation(ctx))(t))}
	mustGet(h.Workspace().Undo(ctx, 0, belay.MergeOptions{}))(t)
	lengths = append(lengths, len(mustGet(h.Conversation(ctx))(t)))
	if !slices.Equal(lengths, []int{2, 4, 4}) {
		t.Errorf("messages after the rewind, in the fork and after the undo: %v", lengths)
	}
}
