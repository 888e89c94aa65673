package timeline

import (
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestPolicyJudge(t *testing.T) {
	const day = 24 * time.Hour
	const first, step, labelled, forkOrigin, backup, turnStart, headTurnStart, head = 1, 2, 3, 4, 5, 6, 7, 8
	all := []int64{first, step, labelled, forkOrigin, backup, turnStart, headTurnStart, head}
	now := time.Unix(1_000_000_000, 0)
	type classes = map[RetentionClass][]int64
	protected := []int64{first, labelled, forkOrigin, backup, head}
	spare := []int64{step, turnStart, headTurnStart}
	for name, tt := range map[string]struct {
		keep      Keep
		age, idle time.Duration
		expected  classes
	}{
		"under 24 hours": {KeepAll, 23 * time.Hour, 0, classes{Protected: all}},
		"over 24 hours":  {KeepAll, 25 * time.Hour, 0, classes{Protected: protected, Spare: spare}},
		"live session":   {KeepAll, 29 * day, 7*day - time.Hour, classes{Protected: protected, Spare: spare}},
		"idle session": {KeepAll, 29 * day, 7*day + time.Hour, classes{
			Protected: {labelled, forkOrigin, backup}, Spare: {first, step, turnStart, headTurnStart, head},
		}},
		"live session over MaxAge": {KeepAll, 31 * day, 0, classes{
			RestoreOnly: {first, labelled, head}, Expired: {step, forkOrigin, backup, turnStart, headTurnStart},
		}},
		"idle session over MaxAge": {KeepAll, 31 * day, 8 * day, classes{
			RestoreOnly: {labelled}, Expired: {first, step, forkOrigin, backup, turnStart, headTurnStart, head},
		}},
		"keep turns":  {KeepTurns, 2 * day, 0, classes{Protected: protected, Spare: {turnStart, headTurnStart}, Expired: {step}}},
		"keep latest": {KeepLatest, 2 * day, 0, classes{Protected: protected, Spare: {headTurnStart}, Expired: {step, turnStart}}},
	} {
		points := []Held{
			{ID: first, Session: 1, Turn: 1, Phase: TurnStart},
			{ID: step, Session: 1, Turn: 1, Step: 1, Phase: Replied},
			{ID: labelled, Session: 1, Turn: 1, Step: 1, Phase: Finished, Labelled: true},
			{ID: forkOrigin, Session: 1, Turn: 1, Step: 2, Phase: Finished},
			{ID: backup, Turn: 1, Phase: Saved},
			{ID: turnStart, Session: 1, Turn: 2, Phase: TurnStart},
			{ID: headTurnStart, Session: 1, Turn: 3, Phase: TurnStart},
			{ID: head, Session: 1, Turn: 3, Step: 1, Phase: Finished},
		}
		for i := range points {
			points[i].Created = now.Add(-tt.age)
		}
		sessions := []Session{{ID: 1, Active: now.Add(-tt.idle)}, {ID: 2, Origin: forkOrigin}}
		sessions[0].Head = head
		classByID, got := Policy{Keep: tt.keep, MaxAge: 30 * day, Now: now}.Judge(points, sessions), classes{}
		for _, id := range all {
			got[classByID[id]] = append(got[classByID[id]], id)
		}
		if !reflect.DeepEqual(got, tt.expected) {
			t.Errorf("%s: point ids by class are %v, expected %v", name, got, tt.expected)
		}
	}
}

func TestPruneChangeSets(t *testing.T) {
	newList := func(attributions ...Attribution) (links []Link) {
		for i, attribution := range attributions {
			links = append(links, Link{ID: int64(i + 1), Previous: int64(i), Attribution: attribution})
		}
		return links
	}
	list := newList(Named, Inferred, Named, Named)
	branched := append(slices.Clone(list), Link{ID: 5, Previous: 2, Attribution: Named})
	type stops = map[int64]bool
	for name, tt := range map[string]struct {
		links    []Link
		stops    stops
		unneeded []int64
		runs     [][]int64
	}{
		"every position is an anchor": {list, stops{0: true, 1: true, 2: true, 3: true, 4: true}, nil, nil},
		"one anchor":                  {list, stops{2: true}, []int64{1, 2, 3, 4}, nil},
		"anchors at both ends":        {list, stops{0: true, 4: true}, nil, [][]int64{{1, 2, 3, 4}}},
		"outside the anchors":         {list, stops{1: true, 3: true}, []int64{1, 4}, [][]int64{{2, 3}}},
		"stop splits a run":           {list, stops{0: true, 2: false, 4: true}, nil, [][]int64{{1, 2}, {3, 4}}},
		"branch splits a run":         {branched, stops{0: true, 4: true, 5: true}, nil, [][]int64{{1, 2}, {3, 4}}},
		"branch without an anchor":    {branched, stops{0: true, 4: true}, []int64{5}, [][]int64{{1, 2, 3, 4}}},
		"uncertain is not folded":     {newList(Named, Uncertain, Named), stops{0: true, 3: true}, nil, nil},
	} {
		unneeded, runs := PruneChangeSets(tt.links, tt.stops)
		if !slices.Equal(unneeded, tt.unneeded) || !reflect.DeepEqual(runs, tt.runs) {
			t.Errorf("%s: got unneeded %v and runs %v, expected %v and %v", name, unneeded, runs, tt.unneeded, tt.runs)
		}
	}
}

func TestFold(t *testing.T) {
	edit, otherFile, afterForeignEdit := newChange("a", "1", "2"), newChange("b", "2", "3"), newChange("a", "3", "4")
	for name, tt := range map[string]struct{ next, expected ChangeSet }{
		"contiguous edits": {newChangeSet(1, Named, newChange("a", "2", "3")), newChangeSet(1, Inferred, newChange("a", "1", "3"))},
		"reverted edit":    {newChangeSet(1, Named, newChange("a", "2", "1")), newChangeSet(1, Inferred)},
		"different files":  {newChangeSet(1, Named, otherFile), newChangeSet(1, Inferred, edit, otherFile)},
		"foreign edit":     {newChangeSet(1, Named, afterForeignEdit), newChangeSet(1, Inferred, edit, afterForeignEdit)},
	} {
		tt.next.ID = 2
		got := Fold([]ChangeSet{newChangeSet(1, Inferred, edit), tt.next})
		if got.ID != tt.next.ID || got.Attribution != tt.expected.Attribution || !slices.Equal(got.Changes, tt.expected.Changes) {
			t.Errorf("%s: got %v, expected %v with id %d", name, got, tt.expected, tt.next.ID)
		}
	}
}
