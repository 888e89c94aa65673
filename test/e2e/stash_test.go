//go:build unix

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

var stashSeeds = flag.Int("stash-seeds", len(stashFormats), "how many random repositories to compare with git stash")

// stashFormats are the forms of repository that the seeds take in turn.
var stashFormats = []struct{ init, setup string }{
	{},
	{setup: "git update-index --skip-worktree fixed/skipped; git update-index --assume-unchanged fixed/assumed; echo x | tee fixed/*"},
	{setup: "git config index.version 4; git update-index --index-version 4"},
	{setup: "git config core.splitIndex true; git update-index --split-index"},
	{setup: "git sparse-checkout set --sparse-index a b build"},
	{init: "--object-format=sha256"},
	{setup: "git config core.fileMode false; git config core.sharedRepository group"},
	{setup: "git config feature.manyFiles true; git config index.threads 2; git config core.ignoreCase true"},
}

var (
	stashDirectories = []string{".", ".", "a", "a/b", "b", "build", "a/build", "b/c d"}
	stashNames       = []string{"x.txt", "y.txt", "z.log", "keep.log", "a.c", "a-b", "é.bin", "Out", "#x", "swap"}
	stashContents    = []string{"", `one\n`, `two\n`, `one\r\ntwo\r\n`, `mixed\r\nends\n`, `$Id: old $\n`, `bin\0\r\n`, `lone\rreturn\n`}
	stashIgnores     = []string{
		"*.log", "!keep.log", "build/", "/build", "!build/", "b/*", "!b/x.txt", "**/b/*.txt", "/x.txt", "a/**", "!*/", "*", "!.git*", "[xy].txt",
		"out", `\\#x`, "#x", "y.txt  ", `a.c\r`, "c d", "?.bin", "É*", "swap/", "a/**/z.log", "!*.txt", `\357\273\277a-b`,
	}
	stashAttributes = []string{
		"* text=auto", "*.txt text", "*.txt eol=crlf", "*.c ident", "*.log filter=upper", "*.bin binary", "y.txt -text", "a-b crlf=input", "b/** text",
	}
)

// stashScript writes random shell commands.
type stashScript struct{ *rand.Rand }

func (s stashScript) pick(from ...string) string { return from[s.IntN(len(from))] }

func (s stashScript) lines(from []string) string {
	var text strings.Builder
	for range s.IntN(4) {
		text.WriteString(s.pick(from...) + `\n`)
	}
	return text.String()
}

func (s stashScript) edit() string {
	dir := s.pick(stashDirectories...)
	file := "'" + path.Join(dir, s.pick(stashNames...)) + "'"
	remove := fmt.Sprintf("mkdir -p '%s'; rm -rf %s; ", dir, file)
	switch s.IntN(12) {
	case 0:
		return remove
	case 1:
		return remove + "ln -s " + s.pick("x.txt", "nowhere") + " " + file
	case 2:
		return remove + fmt.Sprintf("mkdir %s; echo inside > %[1]s/x.txt", file)
	case 3:
		return remove + fmt.Sprintf("echo run > %s; chmod +x %[1]s", file)
	case 4:
		return fmt.Sprintf("mkdir -p '%s'; printf '%s' > '%[1]s/.gitignore'", dir, s.lines(stashIgnores))
	}
	return remove + fmt.Sprintf("printf '%s' > %s", s.pick(stashContents...), file)
}

func (s stashScript) gitCommand() string {
	// Git trusts an entry's stat data over a change of attributes, and the copy that it stashes has lost that data.
	const touchAll = "; find . -name .git -prune -o -type f -exec touch -t 200101010000 {} +"
	dir := s.pick(stashDirectories...)
	return s.pick(
		"git add -A --sparse", "git add -u", fmt.Sprintf("git add -f '%s' || :", dir), "git add -A --sparse; git commit -qm next --allow-empty", "git reset -q",
		fmt.Sprintf("git rm -rqf --cached --ignore-unmatch '%s' || :", path.Join(dir, s.pick(stashNames...))),
		fmt.Sprintf("printf '%s' > %s", s.lines(stashIgnores), s.pick(".git/info/exclude", "~/.config/git/ignore")),
		fmt.Sprintf("mkdir -p '%s'; printf '%s' > '%[1]s/.gitattributes'", dir, s.lines(stashAttributes))+touchAll,
		fmt.Sprintf("printf '%s' > %s", s.lines(stashAttributes), s.pick(".git/info/attributes", "~/.config/git/attributes"))+touchAll,
		"git config core.autocrlf "+s.pick("true", "input", "false")+touchAll,
		s.pick("git pack-refs --all", "git gc -q --prune=now"),
		"git for-each-ref --format='delete %(refname)' refs/belay | git update-ref --stdin; git prune",
	)
}

