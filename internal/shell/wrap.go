package shell

import (
	"cmp"
	"slices"
	"strings"
)

const shells = "sh bash dash zsh ksh ash"

// wrappers lists the programs that run the rest of their words as a command, with their flags that take a value.
// A name with a colon includes a subcommand.
const wrappers = `
sudo,doas -u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir
env,cross-env -u -C -S --unset --chdir --split-string
time -f -o --format --output
timeout,gtimeout -s -k --signal --kill-after
nice,ionice -n -c --adjustment
stdbuf -i -o -e
exec -a
flock -w -E --timeout
sshpass -p -f -d -P
strace -o -e -p -s
dotenv -e -v -f -c
nohup,setsid,command,builtin,busybox,chronic,unbuffer,caffeinate,torsocks,proxychains,proxychains4 --
npx,bunx,pnpx,npm:exec,pnpm:exec,pnpm:dlx,yarn:dlx,yarn:exec,bun:x -p -w --package --workspace
uvx,uv:run,pipx:run,poetry:run,pipenv:run,pdm:run,bundle:exec -p --python --with --from --spec --env-file --group --extra --directory --project --package --with-requirements --index
op:run,doppler:run,aws-vault:exec,direnv:exec -p -c --env-file --project --config
`

// findWrapper returns a wrapper's flags in table, or "" if it has no line, and args without its subcommand.
func findWrapper(table, name string, args []string) (valued string, rest []string) {
	if valued = findRow(table, name); valued != "" || len(args) == 0 {
		return valued, args
	}
	return findRow(table, name+":"+args[0]), args[1:]
}

// unwrap returns the command that a wrapper runs. It reports false for any other program.
func (w *walker) unwrap(name string, args []string) ([]string, bool) {
	if name == "python" && len(args) > 1 && args[0] == "-m" {
		w.followModule(args[1], args[2:])
		return args[1:], true
	}
	if name == "pdm" && len(args) > 1 && args[0] == "run" {
		w.followRunnerTask(name, args[1])
	}
	if name == "npx" {
		if script := parseLeadingFlags(args, "-c --call -p --package").value("-c --call"); script != "" {
			w.followText(w.dir, script)
		}
	}
	valued, args := findWrapper(wrappers, name, args)
	if valued == "" {
		return nil, false
	}
	line := parseLeadingFlags(args, valued)
	inner := line.operands
	switch name {
	case "command":
		if line.has("-v -V") {
			return nil, true
		}
	case "timeout", "gtimeout", "flock", "aws-vault", "direnv":
		inner = parseLeadingFlags(inner[min(1, len(inner)):], "").operands
	case "env":
		inner = append(strings.Fields(line.value("-S --split-string")), inner...)
	case "dotenv":
		w.settingsFile = line.value("-e -f -c")
		if len(inner) > 0 && inner[0] == "run" {
			inner = parseLeadingFlags(inner[1:], "").operands
		}
	case "time", "strace":
		w.Opaque = w.Opaque || line.has("-o --output")
	}
	for ; len(inner) > 0 && isAssignment(inner[0]); inner = inner[1:] {
		variable, value, _ := strings.Cut(inner[0], "=")
		w.shadow(variable)
		w.branch(func() { w.set(variable, value) })
	}
	return inner, true
}

