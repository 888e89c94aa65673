package operation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Result says what an operation did, or in a dry run would do. The root package's Result documents the fields that it shares.
type Result struct {
	Subject, Dir string
	// Steps lists the changes that were applied.
	Steps []object.Change
	// Inferred holds the paths whose author is known only from timing.
	Inferred                        map[string]bool
	Skipped, Kept, Lost, SplitLinks []workspace.PathNote
	Damaged, Staged                 bool
	Effects                         []Effect
	// Head is the name of the session's new head, and Backup that of the backup snapshot.
	Head, Backup string
	Warnings     []string
}

// Effect is an external call that an operation cannot reverse.
type Effect struct {
	Call timeline.Entry
	// PointName names the reply that requested the call.
	PointName string
	// IsAbandoned says that the operation takes the call's result out of the conversation.
	IsAbandoned bool
}

// ConflictError means that some files cannot be merged, and that nothing was changed.
type ConflictError struct {
	Conflicts []workspace.PathNote
}

func (e *ConflictError) Error() string {
	return "cannot merge " + workspace.FormatList(workspace.ListPaths(e.Conflicts))
}

func (p *planner) reportSkipped(path, reason string) {
	p.result.Skipped = append(p.result.Skipped, workspace.PathNote{Path: path, Reason: reason})
}

func (p *planner) reportKept(path, reason string) {
	p.result.Kept = append(p.result.Kept, workspace.PathNote{Path: path, Reason: reason})
}

func (p *planner) reportLost(path, reason string) {
	p.result.Lost = append(p.result.Lost, workspace.PathNote{Path: path, Reason: reason})
}

// reportDamaged reports paths as lost because their stored copies are damaged.
func (p *planner) reportDamaged(notes ...workspace.PathNote) {
	p.result.Lost = append(p.result.Lost, notes...)
	p.result.Damaged = p.result.Damaged || len(notes) > 0
}

// reportOmission reports a path that one of two snapshots omits: as lost if its copy is damaged or it no longer exists, and otherwise as skipped.
func (p *planner) reportOmission(path string, reason object.Reason) {
	current, err := p.lookUpCurrent(path)
	switch {
	case reason == object.Damaged:
		p.reportDamaged(workspace.PathNote{Path: path, Reason: reason.String()})
	case err == nil && current.Kind == object.Absent && p.op.Kind != timeline.Pick: // After a pick, the fork still has it.
		p.reportLost(path, "it is gone, and the snapshot left it out: "+reason.String())
	default:
		p.reportSkipped(path, reason.String())
	}
}

func (p *planner) addWarning(format string, args ...any) {
	p.result.Warnings = append(p.result.Warnings, fmt.Sprintf(format, args...))
}

// getUnappliedPaths returns the set of paths reported as skipped or lost.
func (p *planner) getUnappliedPaths() map[string]bool {
	paths := map[string]bool{}
	for _, note := range slices.Concat(p.result.Skipped, p.result.Lost) {
		paths[note.Path] = true
	}
	return paths
}

// addApplyReport reports the steps that were not applied, and removes them from the plan.
func (p *planner) addApplyReport(report workspace.ApplyReport) {
	p.op.Plan = report.CorrectSteps(p.op.Plan)
	p.result.Skipped = append(p.result.Skipped, report.Skipped...)
	p.reportDamaged(report.Lost...)
	p.result.Warnings = append(p.result.Warnings, report.Warnings...)
	if report.StagingErr != nil {
		p.op.Staged = object.Hash{}
		p.addWarning("the files are restored, but what is staged is not: %v", report.StagingErr)
	}
}

func (p *planner) buildResult() Result {
	result := p.result
	result.Subject, result.Dir, result.Steps, result.Staged = p.op.Subject, p.wtx.Dir(), p.op.Plan, !p.op.Staged.IsZero()
	result.Skipped, result.Lost = sortNotes(result.Skipped), sortNotes(result.Lost)
	for _, file := range workspace.ListFileChanges(p.op.Plan) {
		if count := p.otherLinkCounts[file.Path]; count > 0 {
			reason := fmt.Sprintf("it was one of %d hard links; the others no longer share its content", count+1)
			result.SplitLinks = append(result.SplitLinks, workspace.PathNote{Path: file.Path, Reason: reason})
		}
	}
	return result
}

// sortNotes returns the first note for each path, sorted by path.
func sortNotes(notes []workspace.PathNote) []workspace.PathNote {
	slices.SortStableFunc(notes, func(a, b workspace.PathNote) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(notes, func(a, b workspace.PathNote) bool { return a.Path == b.Path })
}
