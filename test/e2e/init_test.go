//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestInitPreservesOtherSettingsAndIsReversible(t *testing.T) {
	const own = "{\n\t// mine\n\t\"model\": \"模型\",\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"say done\"}]}]}\n}"
	for name, settings := range map[string]string{
		"missing": "<missing>", "one line": `{"a":1}`, "comments and hooks": own, "CRLF": strings.ReplaceAll(own, "\n", "\r\n") + "\r\n",
		"byte order mark": "\ufeff" + own, "trailing comma": "{\n  \"a\": [1,],\n}\n// last",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			for agent, file := range map[string]string{"claude": ".claude/settings.local.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"} {
				if settings != "<missing>" {
					p.write(file, settings)
				}
				before := p.tree()
				contains(t, "init", p.belay("init", agent).stdout, "now has")
				installed := p.read(file)
				contains(t, file, installed, " hook "+agent+" ")
				contains(t, "init again", p.belay("init", agent).stdout, "already has")
				equal(t, "the settings after a second init", p.read(file), installed)
				p.belay("init", agent, "--remove")
				p.expectTree(before)
			}
		})
	}
}

func TestInitKeepsUnparsableSettings(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	for settings, cause := range map[string]string{`{"a":`: "not JSON", `[]`: "not a JSON object", `{"hooks":3}`: "hooks", strings.Repeat(" ", 2<<20): "larger than"} {
		p.write(".codex/hooks.json", settings)
		p.exits(1, cause, "init", "codex")
		equal(t, "the settings", p.read(".codex/hooks.json"), settings)
	}
	p.write(".opencode/plugins/belay.js", "// mine")
	p.exits(1, "not belay's own", "init", "opencode")
	p.exits(2, "claude, codex, gemini, opencode", "init", "cursor")
}

func TestInitAvoidsCommittedSettings(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("mkdir .gemini; echo {} > .gemini/settings.json; git add .; git commit -qm settings")
	p.belay("init", "gemini")
	equal(t, "git status", p.sh("git status --porcelain"), "")
	contains(t, "the user's settings", p.read("../home/.gemini/settings.json"), "--only-known")

	p.sh("git init -q ../other")
	other := p.in(filepath.Join(p.base, "other"))
	for _, where := range []*project{p, other} {
		hooked(where, "gemini", where.dir, "--only-known").send("BeforeAgent", hookEvent{Prompt: "hello"})
	}
	equal(t, "sessions where init ran", len(p.sessionHeads()), 1)
	equal(t, "sessions elsewhere", len(other.sessionHeads()), 0)
}

func TestDoctorReportsWhetherHooksRun(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	contains(t, "before init", p.exits(1, "", "doctor", "codex").stdout, "not installed")
	contains(t, "init", p.belay("init", "codex").stdout, "/hooks")
	contains(t, "before any prompt", p.exits(1, "", "doctor", "codex").stdout, "no hook has fired", "/hooks")
	hooked(p, "codex", "one").prompt("hello")
	contains(t, "after a prompt", p.belay("doctor", "codex").stdout, "the hooks fire")

	p.write(".codex/hooks.json", strings.ReplaceAll(p.read(".codex/hooks.json"), " hook codex", "-gone hook codex"))
	contains(t, "without the binary", p.exits(1, "", "doctor", "codex").stdout, "is not there")
	p.sh(`sh -c "$(sed -n 's/.*"command": *"\([^"]*\)".*/\1/p' .codex/hooks.json | head -n 1)" </dev/null`)
}
