package agent

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/shell"
)

// Rules say which calls run without asking. Reads need no rule.
//
// A rule is a tool's name, in which * matches anything, such as edit or github__*. It may be followed
// by a colon and the first words of a command, such as "bash:go test". To be allowed by such rules, every
// command in a script must match one, and the script must do nothing else, such as redirect into a file.
type Rules struct {
	// All allows every call that is not denied.
	All   bool
	Allow []string
	// Deny wins over all else, and also matches a command that has flags between the rule's words.
	// It guards against accidents, and a determined model can get around it.
	Deny []string
}

// CheckRule returns an error if a rule is malformed.
func CheckRule(text string) error {
	tool, prefix, hasPrefix := strings.Cut(text, ":")
	if _, err := path.Match(tool, ""); err != nil || tool == "" || strings.ContainsAny(tool, " (") || hasPrefix && strings.TrimSpace(prefix) == "" {
		return fmt.Errorf(`%q is not a rule: write a tool's name, such as "edit", or a command's first words, such as "bash:go test"`, text)
	}
	return nil
}

// prefixesFor returns the command prefixes of the rules for a tool, and whether one covers the whole tool.
func prefixesFor(rules []string, tool string) (prefixes [][]string, whole bool) {
	for _, rule := range rules {
		name, prefix, hasPrefix := strings.Cut(rule, ":")
		if matches, _ := path.Match(name, tool); matches && !hasPrefix {
			return nil, true
		} else if words := strings.Fields(prefix); matches && len(words) > 0 {
			prefixes = append(prefixes, words)
		}
	}
	return prefixes, false
}

func startsWithAny(command []string, prefixes [][]string) bool {
	return slices.ContainsFunc(prefixes, func(prefix []string) bool {
		return len(command) >= len(prefix) && slices.Equal(command[:len(prefix)], prefix)
	})
}

func (r Rules) allows(tool string, action Action) bool {
	prefixes, whole := prefixesFor(r.Allow, tool)
	if r.All || whole || action.Class == belay.ClassRead {
		return true
	}
	unmatched := func(command []string) bool { return !startsWithAny(command, prefixes) }
	return len(action.Commands) > 0 && !action.Opaque && !slices.ContainsFunc(action.Commands, unmatched)
}

func (r Rules) denies(tool string, action Action) bool {
	prefixes, whole := prefixesFor(r.Deny, tool)
	return whole || slices.ContainsFunc(action.Commands, func(command []string) bool {
		return slices.ContainsFunc(prefixes, func(prefix []string) bool { return shell.HasPrefix(command, prefix) })
	})
}
