package gitstash

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
)

// WithdrawalRequest is the input of PlanWithdrawal.
type WithdrawalRequest struct {
	// State holds the checks to run. PlanWithdrawal advances it.
	State *WithdrawalState
	// ForgottenPath, if set, is withdrawn from every ref, and is not copied into the store.
	ForgottenPath string
	// Refs are the published refs, sorted by name.
	Refs []gitrepo.Ref
	// IsExempt reports whether the rule checks skip a ref.
	IsExempt func(refName string) bool
	// FindPoint returns the point that a ref is named after, or a zero one.
	FindPoint func(refName string) (timeline.Point, error)
	// Pool reads snapshots and receives the rescued files. Tree is the workspace's last capture.
	Pool *object.Pool
	Tree object.Hash
	// Once refs have been inspected for TimeLimit, unless that is zero, the remaining ones stay pending.
	TimeLimit time.Duration
}

// Withdrawal is a planned change to the published refs. The caller commits Rescued to the store, and then calls SetRefs and DropRefs.
type Withdrawal struct {
	// Rescued holds the files that only the changed refs have.
	Rescued []RescuedFiles

	directory snapshot.Directory
	repo      *gitrepo.Repo
	writer    *gitrepo.Writer
	rewritten []gitrepo.Ref
	dropped   []gitrepo.Ref
	// inspected holds each changed ref's commit at the time of the plan.
	inspected  map[string]gitrepo.OID
	unfiltered []indexedBlob
}

// stashSide selects one of a stash's three trees.
type stashSide int

const (
	workSide stashSide = iota
	untrackedSide
	indexSide
	sideCount
)

// publishedRef is a ref that points at a stash with three parents.
type publishedRef struct {
	gitrepo.Ref
	base gitrepo.OID
	// commitIDs, commits and diffs are indexed by stashSide. The work side's commit is the stash itself.
	commitIDs [sideCount]gitrepo.OID
	commits   [sideCount]commitText
	diffs     [sideCount]*treeDiff
	baseTree  gitrepo.OID
	// point is the checkpoint from which the ref was published. It is zero if the store has none, and nil until it is looked up.
	point     *timeline.Point
	isDropped bool
}

// withdrawalPlanner holds the state of one PlanWithdrawal.
type withdrawalPlanner struct {
	WithdrawalRequest
	*treeEditor
	repo       *gitrepo.Repo
	modes      modePolicy
	isExcluded func(path string) bool
	// commitTrees caches the trees of base commits.
	commitTrees map[gitrepo.OID]gitrepo.OID
	// unfiltered lists the blobs that were published without the filter that their path now has.
	unfiltered []indexedBlob
}

// PlanWithdrawal computes which published refs must be rewritten or dropped, and writes the new objects to repo.
// It changes no ref and needs no workspace lock. The number of git processes does not depend on the number of refs.
// A ref with a missing or corrupt object is skipped.
func PlanWithdrawal(directory snapshot.Directory, repo *gitrepo.Repo, request WithdrawalRequest) (*Withdrawal, error) {
	p := &withdrawalPlanner{
		WithdrawalRequest: request, treeEditor: newTreeEditor(repo), repo: repo,
		modes: readModePolicy(repo), isExcluded: directory.Rules.CompileExclusions(), commitTrees: map[gitrepo.OID]gitrepo.OID{},
	}
	defer p.reader.Close()
	refs, err := p.loadRefs()
	if err != nil {
		return nil, fmt.Errorf("read the published refs: %w", err)
	}
	if err := p.markUnreachable(refs); err != nil {
		return nil, fmt.Errorf("find unreachable base commits: %w", err)
	}
	inspected, isComplete, err := p.inspectRefs(refs)
	if err != nil {
		return nil, err
	}
	if err := p.classifyByPathRules(); err != nil {
		return nil, fmt.Errorf("apply ignore rules and filters: %w", err)
	}
	withdrawal := &Withdrawal{directory: directory, unfiltered: p.unfiltered, repo: repo, writer: p.writer, inspected: map[string]gitrepo.OID{}}
	for _, ref := range inspected {
		if err := p.planRef(withdrawal, ref); err != nil && !errors.Is(err, gitrepo.ErrUnreadableObject) {
			return nil, fmt.Errorf("rewrite %s: %w", ref.Name, err)
		}
	}
	if err := p.writer.Prepare(withdrawal.rewritten...); err != nil {
		return nil, fmt.Errorf("write the rewritten checkpoints: %w", err)
	}
	if isComplete {
		p.State.MarkComplete()
	}
	return withdrawal, nil
}

