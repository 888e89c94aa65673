package shell

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	packageManagerValued = "-w -C -F --workspace --filter --prefix --cwd --dir --registry --tag --access --otp --loglevel --scope --include --from"
	// packageManagerCommands never name a script or a binary.
	packageManagerCommands = `add remove rm uninstall update up upgrade outdated audit ls list why info view show pack link unlink init create
		config set get cache store prune dedupe rebuild import patch bin root help login logout whoami env global plugin licenses fetch pm
		unpublish deprecate dist-tag owner access team tag npm`
)

// A manifest is a package.json, a composer.json or a deno.json.
type manifest struct {
	Name       string
	Scripts    map[string]json.RawMessage
	Tasks      map[string]json.RawMessage
	Workspaces json.RawMessage

	dir        string
	isReadable bool
}

func parseManifest(dir string, content fileContent) manifest {
	m := manifest{dir: dir}
	m.isReadable = content.isReadable && json.Unmarshal([]byte(content.text), &m) == nil
	if m.Scripts == nil {
		m.Scripts = m.Tasks
	}
	return m
}

func (w *walker) findManifest(dir, names string) manifest {
	dir, content := w.findUpwards(dir, names)
	w.spend(len(content.text) / byteBudget)
	return parseManifest(dir, content)
}

// getScript returns a script's text, which a manifest gives as a string, a list of lines or an object with a command.
func (m manifest) getScript(name string) (text string) {
	var lines []string
	var task struct{ Command string }
	switch raw := m.Scripts[name]; {
	case json.Unmarshal(raw, &text) == nil:
		return text
	case json.Unmarshal(raw, &lines) == nil:
		return strings.Join(lines, "\n")
	case json.Unmarshal(raw, &task) == nil:
		return task.Command
	}
	return ""
}

// A packageCall is a command line of npm, pnpm, yarn or bun.
type packageCall struct {
	manager, dir string
	// filters select workspace packages. With none, the command applies to the package around dir.
	filters []string
	// command is the subcommand, the script or the binary.
	command string
	args    []string
	// isRun is set if command follows "run".
	isRun bool
	flags commandLine
}

func (w *walker) parsePackageCall(manager string, args []string) packageCall {
	valued := packageManagerValued
	if manager == "pnpm" { // Its -w takes no value.
		valued = strings.TrimPrefix(valued, "-w ")
	}
	call := packageCall{manager: manager}
	parseRest := func(args []string) []string {
		line := scanArgs(args, valued, manager != "npm")
		call.flags.flags = append(call.flags.flags, line.flags...)
		return line.operands
	}
	operands := parseRest(args)
	switch {
	case len(operands) > 2 && operands[0] == "workspace":
		call.filters, operands = []string{operands[1]}, operands[2:]
	case len(operands) > 2 && operands[0] == "workspaces":
		call.filters, operands = []string{"*"}, operands[1:]
		if operands[0] == "foreach" {
			operands = parseRest(operands[1:])
		}
	}
	if len(operands) > 0 && isListed("run run-script", operands[0]) {
		call.isRun, operands = true, operands[1:]
		if manager != "npm" {
			operands = parseRest(operands)
		}
	}
	if len(operands) > 0 {
		call.command, call.args = operands[0], operands[1:]
	}
	if len(call.args) > 0 && call.args[0] == "--" {
		call.args = call.args[1:]
	}
	call.dir = w.resolvePath(cmp.Or(call.flags.value("-C --prefix --cwd --dir"), "."))
	call.filters = append(call.filters, call.flags.values("-w -F --workspace --filter")...)
	switch {
	case manager == "pnpm" && call.flags.has("-w --workspace-root"):
		call.dir, _ = w.findUpwards(call.dir, "pnpm-workspace.yaml")
		call.filters = nil
	case len(call.filters) == 0 && (call.flags.has("-r --recursive --workspaces") || slices.Contains(args, "-ws")), slices.Contains(call.filters, "s"):
		call.filters = []string{"*"}
	}
	return call
}

