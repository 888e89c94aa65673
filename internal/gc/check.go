package gc

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/workspace"
)

// CheckOptions configures Check.
type CheckOptions struct {
	// Repair rewrites the damaged objects that have an intact copy, and repairs the git repositories.
	Repair bool
}

// CheckReport is the result of Check. Its slices are never nil. belay.CheckReport documents the fields.
type CheckReport struct {
	Objects            int
	Repaired, Problems []string
	Damaged            []DamagedPath
}

// DamagedPath is a path whose stored copy is corrupt or missing. belay.DamagedPath documents the fields.
type DamagedPath struct {
	Dir, Path, Object string
	Sessions, Points  []string
}

// Check verifies the database, the reachable objects and each workspace's git repository.
// Damage is reported in the result; an error means that the check did not complete.
func Check(ctx context.Context, s *workspace.Store, opts CheckOptions) (CheckReport, error) {
	report := CheckReport{Repaired: []string{}, Problems: []string{}, Damaged: []DamagedPath{}}
	rowProblems, err := s.DB.Autocommit(ctx).Problems()
	if err != nil {
		return report, fmt.Errorf("check the database: %w", err)
	}
	report.Problems = append(report.Problems, rowProblems...)
	if err := checkObjects(ctx, s, opts.Repair, &report); err != nil {
		return report, fmt.Errorf("check the stored objects: %w", err)
	}
	if err := checkRepositories(ctx, s, opts.Repair, &report); err != nil {
		return report, fmt.Errorf("check the git repositories: %w", err)
	}
	slices.Sort(report.Repaired)
	slices.Sort(report.Problems)
	report.Problems = slices.Compact(report.Problems)
	return report, nil
}