// loadRefs reads the stash commit of each ref that is shaped like a checkpoint.
func (p *withdrawalPlanner) loadRefs() ([]*publishedRef, error) {
	var refs []*publishedRef
	for _, ref := range p.Refs {
		loaded, err := p.loadRef(ref)
		if err != nil && !errors.Is(err, gitrepo.ErrUnreadableObject) {
			return nil, err
		}
		if loaded != nil {
			refs = append(refs, loaded)
		}
	}
	return refs, nil
}

func (p *withdrawalPlanner) loadRef(ref gitrepo.Ref) (*publishedRef, error) {
	data, err := p.reader.ReadObject(ref.Commit)
	parents := commitText(data).findHeaders("parent")
	if err != nil || len(parents) != 3 {
		return nil, err
	}
	loaded := &publishedRef{Ref: ref, base: gitrepo.ParseOID(parents[0])}
	loaded.commits[workSide] = commitText(data)
	loaded.commitIDs = [sideCount]gitrepo.OID{workSide: ref.Commit, indexSide: gitrepo.ParseOID(parents[1]), untrackedSide: gitrepo.ParseOID(parents[2])}
	if loaded.baseTree, err = p.readCommitTree(loaded.base); err != nil {
		return nil, err
	}
	return loaded, nil
}

func (p *withdrawalPlanner) readCommitTree(commit gitrepo.OID) (gitrepo.OID, error) {
	if tree, found := p.commitTrees[commit]; found || commit == "" {
		return tree, nil
	}
	data, err := p.reader.ReadObject(commit)
	if err != nil {
		return "", err
	}
	p.commitTrees[commit] = commitText(data).getTree()
	return p.commitTrees[commit], nil
}

// markUnreachable runs CheckBases, if that is pending.
func (p *withdrawalPlanner) markUnreachable(refs []*publishedRef) error {
	if p.State.Pending&CheckBases == 0 {
		return nil
	}
	var bases []gitrepo.OID
	for _, ref := range refs {
		bases = append(bases, ref.base)
	}
	slices.Sort(bases)
	unreachable, err := p.State.setAnchors(p.repo, slices.Compact(bases))
	if err != nil {
		return err
	}
	isUnreachable := map[gitrepo.OID]bool{}
	for _, base := range unreachable {
		isUnreachable[base] = true
	}
	for _, ref := range refs {
		ref.isDropped = isUnreachable[ref.base]
	}
	p.State.anchors = slices.DeleteFunc(p.State.anchors, func(anchor gitrepo.OID) bool { return isUnreachable[anchor] })
	return nil
}

// inspectRefs compares with their bases the refs that a check applies to, within the time limit, and returns them.
func (p *withdrawalPlanner) inspectRefs(refs []*publishedRef) (inspected []*publishedRef, isComplete bool, err error) {
	startTime := time.Now()
	for _, ref := range refs {
		needsRules := p.State.Pending&ruleChecks != 0 && ref.Name > p.State.cursor && !p.IsExempt(ref.Name)
		if !needsRules && !ref.isDropped && p.ForgottenPath == "" {
			continue
		}
		if len(inspected) > 0 && p.TimeLimit != 0 && time.Since(startTime) > p.TimeLimit {
			return inspected, false, nil
		}
		if err := p.inspectRef(ref); err == nil {
			inspected = append(inspected, ref)
		} else if !errors.Is(err, gitrepo.ErrUnreadableObject) {
			return nil, false, fmt.Errorf("inspect %s: %w", ref.Name, err)
		}
		p.State.cursor = max(p.State.cursor, ref.Name)
	}
	return inspected, true, nil
}

func (p *withdrawalPlanner) inspectRef(ref *publishedRef) error {
	baseTrees := [sideCount]gitrepo.OID{workSide: ref.baseTree, indexSide: ref.baseTree}
	if ref.isDropped {
		point, err := p.findPoint(ref)
		if err != nil {
			return err
		}
		if point.ID == 0 { // No snapshot has the base's files either, so all that HEAD lacks is rescued.
			if baseTrees[workSide], err = p.readCommitTree(p.repo.Head().Commit); err != nil {
				return err
			}
		}
	}
	for side := range sideCount {
		if side != workSide {
			data, err := p.reader.ReadObject(ref.commitIDs[side])
			if err != nil {
				return err
			}
			ref.commits[side] = commitText(data)
		}
		var err error
		if ref.diffs[side], err = p.compareTrees(diffKey{base: baseTrees[side], tree: ref.commits[side].getTree()}); err != nil {
			return err
		}
		if err := p.classifyNewChanges(ref, side); err != nil {
			return err
		}
	}
	return nil
}

