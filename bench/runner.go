package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A runner runs commands in one directory, and remembers the most memory that any of them took.
type runner struct {
	dir   string
	env   []string
	stdin string
	peak  int64 // bytes
}

// newRunner returns a runner that sees none of the user's settings.
func newRunner(dir, home string) *runner {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") || strings.HasPrefix(entry, "BELAY_") || strings.HasPrefix(entry, "XDG_")
	})
	return &runner{dir: dir, env: append(env, "HOME="+home, "GIT_CONFIG_NOSYSTEM=1")}
}

// run returns a command's output, less its last newline.
func (r *runner) run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = r.dir, r.env, &stderr
	if r.stdin != "" {
		cmd.Stdin = strings.NewReader(r.stdin)
	}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), strings.Join(args, " "), err, &stderr)
	}
	r.peak = max(r.peak, peakMemory(cmd.ProcessState))
	return strings.TrimSuffix(string(out), "\n"), nil
}

// stashed returns what the stash-shaped commit at ref holds at path, be it tracked or not.
func (r *runner) stashed(ctx context.Context, ref, path string) (string, error) {
	if content, err := r.run(ctx, "git", "cat-file", "blob", ref+":"+path); err == nil {
		return content, nil
	}
	return r.run(ctx, "git", "cat-file", "blob", ref+"^3:"+path)
}

// A script is a series of git commands. After the first error, which it keeps, it runs no more.
type script struct {
	*runner
	// programDir is the directory of the git program. If it is empty, git is found on PATH.
	programDir string
	err        error
}

func (s *script) git(ctx context.Context, args ...string) (out string) {
	if s.err == nil {
		out, s.err = s.run(ctx, filepath.Join(s.programDir, "git"), args...)
	}
	return out
}

// records splits the output of a git command that was given -z.
func records(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

func lines(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' })
}
