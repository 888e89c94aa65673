//go:build unix

package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// statement is one of a script's outermost commands.
type statement struct {
	text string
	// calls holds the words of each program that it runs.
	calls [][]string
	// outside says that it names a file by its absolute path.
	outside bool
}

func parseScript(text string) (statements []statement, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	for _, stmt := range file.Stmts {
		var printed strings.Builder
		err = errors.Join(err, syntax.NewPrinter().Print(&printed, stmt))
		s := statement{text: printed.String()}
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if word, ok := node.(*syntax.Word); ok {
				s.outside = s.outside || filepath.IsAbs(literal(word)) && literal(word) != "/dev/null"
			} else if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				var words []string
				for _, arg := range call.Args {
					words = append(words, literal(arg))
				}
				s.calls = append(s.calls, words)
			}
			return true
		})
		statements = append(statements, s)
	}
	return statements, err
}

// literal returns a word without its quotes. Each variable is 1, which suits a flag of most types.
func literal(word *syntax.Word) string {
	text, _ := expand.Literal(&expand.Config{Env: expand.FuncEnviron(func(string) string { return "1" })}, word)
	return text
}

// parseCall has the real command tree take the arguments of a call of belay, and runs nothing.
func parseCall(args []string) (*cobra.Command, error) {
	root := newRootCommand(&invocation{out: &printer{}}, nil)
	root.InitDefaultHelpCmd()
	root.InitDefaultVersionFlag()
	command, rest, err := root.Find(args)
	if err != nil || command.DisableFlagParsing {
		return command, err
	}
	command.InitDefaultHelpFlag()
	if err := command.ParseFlags(rest); err != nil || command.Flags().Changed("help") {
		return command, err
	}
	return command, errors.Join(command.ValidateArgs(command.Flags().Args()), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
}

// checkCall reports a call of either program that would be refused as wrong usage.
func checkCall(words []string) (err error) {
	if len(words) > 2 && words[0] == "go" && words[1] == "run" {
		words = words[2:]
	}
	switch filepath.Base(words[0]) {
	case "belay":
		_, err = parseCall(words[1:])
	case "belay-fleet":
		_, err = fleetHelp(words[1:])
	}
	return err
}

// fleetHelp returns the help of the command in args. belay-fleet first checks that command and its flags.
func fleetHelp(args []string) (string, error) {
	if err := build(); err != nil {
		return "", err
	}
	output, err := exec.Command(filepath.Join(programs, "belay-fleet"), append(slices.Clone(args), "--help", "--help")...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s", output)
	}
	return string(output), nil
}

// checkMention checks the command and the flags of a code span, which may have placeholders or lack arguments.
func checkMention(span string) error {
	words := mentionWords(span)
	if len(words) == 0 || words[0] != "belay" && words[0] != "belay-fleet" {
		return nil
	}
	end := slices.IndexFunc(words, func(word string) bool { return word == "--" || word == "&&" })
	if end >= 0 {
		words = words[:end]
	}
	named := words[1:]
	if end := slices.IndexFunc(named, func(word string) bool { return word[0] < 'a' || word[0] > 'z' }); end >= 0 {
		named = named[:end]
	}
	help, err := helpFor(words[0], named)
	for _, word := range words {
		if flag, _, _ := strings.Cut(word, "="); err == nil && len(flag) > 1 && flag[0] == '-' && !slices.Contains(mentionWords(help), flag) {
			err = fmt.Errorf("unknown flag: %s", flag)
		}
	}
	return err
}

func helpFor(program string, named []string) (string, error) {
	if program == "belay-fleet" {
		return fleetHelp(named)
	}
	command, err := parseCall(append(slices.Clone(named), "--help"))
	if err != nil {
		return "", err
	} else if command.HasParent() && command.HasSubCommands() && command.Flags().NArg() > 0 {
		return "", fmt.Errorf("unknown command %q", command.Flags().Arg(0))
	}
	var help string
	command.Flags().VisitAll(func(flag *pflag.Flag) { help += " --" + flag.Name + " -" + flag.Shorthand })
	return help, nil
}

func mentionWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \n[]|\\,", r) })
}

// runnable reports whether a statement needs nothing but a scratch repository, and ends by itself.
func (s statement) runnable() bool {
	return !s.outside && !slices.ContainsFunc(s.calls, func(words []string) bool { return !canRun(words) })
}

func canRun(words []string) bool {
	switch words[0] {
	case "echo", "cat", "grep", "head", "mkdir", "touch", "test", "true":
		return true
	case "git":
		return !slices.ContainsFunc(words, func(word string) bool { return slices.Contains([]string{"clone", "fetch", "pull", "push"}, word) })
	case "belay":
		command, err := parseCall(words[1:])
		return err == nil && canRunBelay(command)
	}
	return false
}

func canRunBelay(command *cobra.Command) bool {
	switch command.Name() {
	case "belay", "timeline", "ui", "acp", "hook", "doctor", "abort", "recover": // These need a terminal, a client, or a process to stop.
		return false
	case "events":
		return !command.Flags().Changed("follow")
	case "exec":
		return canRun(command.Flags().Args())
	case "watch":
		return runtime.GOOS == "linux"
	}
	// Only the reader's own store has a certain key or id, and only the reader's machine a certain model.
	return !slices.Contains([]string{"KEY", "ID"}, findPlaceholder(command, 0)) && !command.Flags().Changed("model")
}