// followPackageManager follows the scripts and binaries that npm, pnpm, yarn or bun runs.
func (w *walker) followPackageManager(manager string, args []string, stdin string) {
	call := w.parsePackageCall(manager, args)
	switch {
	case call.flags.has("-h --help --version"):
	case call.isRun:
		w.followPackageScript(call, stdin)
	case isListed("exec dlx x", call.command):
		w.followProcess(call.dir, func() { w.run(parseLeadingFlags(call.args, "-p --package").operands, stdin) })
	case isListed("install i ci", call.command) && len(parseArgs(call.args, "").operands) == 0, call.command == "" && manager == "yarn":
		w.followLifecycle(call, "preinstall install postinstall prepare")
	case call.command == "publish" && !parseArgs(args, "").isDryRun():
		w.followLifecycle(call, "prepublishOnly prepack prepare postpack publish postpublish")
	case call.command == "version" && len(call.args) > 0:
		w.followLifecycle(call, "preversion version postversion")
	case isListed("t tst", call.command):
		call.command = "test"
		w.followPackageScript(call, stdin)
	case manager == "npm" && !isListed("test start stop restart", call.command), manager == "bun" && isListed("test build", call.command),
		manager == "pnpm" && call.command == "deploy" && len(call.args) > 0,
		isListed(packageManagerCommands, call.command), isListed("publish version install i", call.command):
	default:
		w.followPackageScript(call, stdin)
	}
}

func (w *walker) followLifecycle(call packageCall, names string) {
	if call.flags.has("--ignore-scripts") {
		return
	}
	for _, m := range w.selectPackages(call.dir, call.filters) {
		for name := range strings.FieldsSeq(names) {
			w.followManifestScript(m, name, nil)
		}
	}
}

func (w *walker) followPackageScript(call packageCall, stdin string) {
	if call.command == "" {
		return
	}
	packages, isFound := w.selectPackages(call.dir, call.filters), false
	for _, m := range packages {
		if m.Scripts[call.command] == nil {
			continue
		}
		isFound = true
		if !call.flags.has("--ignore-scripts") {
			w.followManifestScript(m, "pre"+call.command, nil)
		}
		w.followNamed("npm run", call.command, call.args, func() { w.followManifestScript(m, call.command, call.args) })
		if !call.flags.has("--ignore-scripts") {
			w.followManifestScript(m, "post"+call.command, nil)
		}
	}
	words := slices.Concat([]string{call.command}, call.args)
	switch {
	case isFound:
	case call.manager == "bun" && isCodeFile(call.command):
		w.followProcess(call.dir, func() { w.followInterpreter("node", words, stdin) })
	case call.manager != "npm" && (isKnownProgram(getProgramName(call.command)) || len(packages) > 0 && len(call.args) > 0):
		w.followProcess(call.dir, func() { w.run(words, stdin) })
	case len(packages) == 0 || w.isIncomplete:
		w.guessTask("npm run", call.command, call.args)
	}
}

func (w *walker) followManifestScript(m manifest, name string, args []string) {
	text := m.getScript(name)
	if text == "" {
		return
	}
	w.guardCycle(slices.Concat([]string{m.dir, "script", name}, args), func() { w.followText(m.dir, text+" "+Join(args)) })
}

// selectPackages returns the readable workspace packages that match any filter, or with no filters the package around dir.
func (w *walker) selectPackages(dir string, filters []string) (selected []manifest) {
	nearest := w.findManifest(dir, "package.json")
	if len(filters) == 0 {
		if !nearest.isReadable {
			return nil
		}
		return []manifest{nearest}
	}
	rootDir, patterns := w.findPackagePatterns(nearest)
	for _, pattern := range patterns {
		for _, manifestPath := range w.expandGlob(filepath.Join(rootDir, pattern, "package.json")) {
			content := w.readFile(manifestPath)
			w.spend(commandCost + len(content.text)/byteBudget)
			m := parseManifest(filepath.Dir(manifestPath), content)
			if m.isReadable && slices.ContainsFunc(filters, func(filter string) bool { return m.matchesFilter(dir, filter) }) {
				selected = append(selected, m)
			}
		}
	}
	return selected
}

