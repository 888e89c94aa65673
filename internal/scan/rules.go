package scan

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"

	"github.com/belay/belay/internal/object"
)

// Rules decide, with the .gitignore files that the scan meets, what a snapshot holds.
type Rules struct {
	// Ignore holds git's rules from outside the work tree, the weakest first.
	Ignore     []byte
	IgnoreCase bool
	// Include and Exclude are patterns in .gitignore's syntax. Exclude wins.
	Include, Exclude []string
	// StateDirectory is the path of belay's own directory, if it lies in the workspace.
	StateDirectory string
}

// zone says how a directory stands to the ignore rules.
type zone uint8

const (
	ordinary zone = iota
	// mixed is an ignored directory that holds tracked or included paths. Each other entry stands for itself.
	mixed
	// mixedDependencies is like mixed, but the other entries are left out.
	mixedDependencies
	// ignored is a directory that is captured or left out as a whole, and every directory below it.
	ignored
)

// decision holds what the patterns say of a name. It is cached for as long as the rules stay the same.
type decision uint8

const (
	judgedAsFile decision = 1 << iota
	judgedAsDirectory
	matchesIgnore
	matchesInclude
	matchesExclude
)

// ruleSet is a chain of ignore files, from a directory's own up to the rules outside the work tree.
type ruleSet struct {
	id         object.Hash
	parent     *ruleSet
	dir        string
	ignoreCase bool
	text       func() ([]byte, error)
	// matcher is compiled only when a name has no cached decision.
	matcher func() (matcher, error)
}

// matcher holds compiled rules. A path is ignored if they say so, or if those of the rule set above do.
type matcher struct {
	*gitignore.Matcher
	above *ruleSet
}

func (r *ruleSet) ignores(path string, isDir bool) (bool, error) {
	path = r.fold(path)
	for r != nil {
		m, err := r.matcher()
		if err != nil || m.MatchPath(path, isDir) {
			return true, err
		}
		r = m.above
	}
	return false, nil
}

func baseRules(rules Rules) *ruleSet {
	id := object.Sum(fmt.Appendf(nil, "%q %t %q %q", rules.Ignore, rules.IgnoreCase, rules.Include, rules.Exclude))
	base := &ruleSet{id: id, ignoreCase: rules.IgnoreCase, text: func() ([]byte, error) { return rules.Ignore, nil }}
	base.matcher = sync.OnceValues(base.compile)
	return base
}

// with adds dir's ignore file, whose content has the given hash.
func (r *ruleSet) with(dir string, hash object.Hash, text func() ([]byte, error)) *ruleSet {
	id := object.Sum(slices.Concat(r.id[:], hash[:], []byte(dir)))
	next := &ruleSet{id: id, parent: r, dir: dir, ignoreCase: r.ignoreCase, text: sync.OnceValues(text)}
	next.matcher = sync.OnceValues(next.compile)
	return next
}

func (r *ruleSet) base() *ruleSet {
	for r.parent != nil {
		r = r.parent
	}
	return r
}

// compile takes in the rules above only if these might overrule them.
func (r *ruleSet) compile() (matcher, error) {
	m := matcher{Matcher: gitignore.New("")}
	text, err := r.text()
	if err != nil || bytes.Contains(text, []byte("!")) {
		return m, r.addTo(m.Matcher)
	}
	m.AddPatterns([]byte(r.fold(string(text))), r.fold(r.dir))
	m.above = r.parent
	return m, nil
}

func (r *ruleSet) addTo(matcher *gitignore.Matcher) error {
	if r.parent != nil {
		if err := r.parent.addTo(matcher); err != nil {
			return err
		}
	}
	text, err := r.text()
	matcher.AddPatterns([]byte(r.fold(string(text))), r.fold(r.dir))
	return err
}

// fold ignores case as git does: in ASCII letters alone.
func (r *ruleSet) fold(text string) string {
	if !r.ignoreCase {
		return text
	}
	folded := []byte(text)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// patterns are the user's include and exclude settings.
type patterns struct {
	include, exclude *gitignore.Matcher
	includes         []string
}

func compilePatterns(rules Rules) patterns {
	p := patterns{include: gitignore.New(""), exclude: gitignore.New(""), includes: rules.Include}
	p.include.AddPatterns([]byte(strings.Join(rules.Include, "\n")), "")
	p.exclude.AddPatterns([]byte(strings.Join(rules.Exclude, "\n")), "")
	return p
}

// namesBelow reports whether an include pattern spells out a path inside dir.
func (p patterns) namesBelow(dir string) bool {
	return slices.ContainsFunc(p.includes, func(pattern string) bool {
		return strings.HasPrefix(strings.TrimPrefix(pattern, "/"), dir+"/")
	})
}

func (s *scanner) judge(f *directory, it *item) error {
	isDir := it.FileStat.IsDir()
	judged := judgedAsFile
	if isDir {
		judged = judgedAsDirectory
	}
	if it.decision&judged != 0 {
		return nil
	}
	path := object.Join(f.path, it.Name)
	matches := f.zone != ordinary
	if !matches {
		var err error
		if matches, err = f.rules.ignores(path, isDir); err != nil {
			return err
		}
	}
	it.decision = judged
	if matches {
		it.decision |= matchesIgnore
	}
	if s.patterns.include.MatchPath(path, isDir) {
		it.decision |= matchesInclude
	}
	if s.patterns.exclude.MatchPath(path, isDir) {
		it.decision |= matchesExclude
	}
	return nil
}

// alwaysDependencies reports whether a directory of this name is left out even where no rule ignores it.
func alwaysDependencies(name string) bool { return name == "node_modules" || name == ".venv" }

// isDependencies reports whether an ignored directory of this name is one that tools fill and can fill again.
func isDependencies(name string) bool {
	switch name {
	case "bower_components", "jspm_packages", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache", ".angular",
		"venv", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", ".nox",
		"vendor", "target", "Pods", ".gradle", ".terraform", ".dart_tool", ".stack-work", ".zig-cache", ".cache":
		return true
	}
	return alwaysDependencies(name)
}
