package belay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/operation"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/transfer"
	"github.com/belay/belay/internal/workspace"
)

// Result reports what a restore, rewind, revert, pick or undo did, or in a dry run would do.
type Result struct {
	// Subject names its target, such as a point.
	Subject string `json:"subject"`
	// Dir is the workspace whose files it changed.
	Dir string `json:"dir"`
	// Files lists the change to each file that it wrote.
	Files []FileChange `json:"files"`
	// Skipped lists what it could not or would not touch.
	Skipped []PathNote `json:"skipped"`
	// Kept lists the files that still differ from its target, because others changed them or MergeOptions.Keep names them.
	Kept []PathNote `json:"kept"`
	// Lost lists what it should have restored and could not, because the store has no intact copy.
	Lost []PathNote `json:"lost"`
	// Damaged is true if damage to the store is the cause of some of that.
	Damaged bool `json:"damaged,omitempty"`
	// SplitLinks lists the files that it replaced and that had other hard links, which keep the previous content.
	SplitLinks []PathNote `json:"split_links"`
	// Effects lists the external calls that it cannot reverse.
	Effects []LedgerEntry `json:"effects"`
	// Staged is true if it also changed what is staged in git's index.
	Staged bool `json:"staged"`
	// Head is the session's new head, if the conversation moved.
	Head string `json:"head,omitempty"`
	// Saved is the backup point, to which Undo returns. It is empty in a dry run.
	Saved    string   `json:"saved,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// convertResult converts an operation's outcome to the public types. No list in a Result is nil.
func convertResult(result operation.Result, err error) (Result, error) {
	if conflict, isConflict := errors.AsType[*operation.ConflictError](err); isConflict {
		return Result{}, &ConflictError{convertNotes(conflict.Conflicts)}
	}
	if err != nil {
		return Result{}, err
	}
	convert := func(notes []workspace.PathNote) []PathNote { return append([]PathNote{}, convertNotes(notes)...) }
	files := convertFileChanges(result.Steps)
	for i, file := range files {
		files[i].Inferred = result.Inferred[file.Path]
	}
	return Result{
		Subject: result.Subject, Dir: result.Dir, Files: files, Skipped: convert(result.Skipped), Kept: convert(result.Kept),
		Lost: convert(result.Lost), Damaged: result.Damaged, SplitLinks: convert(result.SplitLinks), Effects: convertEffects(result.Effects),
		Staged: result.Staged, Head: result.Head, Saved: result.Backup, Warnings: result.Warnings,
	}, nil
}

func convertEffects(effects []operation.Effect) []LedgerEntry {
	entries := make([]LedgerEntry, len(effects))
	for i, effect := range effects {
		entries[i] = newLedgerEntry(effect.Call, effect.PointName)
		entries[i].Abandoned = effect.IsAbandoned
	}
	return entries
}

// MergeOptions determine how conflicts are handled.
type MergeOptions struct {
	// Keep names files and directories to leave as they are, relative to the workspace's root.
	Keep []string
	// Force resolves conflicts by overwriting the current files, which are still backed up first.
	Force bool
	// DryRun computes the result and changes nothing.
	DryRun bool
}

// RestoreOptions adjust a restore.
type RestoreOptions struct {
	// Paths limits it to these files and directories, relative to the workspace's root.
	Paths []string
	// DryRun computes the result and changes nothing.
	DryRun bool
	// Confirm, if set, is asked before continuing when HEAD no longer descends from the point's.
	// No lock is held meanwhile. If HEAD has moved by the time of the answer, it is asked again.
	Confirm func(warning string) bool
}

// Restore makes the files exactly what they were at a point, whoever has changed them since.
// If the point recorded what was staged and HEAD has not moved, the index is restored too.
//
// It first saves a backup point, to which Undo returns. Whatever either snapshot omits is
// not touched, and neither is an ignored database that is not named, nor any that is open; Result.Skipped lists them.
func (w *Workspace) Restore(ctx context.Context, point Point, opts RestoreOptions) (Result, error) {
	point, err := w.resolvePoint(ctx, point)
	if err != nil {
		return Result{}, err
	}
	return convertResult(operation.Restore(ctx, w.engine, point.row.ID, point.ID, operation.RestoreOptions(opts)))
}

// Scope selects what a rewind reverses.
type Scope int

// The scopes of a rewind.
const (
	CodeAndChat Scope = iota
	// CodeOnly keeps the conversation, and its model is notified of the files that changed.
	CodeOnly
	// ChatOnly keeps the files, and the model is notified of those that hold later changes.
	ChatOnly
)

// Validate returns an error unless s is one of the scopes.
func (s Scope) Validate() error {
	if s < CodeAndChat || s > ChatOnly {
		return fmt.Errorf("scope must be CodeAndChat, CodeOnly or ChatOnly, got %d", s)
	}
	return nil
}

// RewindOptions adjust a rewind.
type RewindOptions struct {
	// To is any point of the session, also on an abandoned line. Nil means the start of the last turn.
	To    *Point
	Scope Scope
	// Prompt, if set, goes to the front of the queue in the same transaction as the head moves.
	Prompt string
	// Force also lets the rewind continue when HEAD no longer descends from the point's.
	MergeOptions
}

// Rewind reverses the session's own changes and its conversation, and leaves all
// other changes, by a three-way merge where both touched a file. On a conflict it changes nothing and
// returns a *ConflictError. It deletes no history, never shortens the ledger, and pauses the queue.
func (s *Session) Rewind(ctx context.Context, opts RewindOptions) (Result, error) {
	engineOpts, err := s.convertRewindOptions(ctx, opts)
	if err != nil {
		return Result{}, err
	}
	return convertResult(operation.Rewind(ctx, s.engine, engineOpts))
}

// RewindTarget returns the point that Rewind would go to, as far as that can be determined without reading the files.
func (s *Session) RewindTarget(ctx context.Context, opts RewindOptions) (Point, error) {
	engineOpts, err := s.convertRewindOptions(ctx, opts)
	if err != nil {
		return Point{}, err
	}
	tx := s.engine.Autocommit(ctx)
	row, head, err := s.engine.LoadPosition(tx)
	if err != nil {
		return Point{}, err
	}
	return s.wrapPoint(operation.FindRewindTarget(tx, row, head, engineOpts))
}

// convertRewindOptions validates opts and resolves opts.To.
func (s *Session) convertRewindOptions(ctx context.Context, opts RewindOptions) (operation.RewindOptions, error) {
	engineOpts := operation.RewindOptions{
		Scope: operation.Scope(opts.Scope), Prompt: opts.Prompt, MergeOptions: operation.MergeOptions(opts.MergeOptions),
		FormatEffects: func(effects []operation.Effect) string { return formatAbandonedEffectsNotice(convertEffects(effects)) },
	}
	if err := opts.Scope.Validate(); err != nil || opts.To == nil {
		return engineOpts, workspace.WrapInvalid(err)
	}
	target, err := s.workspace.resolvePoint(ctx, *opts.To)
	if err != nil {
		return engineOpts, err
	}
	if target.row.Session != s.engine.ID {
		return engineOpts, workspace.CauseForeignPoint.For(target.ID).Errorf(ErrInvalid, "%s is not a point of session %s", target.ID, s.Name())
	}
	engineOpts.TargetID = target.row.ID
	return engineOpts, nil
}

// Revert reverses the session's changes of one turn and keeps its later ones, and the conversation.
// Its guards and conflicts are those of Rewind.
func (s *Session) Revert(ctx context.Context, turn int, opts MergeOptions) (Result, error) {
	return convertResult(operation.Revert(ctx, s.engine, turn, operation.MergeOptions(opts)))
}

// Pick merges a fork's changes, as its directory has them now, into the workspace that it came from.
// The base is the last pick, or else the fork point. Result.Kept names that workspace's own later changes, which stay.
// On a conflict it changes nothing and returns a *ConflictError.
func (s *Session) Pick(ctx context.Context, opts MergeOptions) (Result, error) {
	return convertResult(operation.Pick(ctx, s.engine, operation.PickOptions{MarkUnsent: transfer.MarkPrivatePaths, MergeOptions: operation.MergeOptions(opts)}))
}

// SavedPresent is the state of a workspace just before a restore, rewind, revert, pick or undo.
type SavedPresent struct {
	// Number is what Undo takes, and Point the name of the point that holds the backup.
	Number int    `json:"number"`
	Point  string `json:"point"`
	// Before describes the operation.
	Before string `json:"before"`
	// State is applied, undone or interrupted.
	State string    `json:"state"`
	Files int       `json:"files"`
	Time  time.Time `json:"time"`
}

// SavedPresents lists the workspace's backup points, newest first.
func (w *Workspace) SavedPresents(ctx context.Context) ([]SavedPresent, error) {
	ops, err := w.engine.Autocommit(ctx).Operations(w.engine.ID())
	presents := make([]SavedPresent, len(ops))
	for i, op := range ops {
		point := timeline.Point{Phase: timeline.Saved, Turn: op.Number}
		presents[i] = SavedPresent{op.Number, point.Name(""), workspace.DescribeOperation(op), string(op.State), len(convertFileChanges(op.Plan)), op.Created}
	}
	return presents, err
}

// Undo reverses one operation, conversation included, and merges around edits made since. number is a
// SavedPresent's, or zero for the latest that has not been undone. An undo can be undone by its own number.
func (w *Workspace) Undo(ctx context.Context, number int, opts MergeOptions) (Result, error) {
	return convertResult(operation.Undo(ctx, w.engine, number, operation.MergeOptions(opts)))
}

// Direction selects how to resolve an interrupted operation.
type Direction bool

// The ways to resolve an interrupted operation.
const (
	Finish   Direction = false
	RollBack Direction = true
)

// Recover resolves an operation that was killed and could not be finished automatically, because
// its files or HEAD had changed since. Either way, the files that have changed since are kept.
// It saves no backup point of its own, since it replaces only states that the operation's journal holds.
func (w *Workspace) Recover(ctx context.Context, direction Direction, dryRun bool) (Result, error) {
	return convertResult(operation.Recover(ctx, w.engine, operation.RecoverOptions{RollBack: direction == RollBack, DryRun: dryRun}))
}
