package operation

import (
	"errors"
	"fmt"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// unverifiedHeadError means that git could not tell whether HEAD descends from commit.
type unverifiedHeadError struct {
	commit, subject string
	cause           error
}

func (e *unverifiedHeadError) Error() string {
	return fmt.Sprintf("git cannot verify that HEAD descends from %.10s, where it stood at %s (%v)", e.commit, e.subject, e.cause)
}

// verifyHead reports whether HEAD descends from point's commit, and warns that later commits stay.
// It returns an *unverifiedHeadError if git cannot answer.
func (p *planner) verifyHead(point timeline.Point) (bool, error) {
	capture, oldCommit, newCommit := p.wtx.LastCapture, point.Head.Commit, p.wtx.State.Head.Commit
	if oldCommit == newCommit || capture.Repo == nil && capture.GitError() == nil || point.Head == (timeline.Head{}) {
		return true, nil
	}
	if capture.Repo == nil {
		return false, &unverifiedHeadError{oldCommit, p.op.Subject, capture.GitError()}
	}
	descends, err := capture.Repo.Descends(gitrepo.ParseOID(newCommit), gitrepo.ParseOID(oldCommit))
	if _, isGitError := errors.AsType[*gitrepo.Error](err); isGitError {
		return false, &unverifiedHeadError{oldCommit, p.op.Subject, err}
	}
	if err != nil {
		return false, fmt.Errorf("compare HEAD with commit %.10s: %w", oldCommit, err)
	}
	if descends {
		p.addWarning("the commits made since %s stay: HEAD is still at %.10s, and only the files go back", p.op.Subject, newCommit)
	} else {
		p.addWarning("HEAD does not descend from %.10s, where it stood at %s; HEAD and all commits stay as they are", oldCommit, p.op.Subject)
	}
	return descends, nil
}

// compareHead is verifyHead, except that it only warns if git cannot answer.
func (p *planner) compareHead(point timeline.Point) (bool, error) {
	descends, err := p.verifyHead(point)
	if _, isUnverified := errors.AsType[*unverifiedHeadError](err); isUnverified {
		p.addWarning("%v", err)
		return false, nil
	}
	return descends, err
}

// checkHeadDescends refuses to merge point's changes into the files of another line of commits, unless force is set.
func (p *planner) checkHeadDescends(point timeline.Point, force bool) error {
	if force {
		_, err := p.compareHead(point)
		return err
	}
	descends, err := p.verifyHead(point)
	if _, isUnverified := errors.AsType[*unverifiedHeadError](err); isUnverified {
		return workspace.CauseHeadUnverified.For(p.op.Subject).Errorf(workspace.ErrRefused, "%v, so the session's changes may not fit these files", err)
	}
	if err == nil && !descends {
		return workspace.CauseHeadMoved.For(p.op.Subject).Errorf(workspace.ErrRefused,
			"HEAD no longer descends from %.10s, where it stood at %s, so the session's changes may not fit these files", point.Head.Commit, p.op.Subject)
	}
	return err
}
