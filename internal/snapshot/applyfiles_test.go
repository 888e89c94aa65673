package snapshot

import (
	"reflect"
	"testing"

	"github.com/belay/belay/internal/object"
)

func TestRoundsFitTheFreeSpaceAndShrinkFilesFirst(t *testing.T) {
	const mebibyte = 1 << 20
	newWrite := func(path string, oldSize, newSize int64) *fileWrite {
		return &fileWrite{Change: object.Change{Path: path, Old: object.Entry{Size: oldSize * mebibyte}, New: object.Entry{Size: newSize * mebibyte}}}
	}
	for maxMebibytes, expected := range map[int64][][]string{
		100: {{"grows", "same", "shrinks"}},
		5:   {{"shrinks", "same"}, {"grows"}},
	} {
		var got [][]string
		writes := []*fileWrite{newWrite("grows", 0, 8), newWrite("same", 3, 3), newWrite("shrinks", 50, 1)}
		for _, round := range splitIntoRounds(writes, maxMebibytes*mebibyte) {
			var paths []string
			for _, write := range round {
				paths = append(paths, write.Path)
			}
			got = append(got, paths)
		}
		if !reflect.DeepEqual(got, expected) {
			t.Errorf("with %d MiB: got %q, expected %q", maxMebibytes, got, expected)
		}
	}
}
