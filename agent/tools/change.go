package tools

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/diff"
)

// A rewrite works out a file's new content from its current state, and what to tell the model once it is written.
type rewrite func(before diff.File) (data []byte, report string, err error)

// A change is the planned replacement of one file.
type change struct {
	at            location
	before, after diff.File
}

// prepareChange plans a rewrite of the named file. The action writes what its summary shows, or else nothing.
func prepareChange(operation, dir, name string, plan rewrite) (agent.Action, error) {
	at, err := locateWritable(dir, name)
	if err != nil {
		return agent.Action{}, err
	}
	c := change{at: at}
	report, err := at.use(operation, func(root *os.Root) (report string, err error) {
		if c.before, err = load(root, at.path); err != nil {
			return "", err
		}
		c.after = diff.File{Exists: true, Mode: c.before.Mode}
		c.after.Data, report, err = plan(c.before)
		return report, err
	})
	if err != nil {
		return agent.Action{}, err
	}
	run := func(ctx context.Context) (string, error) {
		return at.use(operation, func(root *os.Root) (string, error) {
			if err := c.apply(ctx, root); err != nil {
				return "", err
			}
			return fmt.Sprintf("%s: %s.", at, report), nil
		})
	}
	return agent.Action{Class: belay.ClassWorkspace, Paths: []string{at.path}, Summary: c.summary(), Run: run}, nil
}

func locateWritable(dir, name string) (location, error) {
	if name == "" {
		return location{}, missing("path")
	}
	at, err := locate(dir, name)
	switch {
	case err != nil:
		return location{}, err
	case inGit(name) || inGit(at.path):
		return location{}, fmt.Errorf("%s is inside .git; use git commands to change the repository", diff.QuotePath(name))
	case os.IsPathSeparator(name[len(name)-1]):
		return location{}, fmt.Errorf("%s names a directory; name a file", diff.QuotePath(name))
	}
	return at, nil
}

// summary is the file's name on a line of its own, and then the patch.
func (c change) summary() string {
	var out strings.Builder
	fmt.Fprintln(&out, c.at)
	_ = diff.WritePatch(&out, c.at.path, c.before, c.after, diff.PatchOptions{}) // A Builder returns no errors.
	if diff.IsBinary(c.before.Data) || diff.IsBinary(c.after.Data) {
		fmt.Fprintf(&out, "New content: %q\n", c.after.Data)
	}
	return validText(strings.TrimSuffix(out.String(), "\n"))
}

func (c change) apply(ctx context.Context, root *os.Root) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Approval can take a long time, in which the user may edit the file or put a link in its way.
	at, err := locate(c.at.rootDir, "./"+c.at.path)
	if err != nil {
		return err
	}
	now, err := load(root, c.at.path)
	switch {
	case err != nil:
		return err
	case at != c.at || !sameContent(now, c.before):
		return errors.New("the file changed while this call waited, so nothing was written; read it and try again")
	case sameContent(now, c.after):
		return nil
	}
	return replaceFile(root, c.at.path, c.after.Data)
}

func sameContent(a, b diff.File) bool {
	return a.Exists == b.Exists && bytes.Equal(a.Data, b.Data)
}

// replaceFile writes by rename, so that a crash leaves the old content or the new.
func replaceFile(root *os.Root, name string, data []byte) error {
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	perm := fs.FileMode(0o666)
	old, err := root.Lstat(name)
	if err == nil {
		perm = 0o600 // The old file may be private.
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	temp := path.Join(path.Dir(name), ".belay-"+rand.Text()+".tmp")
	f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f, data, old), f.Close()); err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(temp))
	}
	return nil
}

// fill writes data durably, and gives f the owner and mode of old unless that is nil.
func fill(f *os.File, data []byte, old fs.FileInfo) error {
	if _, err := f.Write(data); err != nil {
		return err
	}
	if old != nil {
		copyOwner(f, old)
		if err := f.Chmod(old.Mode()); err != nil {
			return err
		}
	}
	return f.Sync()
}
