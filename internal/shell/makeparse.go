package shell

import (
	"slices"
	"strings"
)

// A makeParser reads one makefile's lines.
type makeParser struct {
	*makefile
	lines []string
	// current holds the rules that the next recipe line belongs to.
	current    []*makeRule
	conditions []makeCondition
}

// A makeCondition is one level of ifeq, ifdef or their like.
type makeCondition struct {
	// value is the current branch's, and isExhausted is set once an earlier branch was certainly taken.
	value       truthValue
	isExhausted bool
}

func (m *makefile) includeFile(name string, isOptional bool) {
	w := m.walker
	for _, filePath := range w.expandGlob(w.resolvePath(strings.ReplaceAll(name, "${"+rootVariable+"}", rootMarker))) {
		content := w.readFile(filePath)
		switch {
		case !content.isReadable:
			m.isIncomplete = m.isIncomplete || !isOptional
			w.isIncomplete = w.isIncomplete || !isOptional
		case isSecretsFile(filePath) && !strings.HasSuffix(filePath, ".mk"):
			m.includeSecrets(content.text)
		default:
			w.recordTruncation(content)
			m.variables["MAKEFILE_LIST"] += " " + escapeMake(quoteRoot(w.formatPath(filePath)))
			w.guardCycle([]string{"include", m.dir, filePath}, func() { m.parseText(content.text) })
		}
	}
}

// includeSecrets defines the variables of a file whose values must not reach a target. Only loopback addresses are kept.
func (m *makefile) includeSecrets(text string) {
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		name = strings.TrimSpace(name)
		if !isLoopback(strings.Trim(value, `"' `)) {
			value = "$${" + name + "}"
		}
		m.variables[name] = value
	}
}

func (m *makefile) parseText(text string) {
	if !m.walker.spend(len(text)) {
		return
	}
	m.walker.depth++
	p := makeParser{makefile: m, lines: strings.Split(text, "\n")}
	for len(p.lines) > 0 {
		p.parseLine(p.readLine())
	}
	m.walker.depth--
}

