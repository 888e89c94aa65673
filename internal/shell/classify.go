package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// programAliases maps the names of packages and of other builds to the program that the tables know.
const programAliases = `
aws-cli,awscli,aws2 aws
azure-cli az
cloud-sdk,google-cloud-cli gcloud
netlify-cli netlify
firebase-tools firebase
eas-cli eas
aws-cdk cdk
changesets changeset
sentry sentry-cli
sequelize-cli sequelize
gmake make
k,kubecolor kubectl
tf terraform
kafkacat kcat
opentofu tofu
salesforce sf
huggingface_hub hf
`

// isKnownProgram reports whether any table has a line for name.
func isKnownProgram(name string) bool {
	if _, isClient := findDatabaseClient(name); isClient || isListed("curl wget ssh scp rsync rclone make just task npm npx docker uvx", name) {
		return true
	}
	for _, table := range []string{rules, hostedClients, migrators, interpreters, sqlShells} {
		for range findRows(table, name) {
			return true
		}
	}
	return false
}

// followProgram follows the scripts, recipes and code that a program runs.
func (w *walker) followProgram(name string, args []string, stdin string) {
	switch name {
	case "npm", "pnpm", "yarn", "bun":
		if name == "bun" && len(args) > 1 && isListed("-e --eval", args[0]) {
			w.followCode(args[1])
		}
		w.followPackageManager(name, args, stdin)
	case "turbo", "lerna", "run-s", "run-p", "npm-run-all", "concurrently":
		w.followScriptRunner(name, args)
	case "make":
		w.followMake(args)
	case "just", "task":
		w.followRecipes(name, args)
	case "composer":
		w.followManifestTask(name, args)
	case "deno":
		w.followDeno(args, stdin)
	case "docker", "podman", "nerdctl", "docker-compose":
		w.followContainer(args, stdin)
	case "tmux", "screen":
		if index := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, " ") }); index >= 0 {
			w.followText(w.dir, args[index])
		}
	case "go":
		if len(args) > 1 && args[0] == "run" && strings.HasSuffix(args[1], ".go") {
			w.followCodeFile(args[1:])
			return
		}
		w.followCommand(unwrapSilently(name, args), stdin)
		w.guessRunnerTask(name, args)
	case "manage.py", "django-admin", "flask":
		if line := parseArgs(args, "-c --command --app"); line.has("-c --command") {
			w.followCode(line.value("-c --command"))
		} else if len(line.operands) > 0 {
			w.guessTask(name, strings.Replace(line.operands[0], "sendtestemail", "send_email", 1), args[1:])
		}
	case "hatch", "pixi", "rye":
		if len(args) < 2 || args[0] != "run" || !w.followRunnerTask(name, args[1]) {
			w.followCommand(unwrapSilently(name, args), stdin)
		}
	default:
		if inner := unwrapSilently(name, args); len(inner) > 0 {
			w.followCommand(inner, stdin)
		} else if findRow(interpreters, name) != "" {
			w.followInterpreter(name, args, stdin)
		} else {
			w.guessRunnerTask(name, args)
		}
	}
}

func (w *walker) followDeno(args []string, stdin string) {
	switch operands := parseArgs(args, "").operands; {
	case len(operands) < 2:
	case operands[0] == "task":
		w.followManifestTask("deno", args)
	case operands[0] == "eval":
		w.followCode(operands[1])
	case operands[0] == "run":
		w.followInterpreter("node", operands[1:], stdin)
	}
}

// silentWrappers are like wrappers, but the command that they run is not listed in Commands: an approval rule for one
// of them covers whatever it runs.
const silentWrappers = `
railway:run,infisical:run,dotenvx:run,chamber:exec,mise:exec,mise:x,asdf:exec,rbenv:exec,pyenv:exec,volta:run,fnm:exec,devbox:run -e -f -s --env --service --environment
conda:run,mamba:run,micromamba:run,hatch:run,pixi:run,rye:run,composer:exec,dotnet:tool,uv:tool,go:tool,foreman:run,honcho:run -n -p -e --name --prefix --from --with
corepack,xvfb-run,env-cmd,retry,winpty,nodemon,envchain,summon,tsh,xcrun,with-env,faketime -f -e -t --times
`

