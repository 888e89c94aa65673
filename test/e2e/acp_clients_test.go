//go:build linux && clients

package e2e

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/belay/belay/internal/scripted"
	"github.com/belay/belay/internal/shell"
)

func TestClientsAcpxRunsSession(t *testing.T) {
	interfaces := succeeds(net.Interfaces())(t)
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		t.Fatal("acpx may run only where loopback is the only network; .ci/run shows how")
	}
	modules := os.Getenv(clientsVar)
	if modules == "" {
		t.Fatalf("%s must name the node_modules directory with acpx", clientsVar)
	}
	p, m := acpProject(t, map[string][]scripted.Reply{
		"change": {callOf("edit", "path", "a.txt", "old_string", "a", "new_string", "one"), bashOf("touch made")},
		"wait":   {bashOf("touch began; sleep 600")},
	})
	command := func(args ...string) *exec.Cmd {
		belay := p.command("acp")
		cmd := exec.Command("timeout", slices.Concat([]string{"120", filepath.Join(modules, ".bin", "acpx"), "--agent", shell.Join(belay.Args), "--ttl", "60"}, args)...)
		cmd.Dir, cmd.Env = belay.Dir, belay.Env
		return cmd
	}
	acpx := func(code int, args ...string) string {
		t.Helper()
		r := finish(t, command(args...))
		if r.code != code {
			t.Fatalf("acpx %q: expected exit code %d, got %v", args, code, r)
		}
		return r.stdout
	}

	const denied = 5
	acpx(denied, "--deny-all", "exec", "change")
	p.expectContents("a.txt", "a", "made", "<missing>")

	acpx(0, "sessions", "new")
	contains(t, "the turn", acpx(0, "--approve-all", "prompt", "change"), "edit a.txt", "touch made", "diff", "done")
	p.expectContents("a.txt", "one", "made", "")
	contains(t, "the list", acpx(0, "sessions", "list"), "editor-2")
	contains(t, "the rewind", acpx(0, "prompt", "/rewind"), "Rewound to editor-2/1")
	p.expectContents("a.txt", "a", "made", "<missing>")

	acpx(0, "set-mode", "plan")
	acpx(0, "--approve-all", "prompt", "change")
	contains(t, "the result", lastResult(m.last()), "Plan mode is on")
	acpx(0, "set-mode", "act")

	acpx(0, "--approve-all", "prompt", "--no-wait", "wait")
	p.awaitFile("began")
	acpx(0, "cancel")
	acpx(0, "prompt", "go on")
	equalLists(t, "the conversation", said(m.last()), "change", "wait", "go on")
	acpx(0, "sessions", "close")
}
