package gitstash

import (
	"strings"

	"github.com/belay/belay/internal/gitrepo"
)

// ListCheckpointRefs lists the published checkpoints of every session, including those of linked worktrees.
func ListCheckpointRefs(repo *gitrepo.Repo) ([]gitrepo.Ref, error) {
	return repo.Refs(strings.TrimSuffix(RefPrefix, "/"))
}

// ListPublishedRefs returns the checkpoints' refs and those under refs/belay/earlier, sorted by name.
func ListPublishedRefs(repo *gitrepo.Repo) ([]gitrepo.Ref, error) {
	return repo.Refs(RefPrefix, "refs/belay/earlier/")
}
