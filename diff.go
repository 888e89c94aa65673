package belay

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// FileStatus is the kind of a change to a file.
type FileStatus string

// The kinds of change. A rename is a deletion and an addition.
const (
	Added    FileStatus = "added"
	Modified FileStatus = "modified"
	Deleted  FileStatus = "deleted"
)

// FileChange is a file or link that differs between two states of a workspace.
type FileChange struct {
	// Path is relative to the workspace's root, with forward slashes.
	Path   string     `json:"path"`
	Status FileStatus `json:"status"`
	// Inferred is true if a rewind attributes the change to the session only because of when it was made.
	Inferred bool `json:"inferred,omitempty"`

	change object.Change
}

// convertFileChanges returns the changes that affect content. The result is never nil.
func convertFileChanges(changes []object.Change) []FileChange {
	files := []FileChange{}
	for _, file := range workspace.ListFileChanges(changes) {
		files = append(files, FileChange{Path: file.Path, Status: FileStatus(file.Status), change: file.Change})
	}
	return files
}

// DiffOptions select what to compare.
type DiffOptions struct {
	From Point
	// To is nil for the workspace's current files.
	To *Point
	// Paths limits the diff to these files and directories, relative to the workspace's root.
	Paths []string
	// Mine limits it to the changes that From's session made itself.
	Mine bool
	// Reveal shows the contents of ignored files, of files named like secrets, and of patches with credentials.
	Reveal bool
}

// Diff is the difference between two states of a workspace. It must be closed.
type Diff struct {
	Files []FileChange
	// Skipped lists what differs but was omitted on one side, so that it cannot be compared.
	Skipped []PathNote

	objects workspace.ObjectReader
	// currentDir is the workspace's directory if the new side is the current files.
	currentDir string
	isSHA256   bool
	reveal     bool
	// credentialCache maps a path to the result of showsCredential.
	credentialCache sync.Map
	store           *Store
}

