package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// RoamingNamespace is the namespace of every roaming workspace, so their sessions' names are unique in a store. It is not a valid workspace path.
const RoamingNamespace = "roaming"

// Roaming returns the workspace through which roaming sessions are found and listed.
func (s *Store) Roaming() *Workspace {
	return s.NewBareWorkspace(timeline.Workspace{Namespace: RoamingNamespace, Roams: true})
}

// File is one of the files with which a roaming session starts.
type File struct {
	// Path is relative to the workspace's root, with slashes.
	Path       string
	Data       []byte
	Executable bool
}

// RoamingOptions describe a new roaming session. The root package's RoamingOptions documents the fields.
type RoamingOptions struct {
	Name     string
	Files    []File
	Agent    string
	Settings []byte
	Prompt   string
}

// StartRoaming adds a roaming session, with its files and its prompt, in one transaction. It refuses a name that is in use.
func (s *Store) StartRoaming(ctx context.Context, opts RoamingOptions) (session *Session, err error) {
	if err := timeline.CheckName(opts.Name); err != nil {
		return nil, WrapInvalid(err)
	}
	err = s.WithBatch(ctx, func(batch *store.Batch) error {
		tree, err := buildTree(object.NewPool(batch), opts.Files)
		if err != nil {
			return err
		}
		return s.DB.Update(ctx, func(tx store.Tx) error {
			if err := batch.Flush(tx); err != nil {
				return err
			}
			session, err = s.addRoamingSession(tx, tree, opts)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return session, nil
}

func (s *Store) addRoamingSession(tx store.Tx, tree object.Hash, opts RoamingOptions) (*Session, error) {
	if err := CheckNameFree(tx, RoamingNamespace, opts.Name); err != nil {
		return nil, err
	}
	home := timeline.Workspace{Namespace: RoamingNamespace, Roams: true, WorkspaceState: timeline.WorkspaceState{Tree: tree}}
	if err := tx.AddWorkspace(&home); err != nil {
		return nil, fmt.Errorf("add the workspace: %w", err)
	}
	now := time.Now()
	row := timeline.Session{Workspace: home.ID, Namespace: RoamingNamespace, Name: opts.Name, Agent: opts.Agent, Settings: opts.Settings, Created: now, Active: now}
	if err := tx.AddSession(&row); err != nil {
		return nil, fmt.Errorf("add session %s: %w", opts.Name, err)
	}
	session := &Session{s.NewBareWorkspace(home), row.ID, row.Name}
	if strings.TrimSpace(opts.Prompt) == "" {
		return session, nil
	}
	prompt := timeline.Prompt{Text: opts.Prompt, Delivery: timeline.Queue}
	if err := tx.AddPrompt(row.ID, &prompt, false); err != nil {
		return nil, fmt.Errorf("queue the prompt: %w", err)
	}
	if err := AddEvent(tx, row, &timeline.Event{Type: PromptAdded, Prompt: prompt.ID, Text: prompt.Text}); err != nil {
		return nil, err
	}
	return session, tx.AddWakeup(store.Wakeup{Session: row.ID})
}

// buildTree validates files, saves them in pool, and returns their root tree.
func buildTree(pool *object.Pool, files []File) (tree object.Hash, err error) {
	edits := object.Edits{}
	for _, file := range files {
		if err := checkFilePath(file.Path); err != nil {
			return tree, err
		}
		if _, isDuplicate := edits[file.Path]; isDuplicate {
			return tree, Errorf(ErrInvalid, "%q is among the files twice", file.Path)
		}
		entry := object.Entry{Kind: object.File, Perm: 0o644, Size: int64(len(file.Data))}
		if file.Executable {
			entry.Perm = 0o755
		}
		entry.Hash, err = pool.Save(file.Data)
		if err != nil {
			return tree, fmt.Errorf("save %q: %w", file.Path, err)
		}
		edits[file.Path] = entry
	}
	for path := range edits {
		for dir, _ := object.Split(path); dir != ""; dir, _ = object.Split(dir) {
			if _, isFile := edits[dir]; isFile {
				return tree, Errorf(ErrInvalid, "%q is a file, so it cannot hold %q", dir, path)
			}
		}
	}
	tree, _, err = pool.Edit(object.Hash{}, edits)
	return tree, err
}

func checkFilePath(path string) error {
	const maxNameLength, maxPathLength = 255, 1024
	isInvalidName := func(name string) bool { return object.IsGitName(name) || len(name) > maxNameLength }
	if !fs.ValidPath(path) || path == "." || len(path) > maxPathLength || strings.ContainsRune(path, 0) || slices.ContainsFunc(strings.Split(path, "/"), isInvalidName) {
		return Errorf(ErrInvalid, "%.200q cannot be a file's path: give one like src/main.go, outside .git, of at most %d bytes and %d to a name",
			path, maxPathLength, maxNameLength)
	}
	return nil
}
