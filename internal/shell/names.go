package shell

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// These lists classify a script, a task or an unknown program by the words of its name.
const (
	effectWords = `deploy redeploy undeploy publish unpublish republish release ship upload push notify send resend announce promote rollback
		rollout provision submit broadcast tweet`
	// productionWords make the changeWords beside them external.
	productionWords = "prod production staging stage live remote uat s3 gcs cloud cdn"
	changeWords     = `migrate migration migrations seed sync apply restart up down destroy teardown reset restore scale backfill update upgrade
		import purge invalidate rotate delete drop`
	localWords = `test tests spec check checks lint build compile bundle package pack dry dryrun local localhost notes changelog plan validate verify
		prepare prep gen generate render template status list show get fetch pull download diff help info logs snapshot config clean mock fake
		simulate debug fmt format draft install setup init version bump watch serve kind minikube k3d`
)

// resourceVerbs follow a noun in the subcommands of services' clients.
const resourceVerbs = "create delete destroy revoke rotate invite merge close cancel trigger assign approve purge refund"

// localPrograms act only on this machine, or take arbitrary text as operands, whatever their words suggest.
const localPrograms = `: [ [[ echo printf test true false cat ls ll cp mv rm rmdir mkdir touch ln chmod chown chgrp stat file du df tree wc head tail less more
	grep egrep fgrep rg ag ack fd sed awk gawk cut tr sort uniq paste join comm diff cmp patch tee jq yq xq tar zip unzip gzip gunzip xz zstd 7z
	basename dirname realpath readlink pwd which whereis type hash help man info tldr alias export date sleep wait kill pkill pgrep killall ps top lsof
	id whoami groups su passwd useradd usermod adduser groupadd getent install mktemp base64 openssl gpg md5sum sha1sum sha256sum shasum seq expr bat eza
	open xdg-open code vi vim nvim nano emacs tmux screen notify-send lsb_release logger say osascript dig nslookup host ping ssh-keygen ssh-add
	git hg svn jj go gofmt cargo rustc rustup cc gcc g++ clang cmake ninja meson ctest swift xcodebuild xcrun zig javac tsc eslint prettier biome
	pytest jest vitest mocha playwright cypress rspec phpunit ruff black mypy pyright flake8 pylint isort shellcheck shfmt hadolint yamllint unittest
	pip pip3 pipx uv poetry pdm hatch conda mamba micromamba gem bundle brew apt apt-get apt-cache dpkg dnf yum apk pacman snap nix asdf nvm pyenv venv
	systemctl journalctl service launchctl supervisorctl loginctl sysctl timedatectl hostnamectl resolvectl pg_ctl apachectl pm2 ip iptables ufw
	kind minikube k3d ctlptl colima limactl multipass vagrant virsh adb emulator simctl sqlite3 duckdb act pre-commit kustomize direnv
	awslocal tflocal cdklocal samlocal localstack docker podman nerdctl buildah docker-compose npm pnpm yarn bun deno dotnet flutter dart
	microk8s k3s k0s crictl ctr lxc incus zfs zpool btrfs nmcli ddev lando devcontainer tilt machinectl networkctl apache2ctl pactl udisksctl
	yalc verdaccio vite next nuxt astro webpack rollup esbuild parcel tsup ng nest gatsby jekyll sphinx-build storybook rimraf mkdirp cpx ncp shx husky nodemon
	jupyter tuist pod avdmanager sdkmanager security defaults keytool mkcert cookiecutter copier strip upx ffmpeg convert pandoc envsubst tput
	clear yes uname hostname nproc umask ulimit local shopt let coverage uvicorn gunicorn nginx caddy redis-server postgres mongod`

// remoteFlags show that an unknown program talks to a service.
const remoteFlags = `--token --api-key --apikey --api-token --access-token --auth-token --region --org --organization --account --account-id
	--workspace-id --project-id --tenant --subscription --cluster --channel --prod --production --remote`

