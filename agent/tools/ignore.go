package tools

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/git-pkgs/gitignore"
)

// ignoreRules are the git ignore rules in force in one directory. The zero value ignores nothing.
type ignoreRules struct {
	files   []ignoreFile // weakest first
	matcher *gitignore.Matcher
}

type ignoreFile struct {
	dir      string
	patterns []byte
}

// rulesAbove returns the rules that the directory at inherits. A directory that is itself ignored inherits none,
// since whoever names it wants to see inside.
func rulesAbove(ctx context.Context, root *os.Root, at location) ignoreRules {
	rules := ignoreRules{}.with(".", userExcludes(ctx, at.rootDir)).withFile(root, ".", ".git/info/exclude")
	if at.path == "." {
		return rules
	}
	dir := "."
	for part := range strings.SplitSeq(at.path, "/") {
		rules = rules.addDirectoryRules(root, dir)
		dir = path.Join(dir, part)
	}
	if rules.ignores(at.path, true) {
		return ignoreRules{}
	}
	return rules
}

// userExcludes returns the content of git's core.excludesFile, if there is one.
func userExcludes(ctx context.Context, rootDir string) []byte {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // Git blocks on a FIFO in place of a configuration file.
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", "config", "--path", "core.excludesFile")
	cmd.Dir = rootDir
	cmd.Env = commandEnv(cmd.Environ(), "", nil)
	out, _ := cmd.Output() // Without the setting, or without git, the default applies.
	home, _ := os.UserHomeDir()
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	name := from(rootDir, cmp.Or(strings.TrimSpace(string(out)), filepath.Join(config, "git", "ignore")))
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := os.ReadFile(name)
	return data
}

// addDirectoryRules adds the rules of dir's own .gitignore.
func (r ignoreRules) addDirectoryRules(root *os.Root, dir string) ignoreRules {
	return r.withFile(root, dir, path.Join(dir, ".gitignore"))
}

// withFile passes over a file that cannot be read, as git does.
func (r ignoreRules) withFile(root *os.Root, dir, name string) ignoreRules {
	file, _ := load(root, name)
	return r.with(dir, file.Data)
}

// with builds a new matcher, so that the cost of a match does not grow with the rules of unrelated directories.
func (r ignoreRules) with(dir string, patterns []byte) ignoreRules {
	if len(patterns) == 0 {
		return r
	}
	if dir == "." {
		dir = ""
	}
	r = ignoreRules{files: append(slices.Clip(r.files), ignoreFile{dir, patterns}), matcher: gitignore.New("")}
	for _, file := range r.files {
		r.matcher.AddPatterns(file.patterns, file.dir)
	}
	return r
}

func (r ignoreRules) ignores(name string, isDir bool) bool {
	return r.matcher != nil && r.matcher.MatchPath(name, isDir)
}
