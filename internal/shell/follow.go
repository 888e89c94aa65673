package shell

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A processState is what a child process inherits and cannot change for its parent.
type processState struct {
	variables map[string][]string
	// uncertain holds the variables whose value is only one of the possible ones.
	uncertain map[string]bool
	// shadowed holds the earlier values of the variables that are set for the commands in hand alone.
	shadowed  []binding
	functions map[string]*function
	// dir is the working directory, and dirStack holds the earlier ones.
	dir      string
	dirStack []string
	// branches counts the enclosing constructs that may not run, or whose variables do not last.
	branches int
	// loopDepth counts the enclosing loops whose iterations are not known.
	loopDepth int
	hasExited bool
	// hasDynamicCall is set once a command's name is only known at run time.
	hasDynamicCall bool
	isInContainer  bool
	// kubeContext is the context that the script has selected for kubectl.
	kubeContext string
	// settingsFile is the name of the last file of variables that the script loaded, such as .env.production.
	settingsFile string
}

// follow walks text that the command line does not show. It adds targets, and leaves Commands and Opaque as they were,
// so that approval rules see only what was typed.
func (w *walker) follow(walk func()) {
	commandCount, wasOpaque := len(w.Commands), w.Opaque
	w.followDepth++
	walk()
	w.followDepth--
	w.Commands, w.Opaque = w.Commands[:commandCount], wasOpaque
}

// followProcess is follow for a child process that starts in dir.
func (w *walker) followProcess(dir string, walk func()) {
	if !w.spend(commandCost + len(w.variables)) {
		return
	}
	parent := w.processState
	w.processState = processState{
		variables: maps.Clone(parent.variables), uncertain: maps.Clone(parent.uncertain), functions: map[string]*function{},
		dir: dir, isInContainer: parent.isInContainer, kubeContext: parent.kubeContext, settingsFile: parent.settingsFile,
	}
	w.follow(func() {
		walk()
		w.hasExited = false
		if w.hasDynamicCall {
			w.invokeUncalled()
		}
	})
	w.processState = parent
}

// followCommand is followProcess for one simple command.
func (w *walker) followCommand(words []string, stdin string) {
	w.followProcess(w.dir, func() { w.run(words, stdin) })
}

// followText is followProcess for a shell script.
func (w *walker) followText(dir, text string) {
	w.followProcess(dir, func() { w.walkText(text, nil, "") })
}

// guardCycle calls walk unless a call with the same key is in progress.
func (w *walker) guardCycle(key []string, walk func()) {
	joined := strings.Join(key, "\x00")
	if w.inProgress[joined] {
		return
	}
	w.inProgress[joined] = true
	walk()
	delete(w.inProgress, joined)
}

// recordTruncation reports a script whose unread part may do anything.
func (w *walker) recordTruncation(content fileContent) {
	if content.isTruncated {
		w.record(newEffect(tooComplex))
	}
}

// isThirdParty reports whether a path names an installed or generated program, which the tables know better than its text.
func isThirdParty(word string) bool {
	return isListed("gradlew mvnw configure config.status libtool activate nvm.sh", path.Base(word)) ||
		containsAny(strings.Split(path.Dir(word), "/"), "node_modules .venv venv vendor")
}

// followExecutable follows a file that is run by its path. It reports whether that is a shell script or other code that it read.
func (w *walker) followExecutable(words []string, stdin string) bool {
	if !strings.Contains(words[0], "/") || isThirdParty(words[0]) {
		return false
	}
	content := w.readPath(words[0])
	if !content.isReadable {
		return false
	}
	if interpreter := parseShebang(content.text); interpreter != "" && !isListed(shells, interpreter) {
		if !isKnownProgram(getProgramName(words[0])) {
			w.followCodeFile(words)
		}
		return true
	}
	return w.followShellFile(words, stdin, false)
}

// parseShebang returns the name of the interpreter on a script's first line, or "" if there is none.
func parseShebang(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	command, found := strings.CutPrefix(line, "#!")
	for word := range strings.FieldsSeq(command) {
		if name := getProgramName(word); found && name != "env" && !strings.HasPrefix(word, "-") && !isAssignment(word) {
			return name
		}
	}
	return ""
}

