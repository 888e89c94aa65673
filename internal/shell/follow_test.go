package shell

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	postCommand = "curl -d x https://example.com/send"
	postTarget  = "POST https://example.com/send"
)

// checkTargets analyses each command in a workspace with files. Its expected targets are separated by " | ".
func checkTargets(t *testing.T, files, expectedTargets map[string]string) {
	t.Helper()
	rootDir := createWorkspace(t, files)
	for command, expected := range expectedTargets {
		analysis := Analyze(command, Options{RootDir: rootDir})
		if actual := strings.Join(analysis.Targets, " | "); actual != expected {
			t.Errorf("%s: targets are %q, expected %q", command, actual, expected)
		}
		if typed := Analyze(command, Options{}); typed.Opaque != analysis.Opaque || !typed.Opaque && !reflect.DeepEqual(typed.Commands, analysis.Commands) {
			t.Errorf("%s: files changed what approval rules see: %q, opaque %v", command, analysis.Commands, analysis.Opaque)
		}
	}
}

func TestPackageScriptsAreFollowed(t *testing.T) {
	checkTargets(t, map[string]string{
		"package.json": "\ufeff" + `{"workspaces": ["packages/*"], "scripts": {
			"a": "npm run b", "b": "` + postCommand + `", "build": "tsc", "deploy": "cp -r dist out", "ship": "node missing.js", "git": "git", "loop": "npm run loop",
			"c": "true", "postc": "git push", "test": "jest", "start": "node ping.js", "postversion": "git push --tags",
			"all": "run-s build 'x:*'", "x:1": "git push", "both": "concurrently \"npm:b\" \"git push\""}}` + "\r\n",
		"ping.js":                   `fetch("https://example.com/send", {method: "POST"})`,
		"packages/web/package.json": `{"name": "@acme/web", "scripts": {"build": "./out.sh", "go": "vercel --prod"}}`,
		"packages/web/out.sh":       "git push",
		"composer.json":             `{"scripts": {"a": ["@b"], "b": "git push"}}`,
		"deno.json":                 `{"tasks": {"a": "git push"}}`,
	}, map[string]string{
		"npm run a": postTarget, "pnpm a": postTarget, "yarn run -s a": postTarget, "bun run a": postTarget, "npm start": postTarget,
		"npm run build": "", "npm run deploy": "", "npm run loop": "", "npm test": "", "npm run": "", "npm install": "", "npm run release": "",
		"npm run ship": "npm run ship", "npm run c": "git push", "npm run c --ignore-scripts": "", "npm version patch": "git push",
		"npm run git -- push": "git push", "yarn git push": "git push", "npm run git -- push --dry-run": "", "npm run git status": "",
		"npm run all": "git push", "npm run both": postTarget + " | git push",
		"npm --prefix packages/web run build": "git push", "cd packages/web && npm run build": "git push", "cd packages && npm run a": postTarget,
		"npm run build -w @acme/web": "git push", "npm run build --workspace=packages/web": "git push", "npm run build -ws": "git push",
		"pnpm --filter web go": "vercel deploy --prod", "pnpm -r build": "git push", "pnpm -w a": postTarget,
		"yarn workspace @acme/web build": "git push", "yarn workspaces foreach -A run build": "git push", "npx turbo run build": "git push",
		"yarn wrangler deploy": "wrangler deploy", "composer a": "git push", "deno task a": "git push",
	})
}

