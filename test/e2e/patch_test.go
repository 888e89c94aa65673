//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestDiffShowsEveryChangeAndGitAppliesIt(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh(`echo same > untracked; ln -s a.txt same-link; ln -s a.txt link; ln -s a.txt was-link; printf 'a\0b' > binary; : > was-empty
		printf 'no end' > 'é x'; printf 'a\r\nb\r\n' > crlf; echo f > was-file; mkdir was-directory; echo g > was-directory/g`)
	p.belay("checkpoint")
	p.sh(`cp -Rp . ../copy; chmod +x a.txt; : > empty; printf 'a\0c' > binary; mv b.txt renamed; rm -r link was-*
		ln -s b.txt link; echo file > was-link; mkdir was-file; echo h > was-file/h; echo f > was-directory
		printf 'still none' > 'é x'; printf 'a\r\nc\r\n' > crlf; echo n > "$(printf 'new\nline')"; touch untracked`)
	expected := []string{
		"modified a.txt", "deleted b.txt", "modified binary", "modified crlf", "added empty", "modified link", "added new\nline", "added renamed",
		"added was-directory", "deleted was-directory/g", "deleted was-empty", "deleted was-file", "added was-file/h", "modified was-link", "modified é x",
	}
	equalLists(t, "the files", p.report("diff").changes(), expected...)
	equal(t, "the count", p.belay("diff", "--count").stdout, "15\n")
	contains(t, "the summary", p.belay("diff", "--stat").stdout, "15 files changed")
	equal(t, "one directory", p.belay("diff", "--name-status", "--", "was-file").stdout, "D\twas-file\nA\twas-file/h\n")
	patch := p.belay("diff").stdout
	p.belay("checkpoint")
	equal(t, "the patch between the points", p.belay("diff", "1", "2").stdout, patch)

	p.write("../patch", patch)
	copied := p.in(p.base + "/copy")
	copied.sh("umask 022; git apply ../patch")
	copied.expectTree(p.tree())
	p.belay("check")
}

func TestDiffListsOmittedPaths(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	equal(t, "the count with no checkpoint", p.belay("diff", "--count").stdout, "0\n")
	p.write(".gitignore", "*.log\n")
	p.belay("checkpoint")
	p.sh("echo HUSH | tee .env x.log; chmod 600 b.txt; echo edit > a.txt; mkdir node_modules; echo m > node_modules/m")
	shown := p.belay("diff")
	contains(t, "the patch", shown.stdout, ".env", "x.log", "b.txt", "+edit")
	contains(t, "the warning", shown.stderr, "node_modules")
	contains(t, "the warning about a path inside", p.belay("diff", "--", "node_modules/m").stderr, "node_modules")
	equal(t, "a secret shows", strings.Contains(shown.stdout, "HUSH"), false)
	contains(t, "the revealing patch", p.belay("diff", "--reveal").stdout, "+HUSH")
	p.write("../patch", shown.stdout)
	p.sh("git apply -R ../patch")
	equal(t, "a.txt", p.read("a.txt"), "a\n")
	p.belay("check")
}
