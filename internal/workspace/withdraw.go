package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// withdrawalTimeLimit bounds how long a capture spends inspecting published refs. Later captures continue from there.
const withdrawalTimeLimit = 2 * time.Second

// withdrawal is one run of the checks that take private content out of the published refs.
// It holds the workspace's lock only to set the refs and to record its progress.
type withdrawal struct {
	*Workspace
	state gitstash.WithdrawalState
	// forgottenPath, if set, is withdrawn from every ref.
	forgottenPath string
	// newRef, if set, has just been published under the current rules. If it is the only ref, no check is needed.
	newRef string
	// timeLimit, if not zero, bounds the inspection of refs.
	timeLimit time.Duration
}

// scheduleWithdrawal schedules the checks that t's capture has made due for the end of t. It starts no git process.
func (t *Tx) scheduleWithdrawal() {
	if t.LastCapture == nil || t.LastCapture.NoRepo != nil {
		return
	}
	if state := gitstash.UpdateWithdrawalState(t.LastCapture); state.Pending != 0 {
		t.dueWithdrawal = &withdrawal{Workspace: t.Workspace, state: state, newRef: t.publishedRef}
	}
}

// runAfterCapture runs the withdrawal within withdrawalTimeLimit, unless another process is running one in the repository.
// The caller has released the workspace's lock. A failure is a warning, since the point is already committed.
func (w *withdrawal) runAfterCapture(ctx context.Context) {
	if err := w.shareAnchor(ctx); err != nil {
		w.Store.Warn("record the base commit in the other worktrees: %v", err)
	}
	lock := w.GetWithdrawalLock()
	if isFree, _ := lock.Try(); !isFree {
		return
	}
	defer lock.Release()
	w.timeLimit = withdrawalTimeLimit
	if _, err := w.runChecks(ctx); err != nil {
		w.Store.Warn("earlier checkpoints in the repository may still hold private content: %v", err)
	} else if w.state.Pending != 0 {
		w.Store.Warn("not all earlier checkpoints have been checked for private content yet; later captures and garbage collection continue")
	}
}

// GetWithdrawalLock returns the lock on rewriting published refs, which linked worktrees share. It is taken before the workspace's lock.
func (w *Workspace) GetWithdrawalLock() disk.Lock {
	location, _ := gitrepo.Locate(w.Dir()) // Without a repository, any lock will do.
	return w.Store.GetLock("withdrawal-" + HashPath(location.CommonDir))
}

// WithdrawEverywhere runs every check to its end in each workspace that has a repository.
func (s *Store) WithdrawEverywhere(ctx context.Context) (totalCount int, err error) {
	rows, err := s.DB.Autocommit(ctx).Workspaces()
	if err != nil {
		return 0, fmt.Errorf("list the workspaces: %w", err)
	}
	for _, row := range rows {
		if _, err := gitrepo.Locate(row.Path); err != nil || row.Path == "" || row.Roams {
			continue
		}
		droppedCount, err := s.withdrawIn(ctx, row)
		totalCount += droppedCount
		if err != nil {
			s.Warn("checkpoints in %s may still hold private content: %v", row.Path, err)
		}
	}
	return totalCount, ctx.Err()
}

