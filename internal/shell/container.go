package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

const (
	// containerValued is for parseLeadingFlags: the flags of docker, compose, run and exec that take a value.
	containerValued = `-H -c -f -p -e -v -w -u -l -m -h --* !--rm !--detach !--interactive !--tty !--privileged !--init !--no-deps !--build !--debug
		!--service-ports !--read-only !--tls !--tlsverify !--remote !--no-TTY !--quiet !--remove-orphans !--help !--dry-run`
	containerReads = "ps ls list logs images inspect stats top version info port diff history events config search df show context login logout help"
	// localContexts are the names that tools give to a Docker daemon or a Kubernetes cluster on this machine.
	localContexts = "default,desktop-*,docker-desktop,docker-for-desktop,rancher-desktop,colima*,orbstack,rootless,minikube,microk8s,kind,kind-*,k3d-*,lima*"
)

// followContainer classifies a command for a remote daemon, and follows the command of a local run or exec.
func (w *walker) followContainer(args []string, stdin string) {
	line := parseLeadingFlags(args, containerValued)
	daemon := cmp.Or(line.value("-H --host -c --context --connection --url"), w.getVariable("DOCKER_HOST"), w.getVariable("DOCKER_CONTEXT"))
	if line.has("--remote") {
		daemon = cmp.Or(daemon, "$CONTAINER_HOST")
	}
	words := line.operands
	if len(words) > 1 && isListed("compose container", words[0]) {
		words = parseLeadingFlags(words[1:], containerValued).operands
	}
	if len(words) == 0 || parseArgs(args, "").isDryRun() {
		return
	}
	var image string
	var inner []string
	runLine := parseLeadingFlags(words[1:], containerValued)
	if isListed("run exec", words[0]) && len(runLine.operands) > 0 {
		image, inner = runLine.operands[0], runLine.operands[1:]
	}
	if isRemoteDaemon(daemon) {
		isRead := containsAny(takeFirst(words, 2), containerReads) || words[0] == "exec" && w.isRemoteRead(Join(inner), stdin)
		if !isRead && !isListed("push stack service", words[0]) { // rules has those.
			w.record(newEffect("docker", words[0], "--host", parseAddress(daemon, "").host))
		}
		return
	}
	// An image such as hashicorp/terraform has its program as the entry point.
	entrypoint, _, _ := strings.Cut(path.Base(image), ":")
	if entrypoint = getProgramName(cmp.Or(runLine.value("--entrypoint"), entrypoint)); len(inner) > 0 &&
		(runLine.has("--entrypoint") || words[0] == "run" && isKnownProgram(entrypoint) && !isKnownProgram(inner[0]) && !isListed(shells, inner[0])) {
		inner = slices.Concat([]string{entrypoint}, inner)
	}
	w.followProcess(w.dir, func() {
		w.isInContainer = true
		for _, assignment := range runLine.values("-e --env") {
			if variable, value, found := strings.Cut(assignment, "="); found {
				w.set(variable, value)
			}
		}
		w.run(inner, stdin)
	})
}

func isRemoteDaemon(daemon string) bool {
	return daemon != "" && !isChoice(localContexts, daemon) && !isLoopback(daemon) && !strings.HasPrefix(daemon, "unix:") && !strings.HasPrefix(daemon, "npipe:")
}

// namesContainerHost reports whether a target's URL has a host with no domain, which in a container is another container.
func namesContainerHost(target string) bool {
	_, url, _ := strings.Cut(target, " ")
	a := parseAddress(url, "")
	return strings.Contains(url, "://") && isListed("http https postgres mysql redis mongodb", a.scheme) && !strings.ContainsAny(a.host, ".$")
}
