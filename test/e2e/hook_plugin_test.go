//go:build unix && integration

package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

func TestOpencodePluginForwardsLongSteer(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("it needs node")
	}
	a := hookedOpencode(newRepo(t))
	a.belay("init", "opencode")
	a.event("UserPromptSubmit")
	a.write("../long.txt", strings.Repeat("a line\n", 300_000))
	a.enqueue("--steer", "--attach", "../long.txt", "read this")
	a.write("../plugin.mjs", a.read(".opencode/plugins/belay.js")+`
const hooks = await Belay({ client: { session: { get: async () => ({}) } }, directory: process.cwd() });
const call = { tool: "bash", sessionID: "one", callID: "1", args: { command: "true" } }, result = { output: "" };
await hooks["tool.execute.before"](call, call);
await hooks["tool.execute.after"](call, result);
console.log(result.output.split("a line").length - 1);`)
	equal(t, "the lines that reach the model", a.sh("node ../plugin.mjs"), "300000")
}
