//go:build unix

package belay_test

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay"
)

// modelOperation is a restore, rewind, revert, pick or undo, as its undo needs it.
type modelOperation struct {
	plan     []modelEdit
	saved    modelTree
	undone   bool
	reverses *modelOperation

	session  *modelSession
	from, to modelPosition
	// owned says that the plan joins the session's own changes.
	owned bool

	fork             *modelDirectory
	oldBase, newBase modelTree
}

// choosePoint returns one of a session's points, on any line, or nil if it has none.
func (m *model) choosePoint(s *modelSession) *modelPoint {
	if len(s.points) == 0 {
		return nil
	}
	return chooseOne(m, s.points)
}

func (m *model) findPoint(f *modelDirectory, name string) belay.Point {
	point, err := f.Point(m.ctx, name)
	m.requireNoError(err)
	return point
}

func (m *model) requireRefusal(f *modelDirectory, err error) {
	m.logAction("refusal for a dropped snapshot")
	f.capture(nil, nil)
	if !errors.Is(err, belay.ErrRefused) {
		m.fail("got %v, expected a refusal", err)
	}
}

// checkResult checks an operation's result against the tree that it should leave, and then does the same to the model.
func (m *model) checkResult(f *modelDirectory, op *modelOperation, after modelTree, dryRun bool, result belay.Result) {
	op.plan, op.saved = f.files.listEditsTo(after), f.files
	var expected, got []string
	for _, edit := range op.plan {
		if edit.from.hasContent() || edit.to.hasContent() {
			expected = append(expected, edit.path)
		}
	}
	for _, file := range result.Files {
		got = append(got, file.Path)
	}
	if !slices.Equal(got, expected) || len(result.Skipped) > 0 {
		m.fail("it reports %q and skips %v, expected %q", got, result.Skipped, expected)
	}
	if dryRun {
		return
	}
	f.files, f.captured, f.operations = after, after, append(f.operations, op)
	for undone, earlier := true, op.reverses; earlier != nil; undone, earlier = !undone, earlier.reverses {
		earlier.undone = undone
	}
	if op.fork != nil {
		op.fork.base = op.newBase
	}
	if s := op.session; s != nil {
		if s.modelPosition, s.active = op.to, m.advanceClock(); op.owned {
			s.changeSet = &modelChangeSet{s.changeSet, op.plan, true}
		}
		m.compareConversation(s)
	}
}

func (m *model) chooseMergeOptions() (opts belay.MergeOptions) {
	if opts.Force, opts.DryRun = m.oneIn(3), m.oneIn(10); m.oneIn(8) {
		opts.Keep = []string{chooseOne(m, modelPaths)}
	}
	return opts
}

func getKeptPath(opts belay.MergeOptions) string { return append(opts.Keep, "")[0] }

// checkMerge runs an operation that should carry the edits over onto the files, or refuse for exactly the model's conflicts.
func (m *model) checkMerge(f *modelDirectory, op *modelOperation, edits []modelEdit, opts belay.MergeOptions, run func(belay.MergeOptions) (belay.Result, error)) {
	if f.files[getKeptPath(opts)].kind == modelAbsent && !slices.ContainsFunc(edits, func(e modelEdit) bool { return isBelow(getKeptPath(opts), e.path) }) {
		opts.Keep = nil
	}
	merged := f.files.merge(edits, getKeptPath(opts))
	if merged.usesIntermediateState && m.pruned { // Retention may have dropped that state, and then a conflict is right too.
		_, _ = run(belay.MergeOptions{DryRun: true})
		return
	}
	opts.Force = opts.Force && !merged.blocked
	m.actionLog = append(m.actionLog, fmt.Sprintf("  with %+v\n", opts))
	result, err := run(opts)
	if opts.Force || len(merged.conflicts) == 0 && !merged.blocked {
		m.requireNoError(err)
		m.checkResult(f, op, merged.tree, opts.DryRun, result)
		return
	}
	m.logAction("conflict", merged.conflicts)
	conflict, ok := errors.AsType[*belay.ConflictError](err)
	if !ok || len(merged.conflicts) > 0 && !slices.EqualFunc(conflict.Conflicts, merged.conflicts, func(got belay.PathNote, expected string) bool { return got.Path == expected }) {
		m.fail("got %v, expected a conflict in %q", err, merged.conflicts)
	}
}

