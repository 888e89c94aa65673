package shell

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const makeValued = "-C -f -I -o -W --directory --file --makefile --include-dir"

// A makefile holds the rules and variables of one run of make.
type makefile struct {
	walker    *walker
	dir       string
	variables map[string]string
	// overrides holds the variables of the command line, which assignments do not change.
	overrides map[string]string
	exported  []string
	rules     map[string]*makeRule
	// patternTargets lists the keys of rules that contain %.
	patternTargets []string
	// chain holds the pattern of each rule whose prerequisites are being built.
	chain       []string
	firstTarget string
	// isIncomplete is set if an included file or generated rules could not be read.
	isIncomplete bool
	isDryRun     bool
	visited      map[string]bool
	// expanding holds the variables whose values are being expanded.
	expanding map[string]bool
}

type makeRule struct {
	prerequisites, recipe []string
	// assignments are the target-specific variables, unparsed.
	assignments []string
	// pattern is the target of the pattern rule that supplied the recipe, if one did.
	pattern string
}

// followMake follows the recipes of the goals that args name, and of their prerequisites.
func (w *walker) followMake(args []string) {
	line := parseArgs(args, makeValued)
	if line.has("-h --help -v --version -q --question -t --touch") {
		return
	}
	m := &makefile{
		walker: w, dir: w.dir, isDryRun: line.has("-n --dry-run --just-print --recon"), rules: map[string]*makeRule{},
		variables: map[string]string{}, overrides: map[string]string{}, visited: map[string]bool{}, expanding: map[string]bool{},
	}
	var goals []string
	for _, operand := range line.operands {
		if name, value, found := strings.Cut(operand, "="); found {
			m.overrides[strings.TrimSuffix(name, ":")] = escapeMake(value)
		} else if strings.Trim(operand, "0123456789") != "" && operand != unknown { // The others are values of -j and -l.
			goals = append(goals, operand)
		}
	}
	w.followProcess(w.dir, func() {
		for _, dir := range line.values("-C --directory") {
			w.dir = w.resolvePath(dir)
		}
		m.dir = w.dir
		w.guardCycle(slices.Concat([]string{m.dir, "make"}, args), func() { m.buildGoals(line.values("-f --file --makefile"), goals) })
	})
}

func (m *makefile) buildGoals(fileNames, goals []string) {
	w := m.walker
	m.variables["MAKE"], m.variables["MAKECMDGOALS"], m.variables["RM"] = "make", strings.Join(goals, " "), "rm -f"
	m.variables["CURDIR"] = escapeMake(quoteRoot(w.formatPath(m.dir)))
	if m.isDryRun {
		m.variables["MAKE"] = "make -n"
	}
	if len(fileNames) == 0 {
		fileNames = []string{"Makefile"}
		for _, name := range []string{"makefile", "GNUmakefile"} {
			if w.readPath(name).isReadable {
				fileNames = []string{name}
			}
		}
	}
	for _, name := range fileNames {
		m.includeFile(name, false)
	}
	m.exportVariables()
	if len(goals) == 0 {
		goals = strings.Fields(cmp.Or(m.expand(m.variables[".DEFAULT_GOAL"]), m.firstTarget))
	}
	for _, goal := range goals {
		w.followNamed("make", goal, nil, func() { m.buildTarget(goal) })
	}
}

// quoteRoot rewrites rootMarker as shell text that expands to it.
func quoteRoot(text string) string {
	return strings.ReplaceAll(text, rootMarker, "${"+rootVariable+"}")
}

