package snapshot

import (
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

// move is one source operand of an mv command, with that command's destination operand.
type move struct{ source, destination string }

// parseMoves returns the moves that command spells out, with cleaned paths. Operands that contain whitespace are not recognized.
func parseMoves(command string) (moves []move) {
	for statement := range strings.FieldsFuncSeq(command, isStatementSeparator) {
		words := strings.Fields(strings.NewReplacer(`'`, "", `"`, "").Replace(statement))
		index := slices.Index(words, "mv")
		if index < 0 {
			continue
		}
		operands := slices.DeleteFunc(words[index+1:], func(word string) bool { return word[0] == '-' || strings.ContainsAny(word, "<>|") })
		for _, source := range operands[:max(len(operands)-1, 0)] {
			moves = append(moves, move{path.Clean(source), path.Clean(operands[len(operands)-1])})
		}
	}
	return moves
}

// hasDestination reports whether m renames its source to filePath, or moves it into the directory of filePath under that name.
func (m move) hasDestination(filePath string) bool {
	hasSourceName, _ := path.Match(path.Base(m.source), path.Base(filePath)) // A malformed pattern matches nothing.
	return m.destination == filePath || m.destination == path.Dir(filePath) && hasSourceName
}

// isMovedByCommand reports whether one of moves brought data that no snapshot holds to change.Path.
// It covers a file that was edited after the move, whose timestamps no longer prove the move.
func (f *lastCopyFinder) isMovedByCommand(change object.Change, moves []move) bool {
	if len(moves) == 0 || !change.New.HasContent() || change.Omission() != 0 || !f.lookUpCurrent(change.Path).HasContent() {
		return false
	}
	return slices.ContainsFunc(moves, func(m move) bool {
		if !m.hasDestination(change.Path) {
			return false
		}
		source := strings.TrimPrefix(m.source, f.history.rootDir+"/")
		if path.IsAbs(source) || strings.HasPrefix(source, "../") || strings.HasPrefix(source, "~/") {
			// The inode's age distinguishes the user's file from a temporary file that the command created.
			return !f.restorable[change.New.Hash] && f.history.isBornBefore(change.Path)
		}
		return slices.ContainsFunc(f.LeftOut, func(leftOut scan.Skipped) bool {
			return isUserData(leftOut) && strings.HasPrefix(source, leftOut.Path+"/") && f.isLeftOutInTarget(leftOut.Path) && f.hasChanged(leftOut.Path)
		})
	})
}
