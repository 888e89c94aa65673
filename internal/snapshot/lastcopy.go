package snapshot

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/timeline"
)

// LastCopyRequest describes an operation that reverses changes to get from Current towards Target.
type LastCopyRequest struct {
	Current object.Hash
	Target  timeline.Point
	// TargetIsLocal reports that Target was captured from this directory, which therefore had all that Target left out.
	TargetIsLocal bool
	// ChangeSets lists the changes that are to be reversed, oldest first.
	ChangeSets []timeline.ChangeSet
	// LeftOut lists the paths that Current leaves out.
	LeftOut []scan.Skipped
	// GetCommand returns the text of the commands that made a change set, or "" if it is not known.
	GetCommand func(timeline.ChangeSet) string
}

// LastCopies are the changes that brought data that no snapshot held into captured paths.
// Reversing them would delete data that cannot be put back at its original path.
type LastCopies struct {
	// Kept maps each such path to the change that must stay.
	Kept map[string]KeptChange
	// Lost lists the left-out paths that were deleted, replaced or reduced.
	Lost []scan.Skipped
}

// KeptChange says which changes to a path are not reversed, and why.
type KeptChange struct {
	// ChangeSetIndex is the index of the last change set whose change stays. Later changes are reversed as usual.
	ChangeSetIndex int
	// Source is the deleted path that this may be a copy of. It is empty if the inode itself was moved here.
	Source string
	// isDirectory is false for a file or link, which also blocks the return of a directory that it replaced.
	isDirectory bool
}

// Keeps reports whether the change to path in the change set with index changeSetIndex must stay.
func (c LastCopies) Keeps(changeSetIndex int, path string) bool {
	for ancestor := path; ancestor != "" && len(c.Kept) > 0; ancestor, _ = object.Split(ancestor) {
		if kept, found := c.Kept[ancestor]; found && changeSetIndex <= kept.ChangeSetIndex && (ancestor == path || !kept.isDirectory) {
			return true
		}
	}
	return false
}

// lastCopyFinder works from two kinds of evidence. An inode that is older than the target snapshot and
// that the snapshot lacks was moved in. And if left-out data was deleted, any file written before may be its copy or archive.
type lastCopyFinder struct {
	LastCopyRequest
	LastCopies
	pool    *object.Pool
	history inodeHistory
	// restorable holds the contents that have an original path to return to.
	restorable map[object.Hash]bool
	// targetContents holds every content of the target snapshot. It is nil until isInTarget needs it.
	targetContents map[object.Hash]bool
	// addedDirectories holds the directories that the change sets created.
	addedDirectories map[string]bool
	// removals lists the deletions of left-out data, and movedTreeCounts how many whole paths each change set moved in.
	removals        []removal
	movedTreeCounts map[int]int
	// changedLeftOut caches history.hasChanged for each path of LeftOut.
	changedLeftOut map[string]bool
}

// FindLastCopies finds the changes in request.ChangeSets that must not be reversed.
func (d Directory) FindLastCopies(pool *object.Pool, request LastCopyRequest) (LastCopies, error) {
	differences, err := pool.Diff(request.Target.Tree, request.Current)
	if err != nil {
		return LastCopies{}, err
	}
	finder := &lastCopyFinder{
		LastCopyRequest: request, LastCopies: LastCopies{Kept: map[string]KeptChange{}}, pool: pool,
		history:         inodeHistory{d.Root, request.Target.Created},
		movedTreeCounts: map[int]int{}, changedLeftOut: map[string]bool{},
	}
	finder.indexChanges(differences)
	finder.findRemovals(differences)
	finder.keepMovedInodes()
	finder.keepPossibleCopies()
	return finder.LastCopies, nil
}

