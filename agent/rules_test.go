package agent

import (
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/shell"
)

func TestRulesOnCommands(t *testing.T) {
	rules := Rules{Allow: []string{"bash:git status"}, Deny: []string{"bash:git push", "bash:rm -r"}}
	for script, expected := range map[string]struct{ allowed, denied bool }{
		"git status -s":               {allowed: true},
		"git -c core.pager=x status":  {},
		"git status \\\r\ntouch x":    {},
		"git stash push":              {},
		"git commit -m push":          {},
		"rm a":                        {},
		"/bin/rm -r a":                {denied: true},
		"git -C sub push origin main": {denied: true},
		"git --no-pager push":         {denied: true},
	} {
		analysis := shell.Analyze(script, shell.Options{})
		action := Action{Class: belay.ClassWorkspace, Commands: analysis.Commands, Opaque: analysis.Opaque}
		if allowed, denied := rules.allows("bash", action), rules.denies("bash", action); allowed != expected.allowed || denied != expected.denied {
			t.Errorf("%q: allowed %v, denied %v", script, allowed, denied)
		}
	}
}