func (m *model) restore(f *modelDirectory) {
	target := m.choosePoint(chooseOne(m, f.sessions))
	if n := len(f.operations); n > 0 && m.oneIn(4) {
		n = m.rand.IntN(n)
		target = &modelPoint{name: fmt.Sprint("saved/", n+1), files: f.operations[n].saved}
	}
	if target == nil {
		return
	}
	m.logAction("restore", target.name)
	point := m.findPoint(f, target.name)
	result, err := f.Restore(m.ctx, point, belay.RestoreOptions{})
	if !point.HasFiles {
		m.requireRefusal(f, err)
		return
	}
	m.requireNoError(err)
	f.capture(nil, nil)
	m.checkResult(f, &modelOperation{}, target.files, false, result)
}

// listSince lists the change sets that lead to w and not to other, newest first.
func (w *modelChangeSet) listSince(other *modelChangeSet) (changeSets []*modelChangeSet) {
	shared := map[*modelChangeSet]bool{nil: true}
	for ; other != nil; other = other.previous {
		shared[other] = true
	}
	for ; !shared[w]; w = w.previous {
		changeSets = append(changeSets, w)
	}
	return changeSets
}

func reverseChangeSets(changeSets []*modelChangeSet) (edits []modelEdit) {
	for _, changeSet := range changeSets {
		edits = append(edits, reverseEdits(changeSet.edits)...)
	}
	return edits
}

func (m *model) rewind(f *modelDirectory) {
	s, scope := chooseOne(m, f.sessions), chooseOne(m, []belay.Scope{belay.CodeAndChat, belay.CodeAndChat, belay.CodeOnly, belay.ChatOnly})
	target := m.choosePoint(s)
	if target == nil {
		return
	}
	m.logAction("rewind", target.name, scope)
	point := m.findPoint(f, target.name)
	run := func(opts belay.MergeOptions) (belay.Result, error) {
		return s.Rewind(m.ctx, belay.RewindOptions{To: &point, Scope: scope, MergeOptions: opts})
	}
	f.capture(nil, nil)
	op := &modelOperation{session: s, from: s.modelPosition, to: modelPosition{target, target.changeSet}}
	switch {
	case scope == belay.ChatOnly:
		op.to.changeSet = s.changeSet
	case !point.HasFiles:
		_, err := run(belay.MergeOptions{Force: true})
		m.requireRefusal(f, err)
		return
	case scope == belay.CodeOnly:
		op.to.head = s.head
	}
	edits := slices.Concat(reverseChangeSets(s.changeSet.listSince(op.to.changeSet)), reverseEdits(reverseChangeSets(op.to.changeSet.listSince(s.changeSet))))
	m.checkMerge(f, op, edits, m.chooseMergeOptions(), run)
}

// findTurnBounds returns the first point of the turn that a point is in, and the one at which its changes end, if it has one.
func (s *modelSession) findTurnBounds(point *modelPoint) (start, end *modelPoint) {
	last := s.head
	for ; last.turn > point.turn; last = last.parent {
		end = last
	}
	for start = last; start.parent != nil && start.parent.turn == point.turn; {
		start = start.parent
	}
	after := s.changeSet
	if end != nil {
		after = end.changeSet
	}
	if s.agent && !last.awaitsTool() && last.changeSet != after {
		end = last
	}
	return start, end
}

func (m *model) revert(f *modelDirectory) {
	s := chooseOne(m, f.sessions)
	point := s.head
	if point == nil {
		return
	}
	for point.parent != nil && !m.oneIn(3) {
		point = point.parent
	}
	m.logAction("revert", s.Name(), point.turn)
	run := func(opts belay.MergeOptions) (belay.Result, error) { return s.Revert(m.ctx, point.turn, opts) }
	f.capture(nil, nil)
	start, end := s.findTurnBounds(point)
	if !m.findPoint(f, start.name).HasFiles || end != nil && !m.findPoint(f, end.name).HasFiles {
		_, err := run(belay.MergeOptions{Force: true})
		m.requireRefusal(f, err)
		return
	}
	last := s.changeSet
	if end != nil {
		last = end.changeSet
	}
	gone := last.listSince(s.changeSet)
	changeSets := slices.DeleteFunc(last.listSince(start.changeSet), func(w *modelChangeSet) bool { return w.carried || slices.Contains(gone, w) })
	m.checkMerge(f, &modelOperation{session: s, from: s.modelPosition, to: s.modelPosition, owned: true}, reverseChangeSets(changeSets), m.chooseMergeOptions(), run)
}

