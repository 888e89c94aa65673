package operation

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/timeline"
)

func TestFindTurnFollowsTheHeadsAncestors(t *testing.T) {
	allPoints := []timeline.Point{
		{ID: 1, Turn: 1, Phase: timeline.TurnStart},
		{ID: 2, Parent: 1, Turn: 1, Phase: timeline.Finished, ChangeSet: 10},
		{ID: 3, Parent: 2, Turn: 2, Phase: timeline.TurnStart, ChangeSet: 10}, // A rewind of the conversation abandoned it.
		{ID: 4, Parent: 2, Turn: 3, Phase: timeline.TurnStart, ChangeSet: 20, Manual: true},
	}
	current := timeline.Point{ChangeSet: 30}
	tests := []struct {
		name          string
		headID        int64
		turn          int
		expectedIDs   []int64
		expectedEndID int64
	}{
		{"ends at the next turn", 3, 1, []int64{1, 2}, 3},
		{"excludes the changes of an abandoned turn", 4, 1, []int64{1, 2}, 2},
		{"ends at the current state", 4, 3, []int64{4}, 0},
		{"finds no abandoned turn", 4, 2, nil, 4},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			points, end := findTurn(allPoints, test.headID, test.turn, current)
			var ids []int64
			for _, point := range points {
				ids = append(ids, point.ID)
			}
			if !slices.Equal(ids, test.expectedIDs) || end.ID != test.expectedEndID {
				t.Errorf("got points %v and end %d, expected %v and %d", ids, end.ID, test.expectedIDs, test.expectedEndID)
			}
		})
	}
}