// readLine returns the next line with its continuations.
func (p *makeParser) readLine() string {
	count := 1
	for count < len(p.lines) && strings.HasSuffix(p.lines[count-1], `\`) {
		count++
	}
	line := strings.Join(p.lines[:count], "\n")
	p.lines = p.lines[count:]
	return line
}

func (p *makeParser) hasCondition(value truthValue) bool {
	return slices.ContainsFunc(p.conditions, func(c makeCondition) bool { return c.value == value })
}

func (p *makeParser) parseLine(line string) {
	if recipe, found := strings.CutPrefix(line, "\t"); found && p.current != nil {
		p.addRecipe(strings.ReplaceAll(recipe, "\\\n\t", "\\\n"))
		return
	}
	if index := indexUnnested(line, "#"); index >= 0 && (index == 0 || line[index-1] != '\\') {
		line = line[:index]
	}
	line = strings.TrimSpace(strings.ReplaceAll(line, "\\\n", " "))
	directive, rest := cutWord(line)
	switch {
	case line == "" || p.parseConditional(directive, rest):
	case directive == "define":
		p.parseDefine(rest)
	case p.hasCondition(alwaysFalse):
	case isListed("include -include sinclude", directive):
		for name := range strings.FieldsSeq(p.expand(rest)) {
			p.includeFile(name, directive != "include")
		}
	case p.parseAssignment(line, p.hasCondition(undecided)):
		p.current = nil
	case directive == "export":
		p.exported = append(p.exported, strings.Fields(rest)...)
	default:
		p.parseRule(line)
	}
}

func cutWord(text string) (word, rest string) {
	index := strings.IndexAny(text+" ", " \t")
	return text[:index], strings.TrimSpace(text[index:])
}

func (p *makeParser) addRecipe(line string) {
	if p.hasCondition(alwaysFalse) || !p.walker.spend(len(p.current)) {
		return
	}
	for _, rule := range p.current {
		rule.recipe = append(rule.recipe, line)
	}
}

func (p *makeParser) parseDefine(header string) {
	var body []string
	for len(p.lines) > 0 {
		line := p.readLine()
		if strings.TrimSpace(line) == "endef" {
			break
		}
		body = append(body, line)
	}
	if !p.hasCondition(alwaysFalse) {
		p.variables[strings.TrimRight(header, " :=")] = strings.Join(body, "\n")
	}
}

// parseConditional reports whether directive is one of a conditional's.
func (p *makeParser) parseConditional(directive, rest string) bool {
	last := len(p.conditions) - 1
	switch {
	case isListed("ifeq ifneq ifdef ifndef", directive):
		if !p.walker.spend(len(p.conditions)) {
			p.lines = nil
		}
		p.conditions = append(p.conditions, makeCondition{value: p.evaluateCondition(directive, rest)})
	case last >= 0 && directive == "endif":
		p.conditions = p.conditions[:last]
	case last >= 0 && directive == "else":
		condition := &p.conditions[last]
		wasUndecided := condition.value == undecided
		condition.isExhausted = condition.isExhausted || condition.value == alwaysTrue
		switch {
		case condition.isExhausted:
			condition.value = alwaysFalse
		case wasUndecided:
		case rest == "":
			condition.value = alwaysTrue
		default:
			condition.value = p.evaluateCondition(cutWord(rest))
		}
	default:
		return false
	}
	return true
}

// evaluateCondition leaves a test of an undefined variable undecided, since the environment may define it.
func (p *makeParser) evaluateCondition(directive, operands string) truthValue {
	if p.hasCondition(alwaysFalse) {
		return alwaysFalse
	}
	result, guessCount := undecided, p.walker.guessCount
	if strings.HasSuffix(directive, "def") {
		if value, isDefined := p.lookupVariable(operands); isDefined && !isDynamic(value) {
			result = decide(value != "")
		}
	} else if parts := splitUnnested(strings.TrimSuffix(strings.TrimPrefix(operands, "("), ")"), 2); len(parts) == 2 {
		if left, right := p.expand(parts[0]), p.expand(parts[1]); !isDynamic(left + right) {
			result = decide(strings.TrimSpace(left) == strings.TrimSpace(right))
		}
	}
	switch {
	case guessCount != p.walker.guessCount:
		return undecided
	case strings.HasPrefix(directive, "ifn"):
		return result.negate()
	}
	return result
}

// parseAssignment reports whether line assigns a variable. isConditional says that the assignment may not apply.
func (m *makefile) parseAssignment(line string, isConditional bool) bool {
	index := indexUnnested(line, "=")
	if index < 0 {
		return false
	}
	name := strings.TrimRight(line[:index], ":?+!")
	operator, value := line[len(name):index], strings.TrimSpace(line[index+1:])
	if indexUnnested(name, ":") >= 0 {
		return false
	}
	modifiers := strings.Fields(m.expand(name))
	if len(modifiers) == 0 {
		return true
	}
	name = modifiers[len(modifiers)-1]
	if slices.Contains(modifiers, "export") {
		m.exported = append(m.exported, name)
	}
	old, isDefined := m.variables[name]
	_, isInherited := m.walker.variables[name]
	switch {
	case operator == "?" && (isDefined || isInherited), isConditional && isDefined && isLoopback(value):
		return true
	case isConditional && disablesCommand(value):
		value = old
	case operator == "+" && m.walker.spend(len(old)/byteBudget):
		value = strings.TrimSpace(old + " " + value)
	case operator == "!":
		value = "$(shell " + value + ")"
	case strings.HasPrefix(operator, ":"):
		value = escapeMake(m.expand(value))
	}
	m.variables[name], m.walker.uncertain[name] = value, isConditional
	return true
}

func (p *makeParser) parseRule(line string) {
	index := indexUnnested(line, ":")
	if index < 0 {
		p.current = nil
		p.expand(line) // It may call eval or shell.
		return
	}
	rest, recipe, hasRecipe := strings.TrimLeft(line[index:], ":"), "", false
	if end := indexUnnested(rest, ";"); end >= 0 {
		rest, recipe, hasRecipe = rest[:end], rest[end+1:], true
	}
	isAssignment := indexUnnested(rest, "=") >= 0
	var prerequisites []string
	if !isAssignment {
		prerequisites = strings.Fields(p.expand(rest))
	}
	p.current = []*makeRule{}
	for target := range strings.FieldsSeq(p.expand(line[:index])) {
		if !p.walker.spend(1 + len(prerequisites)) {
			return
		}
		rule := p.addRule(target, !isAssignment)
		p.current = append(p.current, rule)
		if isAssignment {
			rule.assignments = append(rule.assignments, rest)
		}
		rule.prerequisites = append(rule.prerequisites, prerequisites...)
	}
	if hasRecipe {
		p.addRecipe(recipe)
	}
}

func (m *makefile) addRule(target string, canBeDefault bool) *makeRule {
	isPattern := strings.Contains(target, "%")
	if canBeDefault && m.firstTarget == "" && !isPattern && !strings.HasPrefix(target, ".") {
		m.firstTarget = target
	}
	m.isIncomplete = m.isIncomplete || isDynamic(target)
	if m.rules[target] == nil {
		m.rules[target] = &makeRule{}
		if isPattern {
			m.patternTargets = append(m.patternTargets, target)
		}
	}
	return m.rules[target]
}

// indexUnnested returns the index of the first of chars outside parentheses and braces, or -1.
func indexUnnested(text, chars string) int {
	depth := 0
	for i := range len(text) {
		switch {
		case depth == 0 && strings.IndexByte(chars, text[i]) >= 0:
			return i
		case text[i] == '(' || text[i] == '{':
			depth++
		case depth > 0 && (text[i] == ')' || text[i] == '}'):
			depth--
		}
	}
	return -1
}

// splitUnnested splits text into at most maxParts at the commas outside parentheses and braces.
func splitUnnested(text string, maxParts int) (parts []string) {
	for index := indexUnnested(text, ","); index >= 0 && len(parts) < maxParts-1; index = indexUnnested(text, ",") {
		parts, text = append(parts, text[:index]), text[index+1:]
	}
	return append(parts, text)
}