func (f *lastCopyFinder) indexChanges(differences []object.Change) {
	f.restorable, f.addedDirectories = map[object.Hash]bool{}, map[string]bool{}
	for _, change := range differences {
		f.restorable[change.Old.Hash] = true
	}
	seen := map[string]bool{}
	for _, changeSet := range f.ChangeSets {
		for _, change := range changeSet.Changes {
			if !seen[change.Path] {
				f.restorable[change.Old.Hash] = true
			}
			seen[change.Path] = true
			if addsDirectory(change) {
				f.addedDirectories[change.Path] = true
			}
		}
	}
}

func addsDirectory(change object.Change) bool {
	return change.New.Kind == object.Dir && change.Old.Kind != object.Dir && change.Old.Kind != object.Omitted
}

func (f *lastCopyFinder) lookUpCurrent(path string) object.Entry {
	entry, _ := f.pool.Lookup(f.Current, path) // A path below a damaged tree is not written, so it may count as absent.
	return entry
}

// keep records that change stays, with the directories that were created above it.
func (f *lastCopyFinder) keep(changeSetIndex int, change object.Change, source string) {
	kept := KeptChange{changeSetIndex, source, change.New.Kind == object.Dir}
	for path := change.Path; path == change.Path || f.addedDirectories[path]; path, _ = object.Split(path) {
		if earlier, found := f.Kept[path]; !found || earlier.ChangeSetIndex < changeSetIndex {
			f.Kept[path] = kept
		}
		kept.isDirectory = true
	}
}

// vacatedInodes says whether captured inodes have left their paths, and so could explain an old inode at a new path.
type vacatedInodes struct{ file, directory bool }

func (f *lastCopyFinder) keepMovedInodes() {
	var vacated vacatedInodes
	for index, changeSet := range slices.Backward(f.ChangeSets) {
		for _, change := range changeSet.Changes {
			vacated.directory = vacated.directory || change.Old.Kind == object.Dir && change.New.Kind != object.Dir
			vacated.file = vacated.file || change.Old.HasContent() && (!change.New.HasContent() || !f.history.isBornBefore(change.Path))
		}
		moved, moves := map[string]bool{}, parseMoves(f.GetCommand(changeSet))
		for _, change := range changeSet.Changes { // Each directory comes before what it holds.
			switch parent, _ := object.Split(change.Path); {
			case moved[parent]:
				moved[change.Path] = true
				f.keep(index, change, "")
			case change.New.Kind == object.Omitted && change.Old.Kind == object.Absent && f.history.isBornBefore(change.Path):
				f.movedTreeCounts[index]++
			case !vacated.directory && f.isMovedDirectory(change, changeSet):
				moved[change.Path] = true
				f.movedTreeCounts[index]++
				f.keep(index, change, "")
			case (f.isMovedFile(change, vacated) || f.isMovedByCommand(change, moves)) && !f.isInTarget(change.New):
				f.keep(index, change, "")
			}
		}
	}
}

// isInTarget reports whether the target snapshot has entry's content at any path. So it does after sed -i.bak
// with no match, which moves a file and recreates it unchanged.
func (f *lastCopyFinder) isInTarget(entry object.Entry) bool {
	if f.targetContents == nil {
		f.targetContents = map[object.Hash]bool{}
		changes, _ := f.pool.Diff(object.Hash{}, f.Target.Tree) // Content that cannot be listed counts as not held.
		for _, change := range changes {
			f.targetContents[change.New.Hash] = true
		}
	}
	return entry.HasContent() && f.targetContents[entry.Hash]
}

// isMovedDirectory reports whether change, in changeSet, moved in a directory of which the target snapshot has no file.
func (f *lastCopyFinder) isMovedDirectory(change object.Change, changeSet timeline.ChangeSet) bool {
	if !addsDirectory(change) || !f.history.isBornBefore(change.Path) || !f.wasRenamed(change.Path) {
		return false
	}
	return !slices.ContainsFunc(changeSet.Changes, func(child object.Change) bool {
		return object.Under(change.Path, child.Path) && child.New.Size > 0 && f.isInTarget(child.New)
	})
}

