package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/gc"
	"github.com/belay/belay/internal/timeline"
)

// Keep selects the points that keep their snapshots.
type Keep string

// The values of Keep.
const (
	// KeepAll keeps every point's snapshot.
	KeepAll Keep = "all"
	// KeepTurns keeps the snapshots of each turn's start and of each session's head.
	KeepTurns Keep = "turns"
	// KeepLatest keeps the snapshots of each session's head and of the start of the head's turn.
	KeepLatest Keep = "latest"
)

// Validate returns an error unless k is empty or one of the constants.
func (k Keep) Validate() error { return timeline.Keep(k).Validate() }

// Retention determines when snapshots are pruned. It never deletes points, conversations,
// the ledger, forks' directories or the snapshots of labelled points.
type Retention struct {
	// Keep defaults to KeepAll.
	Keep Keep
	// MaxAge defaults to 30 days. The first point and the head of a live session are exempt.
	MaxAge time.Duration
	// MaxSize, in bytes, defaults to 5 GiB. The oldest snapshots are pruned first. Those of the last 24 hours,
	// backup snapshots, fork bases, and the first point and the head of a live session are exempt.
	MaxSize int64
}

// Validate returns an error if Keep is unknown or a limit is negative, which would prune every snapshot that is not protected.
func (r Retention) Validate() error {
	if r.MaxAge < 0 || r.MaxSize < 0 {
		return fmt.Errorf("MaxAge and MaxSize must not be negative, got %v and %d", r.MaxAge, r.MaxSize)
	}
	return r.Keep.Validate()
}

// Retention returns the store's retention settings, with the defaults filled in.
func (s *Store) Retention() Retention {
	r := s.opts.Retention
	return Retention{cmp.Or(r.Keep, KeepAll), cmp.Or(r.MaxAge, 30*24*time.Hour), cmp.Or(r.MaxSize, 5<<30)}
}

func (s *Store) getGCOptions() gc.Options {
	r := s.Retention()
	return gc.Options{Keep: timeline.Keep(r.Keep), MaxAge: r.MaxAge, MaxSize: r.MaxSize}
}

// GCReport counts what GC, Forget or ForgetPath removed.
type GCReport struct {
	// Points counts the points whose snapshots were pruned or rewritten.
	Points  int `json:"points"`
	Refs    int `json:"refs"`
	Objects int `json:"objects"`
	// Freed is the decrease in the store's size, and Size is its new size, both in bytes.
	Freed int64 `json:"freed"`
	Size  int64 `json:"size"`
}

// GC applies the retention settings to every workspace, deletes the refs of the pruned checkpoints, and reclaims
// the disk space. It uses short transactions, and is safe to run concurrently with any other use of the store.
func (s *Store) GC(ctx context.Context) (GCReport, error) {
	report, err := gc.Run(ctx, s.engine, s.getGCOptions())
	return GCReport(report), err
}

// Forget deletes the session, its points, its conversation and its refs, and reclaims the disk space.
// The ledger's record of its external calls is kept, and so is all data that its forks share with it.
//
// A fork with changes that have not been picked is refused unless force is set. A fork's directory is deleted too
// if it is at the default path and holds no new commit and no other session. The fork's own forks are then
// picked into the workspace that it came from. Deleting the only copy of any other commit, or of
// a staged file, also needs force; see LastCopyError.
func (s *Session) Forget(ctx context.Context, force bool) (GCReport, error) {
	report, err := gc.ForgetSession(ctx, s.engine, gc.ForgetOptions{Force: force, HandOverDir: s.HandOverDir()})
	if lastCopy, ok := errors.AsType[*gc.LastCopyError](err); ok {
		err = (*LastCopyError)(lastCopy)
	}
	return GCReport(report), err
}

// LastCopyError is a refusal to delete a fork's directory that holds data which exists nowhere else. It matches ErrRefused.
type LastCopyError struct {
	Fork, Dir string
	// Items describes each commit, tag, linked worktree or staged file.
	Items []string
}

func (e *LastCopyError) Error() string { return (*gc.LastCopyError)(e).Error() }

// Unwrap returns ErrRefused.
func (e *LastCopyError) Unwrap() error { return ErrRefused }

// ForgetPath deletes a file or directory from every snapshot of the workspace, its linked worktrees and its forks,
// and from their published checkpoints. Restores then skip it. It is not deleted from the disk,
// from commits, or from conversations that quote it.
func (w *Workspace) ForgetPath(ctx context.Context, path string) (GCReport, error) {
	report, err := gc.ForgetPath(ctx, w.engine, path)
	return GCReport(report), err
}

// CheckReport is the result of Check or Repair.
type CheckReport struct {
	// Objects counts the reachable objects.
	Objects int `json:"objects"`
	// Repaired describes each repair. It is empty after Check.
	Repaired []string `json:"repaired"`
	// Problems describes each fault that remains.
	Problems []string `json:"problems"`
	// Damaged has the problems that concern stored files and directories, in structured form.
	Damaged []DamagedPath `json:"damaged"`
}

// DamagedPath is a file or directory whose stored copy is corrupt or missing.
type DamagedPath struct {
	// Dir is the workspace's directory, and Path is relative to it. A snapshot's root is ".".
	Dir  string `json:"dir"`
	Path string `json:"path"`
	// Object is the hash of the stored copy.
	Object string `json:"object"`
	// Sessions and Points name the sessions and points that refer to it.
	Sessions []string `json:"sessions"`
	Points   []string `json:"points"`
}

// Check verifies the database, every reference between its rows, and the hash of every object
// that is in use, and in each workspace's git repository the loose objects and belay's packs and refs.
// Damage is reported in Problems; the error is for a check that did not complete.
func (s *Store) Check(ctx context.Context) (CheckReport, error) {
	return convertCheckReport(gc.Check(ctx, s.engine, gc.CheckOptions{}))
}

// Repair is Check, and also rewrites each damaged or missing object of which a workspace or fork still has an intact copy.
// From a repository it removes belay's broken refs and the damaged objects, and rewrites those that git needs.
// Problems lists what it could not repair. It changes no file in any workspace.
func (s *Store) Repair(ctx context.Context) (CheckReport, error) {
	return convertCheckReport(gc.Check(ctx, s.engine, gc.CheckOptions{Repair: true}))
}

func convertCheckReport(report gc.CheckReport, err error) (CheckReport, error) {
	damaged := append([]DamagedPath{}, convertSlice(report.Damaged, func(path gc.DamagedPath) DamagedPath { return DamagedPath(path) })...)
	return CheckReport{report.Objects, report.Repaired, report.Problems, damaged}, err
}

// GitUsage is the space that published checkpoints take in a workspace's git repository.
type GitUsage struct {
	// Bytes counts belay's packs, and the objects elsewhere that only its refs reach.
	Bytes int64 `json:"bytes"`
	// Limit bounds each of those two parts, in bytes.
	Limit int64 `json:"limit"`
}

// MeasureGitUsage returns the usage of the workspace's repository, or zero if there is no repository.
func (w *Workspace) MeasureGitUsage(ctx context.Context) (GitUsage, error) {
	usage, err := gc.MeasureGitUsage(ctx, w.engine)
	return GitUsage(usage), err
}
