package shell

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// A recipeFile is a justfile or a Taskfile.
type recipeFile struct {
	// runner is the program that reads the file.
	runner, dir  string
	variables    map[string]string
	recipes      map[string]*recipe
	defaultName  string
	isIncomplete bool
}

type recipe struct {
	// parameters are as a justfile declares them, such as env="staging" or *args.
	parameters []string
	// dependencies holds a recipe's name and its arguments for each recipe that this one runs.
	dependencies [][]string
	commands     []string
	dir          string
}

// followRecipes follows the recipes that just or task runs.
func (w *walker) followRecipes(runner string, args []string) {
	line := parseLeadingFlags(args, "-f -d -t --justfile --working-directory --taskfile --dir")
	if parseArgs(args, "").has("--dry --dry-run --list --list-all --summary") || line.has("-n -l -s -h --help --show --dump --evaluate --fmt --version --init") {
		return
	}
	names, parse := "justfile Justfile .justfile", parseJustfile
	if runner == "task" {
		names, parse = "Taskfile.yml Taskfile.yaml taskfile.yml taskfile.yaml", parseTaskfile
	}
	dir, content := w.findUpwards(w.resolvePath(cmp.Or(line.value("-d --dir --working-directory"), ".")), names)
	if name := line.value("-f -t --justfile --taskfile"); name != "" {
		dir, content = filepath.Dir(w.resolvePath(name)), w.readPath(name)
	}
	if !w.spend(len(content.text)) {
		return
	}
	w.recordTruncation(content)
	file := &recipeFile{runner: runner, dir: dir, variables: map[string]string{}, recipes: map[string]*recipe{}, isIncomplete: !content.isReadable}
	parse(file, content.text)
	var words []string
	for _, operand := range line.operands {
		if name, value, _ := strings.Cut(operand, "="); isAssignment(operand) {
			file.variables[name] = value
		} else {
			words = append(words, operand)
		}
	}
	if index := slices.Index(words, "--"); index >= 0 && runner == "task" {
		file.variables["CLI_ARGS"], words = Join(words[index+1:]), words[:index]
	}
	if len(words) == 0 {
		words = []string{file.defaultName}
	}
	for len(words) > 0 {
		words = w.followRecipe(file, words)
	}
}

// followRecipe follows the recipe words[0], and returns the words that are not its arguments.
func (w *walker) followRecipe(file *recipeFile, words []string) []string {
	name, args := words[0], words[1:]
	r := file.recipes[name]
	if r == nil {
		if file.isIncomplete {
			w.guessTask(file.runner, name, args)
		}
		return args
	}
	for _, parameter := range r.parameters {
		variable, value, _ := strings.Cut(strings.TrimLeft(parameter, "+*$"), "=")
		switch {
		case len(args) == 0:
			value = strings.Trim(value, `"'`)
		case strings.ContainsAny(parameter[:1], "+*"):
			value, args = strings.Join(args, " "), nil
		default:
			value, args = args[0], args[1:]
		}
		file.variables[variable] = value
	}
	w.depth++
	defer func() { w.depth-- }()
	w.guardCycle([]string{file.dir, file.runner, name}, func() {
		for _, dependency := range r.dependencies {
			if w.spend(commandCost) {
				w.followRecipe(file, dependency)
			}
		}
		for _, command := range r.commands {
			text := w.interpolate(command, file.variables)
			if interpreter := parseShebang(text); interpreter != "" && !isListed(shells, interpreter) {
				w.followCode(text)
			} else {
				w.followText(filepath.Join(file.dir, r.dir), text)
			}
		}
	})
	return args
}

// interpolate replaces {{name}} and {{.name}}. An undefined name becomes the shell's variable of that name.
func (w *walker) interpolate(text string, variables map[string]string) string {
	var result strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "{{")
		name, after, found := strings.Cut(rest, "}}")
		if !found {
			return result.String() + text
		}
		name = strings.Trim(name, " .")
		value, isDefined := variables[name]
		if !isDefined {
			value = unknown
			if isAssignment(name + "=") {
				value = "${" + name + "}"
			}
		}
		if !w.spend(len(value)) {
			return ""
		}
		result.WriteString(before + value)
		text = after
	}
}

// unquote returns the content of a quoted string, and reports whether text is exactly one.
func unquote(text string) (string, bool) {
	if len(text) < 2 || !strings.ContainsAny(text[:1], `"'`) || strings.IndexByte(text[1:], text[0]) != len(text)-2 {
		return text, false
	}
	return text[1 : len(text)-1], true
}

