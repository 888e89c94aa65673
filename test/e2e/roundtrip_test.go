//go:build unix

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/disk"
)

const (
	sceneRepo     = "git init -q -b main; git config maintenance.auto false; " + sceneFiles + "; git add .; git commit -qm first"
	sceneFiles    = "mkdir src; echo a > a.txt; echo b > b.txt; echo c > src/c.txt"
	sceneDiverged = `git checkout -qb other; echo theirs > src/c.txt; git commit -qam theirs
		git checkout -q main; echo ours > src/c.txt; git commit -qam ours; `
	sceneNested = "git init -q inner; echo i > inner/i.txt; "
	sceneSparse = "mkdir far; echo f > far/f; git add .; git commit -qm far; git sparse-checkout set "
)

// roundTrip is a scene and the damage done to it, beside editing, adding and deleting a file.
type roundTrip struct {
	// start makes the project, by default as sceneRepo does.
	start, scenario, damage string
	// clean leaves out the uncommitted edit and the untracked file.
	clean bool
	// keepsIndex says that the index is to stay as the damage left it.
	keepsIndex bool
}

var roundTrips = map[string]roundTrip{
	"ordinary":        {scenario: "echo stashed > b.txt; git stash -q"},
	"clean":           {clean: true},
	"no commit":       {start: "git init -q; " + sceneFiles + "; git add a.txt", damage: "git add -A"},
	"no repository":   {start: sceneFiles},
	"SHA-256":         {start: strings.Replace(sceneRepo, "init", "init --object-format=sha256", 1), scenario: "echo s >> b.txt; git add b.txt", damage: "git add -A"},
	"linked worktree": {start: "(mkdir ../main; cd ../main; " + sceneRepo + "; git worktree add -q ../project)", damage: "git add -A"},
	"bare's worktree": {start: "(mkdir ../main; cd ../main; " + sceneRepo + "; git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../project)"},
	"merge conflict":  {scenario: sceneDiverged + "! git merge other", damage: "echo mine > src/c.txt"},
	"merge resolved":  {scenario: sceneDiverged + "! git merge other", damage: "echo mine > src/c.txt; git add -A"},
	"rebase conflict": {scenario: sceneDiverged + "! git rebase other", damage: "echo mine > src/c.txt"},
	"file and directory conflict": {
		scenario: `git checkout -qb other; mkdir x; echo 1 > x/y; git add .; git commit -qm directory
			git checkout -q main; echo 2 > x; git add .; git commit -qm file; ! git merge other`,
		damage: "git add -A",
	},
	"intent to add":    {scenario: "echo n > n.txt; git add -N n.txt", damage: "git add -A"},
	"skip-worktree":    {scenario: "git update-index --skip-worktree src/c.txt; echo local > src/c.txt", damage: "echo lost > src/c.txt"},
	"assume-unchanged": {scenario: "git update-index --assume-unchanged src/c.txt; echo local > src/c.txt", damage: "echo lost > src/c.txt"},
	"staged and skipped": {
		scenario: "echo staged > src/c.txt; git add src; git update-index --skip-worktree src/c.txt",
		damage:   "git update-index --no-skip-worktree src/c.txt; echo again > src/c.txt; git add src; git update-index --skip-worktree src/c.txt",
	},
	"stale index.lock":          {scenario: "touch .git/index.lock"},
	"sparse checkout":           {scenario: sceneSparse + "src; mkdir far; echo u > far/u", damage: "rm -r far"},
	"sparse index":              {scenario: sceneSparse + "--sparse-index src; mkdir far; echo u > far/u", damage: "rm -r far; git add -A"},
	"intended outside the cone": {scenario: sceneSparse + "src; mkdir far; echo u > far/u; git add --sparse -N far/u", damage: "git add --sparse far/u"},
	"split index":               {scenario: "git update-index --split-index; echo s >> b.txt; git add b.txt", damage: "git add -A"},
	"staged and unstaged":       {scenario: "echo staged >> a.txt; git add a.txt", damage: "git add -A; git gc -q --prune=now"},
	"staged move and mode": {
		scenario: "git mv src/c.txt src/d.txt; git update-index --chmod=+x b.txt; ln -s a.txt l; git add l", damage: "git reset -q",
	},
	"a commit":          {damage: "git add -A; git commit -qm second", keepsIndex: true},
	"another branch":    {damage: "git checkout -qb other; git add -A; git commit -qm second", keepsIndex: true},
	"uncommitted rule":  {scenario: `printf '.env\ndata/\n' > .gitignore; echo K=1 > .env; mkdir data; echo d > data/d`, damage: "rm -r .gitignore data; echo K=2 > .env"},
	"committed rule":    {scenario: "echo .env > .gitignore; git add .; git commit -qm rule; echo K=1 > .env", damage: "rm .gitignore .env"},
	"nested repository": {scenario: sceneNested + "git -C inner add .; git -C inner commit -qm inner", damage: "echo x > inner/i.txt"},
	"nested, no commit": {scenario: sceneNested, damage: "echo x > inner/i.txt"},
	"submodule": {
		scenario: "(cd ..; " + sceneNested + `git -C inner add .; git -C inner commit -qm inner)
			git -c protocol.file.allow=always submodule -q add ../inner`,
		damage: "echo x > inner/i.txt; git reset -q",
	},
	"links": {
		scenario: "ln -s a.txt to-file; ln -s src to-directory; ln -s nowhere dangling",
		damage:   "rm to-file to-directory dangling; echo f > to-file; ln -s b.txt to-directory; ln -s src dangling",
	},
	"modes and empties": {
		scenario: "mkdir -m 700 private; mkdir -p empty/deeper; touch key run none private/p; chmod 600 key; chmod 755 run",
		damage:   "chmod 644 key run; chmod 755 private; rm -r empty none; mkdir fresh",
	},
	"read-only directory": {scenario: "mkdir ro; echo r > ro/r; chmod 555 ro", damage: "chmod 755 ro; echo x > ro/r; echo y > ro/y"},
	"file and directory swap": {
		scenario: "echo f > f; git add f", damage: "rm -r f src; mkdir f; echo g > f/g; echo s > src; git add -A",
	},
	"autocrlf": {scenario: `git config core.autocrlf input; printf 'a\r\nb\r\n' > crlf; printf 'a\r\nb\n' > mixed`, damage: "rm crlf mixed"},
	"names": {
		scenario: `echo 1 > 文件.txt; echo 2 > 'é à.txt'; echo 3 > "$(printf 'new\nline')"; echo 4 > ./-rf; echo 5 > ':(top)*'; echo 6 > 'q"\'; git add ./-rf ./:*`,
		damage:   `echo x > 文件.txt; rm 'é à.txt' new?line ./-rf ./:* q*; git add -A`,
	},
	"invalid UTF-8":    {scenario: `echo 1 > "$(printf 'x\377')" || echo 1 > x1; git add x?`, damage: "rm x?; git add -A"},
	"case-only rename": {scenario: "echo r > readme", damage: "mv readme README; mv src SRC"},
	"old mtime":        {scenario: "echo 1 > old; touch -t 200101010000 old; sleep 0.05", damage: "echo 2 > old; touch -t 200101010000 old"},
	"history rewritten": {
		damage: `git checkout -q --orphan new; git add -A; git commit -qm new; git branch -qD main
			git for-each-ref --format='delete %(refname)' refs/belay | git update-ref --stdin
			git reflog expire --expire=now --all; git gc -q --prune=now`,
		keepsIndex: true,
	},
	"everything deleted": {damage: "rm -rf .git ./*", keepsIndex: true},
}

