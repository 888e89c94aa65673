package gitstash

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secret"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/wire"
)

// Checks is a set of checks of the published refs.
type Checks uint8

// The checks of the published refs.
const (
	// checkAnchors tests whether CheckBases is needed, without reading the published refs.
	checkAnchors Checks = 1 << iota
	// CheckBases drops the refs whose base commit no ref of the user reaches.
	CheckBases
	// checkPaths withdraws files that are now ignored, excluded, filtered or owner-only.
	checkPaths
	// checkContent withdraws files that are secret by name or content, or were owner-only at their checkpoint.
	checkContent

	ruleChecks = checkPaths | checkContent
)

// privacyVersion changes with the rules for names, modes and content. All refs are then checked once more.
const privacyVersion = "1 " + secret.Version

// WithdrawalState records what the published refs were last checked against, so that an ordinary turn
// can tell without a git process that no check is due. It is a cache: without it, every check is due.
// It is read and written under the workspace's lock.
type WithdrawalState struct {
	// Pending holds the checks that are due.
	Pending Checks
	// NewLinkedHead is the commit to which this capture saw a linked worktree's HEAD move, if any. It is not saved.
	NewLinkedHead gitrepo.OID
	// sequence grows whenever a check becomes due, so that a withdrawal that began earlier does not clear it.
	sequence uint64
	// cursor is the last ref that has passed the pending rule checks.
	cursor  string
	version string
	// pathRules is a digest of the ignore rules, the exclusions, and the attributes and settings outside the work tree.
	pathRules digest
	// Every published ref's base is head, one of the anchors, or an ancestor of those.
	head    gitrepo.OID
	anchors []gitrepo.OID
	// refStorage lists the paths that hold the user's refs, if there are anchors. refStats is a digest of their FileStats.
	refStorage []string
	refStats   digest
}

func getWithdrawalStatePath(directory snapshot.Directory) string {
	return filepath.Join(directory.CacheDir, "withdrawal")
}

func readWithdrawalState(directory snapshot.Directory) WithdrawalState {
	reader := wire.NewReader(disk.ReadSealed(getWithdrawalStatePath(directory)))
	state := WithdrawalState{version: string(reader.Bytes()), sequence: reader.Uvarint(), Pending: Checks(reader.Byte())}
	state.cursor, state.head = string(reader.Bytes()), gitrepo.OID(reader.Bytes())
	copy(state.pathRules[:], reader.Bytes())
	copy(state.refStats[:], reader.Bytes())
	for anchors := wire.NewReader(reader.Bytes()); anchors.More(); {
		state.anchors = append(state.anchors, gitrepo.OID(anchors.Bytes()))
	}
	for reader.More() {
		state.refStorage = append(state.refStorage, string(reader.Bytes()))
	}
	if reader.Err() != nil || state.version != privacyVersion {
		return WithdrawalState{version: privacyVersion, Pending: CheckBases | ruleChecks}
	}
	return state
}

func writeWithdrawalState(directory snapshot.Directory, state WithdrawalState) {
	data := append(binary.AppendUvarint(wire.AppendBytes(nil, state.version), state.sequence), byte(state.Pending))
	data = wire.AppendBytes(wire.AppendBytes(data, state.cursor), state.head)
	data = wire.AppendBytes(wire.AppendBytes(data, state.pathRules[:]), state.refStats[:])
	var anchors []byte
	for _, anchor := range state.anchors {
		anchors = wire.AppendBytes(anchors, anchor)
	}
	data = wire.AppendBytes(data, anchors)
	for _, storagePath := range state.refStorage {
		data = wire.AppendBytes(data, storagePath)
	}
	if disk.WriteSealed(getWithdrawalStatePath(directory), data) != nil {
		_ = os.Remove(getWithdrawalStatePath(directory)) // A stale state would hide a check that is due.
	}
}

func (s *WithdrawalState) addPending(checks Checks) {
	s.Pending |= checks
	s.sequence++
	if checks&ruleChecks != 0 {
		s.cursor = ""
	}
}

// requestChecks makes checks due.
func requestChecks(directory snapshot.Directory, checks Checks) {
	state := readWithdrawalState(directory)
	state.addPending(checks)
	writeWithdrawalState(directory, state)
}

// AddAnchor has later captures check that base, the base commit of another worktree's refs, stays reachable.
func AddAnchor(directory snapshot.Directory, base gitrepo.OID) {
	state := readWithdrawalState(directory)
	if base != state.head && !slices.Contains(state.anchors, base) {
		state.anchors = append(state.anchors, base)
		state.addPending(checkAnchors)
		writeWithdrawalState(directory, state)
	}
}

