package snapshot

import (
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/scan"
)

// inspector reads paths from the disk without going through a link.
type inspector struct {
	root        disk.Dir
	directories sync.Map
}

// isDirectory reports whether path and all above it are real directories. It remembers the answer.
func (in *inspector) isDirectory(path string) bool {
	if path == "" {
		return true
	}
	if known, ok := in.directories.Load(path); ok {
		return known.(bool)
	}
	parent, _ := object.Split(path)
	fileStat, err := in.root.Stat(path)
	is := err == nil && fileStat.IsDir() && in.isDirectory(parent)
	in.directories.Store(path, is)
	return is
}

func (in *inspector) readEntry(path string) (object.Entry, error) {
	if parent, _ := object.Split(path); !in.isDirectory(parent) {
		return object.Entry{}, nil
	}
	return scan.Inspect(in.root, path)
}

// Finding is a planned step and what is at its path now.
type Finding struct {
	object.Change
	Now object.Entry
	// Foreign reports that Now is no state that applying the step passes through, so somebody else made it.
	Foreign bool
}

// InspectPlan reads every path of a plan from the disk, bypassing the caches.
func (d Directory) InspectPlan(ctx context.Context, plan []object.Change) ([]Finding, error) {
	root, err := disk.OpenDir(d.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	in := &inspector{root: root}
	findings, pending, planned := make([]Finding, len(plan)), make([]*Finding, len(plan)), map[string]bool{}
	for i, step := range plan {
		findings[i].Change, pending[i], planned[step.Path] = step, &findings[i], true
	}
	return findings, parallel.Each(ctx, pending, func(_ int, found *Finding) (err error) {
		parent, _ := object.Split(found.Path)
		found.Now, err = in.readEntry(found.Path)
		found.Foreign = !isIntermediateState(found.Change, found.Now) || !planned[parent] && !in.isDirectory(parent)
		return err
	})
}

func isIntermediateState(step object.Change, actual object.Entry) bool {
	oldDir, newDir := step.Old.Kind == object.Dir, step.New.Kind == object.Dir
	// A directory is made writable while it is written, and a change between file and directory takes two moves.
	return actual.Same(step.Old) || actual.Same(step.New) || actual.Kind == object.Dir && (oldDir || newDir) || actual.Kind == object.Absent && oldDir != newDir
}

// PlanRemainingSteps returns the steps from what was found to the plan's new state or, going back, its old one.
// Foreign paths are left as they are.
func PlanRemainingSteps(findings []Finding, back bool) []object.Change {
	var steps []object.Change
	for _, found := range findings {
		step := object.Change{Path: found.Path, Old: found.Now, New: found.New}
		if back {
			step.New = found.Old
		}
		if !found.Foreign && (!step.Old.Same(step.New) || step.New.Kind == object.Dir) {
			steps = append(steps, step)
		}
	}
	return steps
}

func formatTempPrefix(tag int64) string { return fmt.Sprintf(".belay-%d-", tag) }

func formatTempName(tag int64, index int) string {
	return fmt.Sprintf("%s%d.tmp", formatTempPrefix(tag), index)
}

// RemoveTempFiles removes the temporary files that a killed Apply with this tag may have left.
func (d Directory) RemoveTempFiles(plan []object.Change, tag int64) {
	root, err := os.OpenRoot(d.Root)
	if err != nil {
		return
	}
	defer root.Close()
	prefix, swept := formatTempPrefix(tag), map[string]bool{}
	for _, step := range plan {
		dir := path.Dir(step.Path)
		if swept[dir] {
			continue
		}
		swept[dir] = true
		for _, name := range listNames(root, dir) {
			if strings.HasPrefix(name, prefix) && strings.HasSuffix(name, ".tmp") {
				_ = root.Remove(path.Join(dir, name))
			}
		}
	}
}

// listNames returns the names in dir, or none if it is not a readable directory.
func listNames(root *os.Root, dir string) []string {
	file, err := root.Open(dir + "/.") // Without the suffix, opening a pipe would block.
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(-1)
	return names
}
