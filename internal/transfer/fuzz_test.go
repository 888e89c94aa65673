package transfer_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/transfer"
)

// overwriteValue returns a bundle's JSON with damage written over the start of its nth value.
func overwriteValue(text []byte, n uint16, damage string) []byte {
	var values []int
	for i, c := range text {
		if c == ':' {
			values = append(values, i+1)
		}
	}
	text = slices.Clone(text)
	copy(text[values[int(n)%len(values)]:], damage)
	return text
}

// pullAltered pulls a real session into a new store, which is checked as the test ends.
func pullAltered(t *testing.T, alter func(text []byte) []byte) error {
	source, laptop := newLaptop(t, nil), newLaptop(t, nil)
	source.recordTurn("fix", fileSet{"a": "1"})
	_, err := laptop.Pull(t.Context(), newForgingRemote(source.serveRequest, func(f *forger) {
		text, err := json.Marshal(f.Bundle)
		source.requireNoError(err)
		f.text = alter(text)
	}), "fix", belay.TransferOptions{})
	return err
}

func FuzzPullRejectsBundleOrKeepsStoreValid(f *testing.F) {
	f.Add(uint16(0), "")
	f.Add(uint16(40), "9")
	f.Fuzz(func(t *testing.T, n uint16, damage string) {
		err := pullAltered(t, func(text []byte) []byte { return overwriteValue(text, n, damage) })
		if err != nil && (damage == "" || !errors.Is(err, belay.ErrRefused)) {
			t.Errorf("got %v", err)
		}
	})
}

func FuzzDecodeBundleRejectsForwardReferences(f *testing.F) {
	f.Add(uint16(0), "")
	f.Add(uint16(40), "9")
	var validJSON []byte
	f.Fuzz(func(t *testing.T, n uint16, damage string) {
		if validJSON == nil {
			if err := pullAltered(t, func(text []byte) []byte { validJSON = text; return text }); err != nil {
				t.Fatal(err)
			}
		}
		bundle, err := transfer.DecodeBundle(overwriteValue(validJSON, n, damage))
		if err != nil {
			if damage == "" || !errors.Is(err, belay.ErrRefused) {
				t.Errorf("got %v", err)
			}
			return
		}
		seen := map[int64]bool{0: true}
		for _, point := range bundle.Points {
			hasMessage := slices.ContainsFunc(bundle.Messages, func(m transfer.Link) bool { return m.ID == point.Message })
			if seen[point.ID] || !seen[point.Parent] || point.Message != 0 && !hasMessage {
				t.Errorf("the point %+v was accepted", point)
			}
			seen[point.ID] = true
		}
	})
}
