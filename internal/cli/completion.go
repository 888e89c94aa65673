package cli

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/home"
)

func newCompletionCommand(c *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Long: `The script completes commands, flags, sessions, points, labels, queue ids, effect keys and agents.
Put its line below in your shell's start-up file. In bash it needs the bash-completion package, and in zsh compinit.`,
		Example: `  eval "$(belay completion bash)"
  eval "$(belay completion zsh)"
  belay completion fish | source`,
		Args: requireArgs(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			switch root := command.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(c.out.stdout, true)
			case "zsh":
				return root.GenZshCompletion(c.out.stdout)
			case "fish":
				return root.GenFishCompletion(c.out.stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(c.out.stdout)
			}
			return newUsageError("there is no script for %q; the shells are bash, zsh, fish and powershell", args[0])
		},
	}
}

// registerCompletions derives the completions of command and its subcommands from the placeholders in their help.
// Cobra keeps them in a global map, so it is called only in a process that serves one completion request.
func registerCompletions(c *invocation, command *cobra.Command) {
	command.ValidArgsFunction = func(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return completePlaceholder(c, command, findPlaceholder(command, len(args)), prefix)
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		if placeholder == "" {
			return
		}
		placeholder = cmp.Or(map[string]string{"session": "SESSION", "turn": "TURN"}[flag.Name], placeholder)
		_ = command.RegisterFlagCompletionFunc(flag.Name, func(target *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return completePlaceholder(c, target, placeholder, prefix)
		}) // It fails only for a missing or already registered flag.
	})
	for _, child := range command.Commands() {
		registerCompletions(c, child)
	}
}

// findPlaceholder returns the word in the usage of command that stands for the argument at index.
func findPlaceholder(command *cobra.Command, index int) string {
	words := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(command.Use))[1:]
	dashIndex := slices.Index(words, "--")
	if dashIndex == 0 || dashIndex > 0 && slices.Contains(os.Args[:len(os.Args)-1], "--") { // Cobra appends a "--" of its own to what it parses.
		return "PATH"
	}
	for i, word := range words {
		if word == "|" || word[0] == '-' {
			break
		}
		if name, isVariadic := strings.CutSuffix(word, "..."); i == index || isVariadic {
			return name
		}
	}
	return ""
}

func completePlaceholder(c *invocation, command *cobra.Command, placeholder, prefix string) ([]string, cobra.ShellCompDirective) {
	var candidates []string
	switch {
	case placeholder == "PATH", placeholder == "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	case placeholder == "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case placeholder == "AGENT":
		candidates = listAgentCandidates()
	case strings.ToLower(placeholder) == placeholder && strings.Contains(placeholder, "|"):
		candidates = strings.Split(placeholder, "|")
	case hasStore(): // Completion must not create a store.
		candidates, _ = listCandidates(c, command.Name(), placeholder, prefix) // A shell cannot display an error.
	}
	candidates = slices.DeleteFunc(candidates, func(candidate string) bool { return !strings.HasPrefix(candidate, prefix) })
	return candidates, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func hasStore() bool {
	stateDir, err := home.StateDir()
	if err != nil {
		return false
	}
	_, err = os.Stat(stateDir)
	return err == nil
}
