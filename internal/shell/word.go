package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An expansion gathers the fields that words turn into.
type expansion struct {
	fields  []string
	current strings.Builder
	open    bool
}

func (e *expansion) add(text string) {
	e.current.WriteString(text)
	e.open = true
}

func (e *expansion) addAll(values []string) {
	for i, value := range values {
		if i > 0 {
			e.end()
		}
		e.add(value)
	}
}

func (e *expansion) end() {
	if e.open {
		e.fields = append(e.fields, e.current.String())
	}
	e.current.Reset()
	e.open = false
}

// expandWords expands words as far as is known, and follows the commands within them.
func (w *walker) expandWords(words []*syntax.Word) []string {
	var e expansion
	for _, word := range words {
		w.expand(&e, word.Parts, false)
		e.end()
	}
	return e.fields
}

func (w *walker) expandWord(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return strings.Join(w.expandWords([]*syntax.Word{word}), " ")
}

func (w *walker) expandHeredoc(r *syntax.Redirect) string {
	if r.Hdoc == nil {
		return ""
	}
	if delimiter := r.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		text := r.Hdoc.Lit()
		w.spend(len(text))
		return text
	}
	var e expansion
	w.expand(&e, r.Hdoc.Parts, true)
	e.end()
	return strings.Join(e.fields, " ")
}