// findPackagePatterns returns the root of the monorepo around m, and the globs of its packages' directories.
func (w *walker) findPackagePatterns(m manifest) (rootDir string, patterns []string) {
	rootDir, content := w.findUpwards(m.dir, "pnpm-workspace.yaml")
	for line := range strings.Lines(content.text) {
		if item, found := strings.CutPrefix(strings.TrimSpace(line), "- "); found {
			patterns = append(patterns, strings.Trim(item, `"' `))
		}
	}
	if !content.isReadable {
		if outer := w.findManifest(filepath.Dir(m.dir), "package.json"); m.Workspaces == nil && outer.Workspaces != nil {
			m = outer
		}
		var nested struct{ Packages []string }
		rootDir = m.dir
		if json.Unmarshal(m.Workspaces, &patterns) != nil && json.Unmarshal(m.Workspaces, &nested) == nil {
			patterns = nested.Packages
		}
	}
	if len(patterns) == 0 {
		return rootDir, []string{"packages/*", "apps/*"}
	}
	for _, pattern := range patterns {
		if strings.Contains(pattern, "**") {
			patterns = append(patterns, strings.Replace(pattern, "**", "*/*", 1))
		}
	}
	return rootDir, patterns
}

// matchesFilter reports whether filter gives the package's name, or its directory relative to dir.
func (m manifest) matchesFilter(dir, filter string) bool {
	filter = strings.Trim(strings.TrimSuffix(strings.TrimPrefix(filter, "..."), "..."), "{}^")
	isName, _ := path.Match(filter, m.Name)
	isBaseName, _ := path.Match(filter, path.Base(m.Name))
	isDir, _ := filepath.Match(filepath.Join(dir, filter), m.dir)
	return isName || isBaseName || isDir || filepath.Join(dir, filter) == filepath.Dir(m.dir) || isDynamic(filter) || strings.ContainsAny(filter, "![")
}

// followScriptRunner follows the programs that run several of a package's scripts, or one in several packages.
func (w *walker) followScriptRunner(name string, args []string) {
	line := parseArgs(args, "-F -n -c -t -p --filter --scope --names --prefix-colors --target --targets --projects --concurrency")
	switch {
	case line.isDryRun() || line.has("--dry"):
	case name == "concurrently":
		for _, command := range line.operands {
			if script, found := strings.CutPrefix(command, "npm:"); found {
				w.followScriptGlob(script)
			} else {
				w.followText(w.dir, command)
			}
		}
	case name == "turbo", name == "lerna" && slices.Contains(line.operands, "run"):
		filters := line.values("-F --filter --scope")
		if len(filters) == 0 {
			filters = []string{"*"}
		}
		for _, script := range line.operands {
			if script != "run" {
				w.followPackageScript(packageCall{manager: "npm", dir: w.dir, filters: filters, command: script}, "")
			}
		}
	case name != "lerna":
		for _, script := range parseArgs(args, "").operands {
			w.followScriptGlob(script)
		}
	}
}

func (w *walker) followScriptGlob(command string) {
	pattern, args, _ := strings.Cut(command, " ")
	names := []string{pattern}
	if strings.Contains(pattern, "*") {
		names = slices.DeleteFunc(slices.Sorted(maps.Keys(w.findManifest(w.dir, "package.json").Scripts)), func(name string) bool {
			isMatch, _ := path.Match(pattern, name)
			return !isMatch
		})
	}
	for _, name := range names {
		w.followPackageScript(packageCall{manager: "npm", dir: w.dir, command: name, args: parseLeadingFlags(strings.Fields(args), "").operands}, "")
	}
}

// followManifestTask follows "composer run NAME" and "deno task NAME".
func (w *walker) followManifestTask(name string, args []string) {
	operands := parseLeadingFlags(args, "-d --working-dir").operands
	if len(operands) > 0 && isListed("run run-script task", operands[0]) {
		operands = operands[1:]
	}
	if len(operands) == 0 {
		return
	}
	m := w.findManifest(w.dir, name+".json")
	if !m.isReadable {
		w.guessTask(name, operands[0], operands[1:])
		return
	}
	// In Composer, "@name" runs another script and "@php" the interpreter.
	text := strings.NewReplacer("\n@php ", "\nphp ", "\n@composer ", "\ncomposer ", "\n@", "\ncomposer run ").Replace("\n" + m.getScript(operands[0]))
	w.guardCycle([]string{m.dir, name, operands[0]}, func() { w.followText(m.dir, text+" "+Join(operands[1:])) })
}
