//go:build linux && clients

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/shell"
)

// removeHook deletes one event from a settings file, which leaves the hooks as an earlier belay installed them.
func (p *project) removeHook(path, event string) {
	var settings map[string]map[string]json.RawMessage
	equal(p.t, "parsing the settings", json.Unmarshal([]byte(p.read(path)), &settings), nil)
	delete(settings["hooks"], event)
	p.write(path, string(succeeds(json.Marshal(settings))(p.t)))
}

func TestClientsHoldPostAfterCompaction(t *testing.T) {
	const (
		claudeManual    = "PROMPT=/compact claude --continue; claude --continue"
		claudeAutomatic = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE=0.1 claude --continue"
		claudeSettings  = ".claude/settings.local.json"
		codex           = "codex -c sandbox_workspace_write.network_access=true"
		codexAutomatic  = codex + " -c model_auto_compact_token_limit=100 resume --last"
		geminiAutomatic = `sed -i '1s/^{/{"model":{"compressionThreshold":0.00001},/' ~/.gemini/settings.json; gemini --resume latest`
	)
	requireLoopbackOnly(t)
	for name, test := range map[string]struct {
		// first takes one prompt. second compacts the conversation and takes the prompt again.
		first, second string
		// legacySettings, if set, is the file that loses its SessionStart hook.
		legacySettings string
		expectsNotice  bool
	}{
		"claude manual":           {"claude", claudeManual, "", true},
		"claude manual legacy":    {"claude", claudeManual, claudeSettings, true},
		"claude automatic":        {"claude", claudeAutomatic, "", true},
		"claude automatic legacy": {"claude", claudeAutomatic, claudeSettings, false},
		"codex":                   {codex, codexAutomatic, "", true},
		"codex legacy":            {codex, codexAutomatic, ".codex/hooks.json", false},
		"gemini":                  {"gemini", geminiAutomatic, "", false},
		"opencode":                {"opencode", "opencode --continue || true", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			agentName := strings.Fields(name)[0]
			r := newRealClient(t, clients()[slices.IndexFunc(clients(), func(c client) bool { return c.name == agentName })])
			posts := r.countPosts()
			command := r.base + "/curlbin/" + postCommand // A login shell resets PATH.
			if test.legacySettings != "" {
				r.removeHook(test.legacySettings, "SessionStart")
			}
			for i, script := range []string{test.first, test.second} {
				r.remainingCalls.Store(1)
				r.rejectsNextRequest.Store(i == 1 && r.name == "opencode") // It compacts after an overflow.
				r.with("PROMPT=please RUN[[" + command + "]]").sh("timeout 120 sh -ec " + shell.Join([]string{script}) + " </dev/null")
				posts.expectCount(1)
			}
			r.belay("doctor", r.name)
			equalLists(t, "the ledger", r.effectStates(r.report("log").Session), "done", "held")
			if test.expectsNotice {
				contains(t, "the requests", fmt.Sprint(r.model.Requests()), "These calls had already acted outside the workspace")
			}
		})
	}
}
