package shell

import (
	"cmp"
	"slices"
	"strings"
)

// readOnlyPrograms change nothing on the machine that runs them, unless they have one of the flags in writingFlags.
const readOnlyPrograms = `: [ cat zcat cd cut df du echo printf egrep fgrep zgrep rg exit free grep head id jq ls lsof netstat nproc nvidia-smi ps pwd
	sha256sum sha1sum md5sum ss stat tail test true false uname uptime wc which whoami awk sed sort uniq tr column less more tac nl
	file tree readlink realpath basename dirname diff cmp printenv top htop vmstat iostat mpstat sar lsblk lscpu lsb_release findmnt w who last
	groups getent dig nslookup host ping traceroute pgrep pidof sleep type journalctl dmesg getenforce pg_isready pg_dump mysqldump set read
	strings base64 xxd od seq nc date`

// writingFlags make one of readOnlyPrograms change something.
const writingFlags = `
sed -i --in-place
sort -o
journalctl --rotate --vacuum-time --vacuum-size --vacuum-files
dmesg -c -C --clear
date -s --set
pg_dump -f --file
`

// readOnlySubcommands lists the first operands, or the flags, with which other programs change nothing.
const readOnlySubcommands = `
systemctl status,is-active,is-enabled,is-failed,list-*,show,cat,--failed
docker,podman,docker-compose ps,logs,images,inspect,stats,top,version,info,ls,df,config,port,history
kubectl get,describe,logs,top,version
git status,log,diff,show,rev-parse,describe,ls-files,blame,--show-current
pm2,supervisorctl,ufw,service,helm,fail2ban-client,timedatectl,hostnamectl,certbot,rabbitmqctl status,list,ls,logs,show,describe,tail,certificates,list_*
apt,dnf,yum,snap,pip,pip3,npm,gem list,ls,show,info,search,freeze
nginx,apachectl -t,-T,-v,-V,configtest
crontab,dpkg,iptables -l,-L,-S
node,java,go,ruby,php,python -v,-V,-version,version
`

// isRemoteRead reports whether a script changes nothing on the machine that runs it, nor anywhere else.
func (w *walker) isRemoteRead(script, stdin string) bool {
	remote := w.analyzeRemote(script, stdin)
	return len(remote.Targets) == 0 && !remote.changesMachine
}

func (w *walker) analyzeRemote(script, stdin string) *walker {
	remote := newWalker(w.budget, w.patterns)
	remote.depth, remote.isRemote = w.depth, true
	remote.walkText(script, nil, stdin)
	remote.invokeUncalled()
	w.budget = remote.budget
	return remote
}

// isReadOnlyCommand reports whether a simple command that is no wrapper changes nothing on its machine.
func (w *walker) isReadOnlyCommand(name string, args []string, stdin string) bool {
	line := parseArgs(args, "-u -n -p -f --unit --since --until --namespace !-version")
	if c, isClient := findDatabaseClient(name); isClient {
		return w.isDatabaseRead(c, c.parseLine(args), stdin)
	}
	switch {
	case isListed(readOnlyPrograms, name):
		return !line.has(findRow(writingFlags, name)) && (name != "awk" || !strings.Contains(strings.Join(args, " "), "system("))
	case line.has("--version --help"):
		return true
	case isListed("hostname mount", name):
		return len(line.operands) == 0
	case name == "ip":
		return !containsAny(args, "add del delete set flush change replace")
	case name == "curl":
		line = parseArgs(args, curlValued)
		return !line.has(curlBody+" -T --upload-file -O") && isListed("GET HEAD", cmp.Or(line.value("-X --request"), "GET")) &&
			isListed("/dev/null -", cmp.Or(line.value("-o --output"), "-"))
	case name == "wget":
		return isListed("- /dev/null", parseArgs(args, wgetValued).value("-O")) && !line.has("--post-data --post-file --method")
	case name == "sqlite3":
		return len(line.operands) > 1 && isSQLRead(strings.Join(line.operands[1:], ";"))
	case isListed("docker podman docker-compose", name) && slices.Contains(takeFirst(line.operands, 2), "exec"):
		inner := parseLeadingFlags(args[slices.Index(args, "exec")+1:], containerValued).operands
		return len(inner) > 1 && w.isRemoteRead(Join(inner[1:]), stdin)
	}
	words := takeFirst(line.operands, 1)
	if len(line.operands) > 1 && (name == "service" || isListed("compose container image system network volume service node stack", line.operands[0])) {
		words = line.operands[1:2]
	}
	if len(words) == 0 || isListed("crontab dpkg iptables", name) || line.has("--show-current") {
		words = args
	}
	return slices.ContainsFunc(words, func(word string) bool { return isChoice(findRow(readOnlySubcommands, name), word) })
}

// getRemoteScript returns the script that a client's subcommand runs on another machine, or "" if there is none.
func getRemoteScript(name string, args []string) string {
	line := parseClientLine(args)
	separator := slices.Index(args, "--")
	isShell := containsAny(takeFirst(line.operands, 3), "exec ssh rsh execute-command")
	switch {
	case name == "ansible" && isListed("shell command raw", cmp.Or(line.value("-m --module-name"), "command")):
		return line.value("-a --args")
	case name == "heroku" && len(line.operands) > 1 && line.operands[0] == "run" && separator < 0:
		return strings.Join(line.operands[1:], " ")
	case !isShell:
		return ""
	case separator >= 0:
		return Join(args[separator+1:])
	case isListed("kubectl oc", name):
		return Join(line.operands[min(2, len(line.operands)):])
	}
	return line.value("-C --command")
}
