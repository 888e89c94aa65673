package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// run follows one simple command, and returns how its exit code could prove that it did nothing.
func (w *walker) run(words []string, stdin string) proof {
	cost := commandCost + len(stdin)
	if w.followDepth > 0 {
		cost += followedCommandCost
	}
	for _, word := range words {
		cost += len(word) + 1
	}
	if len(words) == 0 || !w.spend(cost) {
		return proof{}
	}
	wasNameIgnored := w.isNameIgnored
	w.isNameIgnored = w.recordCommand(words) || wasNameIgnored
	w.depth++
	defer func() { w.depth, w.isNameIgnored = w.depth-1, wasNameIgnored }()
	if f := w.functions[words[0]]; f != nil && !f.running {
		w.invoke(f, words, stdin)
		if !f.isFollowed || w.followDepth > 0 {
			return proof{}
		}
		// Commands must not depend on a file's text, so the typed command is also taken for a program.
		w.isIncomplete, w.isNameIgnored = true, true
	}
	if strings.HasPrefix(words[0], "$") && !strings.Contains(words[0], "/") {
		w.hasDynamicCall = true
		w.followDynamicCall(words, stdin)
	}
	if w.followExecutable(words, stdin) {
		w.isNameIgnored = true // The file's text has replaced any guess from its name.
		w.runProgram(words, stdin)
		return proof{}
	}
	w.hasDynamicCall = w.hasDynamicCall || isDynamic(path.Base(words[0]))
	return w.runProgram(words, stdin)
}

// recordCommand lists a command and records the patterns that it matches. It reports whether there are any.
func (w *walker) recordCommand(words []string) (isDeclared bool) {
	w.Commands = append(w.Commands, words)
	for _, pattern := range w.patterns {
		if prefix := strings.Fields(pattern); HasPrefix(words, prefix) {
			w.record(newEffect(prefix...))
			isDeclared = true
		}
	}
	return isDeclared
}

// runProgram is run for a command that is taken for a program.
func (w *walker) runProgram(words []string, stdin string) proof {
	name, args := getProgramName(words[0]), words[1:]
	if inner, ok := w.unwrap(name, args); ok {
		// The wrappers that are left out may run their command twice, or report another's status.
		if p := w.run(inner, stdin); isListed("sudo doas env time timeout nohup nice command exec stdbuf", name) {
			return p
		}
		return proof{}
	}
	if w.delegate(name, args, stdin) {
		return proof{}
	}
	if w.isRemote && !w.changesMachine {
		w.changesMachine = !w.isReadOnlyCommand(name, args, stdin)
	}
	effectCount := w.effects
	e, isKnown := w.classify(name, args, stdin)
	if len(e.targets) > 0 && findRow(taskRunners, name) != "" {
		w.isNameIgnored = true
	}
	w.followProgram(name, args, stdin)
	if !isKnown && !isLocalProgram(name) && w.effects == effectCount && !w.isNameIgnored {
		w.classifyUnknown(words)
	}
	if len(e.targets) == 0 {
		return proof{}
	}
	w.record(e)
	return e.proof
}

// classify returns a program's own effect, and reports whether the program is known.
func (w *walker) classify(name string, args []string, stdin string) (e effect, isKnown bool) {
	switch name {
	case "curl":
		return w.classifyCurl(args, stdin), true
	case "wget":
		return classifyWget(args), true
	case "http", "https", "xh", "xhs":
		return classifyHTTPie(name, args, stdin), true
	case "Invoke-RestMethod", "Invoke-WebRequest", "irm", "iwr":
		return classifyPowerShellRequest(args), true
	case "grpcurl", "grpc_cli":
		return classifyRPC(args), true
	case "mail", "mailx", "s-nail", "mutt", "neomutt", "sendmail", "msmtp", "ssmtp", "swaks":
		return classifyMail(name, args, stdin), true
	case "ssh", "autossh", "mosh":
		return w.classifySSH(args, stdin), true
	case "scp", "rsync", "rclone":
		return classifyUpload(name, args), true
	case "sftp", "lftp", "ftp", "smbclient":
		return classifyTransfer(name, args, stdin), true
	case "nc", "ncat", "netcat", "telnet":
		return classifyNetcat(args, stdin), true
	case "socat", "websocat", "wscat":
		return classifySocket(args, stdin), true
	case "turbo", "run-s", "run-p", "npm-run-all", "concurrently", "composer", "java":
		return effect{}, true
	}
	if name == "buf" && len(args) > 0 && args[0] == "curl" {
		return classifyRPC(args), true
	}
	if c, ok := findDatabaseClient(name); ok {
		return w.classifyDatabase(c, args, stdin), true
	}
	return w.classifyByTables(name, args, stdin)
}

// getProgramName returns the name by which the tables know a command.
func getProgramName(word string) string {
	name := strings.TrimSuffix(strings.TrimSuffix(path.Base(word), ".exe"), ".cmd")
	name, _, _ = strings.Cut(name, "@")  // npx vercel@latest
	name, _, _ = strings.Cut(name, "==") // uvx twine==6.0
	if scope, _, _ := strings.Cut(word, "/"); name == "cli" && strings.HasPrefix(scope, "@") {
		name = scope[1:]
	}
	if strings.HasPrefix(name, "python") {
		return "python"
	}
	return cmp.Or(findRow(programAliases, name), name)
}

// HasPrefix reports whether a command starts with a user's pattern, with or without its flags.
func HasPrefix(words, prefix []string) bool {
	if len(words) == 0 || len(prefix) == 0 {
		return false
	}
	expected, got := path.Clean(prefix[0]), path.Clean(words[0])
	if got != expected && !strings.HasSuffix(got, "/"+expected) {
		return false
	}
	starts := func(args []string) bool {
		return len(args) >= len(prefix)-1 && slices.Equal(args[:len(prefix)-1], prefix[1:])
	}
	return starts(words[1:]) || starts(parseArgs(words[1:], findRow(valuedFlags, getProgramName(got))).operands)
}
