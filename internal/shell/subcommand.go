package shell

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
)

// classifySubcommand classifies a program by the first of the rules that fits, and reports whether one does.
func classifySubcommand(name string, args []string) (e effect, isMatch bool) {
	line := parseArgs(args, findRow(valuedFlags, name))
	if line.isDryRun() || len(args) > 0 && args[len(args)-1] == "-h" || len(args) == 1 && isListed("--version -v -V version help", args[0]) {
		return effect{}, true
	}
	switch operands := line.operands; {
	case name == "git" && len(operands) > 0 && operands[0] == "push":
		return classifyGitPush(line), true
	case isListed("kubectl oc", name) && len(operands) > 2 && isListed("cp rsync", operands[0]):
		return classifyUpload(name, operands[1:]), true
	case name == "gcloud" && len(operands) > 3 && operands[1] == "scp":
		return classifyUpload("scp", operands[2:]), true
	case isListed("vercel vc", name) && len(operands) == 1 && (!isPlainWord(operands[0]) || isListed("dist out public", operands[0])):
		line.operands = nil // It deploys that directory.
	case slices.ContainsFunc(line.values(endpointFlags), isLoopback):
		return effect{}, true
	case isListed("docker podman", name) && slices.ContainsFunc(args, isRegistryOutput):
		line.flags = append(line.flags, flag{name: "--push"})
	}
	for programs, rest := range findRows(rules, name) {
		usual, _ := matchChoice(programs, name)
		if e, ok := parseRule(rest).apply(usual, line); ok {
			return e, true
		}
	}
	return effect{}, false
}

func isRegistryOutput(arg string) bool {
	return strings.Contains(arg, "push=true") || strings.HasSuffix(arg, "type=registry")
}

// A rule is one line of rules, less its programs.
type rule struct {
	verbs, flags []string
	needs        string
	keep         int
	read, last   bool
	images       bool
}

func parseRule(text string) (r rule) {
	for word := range strings.FieldsSeq(text) {
		switch {
		case word == "!":
			r.read = true
		case word == ">":
			r.last = true
		case word == "@":
			r.images = true
		case word[0] == '?':
			r.needs = strings.ReplaceAll(word[1:], "/", " ")
		case word[0] == '+':
			r.keep, _ = strconv.Atoi(word[1:]) // The tests check the table.
		case word[0] == '-':
			r.flags = append(r.flags, word)
		default:
			r.verbs = append(r.verbs, word)
		}
	}
	return r
}

func (r rule) apply(name string, line commandLine) (e effect, fits bool) {
	verbs, objects, fits := matchVerbs(r.verbs, line.operands)
	if !fits || r.needs != "" && !line.has(r.needs) {
		return effect{}, false
	}
	switch {
	case r.read:
		return effect{}, true
	case r.last:
		// One side of a copy is a URL, so a variable is that URL if no other operand is.
		isVariable := len(objects) > 1 && isDynamic(objects[len(objects)-1]) && !strings.Contains(strings.Join(objects, " "), "://") && !isDynamic(objects[0])
		if objects = objects[max(len(objects)-1, 0):]; len(objects) == 0 || !strings.Contains(objects[0], "://") && !isVariable {
			return effect{}, true
		}
	case r.images:
		if objects = remoteImages(append(line.values("-t --tag"), takeFirst(objects, r.keep)...)); objects == nil {
			return effect{}, true
		}
		verbs = []string{"push"}
	default:
		objects = takeFirst(objects, r.keep)
	}
	targets := []string{strings.Join(slices.Concat([]string{name}, verbs, cleanObjects(name, objects), r.scope(line)), " ")}
	if isListed(ownStatus, name) && !containsAny(verbs, "exec run ssh debug") {
		return newProvableEffect(targets), true
	}
	return effect{targets: targets}, true
}

// matchVerbs returns the operands that patterns match, in their usual spelling, and those that follow.
func matchVerbs(patterns, operands []string) (verbs, rest []string, ok bool) {
	skip := false
	for _, pattern := range patterns {
		if pattern == "..." {
			skip = true
			continue
		}
		if implied, ok := strings.CutPrefix(pattern, "."); ok {
			return append(verbs, implied), nil, len(operands) == 0
		}
		for ok = false; !ok; operands = operands[1:] {
			if len(operands) == 0 {
				return nil, nil, false
			}
			var verb string
			verb, ok = matchChoice(pattern, operands[0])
			if !ok && !skip {
				return nil, nil, false
			}
			verbs = append(verbs, cmp.Or(verb, operands[0]))
		}
		skip = false
	}
	return verbs, operands, true
}

// scope returns the flags that say what is acted on, in one spelling and order.
func (r rule) scope(line commandLine) (scope []string) {
	for _, f := range line.flags {
		if usual, ok := matchChoice(strings.Join(r.flags, ","), f.name); ok && f.value != "default" {
			scope = append(scope, strings.TrimSpace(usual+" "+cleanObject(f.value)))
		}
	}
	slices.Sort(scope)
	return slices.Compact(scope)
}

func cleanObjects(name string, objects []string) (clean []string) {
	for _, object := range objects {
		// A setting's value may be a secret.
		object, _, _ = strings.Cut(object, "=")
		clean = append(clean, cleanObject(object))
	}
	if name != "kubectl" || len(clean) == 0 {
		return clean
	}
	kind, rest, joined := strings.Cut(clean[0], "/")
	if usual, ok := matchChoice(kubernetesKinds, kind); ok {
		clean[0] = usual
		if joined {
			return slices.Insert(clean, 1, rest)
		}
	}
	return clean
}

func cleanObject(word string) string {
	switch {
	case strings.Contains(word, "://"):
		return parseAddress(word, "").String()
	case word == "":
		return ""
	}
	return strings.TrimPrefix(path.Clean(word), "#")
}

// remoteImages returns the images that are not in a registry on this machine, each with its tag.
func remoteImages(images []string) (remote []string) {
	if len(images) == 0 {
		return []string{unknown}
	}
	for _, image := range images {
		if parseAddress(image, "").isLoopback() {
			continue
		}
		if !strings.ContainsAny(path.Base(image), ":$") {
			image += ":latest"
		}
		remote = append(remote, strings.TrimPrefix(image, "docker.io/"))
	}
	return remote
}
