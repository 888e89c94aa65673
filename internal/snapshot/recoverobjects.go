package snapshot

import (
	"context"
	"io"
	"os"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

// SupplyRequest asks a workspace for intact copies of objects.
type SupplyRequest struct {
	// Pool receives every candidate. Its backend must discard those that are not needed.
	Pool     *object.Pool
	IsNeeded func(object.Hash) bool
	Hints    []SupplyHint
}

// SupplyHint says where an object was captured. A later version of a large file can still have its chunks,
// and Commit, which may be empty, can have the whole file.
type SupplyHint struct {
	Hash         object.Hash
	Path, Commit string
}

// supplier carries out a SupplyRequest on one capture.
type supplier struct {
	SupplyRequest
	lastCapture *Capture
	root        disk.Dir
}

// SupplyObjects saves to request.Pool the needed objects that the workspace's files, index or commits hold.
// scratch receives the trees of a scan. It needs no lock, and a workspace that is gone supplies nothing.
func (d Directory) SupplyObjects(ctx context.Context, scratch *object.Pool, request SupplyRequest) error {
	if _, err := os.Stat(d.Root); disk.IsMissing(err) {
		return nil
	}
	root, err := disk.OpenDir(d.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	capture, err := d.Capture(ctx, scratch, CaptureOptions{Peek: true})
	if err != nil {
		return err
	}
	defer capture.Close()
	s := supplier{request, capture, root}
	if err := s.supplyTree("", capture.Tree, s.supplyFile); err != nil {
		return err
	}
	for _, hint := range request.Hints {
		if err := s.followHint(hint); err != nil {
			return err
		}
	}
	return s.supplyStaged()
}

// supplyTree saves the needed trees at and below hash, and calls supplyContent for each needed file or link.
func (s supplier) supplyTree(dir string, hash object.Hash, supplyContent func(path string, entry object.Entry) error) error {
	tree, err := s.lastCapture.Pool.Tree(hash)
	if err != nil {
		return err
	}
	if s.IsNeeded(hash) {
		if _, err := s.Pool.SaveTree(tree); err != nil {
			return err
		}
	}
	for _, child := range tree {
		if child.Kind == object.Dir {
			err = s.supplyTree(object.Join(dir, child.Name), child.Hash, supplyContent)
		} else if child.HasContent() && s.IsNeeded(child.Hash) {
			err = supplyContent(object.Join(dir, child.Name), child.Entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s supplier) supplyFile(path string, _ object.Entry) error {
	_, err := scan.Save(s.root, path, s.Pool)
	return err
}

func (s supplier) followHint(hint SupplyHint) error {
	if !s.IsNeeded(hint.Hash) {
		return nil
	}
	entry, err := s.lastCapture.Pool.Lookup(s.lastCapture.Tree, hint.Path)
	if err != nil {
		return err
	}
	if entry.HasContent() || entry.Reason == object.Excluded {
		if err := s.supplyFile(hint.Path, entry); err != nil {
			return err
		}
	}
	if s.lastCapture.Repo == nil || hint.Commit == "" || !s.IsNeeded(hint.Hash) {
		return nil
	}
	return s.lastCapture.Repo.ReadCommittedFile(gitrepo.ParseOID(hint.Commit), hint.Path, func(_ gitrepo.OID, size int64, content io.Reader) error {
		if content == nil {
			return nil
		}
		_, _, err := s.Pool.SaveFrom(content, size)
		return err
	})
}

// supplyStaged rebuilds the staging tree and writes no cache.
func (s supplier) supplyStaged() error {
	if s.lastCapture.Repo == nil {
		return nil
	}
	index, err := s.lastCapture.Repo.Index()
	if err != nil {
		return err
	}
	staged, err := s.lastCapture.Repo.Staged()
	if err != nil {
		return err
	}
	staging, err := s.lastCapture.StoreStaged(index, staged, nil)
	if err != nil {
		return err
	}
	return s.supplyTree("", staging.Tree, func(_ string, entry object.Entry) error {
		content, err := s.lastCapture.Pool.Bytes(entry.Hash)
		if err != nil {
			return err
		}
		_, err = s.Pool.Save(content)
		return err
	})
}