func (m *model) undo(f *modelDirectory) {
	var old *modelOperation
	number, byNumber := 0, m.oneIn(3)
	for i, op := range f.operations {
		if byNumber && !op.undone && (old == nil || m.oneIn(2)) {
			old, number = op, i+1
		} else if !byNumber && !op.undone && op.reverses == nil {
			old = op
		}
	}
	run := func(opts belay.MergeOptions) (belay.Result, error) { return f.Undo(m.ctx, number, opts) }
	if old == nil {
		if _, err := run(belay.MergeOptions{}); !errors.Is(err, belay.ErrNotFound) {
			m.fail("an undo of nothing gave %v", err)
		}
		return
	}
	m.logAction("undo", f.Dir(), number)
	f.capture(nil, nil)
	op := &modelOperation{reverses: old, session: old.session, fork: old.fork}
	if s := old.session; s != nil {
		op.from, op.to, op.owned = s.modelPosition, s.modelPosition, old.owned || s.changeSet != old.to.changeSet
		if old.from.head != old.to.head {
			op.to.head = old.from.head
		}
		if !op.owned {
			op.to.changeSet = old.from.changeSet
		}
	}
	if old.fork != nil {
		unpicked := old.fork.base.merge(old.newBase.listEditsTo(old.oldBase), "")
		if op.oldBase, op.newBase = old.fork.base, unpicked.tree; unpicked.blocked {
			_, _ = run(belay.MergeOptions{DryRun: true})
			return
		}
	}
	m.checkMerge(f, op, reverseEdits(old.plan), m.chooseMergeOptions(), run)
}

func (m *model) fork(f *modelDirectory) {
	origin := chooseOne(m, f.sessions)
	from := m.choosePoint(origin)
	if from == nil || len(m.directories) > 2 {
		return
	}
	opts, point := belay.ForkOptions{Name: fmt.Sprint("fork", m.advanceClock()), ChatOnly: m.oneIn(5)}, m.findPoint(f, from.name)
	m.logAction("fork", from.name, opts)
	fork, err := f.Fork(m.ctx, point, opts)
	if !point.HasFiles && !opts.ChatOnly {
		if !errors.Is(err, belay.ErrRefused) {
			m.fail("a fork of a dropped snapshot gave %v", err)
		}
		return
	}
	m.requireNoError(err)
	if !opts.ChatOnly {
		f = &modelDirectory{Workspace: fork.Workspace(), files: from.files, captured: from.files, origin: f, base: from.files}
		m.directories = append(m.directories, f)
	}
	s := &modelSession{Session: fork.Session, directory: f, agent: origin.agent}
	f.sessions = append(f.sessions, s)
	m.addPoint(s, from.messages...)
	m.compareConversation(s)
}

func (m *model) pick(*modelDirectory) {
	fork := m.directories[len(m.directories)-1]
	if len(m.directories) > 1 {
		fork = chooseOne(m, m.directories[1:])
	} else {
		m.fork(fork)
		return
	}
	m.changePath(fork, chooseOne(m, modelPaths))
	m.logAction("pick", fork.sessions[0].Name())
	fork.capture(nil, nil)
	fork.origin.capture(nil, nil)
	opts, edits, picked := m.chooseMergeOptions(), fork.base.listEditsTo(fork.files), map[string]modelNode{}
	for _, edit := range edits {
		if opts.Keep == nil || !isBelow(getKeptPath(opts), edit.path) {
			picked[edit.path] = edit.to
		}
	}
	base, blocked := fork.base.replaceNodes(picked)
	if blocked {
		opts.Keep, base = nil, fork.files
	}
	op := &modelOperation{fork: fork, oldBase: fork.base, newBase: base}
	m.checkMerge(fork.origin, op, edits, opts, func(opts belay.MergeOptions) (belay.Result, error) { return fork.sessions[0].Pick(m.ctx, opts) })
}
