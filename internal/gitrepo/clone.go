package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/disk"
)

// CloneInto makes dir a repository of its own, with r's branches, tags, remotes and settings, and
// its objects hard-linked. HEAD and the index are set to head. It shares no stash, hook or ref with r.
func (r *Repo) CloneInto(dir string, head Head) error {
	// The refs are read first, so that the objects copied after them include all that they need.
	refs, err := r.Refs("refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return err
	}
	clone := &Repo{Location: getDefaultLocation(dir), Config: r.Config, ctx: r.ctx}
	if err := clone.initLike(r); err != nil {
		return err
	}
	if err := clone.createRefs(refs); err != nil {
		return err
	}
	if err := clone.copyToolData(r); err != nil {
		return err
	}
	if err := clone.copyConditionalFilters(r); err != nil {
		return err
	}
	return errors.Join(clone.setHead(head), clone.copyIndexFlags(r))
}

func (r *Repo) initLike(source *Repo) error {
	args := []string{"-c", "init.defaultRefFormat=files", "-c", "init.defaultObjectFormat=sha1", "init", "-q", "--template="}
	if r.Config.Format.SHA256 {
		args = append(args, "--object-format=sha256")
	}
	if r.Config.Reftable {
		args = append(args, "--ref-format=reftable")
	}
	if _, err := r.git(args...); err != nil {
		return err
	}
	err := errors.Join(
		copyFiles(source.CommonDir, r.GitDir, "config", "shallow", "info/exclude", "info/attributes"),
		copyFiles(source.GitDir, r.GitDir, "config.worktree", "info/sparse-checkout"),
		linkTree(filepath.Join(source.CommonDir, "objects"), filepath.Join(r.GitDir, "objects")),
		linkTree(filepath.Join(source.CommonDir, "lfs", "objects"), filepath.Join(r.GitDir, "lfs", "objects")),
		r.copyAlternates(source))
	if err != nil {
		return err
	}
	for _, file := range []string{"config", "config.worktree"} {
		if err := r.unsetWorktreeConfig(file); err != nil {
			return err
		}
	}
	if r.Config.Reftable { // The source's setting may name the directory that holds its refs.
		return r.editConfig("config", "extensions.refStorage", "reftable")
	}
	return nil
}

// editConfig runs git config with args on file, which is relative to the git directory.
// Git runs outside the work tree, so that a copied core.worktree or core.bare does not apply.
func (r *Repo) editConfig(file string, args ...string) error {
	_, err := r.run(call{args: append([]string{"config", "--file", filepath.Join(r.GitDir, file)}, args...), dir: filepath.Dir(r.RootDir)})
	return err
}

// unsetWorktreeConfig removes core.worktree and core.bare from a copied configuration file, since they describe the source.
func (r *Repo) unsetWorktreeConfig(file string) error {
	text := strings.ReplaceAll(strings.ToLower(string(readAll(filepath.Join(r.GitDir, file)))), "\tbare = false\n", "")
	for _, name := range []string{"worktree", "bare"} {
		if !strings.Contains(text, name) {
			continue
		}
		err := r.editConfig(file, "--unset-all", "core."+name)
		if failure, ok := errors.AsType[*Error](err); err != nil && (!ok || failure.Code != 5) { // 5: the key was not set.
			return err
		}
	}
	return nil
}

func (r *Repo) copyAlternates(source *Repo) error {
	objects := filepath.Join(source.CommonDir, "objects")
	var absolute []byte
	for line := range strings.Lines(string(readAll(filepath.Join(objects, "info", "alternates")))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			absolute = append(append(absolute, expandPath(objects, line)...), '\n')
		}
	}
	if absolute == nil {
		return nil
	}
	return os.WriteFile(filepath.Join(r.GitDir, "objects", "info", "alternates"), absolute, 0o666)
}

// cloneReason is the first entry of a clone's reflog.
const cloneReason = "clone: belay fork"

func (r *Repo) setHead(head Head) error {
	var commands [][]string
	if head.Branch != "" {
		commands = append(commands, []string{"symbolic-ref", "HEAD", head.Branch})
	}
	switch {
	case head.Commit == "":
		commands = append(commands, []string{"update-ref", "-d", "HEAD"})
	case head.Branch == "":
		commands = append(commands, []string{"update-ref", "-m", cloneReason, "--create-reflog", "--no-deref", "HEAD", head.Commit.String()}, []string{"read-tree", "HEAD"})
	default:
		commands = append(commands, []string{"update-ref", "-m", cloneReason, "--create-reflog", "HEAD", head.Commit.String()}, []string{"read-tree", "HEAD"})
	}
	for _, args := range commands {
		if _, err := r.git(args...); err != nil {
			return err
		}
	}
	return nil
}

// copyIndexFlags keeps the files that a sparse checkout lacks from looking deleted.
func (r *Repo) copyIndexFlags(source *Repo) error {
	from, err := source.Index()
	if err != nil || len(from.flagged) == 0 { // A damaged index has no flags to copy.
		return r.ctx.Err()
	}
	to, err := r.loadIndex()
	defer r.Close()
	if err != nil {
		return err
	}
	var flagged []Entry
	for _, i := range from.flagged {
		if entry := from.entry(i); to.Tracks(entry.Path) {
			flagged = append(flagged, entry)
		}
	}
	return r.flagLike(flagged)
}

// linkTree hard-links the files under from into to, and copies them where it cannot.
// A repack writes a new pack and then deletes what that replaces, so a pass during which a file vanished is repeated.
func linkTree(from, to string) error {
	const maxPasses = 10
	for range maxPasses {
		if complete, err := linkFiles(from, to); complete || err != nil {
			return err
		}
	}
	return fmt.Errorf("%s kept changing during %d attempts to copy it", from, maxPasses)
}

// linkFiles makes one pass of linkTree, and reports whether every file that it listed was still there.
func linkFiles(from, to string) (complete bool, err error) {
	complete = true
	err = fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o777)
		case strings.HasPrefix(path, "info/"), strings.Contains(entry.Name(), "tmp"), strings.HasSuffix(path, ".lock"), strings.HasSuffix(path, ".keep"):
		default:
			err = linkOrCopy(filepath.Join(from, path), filepath.Join(to, path))
		}
		if errors.Is(err, fs.ErrNotExist) {
			complete = complete && path == "."
			return nil
		}
		return err
	})
	return complete, err
}

func linkOrCopy(from, to string) error {
	if os.Link(from, to) == nil {
		return nil
	}
	if _, err := os.Lstat(to); err == nil { // An earlier pass linked it, so writing to it would change the original.
		return nil
	}
	return copyFile(from, to)
}

// copyFiles copies those of the named files that exist.
func copyFiles(from, to string, names ...string) error {
	for _, name := range names {
		if err := copyFile(filepath.Join(from, name), filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	source, _, err := disk.OpenRegular(from)
	if errors.Is(err, disk.ErrNotRegular) { // A FIFO or a device has no content to copy.
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// UsedSinceClone reports whether HEAD has moved, or anything was stashed, since CloneInto made the repository.
func (r *Repo) UsedSinceClone() (bool, error) {
	if stash, err := r.ReadRef("refs/stash"); err != nil || stash != "" || r.head.Commit == "" {
		return stash != "", err
	}
	log, err := r.git("log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD", "--")
	return strings.TrimSpace(strings.ReplaceAll(log, cloneReason, "")) != "" || !strings.Contains(log, cloneReason), err
}
