package gc

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// checkRepositories adds the damage in each workspace's git repository to report, after repairing what it can if repair is set.
// It takes no workspace lock, so recording continues concurrently.
func checkRepositories(ctx context.Context, s *workspace.Store, repair bool, report *CheckReport) error {
	rows, err := s.DB.Autocommit(ctx).Workspaces()
	if err != nil {
		return err
	}
	checked := map[string]bool{}
	for _, row := range rows {
		if row.Path == "" {
			continue
		}
		location, err := gitrepo.Locate(row.Path)
		if err != nil || checked[location.CommonDir] { // Linked worktrees share their objects and refs.
			continue
		}
		checked[location.CommonDir] = true
		repoReport, err := checkRepository(ctx, s, row, repair)
		for _, repaired := range repoReport.Repaired {
			report.Repaired = append(report.Repaired, location.CommonDir+": "+repaired)
		}
		for _, problem := range repoReport.Problems {
			report.Problems = append(report.Problems, location.CommonDir+": "+problem)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			report.Problems = append(report.Problems, fmt.Sprintf("%s: %v", location.CommonDir, err))
		}
	}
	return nil
}

func checkRepository(ctx context.Context, s *workspace.Store, row timeline.Workspace, repair bool) (report gitstash.RepositoryReport, err error) {
	tempDir, err := os.MkdirTemp("", "belay-check-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(tempDir)
	repo, err := gitrepo.Open(ctx, row.Path, tempDir, true)
	if err != nil {
		if !errors.Is(err, gitrepo.ErrNoRepository) {
			s.Warn("the repository of %s was not checked: %v", row.Path, err)
		}
		return report, nil
	}
	defer repo.Close()
	if !repair {
		return gitstash.CheckRepository(repo)
	}
	objects, err := s.OpenObjects(ctx)
	if err != nil {
		return report, err
	}
	defer objects.Close()
	points, err := s.DB.Autocommit(ctx).HeldIn(row.ID)
	if err != nil {
		return report, err
	}
	var snapshots []object.Hash
	for _, point := range points {
		snapshots = append(snapshots, point.Tree, point.Staged)
	}
	return gitstash.RepairRepository(repo, objects.Pool, snapshots)
}
