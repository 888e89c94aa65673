//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/scripted"
)

type listedEffect struct{ Key, Tool, Input, State string }

func (p *project) effects(session string) []listedEffect {
	p.t.Helper()
	return jsonOf[struct{ Effects []listedEffect }](p, "effects", "--session", session).Effects
}

func (p *project) effectStates(session string) (states []string) {
	p.t.Helper()
	for _, effect := range p.effects(session) {
		states = append(states, effect.State)
	}
	return states
}

// newShop returns a project in which the command charge acts outside the workspace: it adds a line to a
// file there. It fails afterwards, as if its reply were lost, while the file lose exists.
func newShop(t *testing.T) (*project, *model) {
	p := newRepo(t)
	p.write("../bin/charge", fmt.Sprintf("#!/bin/sh\necho charged >> %[1]s/charges; test ! -e %[1]s/lose && echo receipt 42\n", p.base))
	p.write(".belay.toml", "[effects]\nexternal = ['charge']\n")
	p.sh("chmod +x ../bin/charge")
	p.env[0] += ":" + p.base + "/bin"
	return p, p.useModel(plays(map[string][]scripted.Reply{
		"pay": {bashOf("charge")}, "pay again": {bashOf("echo paying && charge")}, "pay twice": {bashOf("charge"), bashOf("  charge")}, "wait": nil,
	}))
}

func (p *project) expectCharges(n int) {
	p.t.Helper()
	equal(p.t, "charges", strings.Count(p.read("../charges"), "charged"), n)
}

func TestGateHoldsRewoundEffect(t *testing.T) {
	t.Parallel()
	p, server := newShop(t)
	p.belay("run", "-y", "--session", "s", "pay")
	contains(t, "the rewind", p.belay("rewind").stdout, "cannot be taken back", "charge")
	equalLists(t, "the ledger after a rewind", p.effectStates("s"), "done")

	p.belay("run", "-c", "pay again")
	p.expectCharges(1)
	contains(t, "the notice", server.last().Messages[0].Text, "charge", "Their effects remain")
	contains(t, "the held call's result", lastResult(server.last()), "Held", "receipt 42")
	equalLists(t, "the ledger", p.effectStates("s"), "done", "held")

	p.belay("effects", "allow", p.effects("s")[1].Key[:8])
	p.belay("run", "-c", "pay twice")
	p.expectCharges(3) // The model has the first of these two results, and so means the second.

	p.belay("rewind", "1")
	p.belay("run", "-c", "pay")
	p.expectCharges(3) // The approval was for the line that has been left.
}

func TestEffectWithLostResponseIsUnknown(t *testing.T) {
	t.Parallel()
	p, server := newShop(t)
	p.write("../lose", "")
	p.belay("run", "-y", "--session", "s", "pay twice")
	p.expectCharges(1)
	equalLists(t, "the ledger", p.effectStates("s"), "unknown", "held")

	p.sh("rm ../lose")
	key := p.effects("s")[0].Key
	p.exits(2, "done or failed", "effects", "resolve", key, "maybe")
	p.belay("effects", "resolve", key, "failed")
	p.exits(1, "unknown outcome", "effects", "resolve", key, "done")
	p.belay("run", "-c", "pay again")
	p.expectCharges(2)
	contains(t, "the conversation", strings.Join(textsOf(server.last(), "user"), "\n"), "had no effect")
	equalLists(t, "the ledger", p.effectStates("s"), "failed", "held", "done")
}

func TestGateAppliesToNewSessionInForkDirectory(t *testing.T) {
	t.Parallel()
	p, server := newShop(t)
	p.belay("run", "-y", "--session", "s", "pay")
	p.forkedAs("side", "s/1").belay("run", "-y", "--effects", "allow", "pay again")
	p.expectCharges(1)
	contains(t, "the call's result", lastResult(server.last()), "Held")
}

func TestForksAndEffects(t *testing.T) {
	t.Parallel()
	p, _ := newShop(t)
	p.belay("run", "-y", "--session", "s", "--effects", "allow", "wait")
	for _, name := range []string{"left", "right"} {
		p.belay("fork", "s", "--name", name)
	}
	p.belay("run", "--session", "left", "pay")
	p.expectCharges(0)
	equalLists(t, "a fork's new effect", p.effectStates("left"), "dry-run")
	p.belay("run", "--session", "left", "--effects", "allow", "pay")
	p.expectCharges(1)

	p.belay("fork", "left", "--name", "leaf")
	equalLists(t, "a new fork's ledger", p.effectStates("leaf"))
	p.belay("forget", "left")
	for _, name := range []string{"right", "leaf", "s"} {
		p.belay("run", "--session", name, "--effects", "allow", "pay again")
		equalLists(t, "a relative's repeat", p.effectStates(name), "held")
	}
	p.belay("run", "-y", "--session", "stranger", "--effects", "dry-run", "pay")
	p.expectCharges(1)
	p.belay("run", "--session", "stranger", "--effects", "allow", "pay")
	p.expectCharges(2)
}

func TestApprovalRules(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.userSettings("[approvals]\nallow = ['edit', 'bash:git status', 'bash:touch ok']\n")
	p.write(".belay.toml", "[approvals]\ndeny = ['bash:rm -r']\n")
	scripts := map[string]int{
		"git status -s && touch ok": 0, "/bin/rm -r src": 0, "sudo rm -r src": 0,
		"git status; touch sneaked": 4, "git status > a.txt": 4, "git status $(touch sneaked)": 4, "git statusx": 4, "PAGER=touch git status": 4,
	}
	replies := map[string][]scripted.Reply{"edit": {callOf("edit", "path", "b.txt", "old_string", "b", "new_string", "edited")}}
	for script := range scripts {
		replies[script] = []scripted.Reply{bashOf(script)}
	}
	p.useModel(plays(replies))
	for script, code := range scripts {
		p.exits(code, "", "run", script)
	}
	p.belay("run", "edit")
	p.exits(0, "forbid", "run", "--yes", "/bin/rm -r src")
	equal(t, "what changed", p.sh("git status --short"), " M b.txt\n?? .belay.toml\n?? ok")
	p.userSettings("[approvals]\nallow = ['Bash(go test)']\n")
	p.exits(1, "is not a rule", "run", "edit")
}

func TestMCPServerStartFailureDoesNotBlock(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.useModel(plays(nil))
	p.userSettings("[mcp.mute]\ncommand = ['sleep', '600']\ntimeout = 0.2\n[mcp.missing]\ncommand = ['no-such-program']\n")
	contains(t, "the run", p.belay("run", "hello").stderr, "MCP server mute is left out", "MCP server missing is left out")
}

func TestShellReceivesIdempotencyKey(t *testing.T) {
	t.Parallel()
	p, _ := newShop(t)
	p.write("../bin/charge", "#!/bin/sh\necho $BELAY_IDEMPOTENCY_KEY > key\n")
	p.belay("run", "-y", "--session", "s", "pay")
	p.expectContents("key", p.effects("s")[0].Key)
}
