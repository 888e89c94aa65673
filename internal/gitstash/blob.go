package gitstash

import (
	"bytes"
	"context"
	"path/filepath"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/secret"
	"github.com/belay/belay/internal/snapshot"
)

// stashFile is a file or link that is untracked, or may differ from the index.
type stashFile struct {
	gitrepo.Blob
	parent *stashDirectory
	item   scan.Item
	// indexed is zero for an untracked file.
	indexed gitrepo.Blob
	key     digest
	// needsGit says that git might convert the content.
	needsGit bool
	// pathReason is why any uncommitted content is withheld, and withheldReason why this content is.
	pathReason, withheldReason string
	// findings holds the credentials in the content. committedKey identifies them together with the indexed blob.
	findings     []secret.Finding
	committedKey digest
}

func (b *stashBuilder) planFile(f *stashDirectory, item scan.Item, entry gitrepo.Entry) {
	file := &stashFile{parent: f, item: item, indexed: entry.Blob}
	if entry.IntentToAdd() {
		file.indexed.OID = "" // Its empty blob need not exist.
	}
	file.pathReason = b.findPathReason(f, item.Name, item.Entry, entry.Mode != 0)
	file.key = computeBlobKey(file)
	known := f.knownBlobs[file.key]
	file.Blob, file.withheldReason = gitrepo.Blob{Mode: b.getIndexMode(item, entry), OID: known.oid}, known.withheldReason
	if f.files = append(f.files, file); known == (memoBlob{}) {
		b.unknown = append(b.unknown, file)
	}
}

// hashFile gives file the id of its unconverted content, and inspects that content if it is not the indexed one.
func (b *stashBuilder) hashFile(file *stashFile) (err error) {
	blob := snapshot.NewGitBlob(b.Pool, file.item.Entry)
	if file.needsGit, err = file.mayBeConverted(blob); err != nil {
		return err
	}
	if file.OID, err = b.Repo.Config.Format.Hash(blob); err != nil {
		return err
	}
	if file.OID != file.indexed.OID {
		return b.inspectContent(file)
	}
	file.needsGit = file.needsGit && file.pathReason == "" // Git must not store a private file's converted content.
	return nil
}

// resolveBlobs gives each unknown file that is not withheld its blob: from the snapshot where git would store the same bytes, else by git.
func (b *stashBuilder) resolveBlobs(ctx context.Context) error {
	if err := parallel.Each(ctx, b.unknown, func(_ int, file *stashFile) error { return b.hashFile(file) }); err != nil {
		return err
	}
	if err := b.withholdCredentials(b.unknown); err != nil {
		return err
	}
	b.withholdOverBudget()
	var paths []string
	for _, file := range b.unknown {
		switch {
		case file.withheldReason != "":
			file.OID, file.needsGit = "", false
		case file.needsGit:
			paths = append(paths, file.path())
		case file.OID != file.indexed.OID:
			b.writer.WriteAs(file.OID, snapshot.NewGitBlob(b.Pool, file.item.Entry))
		}
	}
	if len(paths) == 0 {
		return nil
	}
	converted, err := b.writer.Convert(paths)
	for _, file := range b.unknown {
		if !file.needsGit {
			continue
		}
		file.OID = converted[file.path()]
		// Git read the file and not the snapshot. If it has changed since, the answer is unscanned and must not be memoized.
		if current, _ := disk.Stat(filepath.Join(b.Directory.Root, file.path())); current != file.item.FileStat {
			b.hasUnstableFile, file.withheldReason = true, object.Unsteady.String()
		}
	}
	return err
}

func (f *stashFile) path() string { return object.Join(f.parent.path, f.item.Name) }

func (f *stashFile) mayBeConverted(blob gitrepo.Object) (bool, error) {
	conv := f.parent.conversion
	if f.Mode == gitrepo.ModeLink || !conv.eol || conv.filter {
		return f.Mode != gitrepo.ModeLink && conv.filter, nil
	}
	var detector carriageReturnDetector
	err := blob.Copy(&detector)
	return bool(detector), err
}

// carriageReturnDetector records whether a carriage return was written to it.
type carriageReturnDetector bool

func (r *carriageReturnDetector) Write(p []byte) (int, error) {
	*r = *r || bytes.IndexByte(p, '\r') >= 0
	return len(p), nil
}
