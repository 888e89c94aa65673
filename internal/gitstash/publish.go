// Package gitstash publishes snapshots in the user's repository as commits shaped like git stash -u, and imports such commits.
// It keeps private content out of them, withdraws content that becomes private later, and repairs a damaged repository.
package gitstash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/wire"
)

// RefPrefix starts the name of every published checkpoint. The point's name follows.
const RefPrefix = "refs/belay/checkpoints/"

// Stash is a capture that has been written to the repository as a commit shaped like git stash -u, and has no ref yet.
type Stash struct {
	// Withheld lists the private files that the commit leaves out, or holds only as they are in HEAD or the index.
	Withheld []Withheld

	directory snapshot.Directory
	repo      *gitrepo.Repo
	writer    *gitrepo.Writer
	ref       string
	commit    gitrepo.OID
	// memo is what the next publication can reuse, and memoPath where it goes.
	memo     []byte
	memoPath string
}

// Write writes the objects for publishing c as the point with that full name. staging must be the
// result of StoreStaging for c. Write may run while the point is being committed.
func Write(ctx context.Context, c *snapshot.Capture, staging Staging, point string) (Stash, error) {
	if c.NoRepo != nil {
		return Stash{}, c.NoRepo
	}
	if staging.key.IsZero() {
		return Stash{}, errors.New("the staged files have not been scanned for credentials")
	}
	head := c.Repo.Head()
	if head.Commit == "" {
		return Stash{}, errors.New("the repository has no commit yet")
	}
	packBytes := c.Repo.GetPackBytes()
	if packBytes >= MaxGitBytes {
		return Stash{}, errGitLimit
	}
	index, err := c.Repo.Index()
	if err != nil {
		return Stash{}, err
	}
	stash, attributes := Stash{directory: c.Directory, repo: c.Repo, ref: RefPrefix + point, memoPath: filepath.Join(c.Directory.CacheDir, "published")}, c.Repo.Attributes()
	builder := &stashBuilder{Capture: c, staging: staging, index: index, writer: c.Repo.NewWriter(), modes: readModePolicy(c.Repo)}
	builder.budget = newPublishBudget(c.Directory.CacheDir, packBytes, time.Now())
	// The leading number is the version of the memo's format.
	settingsKey := object.Sum(fmt.Appendf(nil, "3 %s %v %s %s %q", privacyVersion, builder.modes, c.Repo.Config.Digest, index.FlagDigest(), attributes))
	previousMemo := readMemo(c, stash.memoPath, settingsKey)
	trees, err := builder.build(ctx, previousMemo, conversion{eol: c.Repo.Config.AutoCRLF}.addAttributes(attributes))
	if err != nil {
		return Stash{}, err
	}
	var encoding sync.WaitGroup
	if trees.root != nil {
		const growthBytes = 16 << 10
		encoding.Go(func() {
			stash.memo = trees.root.appendMemo(append(make([]byte, 0, len(previousMemo.encoded)+growthBytes), settingsKey[:]...))
		})
	}
	stash.writer, stash.Withheld = builder.writer, trees.withheld
	if stash.commit, err = writeStashCommits(stash.writer, trees, head, point); err == nil {
		err = stash.writer.PrepareOnBase(gitrepo.Ref{Name: stash.ref, Commit: stash.commit})
	}
	encoding.Wait()
	stash.memo = wire.AppendBytes(wire.AppendBytes(stash.memo, stash.ref), stash.commit)
	return stash, err
}

// Publish gives the stash its ref. In a copied repository, or after a store was lost, the
// ref may exist already. What it holds is then first given another, which is returned as earlier.
func (s Stash) Publish() (ref, earlier string, err error) {
	old, err := s.repo.ReadRef(s.ref)
	refs := []gitrepo.Ref{{Name: s.ref, Commit: s.commit}}
	if old != "" && old != s.commit {
		earlier = fmt.Sprintf("refs/belay/earlier/%s-%.10s", strings.TrimPrefix(s.ref, RefPrefix), old.String())
		refs = append(refs, gitrepo.Ref{Name: earlier, Commit: old})
		requestChecks(s.directory, CheckBases|ruleChecks) // The old ref may have appeared since the last check.
	}
	if err == nil {
		err = s.writer.Commit(refs...)
	}
	if err != nil {
		return "", "", err
	}
	_ = disk.WriteSealed(s.memoPath, s.memo) // Without the memo, the next turn visits every directory.
	return s.ref, earlier, nil
}

// readMemo returns the last publication's memo, if it is still valid. Its objects
// are known to exist only while its ref does, since git gc drops what no ref reaches.
func readMemo(c *snapshot.Capture, path string, settingsKey object.Hash) directoryMemo {
	data := disk.ReadSealed(path)
	if len(data) < len(settingsKey) || object.Hash(data) != settingsKey {
		return directoryMemo{}
	}
	r := wire.NewReader(data[len(settingsKey):])
	memo, ref, commit := r.Bytes(), string(r.Bytes()), gitrepo.OID(r.Bytes())
	if current, err := c.Repo.ReadRef(ref); err != nil || current != commit {
		return directoryMemo{}
	}
	return decodeMemo(memo)
}

func writeStashCommits(writer *gitrepo.Writer, trees stashTrees, head gitrepo.Head, point string) (gitrepo.OID, error) {
	for _, tree := range []*gitrepo.OID{&trees.index, &trees.work, &trees.untracked} {
		if *tree == "" {
			var err error
			if *tree, err = writer.Write(gitrepo.NewTree(nil)); err != nil {
				return "", err
			}
		}
	}
	now := time.Now()
	subject := cmp.Or(strings.TrimPrefix(head.Branch, "refs/heads/"), "(no branch)") + ": belay checkpoint " + point
	index, err := writer.Write(gitrepo.NewCommit(trees.index, "index on "+subject, now, head.Commit))
	if err != nil {
		return "", err
	}
	untracked, err := writer.Write(gitrepo.NewCommit(trees.untracked, "untracked files on "+subject, now))
	if err != nil {
		return "", err
	}
	return writer.Write(gitrepo.NewCommit(trees.work, "On "+subject, now, head.Commit, index, untracked))
}
