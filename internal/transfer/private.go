package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/workspace"
)

// credentialDetector reports whether entry, a version of the file at path, contains an uncommitted credential.
type credentialDetector func(path string, entry object.Entry) bool

// detectNoCredentials is the credentialDetector for files that are not the user's own.
func detectNoCredentials(string, object.Entry) bool { return false }

// withCredentialDetector calls fn with a detector for the files of w, whose latest capture is currentTree.
func withCredentialDetector(ctx context.Context, w *workspace.Workspace, pool *object.Pool, currentTree object.Hash, fn func(credentialDetector) error) error {
	repo, err := w.OpenRepoReadOnly(ctx)
	if err == nil {
		defer repo.Close()
	} else if !errors.Is(err, gitrepo.ErrNoRepository) {
		return fmt.Errorf("open the repository: %w", err)
	}
	scanner, err := gitstash.NewCredentialScanner(repo, pool, currentTree)
	if err != nil {
		return fmt.Errorf("scan for credentials: %w", err)
	}
	defer scanner.Close()
	return fn(scanner.HasCredential)
}

func isSecret(path string, entry object.Entry) bool {
	return entry.HasContent() && gitstash.IsSecret(path)
}

// isIgnored is also true for an entry that a capture omitted as ignored or excluded, which has no ignored flag.
func isIgnored(entry object.Entry) bool {
	reasons := []object.Reason{object.IgnoredTooLarge, object.IgnoredOverBudget, object.Dependencies, object.Excluded}
	return entry.IsIgnored() || slices.Contains(reasons, entry.Reason)
}

// buildPrivateTree returns a tree of the paths that are ignored or secret in the last of snapshots that contains them.
func buildPrivateTree(pool *object.Pool, hasCredential credentialDetector, snapshots ...object.Hash) (privateTree object.Hash, err error) {
	b := privateTreeBuilder{pool, hasCredential, map[privateTreeKey]object.Hash{}}
	for _, tree := range snapshots {
		if privateTree, err = b.mergeDirectory(privateTreeKey{"", tree, privateTree}); err != nil {
			return object.Hash{}, err
		}
	}
	return privateTree, nil
}

type privateTreeBuilder struct {
	pool          *object.Pool
	hasCredential credentialDetector
	cache         map[privateTreeKey]object.Hash
}

// privateTreeKey is a directory of one snapshot, with that directory's private tree from the earlier snapshots.
type privateTreeKey struct {
	path           string
	tree, previous object.Hash
}

// mergeDirectory returns a tree of the directory's private entries and their parents, or zero if it has none.
func (b privateTreeBuilder) mergeDirectory(key privateTreeKey) (hash object.Hash, err error) {
	if hash, ok := b.cache[key]; ok {
		return hash, nil
	}
	tree, err := b.pool.Tree(key.tree)
	if err != nil {
		return hash, err
	}
	previous, err := b.pool.Tree(key.previous)
	if err != nil {
		return hash, err
	}
	private := slices.DeleteFunc(slices.Clone(previous), func(child object.Child) bool {
		current := tree.Find(child.Name)
		return current.Kind != object.Absent && current.Reason != object.LeftBehind
	})
	for _, child := range tree {
		path := object.Join(key.path, child.Name)
		if child.Kind == object.Dir && !child.IsIgnored() {
			if child.Hash, err = b.mergeDirectory(privateTreeKey{path, child.Hash, previous.Find(child.Name).Subtree()}); err != nil {
				return hash, err
			}
		}
		if isIgnored(child.Entry) || isSecret(path, child.Entry) || !child.Subtree().IsZero() || b.hasCredential(path, child.Entry) {
			private = append(private, child)
		}
	}
	if len(private) > 0 {
		slices.SortFunc(private, compareNames)
		hash, err = b.pool.SaveTree(private)
	}
	b.cache[key] = hash
	return hash, err
}

func compareNames(a, b object.Child) int { return strings.Compare(a.Name, b.Name) }