func escapeMake(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// exportVariables passes variables to the recipes' shells and to recursive runs of make.
func (m *makefile) exportVariables() {
	for _, name := range slices.Concat(m.exported, slices.Sorted(maps.Keys(m.overrides))) {
		if value, isDefined := m.lookupVariable(name); isDefined {
			if isDynamic(value) {
				value = "$" + name
			}
			m.walker.variables[name] = []string{value}
		}
	}
}

// findRule returns a target's rule and, if a pattern rule supplies the recipe, the stem that % matched.
func (m *makefile) findRule(target string) (rule makeRule, stem string, isFound bool) {
	if explicit := m.rules[target]; explicit != nil {
		rule, isFound = *explicit, true
	}
	for _, pattern := range m.patternTargets {
		if len(rule.recipe) > 0 || !m.walker.spend(1) {
			break
		}
		// No pattern occurs twice in a chain, and one that matches anything is not applied to a source file.
		matched, isMatch := matchStem(pattern, target)
		if isMatch && !slices.Contains(m.chain, pattern) && (pattern != "%" || !strings.Contains(target, ".")) {
			rule.pattern = pattern
			stem, isFound, rule.recipe = matched, true, m.rules[pattern].recipe
			for _, prerequisite := range m.rules[pattern].prerequisites {
				rule.prerequisites = append(slices.Clip(rule.prerequisites), strings.Replace(prerequisite, "%", stem, 1))
			}
		}
	}
	return rule, stem, isFound
}

func matchStem(pattern, word string) (stem string, isMatch bool) {
	prefix, suffix, hasStem := strings.Cut(pattern, "%")
	if !hasStem {
		return "", pattern == word
	}
	stem, hasPrefix := strings.CutPrefix(word, prefix)
	stem, hasSuffix := strings.CutSuffix(stem, suffix)
	return stem, hasPrefix && hasSuffix
}

func (m *makefile) buildTarget(target string) {
	w := m.walker
	if m.visited[target] || !w.spend(commandCost) {
		return
	}
	m.visited[target] = true
	rule, stem, isFound := m.findRule(target)
	if len(rule.recipe) == 0 && len(rule.prerequisites) == 0 && (m.isIncomplete || w.isIncomplete) && !m.isDryRun && !strings.Contains(target, ".") {
		w.guessTask("make", target, nil)
	}
	if !isFound {
		return
	}
	if len(rule.assignments) > 0 && w.spend(len(m.variables)) {
		outerVariables, outerEnvironment := maps.Clone(m.variables), maps.Clone(w.variables)
		defer func() { m.variables, w.variables = outerVariables, outerEnvironment }()
		for _, assignment := range rule.assignments {
			m.parseAssignment(assignment, false)
		}
		m.exportVariables()
	}
	w.depth++
	m.chain = append(m.chain, rule.pattern)
	for _, prerequisite := range rule.prerequisites {
		m.buildTarget(prerequisite)
	}
	m.chain = m.chain[:len(m.chain)-1]
	w.depth--
	m.variables["@"], m.variables["*"], m.variables["^"] = escapeMake(target), escapeMake(stem), escapeMake(strings.Join(rule.prerequisites, " "))
	m.variables["<"], _, _ = strings.Cut(m.variables["^"], " ")
	m.runRecipe(rule.recipe)
}

func (m *makefile) runRecipe(recipe []string) {
	var commands []string
	for _, line := range recipe {
		isRecursive := strings.Contains(line, "$(MAKE)") || strings.Contains(line, "${MAKE}")
		// A variable made by define expands to several lines.
		for command := range strings.Lines(strings.ReplaceAll(m.expand(line), "\\\n", "")) {
			trimmed := trimRecipePrefix(command)
			if !m.isDryRun || isRecursive || strings.Contains(command[:len(command)-len(trimmed)], "+") {
				commands = append(commands, strings.TrimSuffix(trimmed, "\n"))
			}
		}
	}
	if m.rules[".ONESHELL"] != nil {
		commands = []string{strings.Join(commands, "\n")}
	}
	for _, command := range commands {
		m.walker.followText(m.dir, command)
	}
}

// trimRecipePrefix removes @, - and +, and an undefined variable that stands for them, as in "$(Q)git push".
func trimRecipePrefix(command string) string {
	command = strings.TrimLeft(command, "@-+ \t")
	if _, rest, found := strings.Cut(command, "}"); found && strings.HasPrefix(command, "${") && rest != "" && isPlainWord(rest[:1]) {
		return rest
	}
	return command
}