func TestMakeTargetsAreFollowed(t *testing.T) {
	checkTargets(t, map[string]string{
		"Makefile": "\ufeff" + strings.ReplaceAll(`include common.mk
-include .env
ROOT := $(shell git rev-parse --show-toplevel)
MODE ?= local
.PHONY: build all
build: main.o ; go build
%.o: %.c
	cc -c $<
all: build announce # comment
announce:
	@curl -d x \
	  $(URL)/send
deploy:
	@echo "git push"
recurse:
	$(MAKE) -C sub
loop: loop
	$(MAKE) loop
to-%:
	$(Q)git push $*
mode:
ifeq ($(MODE),remote)
	git push
else
	true
endif
define publish
	git push $(1)
endef
called:
	$(call publish,upstream)
lines:
	cd sub
	./run.sh
joined:
	cd sub && ./run.sh
rooted:
	kubectl apply -f $(ROOT)/k8s
secret:
	curl -d x $(HOOK) $$OTHER
specific: URL = http://localhost
specific: announce
`, "\n", "\r\n"),
		"common.mk": "URL = https://$(HOST)\nHOST := example.com\n", ".env": "HOOK=https://example.com/0123abcd\n",
		"sub/Makefile": "first:\n\tgit push\n", "sub/run.sh": "git push", "other.mk": "x:\n\tgit push\n",
		"any.mk": "%: common-% ;\ncommon-x:\n\tgit push\n",
	}, map[string]string{
		"make": "", "make -j 4 all": postTarget, "make deploy": "", "make -n all": "", "make -n recurse": "", "make loop": "", "make release": "",
		"make announce HOST=localhost": "", "make recurse": "git push", "make -C sub": "git push", "make -f other.mk x": "git push",
		"make to-upstream": "git push upstream", "make mode": "", "make mode MODE=remote": "git push", "MODE=remote make mode": "git push",
		"make -f any.mk x": "git push", "make -f any.mk y": "",
		"make called": "git push upstream", "make lines": "", "make joined": "git push", "make rooted": "kubectl apply --filename k8s",
		"make secret": "POST $HOOK | POST $OTHER", "make specific": "", "make -C missing deploy": "make deploy",
	})
}

func TestRecipesAreFollowed(t *testing.T) {
	checkTargets(t, map[string]string{
		"justfile": "host := \"example.com\"\nalias s := send\n\nbuild:\n  cargo build\n\n[private]\nsend path=\"send\": build\n  @curl -d x https://{{host}}/{{ path }}\n" +
			"all: (to \"upstream\")\nto remote:\n  #!/usr/bin/env bash\n  git push {{remote}}\ndeploy:\n  echo no\n",
		"Taskfile.yml": "version: '3'\nvars:\n  HOST: example.com\ntasks:\n  build:\n    cmds:\n      - go build\n  all:\n    deps: [build]\n    cmds:\n" +
			"      - task: ci:send\n      - |\n        git push\n  ci:send:\n    desc: git push\n    cmds:\n    - curl -d x https://{{.HOST}}/send\n",
	}, map[string]string{
		"just": "", "just send": postTarget, "just s": postTarget, "just send other": "POST https://example.com/other", "just host=localhost send": "",
		"just all": "git push upstream", "just deploy": "", "just -n send": "", "just --list": "",
		"task build": "", "task all": postTarget + " | git push", "task ci:send": postTarget, "task all --dry": "",
	})
}

