package snapshot

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

// removal is the deletion of left-out data, whole or in part.
type removal struct {
	scan.Skipped
	// changeSetIndex is the change set that made it. If isForeign, none did, and changeSetIndex is the last.
	changeSetIndex int
	isForeign      bool
	// mayBeCopied is false where nothing suggests that the data was copied first.
	mayBeCopied bool
}

// isUserData reports whether a left-out path can hold data that no tool regenerates.
func isUserData(leftOut scan.Skipped) bool {
	switch leftOut.Reason {
	case object.TooLarge, object.Excluded, object.Unreadable:
		return true
	case object.IgnoredTooLarge, object.IgnoredOverBudget:
		name := strings.ToLower(path.Base(leftOut.Path))
		return !strings.Contains(name, "cache") && !slices.Contains([]string{"build", "_build", "dist", "obj", "coverage", "htmlcov"}, name)
	}
	return false
}

func (f *lastCopyFinder) findRemovals(differences []object.Change) {
	// seen keeps the change sets' own downloads and build products from counting: their first change is not from an omission.
	seen := map[string]bool{}
	for index, changeSet := range f.ChangeSets {
		for _, change := range changeSet.Changes {
			if !seen[change.Path] {
				f.addRemoval(change, removal{changeSetIndex: index})
			}
			seen[change.Path] = true
		}
	}
	if !f.TargetIsLocal || f.history.isBornAfter("") {
		return
	}
	for _, change := range differences {
		if !seen[change.Path] {
			f.addRemoval(change, removal{changeSetIndex: len(f.ChangeSets) - 1, isForeign: true})
		}
	}
	for _, leftOut := range f.LeftOut {
		if !seen[leftOut.Path] && isUserData(leftOut) {
			f.addPartialRemoval(leftOut)
		}
	}
}

// addRemoval adds removed if change deleted left-out data, or made it small enough to be captured.
func (f *lastCopyFinder) addRemoval(change object.Change, removed removal) {
	removed.Skipped, removed.mayBeCopied = scan.Skipped{Path: change.Path, Reason: change.Old.Reason}, true
	if !isUserData(removed.Skipped) || change.New.Kind == object.Omitted {
		return
	}
	if f.lookUpCurrent(change.Path).Kind == object.Omitted && !f.history.isBornAfter(change.Path) && !f.history.hasChanged(change.Path) {
		return // It was moved back.
	}
	if change.New.Kind == object.File || change.New.Kind == object.Dir {
		shrank := removed.Reason == object.TooLarge || removed.Reason == object.IgnoredTooLarge && change.New.IsIgnored()
		if !shrank && !f.history.isBornAfter(change.Path) || !f.history.hasChanged(change.Path) {
			return // Only the rules or the permissions have changed.
		}
		removed.mayBeCopied = change.New.Kind == object.Dir || removed.changeSetIndex >= 0 && mentionsPath(f.GetCommand(f.ChangeSets[removed.changeSetIndex]), change.Path)
	}
	f.removals = append(f.removals, removed)
}

// addPartialRemoval covers a path that is left out before and after, of which only commands and timestamps tell.
func (f *lastCopyFinder) addPartialRemoval(leftOut scan.Skipped) {
	if !f.isLeftOutInTarget(leftOut.Path) {
		return
	}
	for index := range slices.Backward(f.ChangeSets) {
		if f.isDeletedBy(index, leftOut.Path) && f.hasChanged(leftOut.Path) {
			f.removals = append(f.removals, removal{Skipped: leftOut, changeSetIndex: index, mayBeCopied: true})
			return
		}
	}
}

func (f *lastCopyFinder) isLeftOutInTarget(leftOutPath string) bool {
	entry, err := f.pool.Lookup(f.Target.Tree, leftOutPath)
	return err == nil && entry.Kind == object.Omitted
}

func (f *lastCopyFinder) hasChanged(leftOutPath string) bool {
	changed, cached := f.changedLeftOut[leftOutPath]
	if !cached {
		changed = f.history.hasChanged(leftOutPath)
		f.changedLeftOut[leftOutPath] = changed
	}
	return changed
}

// hasLeftOutDataChanged reports whether a file can have been moved out of a left-out path.
func (f *lastCopyFinder) hasLeftOutDataChanged() bool {
	return len(f.removals) > 0 || slices.ContainsFunc(f.LeftOut, func(leftOut scan.Skipped) bool {
		return isUserData(leftOut) && f.hasChanged(leftOut.Path)
	})
}