// findPoint returns the point from which ref was published, or a zero one if the store has no snapshot of it.
// A ref from a lost or different store can have the name of a point, but not its base and time too.
func (p *withdrawalPlanner) findPoint(ref *publishedRef) (*timeline.Point, error) {
	const maxPublicationDelay = 10 * time.Minute
	if ref.point != nil {
		return ref.point, nil
	}
	point, err := p.FindPoint(ref.Name)
	if err != nil {
		return nil, fmt.Errorf("find the point of %s: %w", ref.Name, err)
	}
	delay := ref.commits[workSide].getCommitTime().Sub(point.Created).Abs()
	if point.Tree.IsZero() || point.Head.Commit != ref.base.String() || delay > maxPublicationDelay {
		point = timeline.Point{}
	}
	ref.point = &point
	return ref.point, nil
}

// planRef adds ref to withdrawal if it must be dropped or rewritten.
func (p *withdrawalPlanner) planRef(withdrawal *Withdrawal, ref *publishedRef) error {
	if !ref.isDropped && !slices.ContainsFunc(ref.diffs[:], (*treeDiff).containsPrivate) {
		return nil
	}
	rescued, err := p.rescueFiles(ref)
	if err != nil {
		return err
	}
	withdrawal.Rescued = append(withdrawal.Rescued, rescued...)
	withdrawal.inspected[ref.Name] = ref.Commit
	if ref.isDropped {
		withdrawal.dropped = append(withdrawal.dropped, ref.Ref)
		return nil
	}
	commit, err := p.rewriteStash(ref)
	if err != nil {
		return err
	}
	withdrawal.rewritten = append(withdrawal.rewritten, gitrepo.Ref{Name: ref.Name, Commit: commit})
	return nil
}

// rewriteStash writes ref's commits without their private files, and returns the new stash.
// In the index such a file is as in the base, and in the work tree as in the new index.
func (p *withdrawalPlanner) rewriteStash(ref *publishedRef) (gitrepo.OID, error) {
	fallbacks := [sideCount]gitrepo.OID{indexSide: ref.baseTree}
	stash := ref.commits[workSide]
	for _, side := range []stashSide{indexSide, untrackedSide, workSide} {
		oldTree := ref.diffs[side].tree
		tree, err := p.removePrivate(ref.diffs[side], fallbacks[side])
		if err != nil {
			return "", err
		}
		if tree == "" {
			tree = p.writeTree(nil)
		}
		if side == indexSide {
			fallbacks[workSide] = tree
		}
		if side == workSide {
			stash = stash.replaceHeader("tree", oldTree, tree)
		} else if tree != oldTree {
			parent, err := p.writer.Write(gitrepo.NewObject("commit", []byte(ref.commits[side].replaceHeader("tree", oldTree, tree))))
			if err != nil {
				return "", err
			}
			stash = stash.replaceHeader("parent", ref.commitIDs[side], parent)
		}
	}
	return p.writer.Write(gitrepo.NewObject("commit", []byte(stash)))
}

// SetRefs points the rewritten refs at their new commits. It removes from the plan each ref that has changed since.
// The caller holds the workspace's lock.
func (w *Withdrawal) SetRefs() error {
	if len(w.inspected) == 0 {
		return nil
	}
	if err := recordUnfiltered(w.directory, w.repo, w.unfiltered); err != nil {
		return fmt.Errorf("record the unfiltered staged files: %w", err)
	}
	current, err := ListPublishedRefs(w.repo)
	if err != nil {
		return fmt.Errorf("list the published refs: %w", err)
	}
	isUnchanged := map[string]bool{}
	for _, ref := range current {
		isUnchanged[ref.Name] = w.inspected[ref.Name] == ref.Commit
	}
	hasChanged := func(ref gitrepo.Ref) bool { return !isUnchanged[ref.Name] }
	if err := w.writer.Commit(slices.DeleteFunc(w.rewritten, hasChanged)...); err != nil {
		return fmt.Errorf("set the rewritten refs: %w", err)
	}
	w.dropped = slices.DeleteFunc(w.dropped, hasChanged)
	return nil
}

// DropRefs deletes the refs with unreachable bases, and counts them. It needs no lock: a checkpoint
// that takes one of their names meanwhile loses only its ref, which is a copy.
func (w *Withdrawal) DropRefs() (droppedCount int, err error) {
	if err := w.repo.DeleteRefs(w.dropped); err != nil {
		return 0, fmt.Errorf("delete refs with unreachable bases: %w", err)
	}
	return len(w.dropped), nil
}
