package shell

import (
	"cmp"
	"slices"
	"strings"
)

// classifyGitPush names the remote unless it is origin, and never the branch: a bare "git push" usually repeats
// "git push -u origin main", and its words cannot say.
func classifyGitPush(line commandLine) effect {
	target, refs := "git push", line.operands[1:]
	if line.has("-n -h") {
		return effect{}
	}
	if len(refs) > 0 {
		remote := refs[0]
		if a, ok := parseRemotePath(remote); ok {
			if a.isLoopback() {
				return effect{}
			}
			remote = a.host + "/" + strings.TrimSuffix(strings.TrimLeft(a.path, ":/"), ".git")
		}
		if remote == "." {
			return effect{}
		}
		if remote != "origin" {
			target += " " + remote
		}
		refs = refs[1:]
	}
	var targets []string
	for _, ref := range refs {
		if name, ok := strings.CutPrefix(ref, ":"); ok || line.has("-d --delete") {
			targets = append(targets, target+" --delete "+strings.TrimPrefix(strings.TrimPrefix(name, "refs/heads/"), "refs/tags/"))
		} else {
			targets = append(targets, target)
		}
	}
	if len(targets) == 0 {
		targets = []string{target}
	}
	e := newProvableEffect(targets)
	e.proof.listsRefs = !line.has("-q --quiet --porcelain --recurse-submodules")
	return e
}

func classifyMail(name string, args []string, stdin string) effect {
	line := parseArgs(args, findRow(valuedFlags, name))
	to := slices.Concat(line.operands, line.values("-c -b --to --cc --bcc"))
	switch {
	case line.isDryRun():
		return effect{}
	case name == "swaks":
		if parseAddress(line.value("-s --server"), "").isLoopback() {
			return effect{}
		}
		to = line.values("-t --to --cc --bcc")
	case isListed("sendmail msmtp ssmtp", name):
		to = line.operands
		if line.has("-t") {
			to = append(to, parseRecipients(stdin)...)
		}
	case line.has("-f -H"): // reads a mailbox
		return effect{}
	}
	return newProvableEffect(getMailTargets(to))
}

// parseRecipients returns those in a message's header.
func parseRecipients(message string) (to []string) {
	header, _, _ := strings.Cut(message, "\n\n")
	for line := range strings.Lines(header) {
		if name, value, _ := strings.Cut(line, ":"); isListed("to cc bcc", strings.ToLower(name)) {
			to = append(to, value)
		}
	}
	if len(to) == 0 {
		return []string{unknown}
	}
	return to
}

func getMailTargets(lists []string) (targets []string) {
	for to := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if to = strings.Trim(to[strings.LastIndex(to, "<")+1:], "> \r\n"); !strings.Contains(to, "$") {
			to = strings.ToLower(to)
		}
		if to != "" {
			targets = append(targets, "mail "+to)
		}
	}
	return targets
}

func (w *walker) classifySSH(args []string, stdin string) effect {
	const valued = "-b -B -c -D -e -E -F -i -I -J -l -L -m -o -O -p -Q -R -S -w -W"
	line := parseLeadingFlags(args, valued)
	if len(line.operands) == 0 || line.has("-G -N") {
		return effect{}
	}
	a := parseAddress(line.operands[0], "")
	script := strings.Join(parseLeadingFlags(line.operands[1:], valued).operands, " ")
	if script == "" {
		script, stdin = stdin, ""
	}
	remote := w.analyzeRemote(script, stdin)
	if a.isLoopback() {
		return effect{targets: remote.Targets}
	}
	if len(remote.Targets) == 0 && !remote.changesMachine {
		return effect{}
	}
	return effect{targets: []string{"ssh " + a.host}}
}

// classifyTransfer covers the file transfer clients that take commands.
func classifyTransfer(name string, args []string, stdin string) effect {
	line := parseArgs(args, findRow(valuedFlags, "sftp")+" -e -u -U -p")
	commands := splitQueryWords(strings.Join(line.values("-e -c"), " ") + " " + stdin)
	isWrite := containsAny(commands, "put mput rm mrm del delete mdelete mkdir rmdir rename mv chmod") ||
		slices.Contains(commands, "mirror") && containsAny(commands, "r reverse")
	if !isWrite && (containsAny(commands, "get mget ls dir mirror cls") || name != "sftp") {
		return effect{}
	}
	if name == "sftp" {
		return classifyUpload(name, args)
	}
	host := cmp.Or(slices.Concat(line.operands, findURLs(strings.Join(args, " ")), []string{unknown})...)
	if a := parseAddress(strings.TrimPrefix(host, "//"), ""); !a.isLoopback() {
		return newEffect("copy to", a.String())
	}
	return effect{}
}

// classifySocket covers the programs that send their input to the address in an operand.
func classifySocket(args []string, stdin string) effect {
	if stdin == "" && !containsAny(args, "-x --execute") {
		return effect{}
	}
	for _, arg := range args {
		kind, rest, _ := strings.Cut(arg, ":")
		if rest, _, _ = strings.Cut(strings.TrimPrefix(rest, "//"), ","); isListed("tcp tcp4 udp udp4 openssl ssl ws wss", strings.ToLower(kind)) {
			a := parseAddress(rest, "")
			return classifySend(a.host, a.port)
		}
	}
	return effect{}
}

// classifyUpload covers the programs that copy files to their last operand.
func classifyUpload(name string, args []string) effect {
	line := parseArgs(args, findRow(valuedFlags, name))
	if len(line.operands) == 0 || line.isDryRun() || name != "scp" && line.has("-n --list-only") {
		return effect{}
	}
	verb, last := "copy to", line.operands[len(line.operands)-1]
	switch {
	case name == "sftp" && !strings.Contains(last, ":"):
		last += ":"
	case name == "rclone" && isListed("delete deletefile purge rmdir rmdirs cleanup dedupe", line.operands[0]):
		verb = "delete"
	case name == "rclone" && !isListed("copy copyto sync bisync move moveto rcat mkdir touch copyurl", line.operands[0]),
		name != "sftp" && len(line.operands) < 2:
		return effect{}
	}
	a, isRemote := parseRemotePath(last)
	if isRemote && !a.isLoopback() {
		return effect{targets: []string{verb + " " + a.String()}}
	}
	if variable, _, _ := strings.Cut(last, "/"); !isRemote && isDynamic(variable) && containsAny(splitName(variable), "remote host server deploy bucket prod") {
		return newEffect(verb, last)
	}
	return effect{}
}

func classifyNetcat(args []string, stdin string) effect {
	line := parseArgs(args, "-i -p -q -s -w -x -X")
	if len(line.operands) < 2 || stdin == "" || line.has("-z -l") {
		return effect{}
	}
	if first, _ := cutWord(strings.TrimSpace(stdin)); isListed("GET HEAD PING QUIT INFO stats", first) || first == "" {
		return effect{}
	}
	return classifySend(line.operands[0], line.operands[1])
}

func classifySend(host, port string) effect {
	a := parseAddress(host, "")
	if a.port = port; a.isLoopback() {
		return effect{}
	}
	return newProvableEffect([]string{"send to " + a.String()})
}