// delegate follows the commands that a shell, a builtin or a program like xargs runs. It reports false for any other.
func (w *walker) delegate(name string, args []string, stdin string) bool {
	if isListed(shells, name) {
		dir := w.dir
		w.followShell(args, stdin, false)
		w.dir = dir
		return true
	}
	switch name {
	case "source", ".":
		w.followShell(args, stdin, true)
	case "cd", "pushd", "popd":
		w.changeDir(name, args)
	case "eval":
		w.walkText(strings.Join(args, " "), w.params, stdin)
	case "su", "runuser":
		w.walkText(parseArgs(args, "-c --command -s -u -g").value("-c --command"), nil, stdin)
	case "trap":
		if operands := parseLeadingFlags(args, "").operands; len(operands) > 1 {
			w.branch(func() { w.walkText(operands[0], nil, "") })
		}
	case "watch":
		w.walkText(strings.Join(parseLeadingFlags(args, "-n --interval").operands, " "), nil, "")
	case "xargs", "parallel":
		w.followXargs(name, args, stdin)
	case "find":
		w.changesMachine = w.changesMachine || containsAny(args, "-delete -fprint -fprintf")
		w.followFind(args)
	case "read", "unset", "mapfile", "readarray":
		for _, variable := range parseArgs(args, "-p -d -n -t -u").operands {
			w.set(variable, unknown)
		}
	case "git":
		if len(args) < 3 || args[0] != "submodule" || args[1] != "foreach" {
			return false
		}
		w.walkText(strings.Join(parseLeadingFlags(args[2:], "").operands, " "), nil, "")
	case "getopts":
		for _, variable := range args[min(1, len(args)):] {
			w.uncertain[variable] = true
		}
	case "shift", "set", "exit", "return", "break", "continue":
		w.followBuiltin(name, args)
	default:
		return false
	}
	return true
}

func (w *walker) followShell(args []string, stdin string, isSourced bool) {
	line := parseLeadingFlags(args, "-o -O --rcfile --init-file")
	switch {
	case line.has("-n"):
	case line.has("-c") && len(line.operands) > 0:
		w.branch(func() { w.walkText(line.operands[0], line.operands[1:], stdin) })
	case line.has("-s") || len(line.operands) == 0 || isListed("- /dev/stdin", line.operands[0]):
		switch {
		case stdin == unknown:
			w.Opaque, w.changesMachine = true, true
		case w.files.isContent(stdin): // An approval rule does not cover a file's text.
			w.Opaque = true
			w.followText(w.dir, stdin)
		default:
			w.branch(func() { w.walkText(stdin, nil, "") })
		}
	default:
		if isSourced && isSecretsFile(line.operands[0]) {
			w.settingsFile = line.operands[0]
		}
		if w.followShellFile(line.operands, stdin, isSourced) {
			w.recordCommand(line.operands)
			return
		}
		w.isIncomplete, w.changesMachine = w.isIncomplete || !isThirdParty(line.operands[0]), true
		w.isNameIgnored = w.isNameIgnored || isSourced && !strings.HasSuffix(line.operands[0], ".sh") // It holds settings, as /etc/os-release does.
		w.run(line.operands, stdin)
	}
}

func (w *walker) followXargs(name string, args []string, stdin string) {
	line := parseLeadingFlags(args, "-a -d -E -I -J -L -n -P -s -j --arg-file --delimiter --max-args --max-procs --jobs")
	command, items := line.operands, strings.Fields(stdin)
	if i := slices.Index(command, ":::"); i >= 0 {
		command, items = command[:i], command[i+1:]
	}
	if len(command) == 0 {
		return
	}
	if name == "parallel" {
		command = strings.Fields(strings.Join(command, " "))
	}
	if len(items) == 0 {
		items = []string{unknown}
	}
	// Its input adds words that the script does not show.
	w.Opaque = true
	if !line.has("-I -J -i --replace") && !strings.Contains(strings.Join(command, " "), "{}") {
		w.run(slices.Concat(command, items), "")
		return
	}
	placeholder := cmp.Or(line.value("-I -J --replace"), "{}")
	for _, item := range items {
		words := slices.Clone(command)
		for i, word := range words {
			if !w.spend(1 + len(word) + strings.Count(word, placeholder)*len(item)) {
				return
			}
			words[i] = strings.ReplaceAll(word, placeholder, item)
		}
		w.run(words, "")
	}
}

func (w *walker) followFind(args []string) {
	for i := 0; i < len(args); i++ {
		if !isListed("-exec -execdir -ok -okdir", args[i]) {
			continue
		}
		start := i + 1
		for i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}") {
			i++
		}
		w.run(args[start:i:i], "")
	}
}