// isDeletedBy reports whether the commands of a change set appear to delete leftOutPath or a file below it.
func (f *lastCopyFinder) isDeletedBy(changeSetIndex int, leftOutPath string) bool {
	if changeSetIndex < 0 {
		return false
	}
	command := f.GetCommand(f.ChangeSets[changeSetIndex])
	if !mentionsPath(command, leftOutPath) {
		return false
	}
	isInLeftOutDirectory := false
	for statement := range strings.FieldsFuncSeq(command, isStatementSeparator) {
		changesDirectory := containsWord(statement, "cd") || containsWord(statement, "pushd")
		isInLeftOutDirectory = isInLeftOutDirectory || changesDirectory && (mentionsPath(statement, leftOutPath) || strings.Contains(statement, "$"))
		deletes := slices.ContainsFunc(deletionWords[:], func(word string) bool { return containsWord(statement, word) })
		hasIndirectOperand := strings.ContainsAny(statement, "$(") || isInLeftOutDirectory
		if deletes && (hasIndirectOperand || mentionsPath(statement, leftOutPath)) {
			return true
		}
	}
	return false
}

// deletionWords are the names of the commands, options and library functions that delete files.
var deletionWords = [...]string{"rm", "unlink", "delete", "remove", "rmtree", "rmSync", "unlinkSync", "shred"}

func isStatementSeparator(r rune) bool { return r == ';' || r == '&' || r == '\n' }

func isWordSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }

func mentionsPath(command, filePath string) bool { return containsWord(command, path.Base(filePath)) }

// containsWord reports whether text has word with no letter, digit or underscore on either side.
func containsWord(text, word string) bool {
	for start := 0; word != ""; start++ {
		offset := strings.Index(text[start:], word)
		if offset < 0 {
			break
		}
		start += offset
		end := start + len(word)
		if (start == 0 || isWordSeparator(rune(text[start-1]))) && (end == len(text) || isWordSeparator(rune(text[end]))) {
			return true
		}
	}
	return false
}

// writesLiteral reports whether command spells out the file that change wrote, as in an echo or a here-document.
func writesLiteral(pool *object.Pool, command string, change object.Change) bool {
	if change.New.Size > int64(len(command)) || !strings.Contains(command, ">") || !mentionsPath(command, change.Path) {
		return false
	}
	content, err := pool.Bytes(change.New.Hash)
	return err == nil && containsWord(command, strings.TrimSpace(string(content)))
}

// inodeHistory compares the timestamps of a workspace's files with the time of a snapshot.
type inodeHistory struct {
	// rootDir is empty if the workspace has no directory.
	rootDir  string
	snapshot time.Time
}

func (h inodeHistory) read(filePath string) (inode disk.Inode, exists bool) {
	if h.rootDir == "" {
		return inode, false
	}
	inode, err := disk.ReadInode(filepath.Join(h.rootDir, filePath))
	return inode, err == nil
}

// isAfter reports whether timestamp can be later than the snapshot, given the resolution of the file system's clock.
func (h inodeHistory) isAfter(timestamp time.Time) bool {
	resolution := 10 * time.Millisecond
	if timestamp.Nanosecond()%int(resolution) == 0 { // Only coarse clocks, such as FAT's, give round times.
		resolution = 2 * time.Second
	}
	return timestamp.After(h.snapshot.Add(-resolution))
}

func (h inodeHistory) isBornBefore(filePath string) bool {
	inode, _ := h.read(filePath)
	return !inode.Birth.IsZero() && !h.isAfter(inode.Birth)
}

func (h inodeHistory) isBornAfter(filePath string) bool {
	inode, _ := h.read(filePath)
	return inode.Birth.After(h.snapshot)
}

// hasChanged reports whether the file at filePath, or the names in any directory at or below it, have changed since the snapshot.
// A tree that is too large to walk counts as changed.
func (h inodeHistory) hasChanged(filePath string) (changed bool) {
	const maxEntryCount = 100_000
	if h.rootDir == "" {
		return false
	}
	rootDir, entryCount := filepath.Join(h.rootDir, filePath), 0
	_ = filepath.WalkDir(rootDir, func(walked string, entry fs.DirEntry, err error) error {
		entryCount++
		if err == nil && (entry.IsDir() || walked == rootDir) {
			info, err := entry.Info()
			changed = err == nil && h.isAfter(info.ModTime())
		}
		if changed = changed || entryCount > maxEntryCount; changed {
			return fs.SkipAll
		}
		return nil
	})
	return changed
}
