package shell

import (
	"iter"
	"path"
	"slices"
	"strings"
)

// A commandLine is a program's arguments, sorted into flags and operands.
type commandLine struct {
	flags    []flag
	operands []string
}

type flag struct{ name, value string }

// parseArgs sorts args. Valued lists the flags that take a value. In it, "--*" stands for every long flag
// but those listed with a "!" before them.
func parseArgs(args []string, valued string) commandLine {
	return scanArgs(args, valued, false)
}

// parseLeadingFlags is parseArgs for a program whose flags end at its first operand.
func parseLeadingFlags(args []string, valued string) commandLine {
	return scanArgs(args, valued, true)
}

func scanArgs(args []string, valued string, stop bool) (line commandLine) {
	for ; len(args) > 0; args = args[1:] {
		isFlag := len(args[0]) > 1 && args[0][0] == '-'
		switch {
		case args[0] == "--":
			line.operands = append(line.operands, args[1:]...)
			return line
		case !isFlag && stop:
			line.operands = slices.Clip(args)
			return line
		case !isFlag:
			line.operands = append(line.operands, args[0])
		case line.addFlag(args[0], valued, args[1:]):
			args = args[1:]
			line.flags[len(line.flags)-1].value = args[0]
		}
	}
	return line
}

// addFlag adds the flags in word, and reports whether the first word of rest is the last one's value.
func (c *commandLine) addFlag(word, valued string, rest []string) bool {
	name, value, joined := strings.Cut(word, "=")
	if strings.HasPrefix(word, "--") || len(name) > 2 && (isListed(valued, name) || isListed(valued, "!"+name)) {
		c.flags = append(c.flags, flag{name, value})
		return !joined && len(rest) > 0 && (isListed(valued, name) ||
			isListed(valued, "--*") && !isListed(valued, "!"+name) && !strings.HasPrefix(rest[0], "-"))
	}
	for i := 1; i < len(word); i++ {
		short := "-" + word[i:i+1]
		if isListed(valued, short) {
			c.flags = append(c.flags, flag{short, strings.TrimPrefix(word[i+1:], "=")})
			return i == len(word)-1 && len(rest) > 0
		}
		c.flags = append(c.flags, flag{name: short})
	}
	return false
}

func (c commandLine) has(names string) bool {
	return len(c.values(names)) > 0
}

// value returns the last value given to any of the flags named.
func (c commandLine) value(names string) string {
	if values := c.values(names); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (c commandLine) values(names string) (values []string) {
	for _, f := range c.flags {
		if isListed(names, f.name) {
			values = append(values, f.value)
		}
	}
	return values
}

// isDryRun reports whether the flags ask for help or a dry run.
func (c commandLine) isDryRun() bool {
	const names = "--help -help --dry-run --dryrun --dry_run --dryRun --generate-cli-skeleton --what-if --whatif --noop --simulate"
	return c.has(names) && !isListed("none false", c.value(names))
}

// isListed reports whether word is in a list that is separated by white space.
func isListed(list, word string) bool {
	return !strings.ContainsAny(word, " \t\n") && indexDelimited(list, word, " \t\n", 0) >= 0
}

// containsAny reports whether any of words is in list.
func containsAny(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return isListed(list, word) })
}

// containsSubstring reports whether text contains any of substrings.
func containsSubstring(text string, substrings ...string) bool {
	return slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(text, substring) })
}

// takeFirst returns the first count words, or all of them if there are fewer.
func takeFirst(words []string, count int) []string { return words[:min(count, len(words))] }

// indexDelimited returns the first index from start at which word lies between delimiters or the ends of text, or -1.
func indexDelimited(text, word, delimiters string, start int) int {
	for word != "" {
		offset := strings.Index(text[start:], word)
		if offset < 0 {
			break
		}
		index, end := start+offset, start+offset+len(word)
		if (index == 0 || strings.IndexByte(delimiters, text[index-1]) >= 0) && (end == len(text) || strings.IndexByte(delimiters, text[end]) >= 0) {
			return index
		}
		start = index + 1
	}
	return -1
}

// findRows yields the names and the rest of each of a table's lines for name.
// A line starts with its names, separated by commas or slashes.
func findRows(table, name string) iter.Seq2[string, string] {
	return func(yield func(names, rest string) bool) {
		const delimiters = ",/ \n"
		if strings.ContainsAny(name, delimiters) {
			return
		}
		for index := indexDelimited(table, name, delimiters, 0); index >= 0; index = indexDelimited(table, name, delimiters, index+1) {
			start := strings.LastIndexByte(table[:index], '\n') + 1
			line, _, _ := strings.Cut(table[start:], "\n")
			if names, rest, _ := strings.Cut(line, " "); index < start+len(names) && !yield(names, rest) {
				return
			}
		}
	}
}

// findRow returns the rest of a table's first line for name.
func findRow(table, name string) string {
	for _, rest := range findRows(table, name) {
		return rest
	}
	return ""
}

// matchChoice matches word against choices such as "create,delete/rm,get-*", and returns its usual spelling:
// commas separate the choices, and slashes the spellings of one.
func matchChoice(choices, word string) (usual string, ok bool) {
	for choice := range strings.SplitSeq(choices, ",") {
		for spelling := range strings.SplitSeq(choice, "/") {
			if spelling == word {
				usual, _, _ = strings.Cut(choice, "/")
				return usual, true
			}
			if strings.Contains(spelling, "*") {
				if ok, _ := path.Match(spelling, strings.ReplaceAll(word, "/", " ")); ok {
					return word, true
				}
			}
		}
	}
	return "", false
}

// isChoice reports whether word is not empty and matches one of choices.
func isChoice(choices, word string) bool {
	_, isMatch := matchChoice(choices, word)
	return isMatch && word != ""
}