func (s *Store) withdrawIn(ctx context.Context, row timeline.Workspace) (droppedCount int, err error) {
	workspace, err := s.LoadWorkspace(row)
	if err != nil {
		return 0, fmt.Errorf("read the settings: %w", err)
	}
	lock := workspace.GetWithdrawalLock()
	if err := lock.Acquire(ctx); err != nil {
		return 0, err
	}
	defer lock.Release()
	w := &withdrawal{Workspace: workspace}
	err = w.withLock(ctx, func() error {
		repo, err := w.OpenRepoReadOnly(ctx)
		if err != nil {
			return err
		}
		defer repo.Close()
		w.state = gitstash.RequestFullWithdrawal(w.Directory, repo)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return w.runChecks(ctx)
}

// runChecks runs the pending checks, records its progress, and counts the refs that it drops. The caller holds the withdrawal lock.
func (w *withdrawal) runChecks(ctx context.Context) (droppedCount int, err error) {
	repo, err := w.OpenRepoReadOnly(ctx)
	if err != nil {
		return 0, fmt.Errorf("open the repository: %w", err)
	}
	defer repo.Close()
	if err := w.state.CheckAnchors(repo); err != nil {
		return 0, fmt.Errorf("check the base commits: %w", err)
	}
	if w.state.Pending != 0 {
		droppedCount, err = w.rewriteRefs(ctx, repo)
		if err != nil {
			return 0, err
		}
	}
	return droppedCount, w.withLock(ctx, func() error {
		gitstash.SaveWithdrawalState(w.Directory, w.state)
		return nil
	})
}

// rewriteRefs plans the withdrawal, commits the rescued files, and only then changes the refs. It lists them with readOnlyRepo.
func (w *withdrawal) rewriteRefs(ctx context.Context, readOnlyRepo *gitrepo.Repo) (droppedCount int, err error) {
	refs, err := gitstash.ListPublishedRefs(readOnlyRepo)
	if err != nil {
		return 0, fmt.Errorf("list the published refs: %w", err)
	}
	if !slices.ContainsFunc(refs, func(ref gitrepo.Ref) bool { return ref.Name != w.newRef }) {
		w.state.MarkComplete()
		return 0, nil
	}
	// A capture may be using the workspace's own scratch directory.
	scratch := filepath.Join(w.Directory.CacheDir, "withdrawal-scratch")
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return 0, err
	}
	repo, err := gitrepo.Open(ctx, w.Dir(), scratch, true)
	if err != nil {
		return 0, fmt.Errorf("open the repository: %w", err)
	}
	defer repo.Close()
	plan, err := w.planAndRescue(ctx, repo, refs)
	if err != nil {
		return 0, err
	}
	if err := w.withLock(ctx, plan.SetRefs); err != nil {
		return 0, err
	}
	droppedCount, err = plan.DropRefs()
	if droppedCount > 0 {
		w.Store.Warn("dropped %d checkpoint ref(s) whose base commit is on no branch or tag any more; the store still has their files", droppedCount)
	}
	return droppedCount, err
}

func (w *withdrawal) planAndRescue(ctx context.Context, repo *gitrepo.Repo, refs []gitrepo.Ref) (*gitstash.Withdrawal, error) {
	objects := w.Store.GetObjectsLock()
	if err := objects.Share(ctx); err != nil {
		return nil, err
	}
	defer objects.Release()
	batch := w.Store.DB.NewBatch(ctx)
	defer batch.Close()
	row, err := w.LoadRow(w.Autocommit(ctx))
	if err != nil {
		return nil, fmt.Errorf("read the workspace: %w", err)
	}
	owners, err := w.loadRefOwners(ctx, row.ID)
	if err != nil {
		return nil, fmt.Errorf("list the sessions: %w", err)
	}
	plan, err := gitstash.PlanWithdrawal(w.Directory, repo, gitstash.WithdrawalRequest{
		State: &w.state, ForgottenPath: w.forgottenPath, Refs: refs, TimeLimit: w.timeLimit,
		IsExempt:  owners.isInOtherWorktree,
		FindPoint: owners.findPoint, Pool: object.NewPool(batch), Tree: row.Tree,
	})
	if err != nil || len(plan.Rescued) == 0 {
		return plan, err
	}
	var session timeline.Session
	err = w.Store.DB.Update(ctx, func(tx store.Tx) error {
		if err := batch.Flush(tx); err != nil {
			return err
		}
		session, err = w.addRescueSession(tx, row, plan.Rescued)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("store the files that only a ref holds: %w", err)
	}
	w.Store.Warn("files that only an old checkpoint ref held are now in the store, in session %s", session.Name)
	return plan, nil
}

// addRescueSession adds a session with one point for each set of rescued files. The points are labelled, so retention keeps them.
func (w *withdrawal) addRescueSession(tx store.Tx, workspace timeline.Workspace, rescued []gitstash.RescuedFiles) (timeline.Session, error) {
	session, err := w.findNumberedSession(tx, "withdrawn", func(timeline.Session) bool { return false })
	if err != nil {
		return session, err
	}
	others, err := tx.RecentSessions(workspace.ID, 1<<30)
	if err != nil {
		return session, err
	}
	// It must not become the latest session, which is the default of every command.
	now := time.Now()
	session.Workspace, session.Namespace, session.Created, session.Active = workspace.ID, w.Namespace, now, now.Add(-time.Hour)
	if len(others) > 0 {
		session.Active = others[len(others)-1].Active.Add(-time.Hour)
	}
	if err := tx.AddSession(&session); err != nil {
		return session, err
	}
	for _, files := range rescued {
		fence := timeline.ChangeSet{Session: session.ID, Pruned: true} // No rewind may cross it.
		if err := tx.AppendChangeSet(&fence); err != nil {
			return session, err
		}
		point := timeline.Point{
			Workspace: workspace.ID, Session: session.ID, Parent: session.Head, Turn: session.Turns + 1, Phase: timeline.TurnStart,
			WorkspaceState: timeline.WorkspaceState{Tree: files.Tree, Head: workspace.Head}, ChangeSet: fence.ID, Knows: timeline.TrackedOnly,
			Label: "withdrawn from " + files.Source, Changed: timeline.Summarize(files.Files), Created: now,
		}
		if err := tx.AddPoint(&point); err != nil {
			return session, err
		}
		session.Head, session.ChangeSet, session.Turns = point.ID, fence.ID, point.Turn
	}
	return session, tx.SaveSession(session)
}

// refOwners maps the names of published refs to the sessions and points of a namespace.
type refOwners struct {
	tx       store.Tx
	sessions map[string]timeline.Session
	// otherWorktrees holds the ids of the namespace's other workspaces that still exist, and so apply their own rules.
	otherWorktrees map[int64]bool
}

func (w *Workspace) loadRefOwners(ctx context.Context, workspaceID int64) (refOwners, error) {
	owners := refOwners{w.Autocommit(ctx), map[string]timeline.Session{}, map[int64]bool{}}
	sessions, err := owners.tx.Sessions(w.Namespace)
	if err != nil {
		return owners, err
	}
	for _, session := range sessions {
		owners.sessions[session.Name] = session
	}
	rows, err := owners.tx.Workspaces()
	if err != nil {
		return owners, err
	}
	for _, row := range rows {
		if row.Namespace == w.Namespace && row.ID != workspaceID && row.Path != "" {
			_, err := gitrepo.Locate(row.Path)
			owners.otherWorktrees[row.ID] = err == nil
		}
	}
	return owners, nil
}

// parseRefName returns the session and turn of a checkpoint's ref. The session is zero if the store has none of that name.
func (o refOwners) parseRefName(refName string) (timeline.Session, int) {
	pointName, isCheckpoint := strings.CutPrefix(refName, gitstash.RefPrefix)
	sessionName, turnText, _ := strings.Cut(pointName, "/")
	turn, err := strconv.Atoi(turnText)
	if !isCheckpoint || err != nil {
		return timeline.Session{}, 0
	}
	return o.sessions[sessionName], turn
}

func (o refOwners) isInOtherWorktree(refName string) bool {
	session, _ := o.parseRefName(refName)
	return o.otherWorktrees[session.Workspace]
}

func (o refOwners) findPoint(refName string) (timeline.Point, error) {
	session, turn := o.parseRefName(refName)
	if session.ID == 0 {
		return timeline.Point{}, nil
	}
	return Optional(o.tx.TurnStart(session.ID, turn))
}

// WithdrawPath takes path out of every published ref, and drops those whose base is unreachable, since such a commit may hold it.
// It counts the dropped refs. The caller holds the withdrawal lock.
func (w *Workspace) WithdrawPath(ctx context.Context, path string) (droppedCount int, err error) {
	if w.Dir() == "" {
		return 0, nil
	}
	repo, err := w.OpenRepoReadOnly(ctx)
	if errors.Is(err, gitrepo.ErrNoRepository) {
		return 0, nil
	} else if err != nil {
		return 0, fmt.Errorf("open the repository: %w", err)
	}
	defer repo.Close()
	forget := &withdrawal{Workspace: w, state: gitstash.WithdrawalState{Pending: gitstash.CheckBases}, forgottenPath: path}
	return forget.rewriteRefs(ctx, repo)
}