// RequestChecksForChanges makes a check due if the changes since the last capture can make published content private.
func RequestChecksForChanges(c *snapshot.Capture, changes []object.Change) {
	affectsPrivacy := func(change object.Change) bool {
		becameOwnerOnly := change.Old.Kind == change.New.Kind && change.Old.Perm != change.New.Perm && hasOwnerOnlyMode(change.New)
		return becameOwnerOnly || path.Base(change.Path) == ".gitattributes"
	}
	if c.Repo != nil && slices.ContainsFunc(changes, affectsPrivacy) {
		requestChecks(c.Directory, checkPaths)
	}
}

// UpdateWithdrawalState compares the capture's rules and refs with the recorded ones, and returns the state with the checks that are due.
func UpdateWithdrawalState(c *snapshot.Capture) WithdrawalState {
	state := readWithdrawalState(c.Directory)
	previousSequence := state.sequence
	if pathRules := computeDigest(c.Rules[:], []byte(c.Repo.Config.Digest), c.Repo.Attributes()); pathRules != state.pathRules {
		state.pathRules = pathRules
		state.addPending(checkPaths)
	}
	state.observeRefs(c.Repo)
	if state.sequence != previousSequence {
		writeWithdrawalState(c.Directory, state)
	}
	return state
}

// RequestFullWithdrawal makes every check due, for a caller without a capture, and returns the state.
func RequestFullWithdrawal(directory snapshot.Directory, repo *gitrepo.Repo) WithdrawalState {
	state := readWithdrawalState(directory)
	state.observeRefs(repo)
	state.addPending(CheckBases | ruleChecks)
	writeWithdrawalState(directory, state)
	return state
}

// observeRefs makes checkAnchors due if HEAD has moved, or if another ref that may reach an anchor has.
func (s *WithdrawalState) observeRefs(repo *gitrepo.Repo) {
	if head := repo.Head().Commit; head != s.head {
		if s.head != "" && !slices.Contains(s.anchors, s.head) {
			s.anchors = append(s.anchors, s.head)
		}
		s.head = head
		if repo.GitDir != repo.CommonDir {
			s.NewLinkedHead = head
		}
		s.addPending(checkAnchors)
	} else if len(s.anchors) > 0 && s.Pending&checkAnchors == 0 {
		if fileStats, _ := digestFileStats(repo.CommonDir, s.refStorage); fileStats != s.refStats {
			s.addPending(checkAnchors)
		}
	}
}

// digestFileStats returns a digest of the FileStats of paths below directory, and reports whether one is too recent to prove anything.
func digestFileStats(directory string, paths []string) (fileStats digest, isRacy bool) {
	var text []byte
	now := time.Now()
	for _, relativePath := range paths {
		fileStat, err := disk.Stat(filepath.Join(directory, relativePath))
		isRacy = isRacy || err == nil && fileStat.Racy(now)
		text = fmt.Appendf(text, "%d %d %d\n", fileStat.Inode, fileStat.Mtime, fileStat.Ctime)
	}
	return computeDigest(text), isRacy
}

// setAnchors records those of commits that are outside the history of head, with the FileStats of the user's refs.
// It returns the new anchors that no ref of the user reaches.
func (s *WithdrawalState) setAnchors(repo *gitrepo.Repo, commits []gitrepo.OID) (unreachable []gitrepo.OID, err error) {
	anchors, err := repo.FindOutsideHistory(commits, s.head)
	if err != nil {
		return nil, err
	}
	s.anchors, s.refStorage, s.refStats = anchors, nil, digest{}
	if len(anchors) == 0 {
		return nil, nil
	}
	s.refStorage = repo.ListRefStorage()
	if fileStats, isRacy := digestFileStats(repo.CommonDir, s.refStorage); !isRacy {
		s.refStats = fileStats
	}
	return repo.FindUnreachable(anchors)
}

// CheckAnchors runs checkAnchors, if that is due, and makes CheckBases due if an anchor is unreachable or missing.
func (s *WithdrawalState) CheckAnchors(repo *gitrepo.Repo) error {
	isDue := s.Pending&checkAnchors != 0 && s.Pending&CheckBases == 0
	s.Pending &^= checkAnchors
	if !isDue {
		return nil
	}
	unreachable, err := s.setAnchors(repo, s.anchors)
	if _, isGitError := errors.AsType[*gitrepo.Error](err); isGitError || len(unreachable) > 0 {
		s.Pending |= CheckBases
		return nil
	}
	return err
}

// MarkComplete records that every ref has passed the pending checks.
func (s *WithdrawalState) MarkComplete() { s.Pending, s.cursor = 0, "" }

// SaveWithdrawalState records the progress of a withdrawal, unless another check has become due since it read state.
func SaveWithdrawalState(directory snapshot.Directory, state WithdrawalState) {
	if readWithdrawalState(directory).sequence == state.sequence {
		writeWithdrawalState(directory, state)
	}
}
