package gitrepo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// call is one run of git.
type call struct {
	args  []string
	stdin []byte
	// dir, if set, replaces the repository's root as the directory to run in.
	dir string
	// index, if set, replaces the repository's index file.
	index string
	// objectDir, if set, replaces the repository's object directory.
	objectDir string
	// exact reads objects as they are stored, whatever git replace has put in their place.
	exact bool
}

// environment returns the process's environment without the variables that could aim git at another repository.
func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, isGit := strings.CutPrefix(entry, "GIT_")
		kept := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		return isGit && !slices.ContainsFunc([]string{"CONFIG_", "EXEC_PATH=", "ATTR_NOSYSTEM=", "LFS_"}, kept)
	})
	return append(env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1")
}

func (r *Repo) command(c call) *gitProcess {
	args := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}
	// By default git renames a ref, or all packed refs, into place before the content is durable.
	args = append(args, "-c", "core.fsync=objects,reference", "-c", "core.fsyncMethod=fsync")
	env := append(environment(), "BELAY_FALSE=false")
	for _, hook := range r.Config.Hooks { // Unlike -c, this takes a name with an equals sign in it.
		args = append(args, "--config-env=hook."+hook+".enabled=BELAY_FALSE")
	}
	if c.exact {
		args = append(args, "--no-replace-objects")
	}
	if c.objectDir != "" {
		env = append(env, "GIT_OBJECT_DIRECTORY="+c.objectDir)
	}
	if c.index != "" {
		args = append(args, "-c", "core.splitIndex=false", "-c", "index.sparse=false", "-c", "core.untrackedCache=false")
		env = append(env, "GIT_INDEX_FILE="+c.index)
	}
	cmd := exec.CommandContext(r.ctx, "git", append(args, c.args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = cmp.Or(c.dir, r.RootDir), env, bytes.NewReader(c.stdin)
	return r.newGitProcess(cmd, c.name())
}

// Error is a git command that failed, timed out or could not be started.
type Error struct {
	Command string
	// Code is the exit code, or -1 if there is none.
	Code    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("git %s: %s", e.Command, e.Message) }

func (r *Repo) run(c call) ([]byte, error) {
	out, err := r.command(c).Output()
	if err != nil && r.ctx.Err() != nil {
		return nil, r.ctx.Err()
	}
	return out, err
}

// complaint picks the line that says what went wrong from among git's hints and warnings.
func complaint(stderr string) string {
	for line := range strings.Lines(stderr) {
		if kind, message, _ := strings.Cut(line, ": "); kind == "fatal" || kind == "error" {
			return strings.TrimSpace(message)
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(stderr), "\n")
	return first
}

func (c call) name() string {
	for i := 0; ; i += 2 {
		if c.args[i] != "-c" {
			return c.args[i]
		}
	}
}

// git runs a command and returns its output without the final newline.
func (r *Repo) git(args ...string) (string, error) {
	out, err := r.run(call{args: args})
	return strings.TrimSuffix(string(out), "\n"), err
}

// ask runs a command that answers no with exit code 1.
func (r *Repo) ask(c call) (out string, yes bool, err error) {
	raw, err := r.run(c)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Code == 1 {
		return "", false, nil
	}
	return strings.TrimSuffix(string(raw), "\n"), err == nil, err
}

// splitZ splits output whose fields each end in a NUL.
func splitZ(out string) []string {
	fields := strings.Split(out, "\x00")
	return fields[:len(fields)-1]
}

func joinZ(fields []string) []byte {
	var buf []byte
	for _, field := range fields {
		buf = append(append(buf, field...), 0)
	}
	return buf
}
