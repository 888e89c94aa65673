package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// shadow is a second repository for the same files, the way of Gemini CLI and opencode, with all of git's aids to speed.
type shadow struct {
	cmd     *runner
	git     string
	started bool
}

func startShadow(cmd *runner, home string, opts options) saver {
	cmd.env = append(cmd.env, "GIT_DIR="+filepath.Join(home, "shadow"), "GIT_WORK_TREE="+cmd.dir)
	return &shadow{cmd: cmd, git: filepath.Join(opts.peers, "git")}
}

func (s *shadow) checkpoint(ctx context.Context) (checkpoint, error) {
	commands := script{runner: s.cmd, programDir: filepath.Dir(s.git)}
	if !s.started {
		s.started = true
		commands.git(ctx, "init", "-q")
		commands.git(ctx, "config", "gc.auto", "0")
		for _, setting := range []string{"core.fsmonitor", "core.untrackedCache", "feature.manyFiles"} {
			commands.git(ctx, "config", setting, "true")
		}
	}
	commands.git(ctx, "add", "-A")
	id := commands.git(ctx, "write-tree")
	return checkpoint{id: id}, commands.err
}

func (s *shadow) saved(ctx context.Context, at checkpoint, path string) (string, error) {
	return s.cmd.run(ctx, s.git, "cat-file", "blob", at.id+":"+path)
}

// stop fails if the monitor was not running, since the race would then have been unfair.
func (s *shadow) stop(ctx context.Context) error {
	_, err := s.cmd.run(ctx, s.git, "fsmonitor--daemon", "stop")
	return err
}

// jj is Jujutsu without watchman. Its directory is kept out of the other racers' way, behind an ignored link.
type jj struct {
	cmd           *runner
	program, home string
	started       bool
}

func startJJ(cmd *runner, home string, opts options) saver {
	return &jj{cmd: cmd, program: filepath.Join(opts.peers, "jj"), home: filepath.Join(home, "jj")}
}

func (j *jj) checkpoint(ctx context.Context) (checkpoint, error) {
	if !j.started {
		j.started = true
		_, err := j.cmd.run(ctx, j.program, "git", "init", "--no-colocate", j.home)
		err = errors.Join(err, os.WriteFile(filepath.Join(j.cmd.dir, ".git/info/exclude"), []byte("/.jj\n"), 0o644), j.stop(ctx))
		if err = errors.Join(err, os.Symlink(filepath.Join(j.home, ".jj"), filepath.Join(j.cmd.dir, ".jj"))); err != nil {
			return checkpoint{}, err
		}
	}
	_, err := j.cmd.run(ctx, j.program, "--config=snapshot.max-new-file-size=100MiB", "util", "snapshot")
	return checkpoint{}, err
}

func (j *jj) saved(ctx context.Context, _ checkpoint, path string) (string, error) {
	return j.cmd.run(ctx, j.program, "--ignore-working-copy", "file", "show", `root-file:"`+path+`"`)
}

func (j *jj) stop(context.Context) error { return os.RemoveAll(filepath.Join(j.cmd.dir, ".jj")) }