func (w *walker) expand(e *expansion, parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		if !w.spend(1) {
			return
		}
		switch part := part.(type) {
		case *syntax.Lit:
			w.spend(len(part.Value))
			w.Opaque = w.Opaque || !quoted && isPattern(part.Value, len(parts) > 1)
			e.add(unescape(part.Value, quoted))
		case *syntax.SglQuoted:
			w.spend(len(part.Value))
			w.Opaque = w.Opaque || part.Dollar && strings.Contains(part.Value, `\`)
			e.add(singleQuoted(part))
		case *syntax.DblQuoted:
			e.open = e.open || len(part.Parts) == 0
			w.expand(e, part.Parts, true)
		case *syntax.ParamExp:
			w.Opaque = true
			values := w.expandParameter(part)
			joined := strings.Join(values, " ")
			if !quoted {
				values = strings.Fields(joined)
			}
			if w.spend(len(joined) + len(values)) {
				e.addAll(values)
			}
		default:
			w.Opaque = true
			e.add(w.substitute(part))
		}
	}
}

// substitute follows the commands in part, and returns their output if it is known.
func (w *walker) substitute(part syntax.WordPart) string {
	output := unknown
	dir := w.dir
	if sub, ok := part.(*syntax.CmdSubst); ok && (len(sub.Stmts) == 1 || len(sub.Stmts) == 2 && isChangeDir(sub.Stmts[0])) {
		for _, stmt := range sub.Stmts {
			w.branch(func() { output = w.walkStmt(stmt, "") })
		}
	} else {
		w.walkChildren(part, "")
	}
	w.dir = dir
	w.spend(len(output))
	return strings.TrimRight(output, "\n")
}

// isPattern reports whether unquoted text may be a glob or a brace expansion, alone or with the rest of its word.
func isPattern(text string, partial bool) bool {
	return strings.ContainsAny(text, "*?") || strings.Contains(text, "[") && (partial || strings.Contains(text, "]")) ||
		strings.Contains(text, "{") && (partial || strings.Contains(text, ",") || strings.Contains(text, ".."))
}

func unescape(text string, quoted bool) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], "\\\n") { // The parser leaves in a line's continuation that follows a backslash.
			i++
			continue
		}
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}

func singleQuoted(part *syntax.SglQuoted) string {
	if !part.Dollar {
		return part.Value
	}
	return strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\'`, "'", `\\`, `\`).Replace(part.Value)
}

func (w *walker) expandParameter(p *syntax.ParamExp) []string {
	w.walkChildren(p, "")
	if p.Param == nil {
		return []string{unknown}
	}
	values, known := w.lookup(p.Param.Value)
	index, _ := p.Index.(*syntax.Word)
	whole := p.Index == nil || index != nil && (isListed("@ *", index.Lit()) || index.Lit() == "0" && len(values) == 1)
	if p.Exp != nil && whole && !p.Excl {
		if result, isKnown := w.applyOperator(p.Exp, values, known); isKnown {
			return result
		}
	}
	// A default has no bearing on a variable that is set.
	plain := p.Exp == nil || isListed(":- - := = :? ?", p.Exp.Op.String()) && len(values) > 0 && values[0] != ""
	if !known || !whole || !plain || p.Excl || p.Length || p.Slice != nil || p.Repl != nil {
		return []string{"$" + p.Param.Value}
	}
	return values
}

// applyOperator evaluates ${name:-default} for a variable that is empty or not known, and ${name%/*} for a script's path.
func (w *walker) applyOperator(exp *syntax.Expansion, values []string, isSet bool) (result []string, isKnown bool) {
	value := strings.Join(values, " ")
	switch operator := exp.Op.String(); {
	case operator == "%" && exp.Word != nil && exp.Word.Lit() == "/*" && strings.HasPrefix(value, rootMarker):
		return []string{path.Dir(value)}, true
	case !isListed(":- :=", operator) || value != "":
		return nil, false
	case exp.Word == nil:
		return []string{""}, isSet && w.followDepth > 0
	}
	fields, isCertain := w.expandCertain(exp.Word)
	if !isSet {
		w.guessCount++
	}
	return fields, isCertain && (w.followDepth > 0 || isLoopback(strings.Join(fields, " ")))
}

func (w *walker) lookup(name string) (values []string, known bool) {
	index, err := strconv.Atoi(name)
	isParam := len(w.params) > 0 && (err == nil && index >= 0 || isListed("@ * #", name))
	if isParam && w.hasUncertainParams || w.uncertain[name] {
		w.guessCount++
	}
	values, known = w.variables[name]
	switch {
	case name == rootVariable:
		return []string{rootMarker}, true
	case name == "PWD":
		return []string{w.formatPath(w.dir)}, true
	case !isParam:
		return values, known
	case name == "#":
		return []string{strconv.Itoa(len(w.params) - 1)}, true
	case err != nil:
		return w.params[1:], true
	case index < len(w.params):
		return w.params[index : index+1], true
	}
	return []string{""}, w.followDepth > 0 && !w.hasUncertainParams
}

func (w *walker) declare(decl *syntax.DeclClause) {
	w.Opaque = true
	w.Commands = append(w.Commands, []string{decl.Variant.Value})
	for _, a := range decl.Args {
		if a.Name != nil && decl.Variant.Value == "local" && w.followDepth > 0 {
			w.shadow(a.Name.Value)
			delete(w.variables, a.Name.Value)
		}
	}
	w.assign(decl.Args)
}

func (w *walker) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		w.Opaque = true
		guessCount := w.guessCount
		switch {
		case a.Name == nil || a.Naked:
			w.walkChildren(a, "")
		case a.Index != nil || a.Append && a.Array == nil:
			w.walkChildren(a, "")
			w.set(a.Name.Value, unknown)
		case a.Array != nil:
			w.assignArray(a)
		default:
			w.set(a.Name.Value, w.expandWord(a.Value))
		}
		if a.Name != nil && guessCount != w.guessCount {
			w.uncertain[a.Name.Value] = true
		}
	}
}

func (w *walker) assignArray(a *syntax.Assign) {
	var values []string
	if a.Append {
		values = w.variables[a.Name.Value]
		delete(w.variables, a.Name.Value)
	}
	for _, elem := range a.Array.Elems {
		if elem.Value != nil {
			values = append(values, w.expandWords([]*syntax.Word{elem.Value})...)
		}
	}
	w.set(a.Name.Value, values...)
}

// set gives a variable its value. One that may hold either of two values is no longer known.
func (w *walker) set(name string, values ...string) {
	w.Opaque = true
	old, known := w.variables[name]
	if w.branches > 0 && disablesCommand(strings.Join(values, " ")) { // The case in which the command runs is the one that counts.
		w.variables[name], w.uncertain[name] = old, true
		return
	}
	if known && w.branches > 0 && !slices.Equal(old, values) || len(values) == 1 && values[0] == unknown {
		values = []string{"$" + name}
	}
	w.variables[name], w.uncertain[name] = values, w.branches > 0 || w.loopDepth > 0 || w.hasJumped
}

// disablesCommand reports whether a variable's value turns a command that it is part of into a dry run.
func disablesCommand(value string) bool {
	value = strings.TrimLeft(value, "@")
	return value == "echo" || strings.HasPrefix(value, "echo ") || parseArgs(strings.Fields(value), "").isDryRun() && strings.HasPrefix(value, "-")
}

// A binding is a variable as it was at some moment.
type binding struct {
	name        string
	values      []string
	known       bool
	isUncertain bool
}

// shadow notes that a variable is about to be set for one command.
func (w *walker) shadow(name string) {
	values, known := w.variables[name]
	w.shadowed = append(w.shadowed, binding{name, values, known, w.uncertain[name]})
}

// unshadow gives all but the first n shadowed variables their earlier values.
func (w *walker) unshadow(n int) {
	for _, old := range slices.Backward(w.shadowed[n:]) {
		w.uncertain[old.name] = old.isUncertain
		w.variables[old.name] = old.values
		if !old.known {
			delete(w.variables, old.name)
		}
	}
	w.shadowed = w.shadowed[:n]
}

func isAssignment(word string) bool {
	name, _, found := strings.Cut(word, "=")
	return found && syntax.ValidName(name)
}
