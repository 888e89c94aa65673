package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/render"
)

// The bounds of one answer with patches.
const (
	maxPatches   = 50
	maxPatchSize = 1 << 20
)

type diffQuery struct {
	From   string   `json:"from,omitempty" jsonschema:"a point; default: the latest turn's start"`
	To     string   `json:"to,omitempty" jsonschema:"a point; default: the files now"`
	Turn   int      `json:"turn,omitempty" jsonschema:"what this turn changed"`
	Task   bool     `json:"task,omitempty" jsonschema:"from the session's start"`
	Mine   bool     `json:"mine,omitempty" jsonschema:"only the session's own changes"`
	Reveal bool     `json:"reveal,omitempty" jsonschema:"show the contents of ignored and secret files"`
	Paths  []string `json:"path,omitempty"`
}

// openDiff returns the diff that q selects, which the caller must close, and the options with its resolved points.
func (q diffQuery) openDiff(ctx context.Context, session *belay.Session) (d *belay.Diff, opts belay.DiffOptions, err error) {
	opts = belay.DiffOptions{Paths: q.Paths, Mine: q.Mine, Reveal: q.Reveal}
	opts.From, opts.To, err = app.NewResolver(session).ResolveRange(ctx, app.DiffRange{From: q.From, To: q.To, Task: q.Task, Turn: q.Turn})
	if err != nil {
		return nil, opts, err
	}
	d, err = session.Workspace().Diff(ctx, opts)
	return d, opts, err
}

type diffView struct {
	From    string           `json:"from"`
	To      string           `json:"to,omitempty" jsonschema:"absent for the files now"`
	Files   []fileView       `json:"files"`
	Skipped []belay.PathNote `json:"skipped"`
}

type fileView struct {
	Path   string           `json:"path"`
	Quoted string           `json:"quoted" jsonschema:"the path as git writes it, with escapes for bytes that are not printable UTF-8"`
	Status belay.FileStatus `json:"status"`
}

func newFileView(file belay.FileChange) fileView {
	return fileView{file.Path, diff.QuotePath(file.Path), file.Status}
}

func listChanges(r *http.Request, session *belay.Session, in diffQuery) (diffView, error) {
	d, opts, err := in.openDiff(r.Context(), session)
	if err != nil {
		return diffView{}, err
	}
	defer d.Close()
	view := diffView{From: opts.From.ID, Files: make([]fileView, len(d.Files)), Skipped: d.Skipped}
	if opts.To != nil {
		view.To = opts.To.ID
	}
	for i, file := range d.Files {
		view.Files[i] = newFileView(file)
	}
	return view, nil
}

type patchQuery struct {
	diffQuery
	Offset int `json:"offset,omitempty" jsonschema:"how many files to pass over"`
	Limit  int `json:"limit,omitempty" jsonschema:"at most 50, which is the default"`
}

type patchList struct {
	Patches []patchView `json:"patches"`
}

type patchView struct {
	fileView
	Patch     string `json:"patch" jsonschema:"in git's format, for reading: bytes that are not UTF-8 are replaced"`
	Hidden    bool   `json:"hidden,omitempty" jsonschema:"the file is ignored or secret, so its contents are left out"`
	Truncated bool   `json:"truncated,omitempty" jsonschema:"the patch was cut at 1 MiB"`
}

func listPatches(r *http.Request, session *belay.Session, in patchQuery) (patchList, error) {
	d, _, err := in.openDiff(r.Context(), session)
	if err != nil {
		return patchList{}, err
	}
	defer d.Close()
	files, views := d.Files[min(in.Offset, len(d.Files)):], []patchView{}
	for i, file := range files[:min(len(files), cmp.Or(in.Limit, maxPatches), maxPatches)] {
		patch := render.LimitedBuffer{MaxBytes: maxPatchSize}
		d.Files = files[i : i+1]
		err := d.WritePatch(&patch, false)
		isTruncated := errors.Is(err, render.ErrTooLong)
		if err != nil && !isTruncated {
			return patchList{}, err
		}
		views = append(views, patchView{newFileView(file), string(patch.Data), d.Hidden(file), isTruncated})
	}
	return patchList{views}, nil
}
