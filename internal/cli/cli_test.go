//go:build unix

package cli

import (
	"strings"
	"testing"
)

func TestCompletionListsStoredNames(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh(`belay __complete rewind ''; test ! -e "$BELAY_HOME"`)
	s.sh(`belay run --session fix --yes one; belay run --session fix --effects dry-run '$ git push'
		belay label fix/1.end good; belay label fix/1 'two words'; belay fork fix/1 --name other
		belay revert fix/1; belay queue add --session fix later`)
	key := strings.Fields(s.sh("belay effects --session fix | tail -n 1"))[0]
	id := strings.Fields(s.sh("belay queue --session fix | grep later"))[0]
	for line, expected := range map[string]string{
		"rewind ''":                   "1 good 2 fix other :36",
		"rewind 1.":                   "1.end 1.1a 1.1b 1.2b :36",
		"diff 1 other/":               "other/1 :36",
		"diff --turn ''":              "1 2 :36",
		"revert --session other ''":   "1 :36",
		"restore saved/":              "saved/1 :36",
		"restore 1 -- ''":             ":0",
		"diff -- ''":                  ":0",
		"show 1 ''":                   ":0",
		"undo ''":                     "1 :36",
		"pick ''":                     "other :36",
		"log f":                       "fix :36",
		"forget f":                    "fix :36",
		"status --session o":          "other :36",
		"queue rm ''":                 id + " :36",
		"queue move 1 ''":             ":36",
		"effects allow ''":            key + " :36",
		"effects resolve x ''":        "done failed :36",
		"init claude c":               "claude codex :36",
		"run --effects a":             "allow ask :36",
		"fork --dir ''":               ":16",
		"-C nowhere/at/all rewind ''": ":36",
	} {
		output := s.sh("BELAY_SESSION=fix belay __completeNoDesc " + line + " 2>/dev/null")
		if got := strings.Join(strings.Fields(output), " "); got != expected {
			t.Errorf("belay %s: got %q, expected %q", line, got, expected)
		}
	}
}

func TestErrorsNameTheRemedy(t *testing.T) {
	t.Parallel()
	s := newScratch(t)
	s.sh("belay checkpoint; belay fork --name gone --dir ../gone; rm -rf ../gone")
	const restoreCommand = "belay restore gone --session gone"
	for _, c := range []struct {
		command string
		code    int
		message string
	}{
		{"belay run --model foo hello", exitUsage, "is not PROVIDER/NAME"},
		{"BELAY_MODEL=foo belay run hello", exitFailed, "is not PROVIDER/NAME"},
		{"belay run fix the test", exitUsage, "put it in quotes"},
		{"belay pick", exitUsage, "the form is belay pick SESSION"},
		{"belay status now", exitUsage, `"now" is one argument too many`},
		{"belay fork", exitUsage, "belay fork --name"},
		{"belay completion csh", exitUsage, "the shells are"},
		{"belay status --session gone", exitFailed, restoreCommand},
		{"belay checkpoint --session gone", exitFailed, restoreCommand},
	} {
		if output, code := s.try(c.command); code != c.code || !strings.Contains(output, c.message) {
			t.Errorf("%s: got exit code %d and %q, expected %d and %q", c.command, code, output, c.code, c.message)
		}
	}
	s.sh(restoreCommand + "; test -f ../gone/main.go; belay status --session gone")
}