// Diff compares a point with another, which may be in another session or fork, or with the current files.
// It stores nothing and waits for no other process, unless Mine is set.
func (w *Workspace) Diff(ctx context.Context, opts DiffOptions) (*Diff, error) {
	paths, err := w.engine.ParseSelection(opts.Paths)
	if err != nil {
		return nil, err
	}
	opts.From, err = w.resolvePoint(ctx, opts.From)
	if err != nil {
		return nil, err
	}
	opts.To, err = w.resolveOptionalPoint(ctx, opts.To)
	if err != nil {
		return nil, err
	}
	if opts.Mine && opts.To == nil {
		if err := w.engine.CaptureChanges(ctx); err != nil {
			return nil, err
		}
	}
	d := &Diff{Skipped: []PathNote{}, reveal: opts.Reveal, store: w.store}
	d.objects, err = w.store.engine.OpenObjects(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := d.listChanges(ctx, w, opts)
	if err != nil {
		d.Close()
		return nil, err
	}
	changes = slices.DeleteFunc(changes, func(change object.Change) bool {
		return !paths.Allows(change.Path) && (change.Omission() == 0 || !paths.ReachesInto(change.Path))
	})
	for _, change := range changes {
		if change.Omission() != 0 {
			d.Skipped = append(d.Skipped, PathNote{change.Path, change.Omission().String()})
		}
	}
	d.Files = convertFileChanges(changes)
	return d, nil
}

func (d *Diff) listChanges(ctx context.Context, w *Workspace, opts DiffOptions) ([]object.Change, error) {
	from, err := workspace.LoadSnapshot(w.engine.Autocommit(ctx), opts.From.row.ID, opts.From.ID)
	if err != nil {
		return nil, err
	}
	d.isSHA256 = len(from.Head.Commit) == 64
	var to timeline.Point
	if opts.To != nil {
		to, err = workspace.LoadSnapshot(w.engine.Autocommit(ctx), opts.To.row.ID, opts.To.ID)
		if err != nil {
			return nil, err
		}
	} else if !opts.Mine {
		d.currentDir = w.Dir()
	}
	changes, err := w.engine.ComparePoints(ctx, d.objects.Pool, from, to, opts.Mine)
	if object.IsDamage(err) {
		return nil, fmt.Errorf("compare with %s: %w", opts.From.ID, err)
	}
	return changes, err
}

// Close releases the diff.
func (d *Diff) Close() { d.objects.Close() }

// Hidden reports whether the diff names a file without its contents, because it is
// ignored or named like a secret, or because its patch would show a credential.
func (d *Diff) Hidden(file FileChange) bool {
	return !d.reveal && (file.change.Old.IsIgnored() || file.change.New.IsIgnored() || gitstash.IsSecret(file.Path) || d.showsCredential(file))
}

func (d *Diff) showsCredential(file FileChange) bool {
	if cached, ok := d.credentialCache.Load(file.Path); ok {
		return cached.(bool)
	}
	before, after, err := d.loadSides(file)
	// Content that cannot be read is not shown either; WritePatch reports why.
	hasCredential := err == nil && snapshot.PatchShowsCredential(file.Path, before, after)
	d.credentialCache.Store(file.Path, hasCredential)
	return hasCredential
}

// WritePatch writes the diff in git's format. Hidden files are named in comments at the top, and damaged ones in a comment in their position.
// With binary set, binary files are written out too, so that git apply takes the whole patch.
func (d *Diff) WritePatch(out io.Writer, binary bool) error {
	for _, file := range d.Files {
		if d.Hidden(file) {
			if _, err := fmt.Fprintf(out, "# %s %s (ignored or secret, so its contents are not shown)\n", file.Status, diff.QuotePath(file.Path)); err != nil {
				return err
			}
		}
	}
	for _, file := range d.Files {
		if d.Hidden(file) {
			continue
		}
		before, after, err := d.loadSides(file)
		if object.IsDamage(err) {
			d.warnDamaged(file, err)
			_, err = fmt.Fprintf(out, "# %s %s (%s, so its contents are not shown)\n", file.Status, diff.QuotePath(file.Path), object.Damaged)
		} else if err == nil {
			err = diff.WritePatch(out, file.Path, before, after, diff.PatchOptions{Binary: binary, SHA256: d.isSHA256})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Lines counts the lines that one of the diff's files gains and loses. A binary file has none, and a damaged one counts as binary.
func (d *Diff) Lines(file FileChange) (added, removed int, binary bool, err error) {
	before, after, err := d.loadSides(file)
	if object.IsDamage(err) {
		d.warnDamaged(file, err)
		return 0, 0, true, nil
	}
	added, removed, binary = diff.Count(before.Data, after.Data)
	return added, removed, binary, err
}

func (d *Diff) warnDamaged(file FileChange, cause error) {
	d.store.engine.Warn("%s cannot be compared: %v", diff.QuotePath(file.Path), cause)
}

func (d *Diff) loadSides(file FileChange) (before, after diff.File, err error) {
	before, err = d.loadFile(file.change.Old)
	if err != nil {
		return before, after, err
	}
	after, err = d.loadFile(file.change.New)
	if object.IsDamage(err) && d.currentDir != "" {
		after.Data, err = readCurrentFile(d.currentDir, file.Path, after.Mode)
	}
	return before, after, err
}

func (d *Diff) loadFile(entry object.Entry) (file diff.File, err error) {
	if !entry.HasContent() {
		return file, nil
	}
	file = diff.File{Exists: true, Mode: fs.FileMode(entry.Perm).Perm()}
	if entry.Kind == object.Link {
		file.Mode = fs.ModeSymlink
	}
	file.Data, err = d.objects.Bytes(entry.Hash)
	return file, err
}

func readCurrentFile(dir, path string, mode fs.FileMode) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if mode == fs.ModeSymlink {
		target, err := root.Readlink(path)
		return []byte(target), err
	}
	return root.ReadFile(path)
}
