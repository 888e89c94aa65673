//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestInvalidSettingsFileDoesNotBlockRestore(t *testing.T) {
	p := newRepo(t)
	p.write(".belay.toml", "snapshots.exclude = ['private']\n")
	p.write("work", "good")
	p.belay("checkpoint")
	p.sh("echo '<<<<<<<' > .belay.toml; echo bad > work; echo mine > private")
	refusal := strings.TrimSpace(p.exits(1, "the last version that belay could read", "checkpoint").stderr)
	p.sh(refusal[strings.LastIndexByte(refusal, '\n'):])
	p.belay("restore", "1")
	equal(t, "the files", p.sh("cat work private"), "goodmine")
	equal(t, "what is left out", p.report("checkpoint").Skipped[0].Path, "private")
}

func TestAttributesFromATreeApplyToCheckpoints(t *testing.T) {
	p := newRepo(t)
	p.sh(`git config attr.tree $(printf '100644 blob %s\t.gitattributes\n' $(echo '* text' | git hash-object -w --stdin) | git mktree)`)
	p.write("new", "x\r\n")
	equal(t, "the blob", p.sh("git rev-parse "+*p.report("checkpoint").Ref+"^3:new"), p.sh("git hash-object new"))
}