// unwrapSilently returns the command that one of silentWrappers runs, or that "go run" fetches.
func unwrapSilently(name string, args []string) []string {
	if len(args) == 0 {
		return nil
	}
	switch separator := slices.IndexFunc(args, func(arg string) bool { return arg == "--" || name == "nix" && isListed("-c --command", arg) }); {
	case name == "nix-shell":
		return []string{"sh", "-c", parseArgs(args, "--run --command").value("--run --command")}
	case name == "go" && args[0] == "run" && len(args) > 1 && strings.Contains(args[1], "@"):
		return slices.Concat([]string{strings.NewReplacer("/v2@", "@", "/v3@", "@", "/v4@", "@").Replace(args[1])}, args[2:])
	case name == "java" && args[0] == "-jar" && len(args) > 1:
		return slices.Concat([]string{strings.TrimSuffix(path.Base(args[1]), ".jar")}, args[2:])
	case separator >= 0 && (name == "nix" || findRow(silentWrappers, name+":"+args[0]) != ""):
		return args[separator+1:]
	}
	valued, args := findWrapper(silentWrappers, name, args)
	if valued == "" {
		return nil
	}
	if isListed("uv dotnet", name) && len(args) > 0 && args[0] == "run" {
		args = args[1:]
	}
	return parseLeadingFlags(args, valued).operands
}

// classifyByTables classifies a program by rules and hostedClients. It reports false if neither knows the program.
func (w *walker) classifyByTables(name string, args []string, stdin string) (e effect, isKnown bool) {
	if !isKnownProgram(name) {
		return effect{}, false
	}
	if e, isMigration := w.classifyMigration(name, args); isMigration {
		return e, true
	}
	_, _, isClient := findClient(name)
	if isClient || name == "aws" || findRow(sqlShells, name) != "" {
		if e, hasSQL := w.classifyStatements(name, args, stdin); hasSQL {
			return e, true
		}
	}
	line := parseClientLine(args)
	script := getRemoteScript(name, args)
	if script != "" && w.isRemoteRead(script, stdin) || w.isLocalDeployment(name, line) {
		return effect{}, true
	}
	if len(line.operands) > 0 && !line.isDryRun() && (name == "az" && line.operands[0] == "rest" || isListed("glab hub tea vercel databricks", name) && line.operands[0] == "api") {
		if e := classifyAPICommand(name, parseArgs(args, "-X -m -u -f -F -d -H --* !--paginate")); name != "glab" || len(e.targets) == 0 {
			return e, true // rules has the target for glab.
		}
	}
	if name == "gh" {
		if line := parseArgs(args, findRow(valuedFlags, name)); len(line.operands) > 1 && line.operands[0] == "api" && !line.isDryRun() {
			return w.classifyGitHubAPI(line), true
		}
	}
	if e, isMatch := classifySubcommand(name, args); isMatch || !isClient || w.isNameIgnored {
		return e, true
	}
	if script != "" && slices.Contains(line.operands, "ssh") {
		return newEffect(name, "ssh"), true
	}
	return w.classifyClient(name, args), true
}

// isLocalDeployment reports whether a deployment tool is pointed at this machine.
func (w *walker) isLocalDeployment(name string, line commandLine) bool {
	switch name {
	case "kubectl", "oc", "helm", "helmfile", "skaffold", "flux", "istioctl":
		if len(line.operands) == 3 && line.operands[1] == "use-context" {
			w.kubeContext = line.operands[2]
		}
		context := cmp.Or(line.value("--context --kube-context"), w.kubeContext)
		return context != "default" && isChoice(localContexts, context)
	case "ansible", "ansible-playbook":
		return line.value("-c --connection") == "local" || isLoopback(strings.TrimSuffix(line.value("-i --inventory"), ",")) ||
			name == "ansible" && (containsAny(line.operands, "localhost") || isListed("ping setup debug stat slurp gather_facts", strings.TrimPrefix(line.value("-m"), "ansible.builtin.")))
	case "hardhat":
		return isListed("localhost hardhat", line.value("--network"))
	case "restic":
		a, isRemote := parseRemotePath(cmp.Or(line.value("-r --repo"), w.getVariable("RESTIC_REPOSITORY")))
		return !isRemote || a.isLoopback()
	case "mysqladmin", "mysqlimport":
		return isLoopback(cmp.Or(line.value("-h --host"), w.getVariable("MYSQL_HOST"), "localhost"))
	case "mosquitto_pub", "mqttx": //nolint:misspell // That is the program's name.
		return isLoopback(cmp.Or(line.value("-h --host -L --url"), "localhost"))
	case "aws", "vault", "consul", "nomad", "argocd", "stripe", "kcat", "amqp-publish", "supabase", "ldapadd", "ldapmodify", "ldapdelete":
		return w.hasLoopbackEndpoint(name, line)
	}
	return strings.HasPrefix(name, "kafka-") && w.hasLoopbackEndpoint(name, line)
}
