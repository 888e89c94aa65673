package app

import "testing"

func TestParseUndoNumberAcceptsBackupName(t *testing.T) {
	for text, expected := range map[string]int{"2": 2, "saved/2": 2, "0": 0, "-1": 0, "fix/2": 0, "": 0} {
		if number, err := ParseUndoNumber(text); number != expected || (err != nil) != (expected == 0) {
			t.Errorf("%q: got %d and error %v, expected %d", text, number, err, expected)
		}
	}
}

func TestResolveRangeRejectsTwoSelectors(t *testing.T) {
	for _, diffRange := range []DiffRange{{Turn: 1, Task: true}, {Turn: 1, From: "1"}, {Turn: 1, To: "1"}, {Task: true, From: "1"}} {
		if _, _, err := (Resolver{}).ResolveRange(t.Context(), diffRange); ClassifyError(err) != ClassInvalid {
			t.Errorf("%+v: got %v", diffRange, err)
		}
	}
}
