package gitstash

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secret"
	"github.com/belay/belay/internal/snapshot"
)

// CredentialScanner finds the stored files that hold a credential which HEAD's version of the same path lacks.
// It is not safe for concurrent use, and must be closed.
type CredentialScanner struct {
	pool *object.Pool
	// currentTree is the workspace's last capture, and differences holds the tracked paths at which it may differ from HEAD.
	currentTree object.Hash
	differences map[string]gitrepo.Difference
	index       *gitrepo.Index
	// trees is nil if there is no commit, and headTree is then empty.
	trees    *treeEditor
	headTree gitrepo.OID
	results  map[fileVersion]bool
}

type fileVersion struct {
	path string
	hash object.Hash
}

// NewCredentialScanner returns a scanner for the files in pool. currentTree is a fresh capture of the workspace, whose repo may be nil.
func NewCredentialScanner(repo *gitrepo.Repo, pool *object.Pool, currentTree object.Hash) (*CredentialScanner, error) {
	s := &CredentialScanner{pool: pool, currentTree: currentTree, results: map[fileVersion]bool{}}
	if repo == nil || repo.Head().Commit == "" {
		return s, nil
	}
	var err error
	if s.differences, err = repo.Unlike(repo.Head().Commit); err != nil {
		return nil, fmt.Errorf("compare the work tree with HEAD: %w", err)
	}
	s.index, s.trees = snapshot.ReadIndexOrFallback(repo), newTreeEditor(repo)
	commit, err := s.trees.reader.ReadObject(repo.Head().Commit)
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("read HEAD: %w", err)
	}
	s.headTree = commitText(commit).getTree()
	return s, nil
}

// Close ends the scanner's git process.
func (s *CredentialScanner) Close() {
	if s.trees != nil {
		s.trees.reader.Close()
	}
}

// HasCredential reports whether entry, a version of the file at path, holds an uncommitted credential.
// If HEAD's version cannot be read, every credential counts as uncommitted.
func (s *CredentialScanner) HasCredential(path string, entry object.Entry) bool {
	if entry.Kind != object.File {
		return false
	}
	version := fileVersion{path, entry.Hash}
	result, found := s.results[version]
	if !found {
		result = !s.isCommitted(version) && s.scanFile(path, entry)
		s.results[version] = result
	}
	return result
}

// isCommitted reports whether version is the current one, and git finds that unchanged since HEAD.
func (s *CredentialScanner) isCommitted(version fileVersion) bool {
	if _, differs := s.differences[version.path]; differs || s.trees == nil {
		return false
	}
	// Git does not look at a file that is assumed unchanged or skipped, and local credentials are a common reason for those flags.
	entries := s.index.Entries(version.path)
	if len(entries) != 1 || entries[0].AssumeUnchanged() || entries[0].SkipWorktree() {
		return false
	}
	current, err := s.pool.Lookup(s.currentTree, version.path)
	return err == nil && current.Hash == version.hash
}

func (s *CredentialScanner) scanFile(path string, entry object.Entry) bool {
	if entry.Size > maxScannedSize {
		return false
	}
	content, err := s.pool.Bytes(entry.Hash)
	if err != nil {
		return false // The caller cannot read it either.
	}
	findings := secret.Find(path, content)
	if len(findings) == 0 || s.trees == nil {
		return len(findings) > 0
	}
	inHead := gitrepo.Blob{Mode: gitrepo.ModeTree, OID: s.headTree}
	for name := range strings.SplitSeq(path, "/") {
		_, subtree := splitEntry(inHead)
		entries, err := s.trees.readTree(subtree)
		if err != nil {
			return true
		}
		inHead = entries[name]
	}
	committed, _ := splitEntry(inHead)
	reason, err := describeUncommitted(s.trees.reader, findings, committed.OID)
	return reason != "" || err != nil
}
