package gitstash

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secret"
	"github.com/belay/belay/internal/snapshot"
)

// classifyNewChanges applies the rules that need no further git process to the changes first found in one side of ref.
func (p *withdrawalPlanner) classifyNewChanges(ref *publishedRef, side stashSide) error {
	changes := p.newChanges
	p.newChanges = nil
	for _, change := range changes {
		change.firstRef, change.firstSide = ref, side
		if p.ForgottenPath != "" && object.Under(p.ForgottenPath, change.path) {
			change.isPrivate, change.isPreserved = true, true
			continue
		}
		if p.State.Pending&checkPaths != 0 {
			change.isPrivate = p.isExcluded(change.path) || p.modes.isPrivateInTree(p.Pool, p.Tree, change.path, side != untrackedSide)
		}
		if p.State.Pending&checkContent != 0 && !change.isPrivate {
			var err error
			if change.isPrivate, err = p.isSecretChange(change); err != nil {
				return err
			}
		}
	}
	return nil
}

// isSecretChange applies the rules by which a new checkpoint would withhold change.
func (p *withdrawalPlanner) isSecretChange(change *publishedChange) (bool, error) {
	point, err := p.findPoint(change.firstRef)
	if err != nil {
		return false, err
	}
	if IsSecret(change.path) || p.modes.isPrivateInTree(p.Pool, point.Tree, change.path, change.firstSide != untrackedSide) {
		return true, nil
	}
	content, err := p.reader.ReadObject(change.new.OID)
	if errors.Is(err, gitrepo.ErrUnreadableObject) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	findings := secret.Find(change.path, content)
	committed := []gitrepo.OID{change.old.OID}
	if len(findings) > 0 && change.old.OID == "" {
		deleted := map[string]gitrepo.OID{}
		change.firstRef.diffs[change.firstSide].collectDeleted(deleted)
		committed = selectRenameSources(change.path, change.new.OID, deleted)
	}
	reason, err := describeUncommitted(p.reader, findings, committed...)
	return reason != "", err
}

// classifyByPathRules marks the changes that git now ignores, or would now pass through a filter, if checkPaths is pending.
func (p *withdrawalPlanner) classifyByPathRules() error {
	changesByPath := map[string][]*publishedChange{}
	for _, change := range p.changes {
		if !change.isPrivate && change.firstRef != nil {
			changesByPath[change.path] = append(changesByPath[change.path], change)
		}
	}
	if p.State.Pending&checkPaths == 0 || len(changesByPath) == 0 {
		return nil
	}
	paths := slices.Collect(maps.Keys(changesByPath))
	filtered, err := p.repo.FindFiltered(paths)
	if err != nil {
		return err
	}
	if err := p.classifyByFilters(filtered, changesByPath); err != nil {
		return err
	}
	ignored, err := p.repo.Ignored(slices.DeleteFunc(paths, snapshot.ReadIndexOrFallback(p.repo).Tracks))
	if err != nil {
		return err
	}
	for _, path := range ignored {
		for _, change := range changesByPath[path] {
			change.isPrivate = true
		}
	}
	return nil
}

// classifyByFilters marks the changes that were published without the clean filter that the filtered paths now have.
func (p *withdrawalPlanner) classifyByFilters(filtered []string, changesByPath map[string][]*publishedChange) error {
	index, err := p.repo.Index()
	if err != nil {
		return err
	}
	suspects := map[*publishedChange]bool{}
	var existingPaths []string
	for _, path := range filtered {
		for _, change := range changesByPath[path] {
			if suspects[change], err = p.isUnfiltered(change); err != nil {
				return err
			}
		}
		entry, _ := p.Pool.Lookup(p.Tree, path) // In a damaged tree it counts as absent.
		if entry.Kind == object.File && slices.ContainsFunc(changesByPath[path], func(change *publishedChange) bool { return suspects[change] }) {
			existingPaths = append(existingPaths, path)
		}
	}
	// A filter may leave a file as it is. This writer is never committed, and if the filter fails no suspect is cleared.
	var converted map[string]gitrepo.OID
	if len(existingPaths) > 0 {
		converted, _ = p.repo.NewWriter().Convert(existingPaths)
	}
	for _, path := range filtered {
		unfilteredRefs := map[*publishedRef]bool{}
		for _, change := range changesByPath[path] {
			change.isPrivate = suspects[change] && change.new.OID != converted[path]
			if change.isPrivate && change.firstSide != indexSide {
				unfilteredRefs[change.firstRef] = true
			}
		}
		for _, change := range changesByPath[path] {
			// A version that is only staged has no file to compare with. While it is still staged, the same ref's file decides.
			blob := indexedBlob{path, change.new.OID}
			if change.firstSide == indexSide && blob.isIn(index) && !unfilteredRefs[change.firstRef] {
				change.isPrivate = false
			}
			if change.isPrivate {
				p.unfiltered = append(p.unfiltered, blob)
			}
		}
	}
	return nil
}

// isUnfiltered reports whether change may have been published without a clean filter.
// A blob is known to be filtered if it differs from the snapshot's file, or has the header of Git LFS or git-crypt.
func (p *withdrawalPlanner) isUnfiltered(change *publishedChange) (bool, error) {
	if change.new.Mode == gitrepo.ModeLink {
		return false, nil
	}
	published, err := p.reader.ReadObject(change.new.OID)
	if errors.Is(err, gitrepo.ErrUnreadableObject) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if bytes.HasPrefix(published, []byte("version https://git-lfs.")) || bytes.HasPrefix(published, []byte("\x00GITCRYPT\x00")) {
		return false, nil
	}
	point, err := p.findPoint(change.firstRef)
	if err != nil {
		return false, err
	}
	entry, err := p.Pool.Lookup(point.Tree, change.path)
	if err != nil || entry.Kind != object.File || change.firstSide == indexSide {
		return true, nil // There is no file to compare with.
	}
	original, err := p.Pool.Bytes(entry.Hash)
	if err != nil {
		return true, nil
	}
	return bytes.Equal(published, original) || bytes.Equal(published, bytes.ReplaceAll(original, []byte("\r\n"), []byte("\n"))), nil
}
