//go:build unix

package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// fixtureScript creates what the manual's examples assume: the checkpoint manual/1 with an untracked notes.md,
// a stash that is also one of Cline's checkpoints, and the current session fix, with three turns and a rewind behind it.
const fixtureScript = `
echo '// edited' >>main.go; echo notes >notes.md; belay checkpoint
git stash -u; git update-ref refs/cline/checkpoints/task/1 stash
cp "$TOP/docs/terminal.png" screenshot.png
export BELAY_SESSION=fix
for prompt in one two three four; do belay run --yes "$prompt"; done
belay rewind
`

// preludes create the state that a command needs.
var preludes = map[string]string{
	"approve": "belay run --yes=false five || test $? = 4",
	"deny":    "belay run --yes=false five || test $? = 4",
	"answer":  "belay run 'which??' || test $? = 4",
	"trust":   `echo 'model = "anthropic/scripted"' >.belay.toml`,
	"watch":   "trap 'belay watch --stop' EXIT",
}

// checkScript checks every call of belay in a script, and returns its statements up to the first that cannot be run here.
func checkScript(text string) (runnable []statement, err error) {
	statements, err := parseScript(text)
	for _, s := range statements {
		for _, words := range s.calls {
			if invalid := checkCall(words); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", s.text, invalid))
			}
		}
	}
	if end := slices.IndexFunc(statements, func(s statement) bool { return !s.runnable() }); end >= 0 {
		statements = statements[:end]
	}
	return statements, err
}

// runStatements runs statements after the fixtureScript.
func runStatements(t *testing.T, statements []statement) error {
	t.Helper()
	var before, lines []string
	for _, s := range statements {
		lines = append(lines, "{ "+s.text+"\n} || exit") // The shell's -e overlooks the first half of a && b.
		for _, words := range s.calls {
			if command, _ := parseCall(words[1:]); words[0] == "belay" && !slices.Contains(before, preludes[command.Name()]) {
				before = append(before, preludes[command.Name()])
			}
		}
	}
	const divider = "The example starts here."
	output, code := newScratch(t).try(strings.Join(slices.Concat([]string{fixtureScript}, before, []string{"echo " + divider, "set -x"}, lines), "\n"))
	if _, own, started := strings.Cut(output, divider); started {
		output = own
	}
	if code != 0 {
		return fmt.Errorf("exit code %d after%s", code, output)
	}
	return nil
}

func TestManualCommandsSucceed(t *testing.T) {
	t.Parallel()
	statementCount := 0
	for _, p := range manual(t) {
		for _, span := range matches(codeSpan, p.prose) {
			if err := checkMention(span); err != nil {
				t.Errorf("%s: `%s`: %v", p.name, span, err)
			}
		}
		for _, block := range p.scripts {
			statements, err := checkScript(block.text)
			if err != nil {
				t.Errorf("%s:%d: %v", p.name, block.line, err)
			} else if statementCount += len(statements); len(statements) > 0 {
				t.Run(fmt.Sprintf("%s:%d", p.name, block.line), func(t *testing.T) {
					t.Parallel()
					if err := runStatements(t, statements); err != nil {
						t.Error(err)
					}
				})
			}
		}
	}
	if t.Logf("%d commands are run", statementCount); statementCount == 0 {
		t.Error("no command was found to run")
	}
}

func TestManualLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		for _, target := range p.brokenLinks(t) {
			t.Errorf("%s: the link to %s is broken", p.name, target)
		}
	}
}

func allCommands(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, allCommands(child)...)
	}
	return all
}

// findUndocumented returns the commands that start no table row of a reference, and the flags
// that are neither in a row of their command nor at the start of a row of their own.
func findUndocumented(reference string) (missing []string) {
	for _, command := range allCommands(newRootCommand(&invocation{out: &printer{}}, nil)) {
		path, listed := strings.Fields(command.CommandPath())[1:], !command.HasParent()
		var words []string
		for row := range strings.Lines(reference) {
			all := mentionWords(strings.Join(matches(codeSpan, row), " "))
			own := len(all) >= len(path) && slices.Equal(all[:len(path)], path) && strings.HasPrefix(row, "| `")
			if listed = listed || own; own || strings.HasPrefix(row, "| `-") {
				words = append(words, all...)
			}
		}
		if !listed {
			missing = append(missing, command.CommandPath())
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && (!slices.Contains(words, "--"+flag.Name) || flag.Shorthand != "" && !slices.Contains(words, "-"+flag.Shorthand)) {
				missing = append(missing, command.CommandPath()+" --"+flag.Name)
			}
		})
	}
	return missing
}

func TestReferenceListsEveryCommandAndFlag(t *testing.T) {
	for _, missing := range findUndocumented(readPage(t, "docs/commands.md").prose) {
		t.Errorf("docs/commands.md lacks %s", missing)
	}
}

func TestEveryCommandHasValidExamples(t *testing.T) {
	for _, command := range allCommands(newRootCommand(&invocation{out: &printer{}}, nil)) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		} else if _, err := checkScript(command.Example); err != nil {
			t.Errorf("the help of %s: %v", command.CommandPath(), err)
		}
	}
}

func TestManualChecksDetectErrors(t *testing.T) {
	t.Parallel()
	for _, invalid := range []string{
		"belay rewnd", "belay rewind --cod", "belay rewind --code --chat", "belay pick", "belay queue lst", "belay run --max-time soon",
		"claude && x=$(belay log --all)", "go run ./cmd/belay dem", "belay-fleet serv", "belay-fleet push --tokenfile x", "belay 'log",
	} {
		if _, err := checkScript(parsePage("x.md", "```sh\n"+invalid+"\n```\n").scripts[0].text); err == nil {
			t.Errorf("the command %s passed", invalid)
		}
	}
	for _, invalid := range []string{"belay rewnd", "belay diff [--stats]", "belay queue drop ID", "belay-fleet pull --into DIR"} {
		if checkMention(invalid) == nil {
			t.Errorf("the mention of %s passed", invalid)
		}
	}
	statements, err := checkScript(parsePage("x.md", "```console\n$ belay restore 99 && belay log\nRestored\n$ belay log\n```\n").scripts[0].text)
	if err = errors.Join(err, runStatements(t, statements)); err == nil || !strings.Contains(err.Error(), "there is no point fix/99") {
		t.Errorf("a restore of a missing point gave %v", err)
	}
	links := parsePage("docs/x.md", "# Top\n[a](gone.md) [b](commands.md#gone) [c](#gone) [d](#top) [e](commands.md#exit-codes) [f](../LICENSE)")
	if broken := links.brokenLinks(t); !slices.Equal(broken, []string{"gone.md", "commands.md#gone", "#gone"}) {
		t.Errorf("the broken links are %q", broken)
	}
	reference := strings.NewReplacer("`check`", "", "--reveal", "").Replace(readPage(t, "docs/commands.md").prose)
	if missing := findUndocumented(reference); !slices.Contains(missing, "belay check") || !slices.Contains(missing, "belay diff --reveal") {
		t.Errorf("the reference lacks only %q", missing)
	}
}