// splitName returns the lower-case words of a name in snake, kebab or camel case.
func splitName(name string) []string {
	var spaced strings.Builder
	wasLower := false
	for _, r := range name {
		if wasLower && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		wasLower = unicode.IsLower(r)
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// isEffectName reports whether a name such as deploy-prod or build_and_publish suggests an outside effect.
func isEffectName(name string) bool {
	words := splitName(name)
	if index := slices.Index(words, "and"); index >= 0 && isListed(localWords, words[0]) {
		words = words[index+1:]
	}
	// After most verbs, a noun is their object, as in upload-build. Before it, the noun is itself the verb, as in build-release.
	if len(words) > 1 && isListed(effectWords, words[0]) && words[0] != "release" {
		words = slices.DeleteFunc(words, func(word string) bool {
			return isListed("build bundle package notes changelog snapshot config logs version template", word)
		})
	}
	if containsAny(words, localWords) || slices.Equal(words, []string{"db", "push"}) {
		return false
	}
	return containsAny(words, effectWords) || containsAny(words, productionWords) && containsAny(words, changeWords)
}

// isPlainWord reports whether word could be a subcommand or a task's name.
func isPlainWord(word string) bool {
	const maxLength = 64
	return word != "" && len(word) <= maxLength && unicode.IsLetter(rune(word[0])) &&
		!strings.ContainsFunc(word, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_:", r)
		})
}

// isInquiry reports whether args ask an unknown program for help, a dry run or a listing.
func isInquiry(args []string) bool {
	line := parseArgs(args, "")
	return line.isDryRun() || line.has("--version --check --list --local --plan --dry --noop") || slices.Contains(args, "-h") ||
		len(line.operands) > 0 && (isListed(readVerbs, line.operands[0]) || isListed("local build test lint plan check validate", line.operands[0]))
}

// guessTask classifies a task whose text cannot be read by its name. runner is the command that runs it, if any.
func (w *walker) guessTask(runner, name string, args []string) {
	w.isIncomplete = true
	if w.isNameIgnored || isInquiry(args) {
		return
	}
	w.unknownCount++
	nameWords := splitName(name)
	isProductionChange := containsAny(nameWords, changeWords) && !containsAny(nameWords, localWords) && w.selectsProduction(args)
	if isEffectName(name) || isProductionChange {
		w.record(newEffect(runner, name))
	}
}

// selectsProduction reports whether args or the script's variables name a deployed environment.
func (w *walker) selectsProduction(args []string) bool {
	const variables = "RAILS_ENV RACK_ENV APP_ENV NODE_ENV MIX_ENV FLASK_ENV DJANGO_SETTINGS_MODULE ASPNETCORE_ENVIRONMENT ENV ENVIRONMENT STAGE"
	values := splitName(w.settingsFile)
	for _, arg := range args {
		if !strings.Contains(arg, " ") {
			values = append(values, splitName(arg)...)
		}
	}
	for name := range strings.FieldsSeq(variables) {
		values = append(values, splitName(strings.Join(w.variables[name], " "))...)
	}
	return containsAny(values, "prod production staging uat live")
}

func isLocalProgram(name string) bool {
	return isListed(localPrograms, name) || findRow(taskRunners, name) != "" || findRow(silentWrappers, name) != ""
}

// followNamed calls walk to follow a task's text. If that has no effect but runs something unknown, the name decides.
// A release is too often a local build for that.
func (w *walker) followNamed(runner, name string, args []string, walk func()) {
	effectCount, unknownCount := w.effects, w.unknownCount
	walk()
	if w.effects == effectCount && w.unknownCount > unknownCount && isEffectName(name) && !strings.Contains(name, "release") {
		w.guessTask(runner, name, args)
	}
}

// classifyUnknown classifies a command whose program no table knows.
func (w *walker) classifyUnknown(words []string) {
	w.isIncomplete = w.isIncomplete || strings.Contains(words[0], "/") && !path.IsAbs(words[0])
	line := parseArgs(words[1:], "-X -m --method --request")
	destination := findRemoteDestination(words[1:])
	switch method := strings.ToUpper(line.value("-X -m --method --request")); {
	case isCodeFile(words[0]) && !strings.Contains(words[0], "/"): // as after "uv run"
		w.followCodeFile(words)
	case isListed("POST PUT PATCH DELETE", method):
		w.record(effect{targets: classifyRequest(method, "", findURLs(strings.Join(line.operands, " ")), "")})
	case destination != "" && !line.isDryRun():
		w.record(newEffect("copy to", parseAddress(destination, "").String()))
	default:
		w.guessProgram(words[0], words[1:])
	}
}

// findRemoteDestination returns the URL on another machine to which args send a program's output, or "".
func findRemoteDestination(args []string) string {
	line := parseClientLine(args)
	destinations := line.values("--to --output --dest --destination --sink")
	if last := len(line.operands) - 1; last > 0 && !strings.Contains(line.operands[0], "://") && !strings.HasPrefix(line.operands[last], "http") &&
		(isListed("cp copy sync put import load restore", line.operands[0]) || strings.Contains(line.operands[0], ".")) {
		destinations = append(destinations, line.operands[last])
	}
	for _, destination := range destinations {
		if strings.Contains(destination, "://") && !isLoopback(destination) && !strings.HasPrefix(destination, "file:") && !strings.HasPrefix(destination, "sqlite") {
			return destination
		}
	}
	return ""
}

// guessProgram classifies a program that no table knows, by its name or else by its subcommand.
func (w *walker) guessProgram(word string, args []string) {
	name := path.Base(word)
	if isDynamic(name) || isInquiry(args) {
		return
	}
	w.unknownCount++
	effectCount := w.effects
	if stem := strings.TrimSuffix(name, path.Ext(name)); isEffectName(name) || containsAny(splitName(stem), changeWords) {
		w.guessTask("", name, args)
	}
	if w.effects == effectCount {
		w.guessSubcommand(name, args)
	}
}

// guessSubcommand recognises "tool deploy", "tool users delete", and any writing verb if the flags show that the tool
// is a service's client.
func (w *walker) guessSubcommand(name string, args []string) {
	line := parseClientLine(args)
	if w.isNameIgnored || w.hasLoopbackEndpoint(name, line) {
		return
	}
	isClient := line.has(remoteFlags) || w.hasRemoteEndpoint(name, line) || strings.HasSuffix(name, "ctl") ||
		containsAny(splitName(strings.Join(line.values("-e --env --environment --stage --profile --context --target"), " ")), productionWords)
	for i, word := range takeFirst(line.operands, 3) {
		class := classifyVerb(word)
		switch {
		case !isPlainWord(word) || class == readVerb || i == 0 && class == localVerb:
			return
		case isEffectName(word) && (isClient || i < 2) && !containsAny(line.operands[i+1:min(i+2, len(line.operands))], readVerbs+" "+localWords),
			i > 0 && path.Ext(name) == "" && isListed(resourceVerbs, word),
			isClient && (class == writeVerb || class == actionVerb && i == len(line.operands)-1):
			w.record(newEffect(slices.Concat([]string{name}, line.operands[:i+1])...))
			return
		}
	}
}

// taskRunners lists further programs that run tasks, with the subcommand that runs one ("." if none is needed).
const taskRunners = `
tox,nox,rake,invoke,inv,mage,grunt,gulp,poe,doit,sbt,lein,ant,mill,nps,earthly,dagger,melos,moon,rush,nx,cake,nuke,robo,mix,rails,artisan .
mise,bazel,bazelisk,buck2,nix,go,swift,please run
cargo make,xtask
`

// guessRunnerTask classifies the tasks of one of taskRunners, by their names where their text is not read.
func (w *walker) guessRunnerTask(name string, args []string) {
	if findRow(taskRunners, name) == "" {
		return
	}
	line := parseArgs(args, "-e -s -t -f -C -p --env --session --target --targets --projects --bin --project --file")
	subcommands, tasks := findRow(taskRunners, name), line.operands
	switch {
	case isListed("tox nox", name):
		tasks = strings.Split(strings.Join(line.values("-e -s --session"), ","), ",")
	case name == "cargo" && len(tasks) > 0 && tasks[0] == "run":
		tasks = append(line.values("--bin -p"), tasks[1:]...)
	case name == "nx":
		tasks = append(line.values("-t --target --targets"), tasks...)
	case subcommands != ".":
		if len(tasks) == 0 || !isChoice(subcommands, tasks[0]) {
			return
		}
		tasks = tasks[1:]
	}
	for _, task := range takeFirst(tasks, 3) {
		if isListed("new g generate gen test build lint serve routes help", task) || strings.HasPrefix(task, "make:") || isDynamic(task) {
			break
		}
		if w.followRunnerTask(name, task) {
			break
		}
		// These only copy or compile files.
		if !isAssignment(task) && !isListed("vendor:publish stub:publish lang:publish assets.deploy", task) && (name != "mix" || task != "release") {
			w.guessTask(name, path.Base(task), slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == task }))
		}
	}
}