func (s stashScript) round(edits, commands int) string {
	var script []string
	for range edits {
		script = append(script, s.edit())
	}
	for range commands {
		script = slices.Insert(script, s.IntN(len(script)+1), s.gitCommand())
	}
	return strings.Join(script, "\n")
}

// stashTrees lists the work, index and untracked trees of a stash.
func (p *project) stashTrees(script string) (trees [3][]string) {
	p.t.Helper()
	out := p.sh(script + `; for side in "" ^2 ^3; do git ls-tree -rz $stash$side; echo; done`)
	for i, listing := range strings.Split(out, "\n") {
		trees[i] = strings.FieldsFunc(listing, func(r rune) bool { return r == 0 })
	}
	return trees
}

// stashedByGit returns what git stash -u records in a copy of the project.
//
// Its work tree is corrected in two ways in which it differs from the files. Git keeps a newly staged file that has
// been deleted, and it holds a file that was taken out of the index twice, so that the stash cannot be applied.
// It makes no stash at all where a tracked directory has become a link.
func (p *project) stashedByGit() (trees [3][]string, ok bool) {
	p.t.Helper()
	// The stash is stored before git cleans up, which may fail.
	if strings.Contains(p.sh("rm -rf ../copy; cp -RPp . ../copy; git -C ../copy stash -qu 2>&1 || :"), "beyond a symbolic link") {
		return trees, false
	}
	trees = p.stashTrees("cd ../copy; stash=refs/stash")
	skipped := strings.Split(p.sh("git ls-files -vz"), "\x00")
	indexed := map[string]bool{}
	for _, line := range trees[1] {
		_, name, _ := strings.Cut(line, "\t")
		indexed[name] = true
	}
	trees[0] = slices.DeleteFunc(trees[0], func(line string) bool {
		_, name, _ := strings.Cut(line, "\t")
		info, err := os.Lstat(path.Join(p.dir, name))
		return !indexed[name] || (err != nil || info.IsDir()) && !slices.Contains(skipped, "S "+name)
	})
	return trees, true
}

func TestPublishedTreesEqualGitStash(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for seed := range *stashSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			format, s := stashFormats[seed%len(stashFormats)], stashScript{rand.New(rand.NewPCG(uint64(seed), 0))}
			p := newDirectory(t)
			p.sh("git init -q " + format.init + `; mkdir -p fixed .git/info ~/.config/git; touch always fixed/skipped fixed/assumed
				git config filter.upper.clean 'tr a-z A-Z'; git config core.safecrlf false; git add .
				` + s.round(15, 1) + "\ngit add -A; git add -f always fixed; git commit -qm first --allow-empty\n" + cmp.Or(format.setup, ":"))
			for round := range 6 {
				script := s.round(s.IntN(8), s.IntN(4)) + fmt.Sprintf("\necho %d > always", round) // Git stashes no clean tree.
				if strings.Contains(script, "filter=") {                                           // Unlike a stash, a checkpoint withholds what was staged before it had a filter.
					script += "\ngit reset -q"
				}
				p.sh(script)
				got := p.stashTrees("stash=" + p.published())
				expected, ok := p.stashedByGit()
				for i, name := range []string{"work", "index", "untracked"} {
					if ok && !slices.Equal(got[i], expected[i]) {
						t.Fatalf("round %d, after\n%s\nthe %s tree has\n%s\nand lacks\n%s", round, script, name, linesBeyond(got[i], expected[i]), linesBeyond(expected[i], got[i]))
					}
				}
			}
			p.sh("git fsck --strict")
			p.belay("check")
		})
	}
}

func linesBeyond(lines, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) }), "\n")
}