// followShellFile follows the script words[0] with the other words as its arguments, and reports whether it is readable.
func (w *walker) followShellFile(words []string, stdin string, isSourced bool) bool {
	if isThirdParty(words[0]) {
		return false
	}
	scriptPath := w.resolvePath(words[0])
	content := w.readFile(scriptPath)
	if !content.isReadable {
		return false
	}
	w.recordTruncation(content)
	if handlesDryRun(content.text, words[1:]) {
		return true
	}
	params := slices.Concat([]string{w.formatPath(scriptPath)}, words[1:])
	walk := func() {
		defer w.unshadow(len(w.shadowed))
		w.shadow("BASH_SOURCE")
		w.variables["BASH_SOURCE"] = []string{w.formatPath(scriptPath)}
		w.walkText(content.text, params, stdin)
	}
	w.guardCycle(slices.Concat([]string{w.dir, scriptPath}, words[1:]), func() {
		switch {
		case !isSourced:
			w.followNamed("", path.Base(words[0]), words[1:], func() { w.followProcess(w.dir, walk) })
		case isSecretsFile(scriptPath):
			w.followSecretsFile(walk)
		default:
			if len(words) == 1 {
				params, w.hasUncertainArgs = w.params, w.hasUncertainParams
			}
			branches := w.branches
			w.follow(walk)
			w.branches, w.hasExited = branches, false
		}
	})
	return true
}

// handlesDryRun reports whether args ask for help or a dry run with a flag that the script's text tests for.
func handlesDryRun(text string, args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		return isListed("--help -h --dry-run --dryrun", arg) && containsSubstring(text, arg+")", arg+"|", arg+" |", `"`+arg+`"`, "'"+arg+"'", "= "+arg)
	})
}

func isSecretsFile(absolutePath string) bool {
	return containsAny(splitName(filepath.Base(absolutePath)), "env envrc secret secrets credentials creds token tokens keys")
}

// followSecretsFile sources a file whose values must not reach a target. Only loopback addresses are kept.
func (w *walker) followSecretsFile(walk func()) {
	if !w.spend(len(w.variables)) {
		return
	}
	before := maps.Clone(w.variables)
	w.follow(walk)
	w.hasExited = false
	for name, values := range w.variables {
		if !slices.Equal(before[name], values) && !isLoopback(strings.Join(values, " ")) {
			w.variables[name] = []string{"$" + name}
		}
	}
}

// changeDir follows cd, pushd and popd.
func (w *walker) changeDir(name string, args []string) {
	operands := parseLeadingFlags(args, "").operands
	previous := w.dir
	switch {
	case name == "popd" || slices.Equal(operands, []string{"-"}):
		if last := len(w.dirStack) - 1; last >= 0 {
			w.dir, w.dirStack = w.dirStack[last], w.dirStack[:last]
		}
		return
	case len(operands) == 0:
		w.dir = w.resolvePath("~")
	default:
		w.dir = w.resolvePath(operands[0])
	}
	if (name == "pushd" || len(w.dirStack) == 0) && len(w.dirStack) < maxDepth {
		w.dirStack = append(slices.Clip(w.dirStack), previous)
	}
}

// getOutput returns what a command prints, for the commands with which scripts locate and feed files.
func (w *walker) getOutput(words []string, stdin string) string {
	name := getProgramName(words[0])
	switch {
	case name == "which" && len(words) == 2, name == "command" && len(words) == 3 && words[1] == "-v":
		return words[len(words)-1]
	case name == "cat" && len(words) == 1:
		return stdin
	case name == "echo":
		return strings.ReplaceAll(strings.Join(parseLeadingFlags(words[1:], "").operands, " "), `\n`, "\n")
	case name == "printf":
		if len(words) > 1 && strings.HasPrefix(words[1], "%s") {
			words = words[1:]
		}
		return strings.ReplaceAll(strings.Join(words[1:], "\n"), `\n`, "\n")
	case name == "pwd":
		return w.formatPath(w.dir)
	case !isListed("git dirname realpath readlink cat tee", name):
		return unknown
	}
	switch line := parseArgs(words[1:], ""); {
	case name == "git" && line.has("--show-toplevel"):
		return rootMarker
	case name == "tee":
		for _, word := range line.operands {
			w.recordWrite(word, stdin, line.has("-a --append"))
		}
	case name == "git" || len(line.operands) != 1:
	case name == "cat":
		return w.readScriptInput(line.operands[0])
	case !strings.HasPrefix(line.operands[0], rootMarker):
	case name == "dirname":
		return w.formatPath(filepath.Dir(w.resolvePath(line.operands[0])))
	default:
		return line.operands[0]
	}
	return unknown
}

// followDynamicCall follows a command whose name is an unknown variable. Such a variable is usually named after
// its program, as in "$KUBECTL apply", or is an optional prefix, as in "$SUDO git push".
func (w *walker) followDynamicCall(words []string, stdin string) {
	name := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(words[0][1:]), "_bin"), "_cmd")
	switch {
	case isPlainWord(name) && isKnownProgram(name):
		w.followCommand(slices.Concat([]string{name}, words[1:]), stdin)
	case len(words) > 1 && isKnownProgram(getProgramName(words[1])):
		w.followCommand(words[1:], stdin)
	}
}
