package acp

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/belay/belay"
)

// FuzzParseCommand checks that only a prompt's first word makes it a command, and that only --force forces.
func FuzzParseCommand(f *testing.F) {
	for _, text := range []string{"/rewind 2 --keep a --force -n", " /undo\n--force=false", "/usr/bin /undo", "/undo 1 2", "/rewind --keep --force", "please /approve", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		found, args := parseCommand(text)
		words := strings.Fields(text)
		named := len(words) > 0 && slices.ContainsFunc(listCommands(), func(c command) bool { return "/"+c.name == words[0] })
		if named != (found != nil) || named && !slices.Equal(append([]string{"/" + found.name}, args...), words) {
			t.Fatalf("got %v with %q", found, args)
		}
		var merge belay.MergeOptions
		name, err := parseMergeFlags(pflag.NewFlagSet("/undo", pflag.ContinueOnError), &merge, args)
		if err == nil && (merge.Force && !strings.Contains(text, "--force") || name != "" && !slices.Contains(args, name)) {
			t.Errorf("got %q with %+v", name, merge)
		}
	})
}

func FuzzFenceText(f *testing.F) {
	f.Add("```\n# heading\n````go")
	f.Add("`")
	f.Fuzz(func(t *testing.T, text string) {
		fence, rest, _ := strings.Cut(fenceText(text), "\n")
		inside, closed := strings.CutSuffix(rest, "\n"+fence)
		if !closed || len(fence) < 3 || strings.Contains(inside, fence) || inside != strings.TrimSuffix(text, "\n") {
			t.Errorf("got %q", fenceText(text))
		}
	})
}