// isMovedFile reports whether change moved a file in from a left-out path or from outside the workspace.
func (f *lastCopyFinder) isMovedFile(change object.Change, vacated vacatedInodes) bool {
	if !change.New.HasContent() || change.Omission() != 0 || f.restorable[change.New.Hash] {
		return false
	}
	inode, exists := f.history.read(change.Path)
	if !exists || inode.LinkCount > 1 {
		return false
	}
	isOldInodeAtNewPath := !change.Old.HasContent() && !inode.Birth.IsZero() && !f.history.isAfter(inode.Birth)
	if f.history.isAfter(inode.Modified) {
		return isOldInodeAtNewPath && !vacated.file && f.wasRenamed(change.Path)
	}
	if f.lookUpCurrent(change.Path).Hash != change.New.Hash || !f.wasRenamed(change.Path) {
		return false
	}
	// A move across file systems or overlay layers keeps only the modification time. So does extracting an archive, so it takes more evidence.
	return isOldInodeAtNewPath || f.hasLeftOutDataChanged()
}

// wasRenamed reports whether path, or a directory that was added above it, has a recent change time.
// A file server whose clock is behind gives new files old times, but this one too.
func (f *lastCopyFinder) wasRenamed(path string) bool {
	for ancestor := path; ancestor == path || f.addedDirectories[ancestor]; ancestor, _ = object.Split(ancestor) {
		if inode, exists := f.history.read(ancestor); exists && (inode.Changed.IsZero() || f.history.isAfter(inode.Changed)) {
			return true
		}
	}
	return false
}

// keepPossibleCopies keeps what was written up to the last removal that no move accounts for.
func (f *lastCopyFinder) keepPossibleCopies() {
	last := removal{changeSetIndex: -1}
	removalCounts := map[int]int{}
	for _, removed := range f.removals {
		removalCounts[removed.changeSetIndex]++
	}
	for _, removed := range f.removals {
		wasMoved := f.movedTreeCounts[removed.changeSetIndex] >= removalCounts[removed.changeSetIndex] && !f.isDeletedBy(removed.changeSetIndex, removed.Path)
		if removed.mayBeCopied && !wasMoved && removed.changeSetIndex > last.changeSetIndex {
			last = removed
		}
	}
	keptCount := len(f.Kept)
	for index, changeSet := range f.ChangeSets[:last.changeSetIndex+1] {
		// An edit tool's content comes from the model, unless that tool itself removed the data.
		if (changeSet.Attribution == timeline.Named || changeSet.Attribution == timeline.Carried) && (index < last.changeSetIndex || last.isForeign) {
			continue
		}
		command := f.GetCommand(changeSet)
		for _, change := range changeSet.Changes {
			if f.mayBeCopy(change, command) {
				f.keep(index, change, last.Path)
			}
		}
	}
	lost := map[string]scan.Skipped{}
	for _, removed := range f.removals {
		if !removed.isForeign || len(f.Kept) > keptCount {
			lost[removed.Path] = removed.Skipped
		}
	}
	f.Lost = slices.Collect(maps.Values(lost))
}

// mayBeCopy reports whether change may have written a copy or an archive of other data.
func (f *lastCopyFinder) mayBeCopy(change object.Change, command string) bool {
	const minGrowthBytes = 1 << 10
	switch {
	case change.New.Kind != object.File || change.Omission() != 0:
		return false
	case f.restorable[change.New.Hash] && !f.isInAddedDirectory(change.Path):
		return false
	case change.Old.Kind == object.File && change.New.Size < 2*change.Old.Size+minGrowthBytes: // An ordinary edit.
		return false
	}
	return !writesLiteral(f.pool, command, change)
}

func (f *lastCopyFinder) isInAddedDirectory(path string) bool {
	parent, _ := object.Split(path)
	return f.addedDirectories[parent]
}
