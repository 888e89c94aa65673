package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// maxMakeArgs bounds the arguments of one call of a make function.
const maxMakeArgs = 16

// expand replaces make's references in text. An undefined variable becomes the shell's variable of that name.
func (m *makefile) expand(text string) string {
	w := m.walker
	w.depth++
	defer func() { w.depth-- }()
	var expanded strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		expanded.WriteString(before)
		if !found || after == "" {
			return expanded.String()
		}
		reference, rest := after[:1], after[1:]
		if reference == "(" || reference == "{" {
			end := indexUnnested(rest, ")}")
			if end < 0 {
				return expanded.String()
			}
			reference, rest = rest[:end], rest[end+1:]
		}
		if !w.spend(1 + len(reference)) {
			return ""
		}
		value := m.expandReference(reference)
		if !w.spend(len(value)) {
			return ""
		}
		expanded.WriteString(value)
		text = rest
	}
}

func (m *makefile) expandReference(reference string) string {
	if reference == "$" {
		return "$"
	}
	if index := indexUnnested(reference, " \t"); index > 0 {
		return m.callFunction(reference[:index], strings.TrimSpace(reference[index:]))
	}
	name, substitution, _ := strings.Cut(m.expand(reference), ":")
	value, isDefined := m.lookupVariable(name)
	from, to, hasSubstitution := strings.Cut(substitution, "=")
	switch {
	case !isDefined && isAssignment(name+"="):
		return "${" + name + "}"
	case hasSubstitution && strings.Contains(from, "%"):
		return m.replaceStems(from, to, value)
	case hasSubstitution:
		return m.replaceStems("%"+from, "%"+to, value)
	}
	return value
}

// lookupVariable returns a variable's expanded value.
func (m *makefile) lookupVariable(name string) (value string, isDefined bool) {
	if value, isDefined = m.overrides[name]; !isDefined {
		value, isDefined = m.variables[name]
	}
	if m.walker.uncertain[name] {
		m.walker.guessCount++
	}
	if !isDefined || m.expanding[name] {
		values, isInherited := m.walker.variables[name]
		return quoteRoot(strings.Join(values, " ")), isInherited
	}
	m.expanding[name] = true
	defer delete(m.expanding, name)
	return m.expand(value), true
}

func (m *makefile) callFunction(name, argumentText string) string {
	switch args := splitUnnested(argumentText, maxMakeArgs); {
	case name == "shell":
		return quoteRoot(m.walker.captureOutput(m.dir, m.expand(argumentText)))
	case name == "eval":
		m.parseText(m.expand(argumentText))
		return ""
	case isListed("info warning error", name):
		return ""
	case name == "call":
		return m.callVariable(args)
	case name == "if" && len(args) > 1:
		return m.expandIf(append(splitUnnested(argumentText, 3), ""))
	case name == "foreach" && len(args) > 2:
		return m.expandForeach(splitUnnested(argumentText, 3))
	default:
		for i, arg := range args {
			args[i] = m.expand(arg)
		}
		return m.callTextFunction(name, args)
	}
}

func (m *makefile) expandIf(args []string) string {
	switch condition := strings.TrimSpace(m.expand(args[0])); {
	case isDynamic(condition): // A dry run is the exception, so the other branch counts.
		if value := m.expand(args[1]); value != "" && value != "@" && value != "echo" && !strings.Contains(value, "dry") {
			return value
		}
	case condition != "":
		return m.expand(args[1])
	}
	return m.expand(args[2])
}

func (m *makefile) expandForeach(args []string) string {
	var results []string
	for item := range strings.FieldsSeq(m.expand(args[1])) {
		if !m.walker.spend(len(args[2])) {
			break
		}
		m.variables[strings.TrimSpace(args[0])] = escapeMake(item)
		results = append(results, m.expand(args[2]))
	}
	return strings.Join(results, " ")
}

func (m *makefile) callVariable(args []string) string {
	outer := make([]string, len(args))
	for i, arg := range args {
		args[i], outer[i] = m.expand(arg), m.variables[strconv.Itoa(i)]
	}
	for i, arg := range args {
		m.variables[strconv.Itoa(i)] = escapeMake(arg)
	}
	value, _ := m.lookupVariable(strings.TrimSpace(args[0]))
	for i, arg := range outer {
		m.variables[strconv.Itoa(i)] = arg
	}
	return value
}

// callTextFunction returns unknown for a function that it does not implement.
func (m *makefile) callTextFunction(name string, args []string) string {
	first, words := args[0], strings.Fields(args[len(args)-1])
	switch {
	case isListed("strip sort abspath realpath", name):
		return strings.Join(words, " ")
	case name == "firstword" && len(words) > 0:
		return words[0]
	case name == "lastword" && len(words) > 0:
		return words[len(words)-1]
	case name == "dir" && len(words) == 1:
		return path.Dir(words[0]) + "/"
	case name == "or":
		return args[max(slices.IndexFunc(args, func(arg string) bool { return arg != "" && !isDynamic(arg) }), 0)]
	case name == "subst" && len(args) == 3 && m.walker.spend(strings.Count(args[2], first)*len(args[1])):
		return strings.ReplaceAll(args[2], first, args[1])
	case name == "patsubst" && len(args) == 3:
		return m.replaceStems(first, args[1], args[2])
	case name == "addprefix" && len(args) == 2:
		return m.replaceStems("%", first+"%", args[1])
	case name == "addsuffix" && len(args) == 2:
		return m.replaceStems("%", "%"+first, args[1])
	}
	return unknown
}

func (m *makefile) replaceStems(pattern, replacement, text string) string {
	words := strings.Fields(text)
	if !m.walker.spend(len(words) * len(replacement)) {
		return ""
	}
	for i, word := range words {
		if stem, isMatch := matchStem(pattern, word); isMatch {
			words[i] = strings.Replace(replacement, "%", stem, 1)
		}
	}
	return strings.Join(words, " ")
}

// captureOutput follows a shell script that runs in dir, and returns what it prints, or unknown.
func (w *walker) captureOutput(dir, text string) string {
	output := unknown
	w.followProcess(dir, func() {
		if stmts, rest := parse(text); len(stmts) == 1 && rest == "" {
			output = strings.TrimSpace(w.walkStmt(stmts[0], ""))
		} else {
			w.walkText(text, nil, "")
		}
	})
	return output
}