// gitPlaces describes all that belay must never move, and fails if the repository is damaged.
func (p *project) gitPlaces() string {
	p.t.Helper()
	return p.sh(`[ -e .git ] || exit 0
		git fsck --no-dangling >&2; git for-each-ref refs/heads refs/stash; git symbolic-ref -q HEAD || git rev-parse HEAD
		cat .git/MERGE_HEAD .git/rebase-merge/done 2>/dev/null || :`)
}

func (p *project) indexEntries() string {
	p.t.Helper()
	return p.sh("[ ! -e .git ] || git ls-files -sv")
}

func TestRoundTrips(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for name, trip := range roundTrips {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newDirectory(t)
			p.sh(cmp.Or(trip.start, sceneRepo) + "\n" + trip.scenario)
			if !trip.clean {
				p.sh("echo edit >> a.txt; echo u > untracked.txt")
			}
			files, index := p.tree(), p.indexEntries()
			checkpoint := p.report("checkpoint")
			equal(t, "has a ref", checkpoint.Ref != nil, !strings.HasPrefix(name, "no "))

			p.sh("echo damage >> a.txt; echo new > new.txt; rm b.txt\n" + trip.damage)
			damagedFiles, damagedIndex, places := p.tree(), p.indexEntries(), p.gitPlaces()
			if trip.keepsIndex {
				index = damagedIndex
			}
			p.belay("restore", checkpoint.ID)
			p.expectTree(files)
			equal(t, "the index after the restore", p.indexEntries(), index)
			equal(t, "git after the restore", p.gitPlaces(), places)

			p.belay("undo")
			p.expectTree(damagedFiles)
			equal(t, "the index after the undo", p.indexEntries(), damagedIndex)
			equal(t, "git after the undo", p.gitPlaces(), places)
			p.belay("check")
		})
	}
}