func TestShellScriptsAreFollowed(t *testing.T) {
	checkTargets(t, map[string]string{
		"scripts/a.sh":   "\ufeff#!/usr/bin/env bash\r\nset -euo pipefail\r\ncurl -d x \\\r\n https://example.com/send\r\n",
		"scripts/b.sh":   `DIR="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"; source "$DIR/lib.sh"; log hi; "$DIR/a.sh"`,
		"scripts/c.sh":   `cd "$(dirname "$0")/.."; kubectl apply -f "$PWD/k8s"`,
		"scripts/lib.sh": "log() { echo \"$@\"; }\nupload() { git push; }\n",
		"cycle.sh":       "./cycle.sh; . ./cycle.sh; git push",
		"deploy.sh":      "echo git push", "render": "pandoc $1",
		"case.sh":    `main() { local cmd="${1:-build}"; shift; case "$cmd" in build) go build;; out|o) git push "$@";; esac; }; main "$@"`,
		"if.sh":      `if [ $# -eq 0 ]; then exit 1; fi; [[ $1 == skip ]] && exit 0; git push`,
		"maybe.sh":   `if test -f x; then SKIP=1; fi; [ "$SKIP" = 1 ] && exit; check() { test -f y && return; exit 1; }; check; git push`,
		"flags.sh":   `for arg; do case $arg in --dry-run) DRY=1;; esac; done; [ -n "$DRY" ] || git push`,
		"default.sh": `curl -d x "${URL:-https://example.com}/send"`,
		"tasks.sh":   `build() { go build; }; out() { git push; }; "$@"`,
		"tool":       "#!/usr/bin/env python3\nimport requests\nrequests.post('https://example.com/send')",
		".env":       "HOOK=https://example.com/0123abcd\nAPI=http://localhost:3000\n",
		"read.sql":   "-- it's a read\nselect 'drop';", "write.sql": "drop table t;",
	}, map[string]string{
		"./scripts/a.sh": postTarget, "bash -x scripts/a.sh": postTarget, "source scripts/a.sh": postTarget, "cd scripts && sh a.sh": postTarget,
		"sudo ./scripts/b.sh": postTarget, "bash < scripts/a.sh": postTarget, "cat scripts/a.sh | sh": postTarget, "./tool": postTarget,
		"(cd scripts); ./a.sh": "", "pushd scripts; popd; ./a.sh": "", "bash -n scripts/a.sh": "", "cat scripts/a.sh": "",
		"scripts/c.sh": "kubectl apply --filename k8s", ". scripts/lib.sh": "", ". scripts/lib.sh; upload": "git push",
		"./cycle.sh": "git push", "./deploy.sh": "", "./render chapter": "", "./missing/deploy.sh": "deploy.sh",
		"./case.sh": "", "./case.sh build": "", "./case.sh o upstream": "git push upstream", "./case.sh $X": "git push",
		"./if.sh": "", "./if.sh skip": "", "./if.sh go": "git push", "./if.sh; git push": "git push", "./maybe.sh": "git push",
		"./flags.sh": "git push", "./flags.sh --dry-run": "", "./default.sh": postTarget, "URL=http://localhost ./default.sh": "",
		"./tasks.sh build": "", "./tasks.sh out": "git push",
		"source .env; curl -d x $HOOK; curl -d x $API":               "POST $HOOK",
		"cat > /tmp/new.sh <<'EOF'\ngit push\nEOF\nbash /tmp/new.sh": "git push", "echo 'git push' >> deploy.sh && ./deploy.sh": "git push",
		"psql -h db -f read.sql": "", "psql -h db < read.sql": "", "psql -h db -f write.sql": "write postgres://db",
	})
}

func TestConditionalDryRunHidesNoEffect(t *testing.T) {
	checkTargets(t, map[string]string{
		"Makefile": "ifdef DRY\nFLAGS = --dry-run\nRUN = echo\nendif\nall:\n\t$(RUN) git push $(FLAGS)\n",
		"x.sh":     `if [ -n "$DRY" ]; then FLAGS=--dry-run; RUN=echo; fi; $RUN git push $FLAGS`,
	}, map[string]string{"make": "git push", "make DRY=1": "", "./x.sh": "git push", "DRY=1 ./x.sh": ""})
}

func TestRunnerTasksAreFollowed(t *testing.T) {
	checkTargets(t, map[string]string{
		"Rakefile":       "task :a do\n  sh \"git push\"\nend\ntask :b do\n  sh \"ls\"\nend\n",
		"pyproject.toml": "[tool.poe.tasks]\na = \"git push\"\ndeploy = \"ls\"\n[tool.pdm.scripts]\na = {shell = 'git push'}\n",
		"mise.toml":      "[tasks.a]\ndescription = \"x\"\nrun = [\n  \"ls\",\n  \"git push\",\n]\n",
	}, map[string]string{"rake a": "git push", "rake b": "", "poe a": "git push", "poe deploy": "", "pdm run a": "git push", "mise run a": "git push"})
}

func TestInlineCodeHasTheTargetOfTheSameCommand(t *testing.T) {
	checkTargets(t, nil, map[string]string{
		`python3 -c "import requests; base = 'https://example.com'; requests.post(f'{base}/send', json={})"`:      postTarget,
		`python3 -c "import urllib.request as u; u.urlopen(u.Request('https://example.com/send', data=b'x'))"`:    postTarget,
		`node -e "const url = 'https://example.com' + '/send'; fetch(url, {'method': 'POST'})"`:                   postTarget,
		`python -c "import os, httpx; httpx.post(os.environ['HOOK'])"`:                                            "POST $HOOK",
		`python -c "import subprocess; subprocess.run(['git', 'push'], check=True)"`:                              "git push",
		`node -e "require('child_process').execSync('git push')"`:                                                 "git push",
		`python -c "import smtplib; smtplib.SMTP('smtp.example.com').sendmail('a@b.c', ['bob@example.com'], '')"`: "mail bob@example.com",
		`python -c "print('requests.post(\"https://example.com\")') # requests.post(url)"`:                        "",
	})
}