func parseJustfile(file *recipeFile, text string) {
	var body []string
	current := &recipe{}
	flush := func() {
		current.commands = body
		if len(body) > 0 && strings.HasPrefix(body[0], "#!") {
			current.commands = []string{strings.Join(body, "\n")}
		}
	}
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		trimmed := strings.TrimSpace(line)
		keyword, _ := cutWord(trimmed)
		name, value, isVariable := strings.Cut(trimmed, ":=")
		switch {
		case trimmed == "":
		case line[0] == ' ' || line[0] == '\t':
			body = append(body, strings.TrimLeft(trimmed, "@-"))
		case line[0] == '#' || line[0] == '[':
		case isListed("import import? mod mod?", keyword):
			file.isIncomplete = true
		case isVariable && keyword == "alias":
			file.recipes[strings.TrimSpace(name[len(keyword):])] = &recipe{dependencies: [][]string{{strings.TrimSpace(value)}}}
		case isVariable:
			if literal, isQuoted := unquote(strings.TrimSpace(value)); isQuoted {
				file.variables[strings.TrimSpace(strings.TrimPrefix(name, "export "))] = literal
			}
		default:
			flush()
			current, body = file.parseJustHeader(strings.TrimPrefix(trimmed, "@")), nil
		}
	}
	flush()
}

func (f *recipeFile) parseJustHeader(line string) *recipe {
	line, _, _ = strings.Cut(line, " #")
	index := strings.Index(line+" ", ": ")
	signature := strings.Fields(line[:max(index, 0)])
	if len(signature) == 0 {
		return &recipe{}
	}
	r := &recipe{parameters: signature[1:]}
	isInCall := false
	for word := range strings.FieldsSeq(line[index+1:]) {
		if !isInCall {
			r.dependencies = append(r.dependencies, nil)
		}
		last := &r.dependencies[len(r.dependencies)-1]
		*last = append(*last, strings.Trim(word, `()"'`))
		isInCall = (isInCall || word[0] == '(') && !strings.HasSuffix(word, ")")
	}
	f.recipes[signature[0]], f.defaultName = r, cmp.Or(f.defaultName, signature[0])
	return r
}

// A yamlNode is a line of block-style YAML with the lines that are indented below it.
type yamlNode struct {
	line string
	body []string
}

func splitYAML(lines []string) (nodes []yamlNode) {
	indent := 0
	for _, line := range lines {
		trimmed := strings.TrimLeft(line, " ")
		width, last := len(line)-len(trimmed), len(nodes)-1
		switch {
		case trimmed == "" || trimmed[0] == '#':
		case last >= 0 && (width > indent || trimmed[0] == '-' && nodes[last].line[0] != '-'):
			nodes[last].body = append(nodes[last].body, line)
		default:
			nodes, indent = append(nodes, yamlNode{line: trimmed}), width
		}
	}
	return nodes
}

func (n yamlNode) getEntry() (key, value string) {
	key, value, _ = strings.Cut(strings.TrimPrefix(n.line, "- ")+" ", ": ")
	key, _ = unquote(key)
	return key, strings.TrimSpace(value)
}

// getScalar returns value, or the node's body if value starts a block scalar.
func (n yamlNode) getScalar(value string) string {
	switch {
	case strings.HasPrefix(value, "|"):
		return strings.Join(n.body, "\n")
	case strings.HasPrefix(value, ">"):
		return strings.Join(n.body, " ")
	}
	value, _ = unquote(value)
	return value
}

func parseTaskfile(file *recipeFile, text string) {
	file.defaultName = "default"
	for _, section := range splitYAML(strings.Split(text, "\n")) {
		sectionName, _ := section.getEntry()
		for _, node := range splitYAML(section.body) {
			switch name, value := node.getEntry(); {
			case sectionName == "includes":
				file.isIncomplete = true
			case sectionName == "vars" && value != "":
				file.variables[name] = node.getScalar(value)
			case sectionName == "tasks":
				file.recipes[name] = parseTask(node)
			}
		}
	}
}

func parseTask(task yamlNode) *recipe {
	_, inline := task.getEntry()
	r := &recipe{commands: []string{task.getScalar(inline)}}
	for _, field := range splitYAML(task.body) {
		key, value := field.getEntry()
		items := splitYAML(field.body)
		if list, isInline := strings.CutPrefix(value, "["); isInline {
			for item := range strings.SplitSeq(strings.TrimSuffix(list, "]"), ",") {
				items = append(items, yamlNode{line: "- " + strings.TrimSpace(item)})
			}
		}
		switch {
		case key == "dir":
			r.dir = field.getScalar(value)
		case key == "cmd", field.line[0] == '-':
			r.addTaskItem(field, false)
		case key == "cmds", key == "deps":
			for _, item := range items {
				r.addTaskItem(item, key == "deps")
			}
		}
	}
	return r
}

func (r *recipe) addTaskItem(item yamlNode, isDependency bool) {
	key, value := item.getEntry()
	if !isListed("task cmd defer", key) {
		value = strings.TrimPrefix(item.line, "- ")
	}
	if key == "task" || isDependency {
		r.dependencies = append(r.dependencies, []string{item.getScalar(value)})
	} else {
		r.commands = append(r.commands, item.getScalar(value))
	}
}