func TestRestoreRecreatesDeletedDirectory(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	files := p.tree()
	p.belay("checkpoint")
	p.in(p.base).sh("rm -rf project")
	p.in(p.base).belay("-C", p.dir, "restore", "1")
	p.expectTree(files)
	p.belay("check")
}

func TestInheritedGitDirIsIgnored(t *testing.T) {
	t.Parallel()
	p, other := newRepo(t), newDirectory(t)
	other.sh(sceneRepo)
	gitDir := other.in(filepath.Join(other.dir, ".git"))
	untouched := gitDir.tree()
	misled := p.with("GIT_DIR="+gitDir.dir, "GIT_WORK_TREE="+other.dir, "GIT_INDEX_FILE="+gitDir.dir+"/index", "GIT_OBJECT_DIRECTORY="+gitDir.dir+"/objects")
	p.sh("echo staged > a.txt; git add a.txt")
	files := p.tree()
	misled.belay("checkpoint")
	p.sh("echo damage > a.txt; git add a.txt")
	misled.belay("restore", "1")
	p.expectTree(files)
	equal(t, "what is staged", p.sh("git show :a.txt refs/belay/checkpoints/manual/1:a.txt"), "staged\nstaged")
	gitDir.expectTree(untouched)
	p.belay("check")
}

func TestRestoreLeavesUnchangedFilesAndLinkTargetsAlone(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("echo same > same; echo h > hard; touch -t 200101010000 same a.txt")
	files := p.tree()
	p.belay("checkpoint")
	p.sh(`mkdir ../outside; echo outside | tee ../outside/c.txt ../outside/b ../outside/h; rm -r src b.txt hard
		ln -s ../outside src; ln -s ../outside/b b.txt; ln ../outside/h hard; echo damage > a.txt`)
	outside := p.in(filepath.Join(p.base, "outside"))
	untouched := outside.tree()
	p.belay("restore", "1")
	p.expectTree(files)
	outside.expectTree(untouched)
	for path, old := range map[string]bool{"same": true, "a.txt": false} {
		info, err := os.Stat(filepath.Join(p.dir, path))
		equal(t, path+" has its old mtime", err == nil && info.ModTime().Year() <= 2001, old)
	}
	p.belay("check")
}

func TestRestoreOfNamedPaths(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.belay("checkpoint")
	p.sh("echo damage | tee a.txt src/c.txt src/new; git add -A")
	src := p.in(filepath.Join(p.dir, "src"))
	equalLists(t, "a dry run", src.report("restore", "1", "-n", "--", ".").changes(), "modified src/c.txt", "deleted src/new")
	equal(t, "src/c.txt", p.read("src/c.txt"), "damage\n")
	src.belay("restore", "1", "--", ".")
	equal(t, "git status", p.sh("git status --porcelain"), "M  a.txt")
	p.exits(1, "there is no nothing", "restore", "1", "--", "nothing")
	p.exits(2, "outside the workspace", "restore", "1", "--", "../x")
	p.belay("check")
}

func TestHistoryFollowsMovedDirectory(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]string{"repository": sceneRepo, "plain directory": sceneFiles} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newDirectory(t)
			p.sh(start)
			files := p.tree()
			p.belay("checkpoint")
			p.in(p.base).sh("cp -Rp project copy; mv project moved; mkdir project; echo damage > moved/a.txt")
			p.in(filepath.Join(p.base, "copy")).exits(1, "", "restore", "manual/1")

			moved := p.in(filepath.Join(p.base, "moved"))
			if disk.Identity(moved.dir) == "" { // The file system keeps no birth times, so the history stays with the path.
				moved.exits(1, "", "restore", "manual/1")
				return
			}
			moved.in(filepath.Join(moved.dir, "src")).belay("restore", "manual/1")
			moved.expectTree(files)
			equal(t, "the next point", moved.report("checkpoint").ID, "manual/2")
			equal(t, "the first point at the old path", p.report("checkpoint").ID, "manual/1")
			p.belay("check")
		})
	}
}