func TestScriptsAreRelativeToWorkingDirAndInsideRootDir(t *testing.T) {
	parentDir := createWorkspace(t, map[string]string{"root/sub/x.sh": "git push", "outside.sh": "git push"})
	options := Options{RootDir: filepath.Join(parentDir, "root"), WorkingDir: filepath.Join(parentDir, "root", "sub")}
	for command, expected := range map[string][]string{"./x.sh": {"git push"}, "sub/x.sh": nil, "../../outside.sh": nil} {
		if actual := Analyze(command, options).Targets; !slices.Equal(actual, expected) {
			t.Errorf("%s: targets are %q, expected %q", command, actual, expected)
		}
	}
}

func TestFollowedScriptProvesNoFailure(t *testing.T) {
	options := Options{RootDir: createWorkspace(t, map[string]string{
		"post.sh": postCommand + "\nmissing-program", "local.sh": "go test", "Makefile": "x:\n\t" + postCommand, "package.json": `{"scripts": {"x": "git push"}}`,
	})}
	for command, expected := range map[string]bool{
		"./post.sh": false, "timeout 5 ./post.sh": false, "source post.sh": false, "make x": false, "npm run x": false,
		"./post.sh && " + postCommand: false, "./missing.sh && " + postCommand: false, "cd $DIR && ./local.sh && " + postCommand: false,
		"./local.sh && " + postCommand: true,
	} {
		analysis := Analyze(command, options)
		if analysis.FailedForCertain(7) != expected || analysis.FailedForCertain(127) != expected || analysis.Rejected(1, "To r\n ! [rejected] a\n") {
			t.Errorf("%s: proof is %+v, expected certainty to be %v", command, analysis.proof, expected)
		}
	}
}

func TestFollowingIsBounded(t *testing.T) {
	files := map[string]string{"large.sh": strings.Repeat("# comment\n", maxFileBytes/10+1) + "git push", "grow.sh": `./grow.sh "$1$1" x`}
	files["long.sh"] = strings.Repeat("true\n", maxFileBytes/8)
	var variables strings.Builder
	for i := range 60 {
		files[fmt.Sprintf("%d.sh", i)] = fmt.Sprintf("./%d.sh; ./%[1]d.sh", i+1)
		fmt.Fprintf(&variables, "V%d = $(V%d)$(V%[2]d)\n", i, i+1)
	}
	files["Makefile"] = variables.String() + "all:\n\techo $(V0)\n"
	checkedCommands := []string{"./large.sh", "./long.sh", "./grow.sh x", "./0.sh", "make"}
	options := Options{RootDir: createWorkspace(t, files)}
	for _, command := range checkedCommands {
		if targets := Analyze(command, options).Targets; !slices.Contains(targets, tooComplex) {
			t.Errorf("%s: targets are %q, expected %q", command, targets, tooComplex)
		}
	}
}

// FuzzFollowedFile checks that no file's text causes a panic, hides a typed command or changes what approval rules see.
func FuzzFollowedFile(f *testing.F) {
	for _, text := range []string{
		"all: b\n\t$(call x,$(if a,b))\nifeq (a,b)\nelse\nendif\ndefine x\nendef\nb: X = 1\n", `{"scripts": {"all": "npm run all"}}`,
		"all x='1': (b c)\n  {{x}}\n", "tasks:\n  all:\n    cmds:\n      - task: all\n", "case $1 in a) exit;; esac; shift; cd ..",
		"import requests\nu = f'{a}/b'\nrequests.post(u, json={'query': q})\nfetch(u, {method: `x`})",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const command = "make all; npm run all; just all; task all; sh x.sh a; python x.py; git push"
		w := newWalker(baseBudget/byteBudget, nil)
		for name := range strings.FieldsSeq("Makefile package.json justfile Taskfile.yml x.sh x.py") {
			w.files.contents[name] = fileContent{text: text, isReadable: true}
		}
		w.walkScript(command)
		if !slices.Contains(w.Targets, tooComplex) && (!slices.Contains(w.Targets, "git push") || w.Opaque || !reflect.DeepEqual(w.Commands, Analyze(command, Options{}).Commands)) {
			t.Errorf("%q gave %+v", text, w.Analysis)
		}
	})
}
