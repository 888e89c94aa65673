package shell

import (
	"slices"
	"strings"
)

// A verbClass says what a word of a client's subcommand shows.
type verbClass int

const (
	notVerb verbClass = iota
	readVerb
	writeVerb
	// localVerb and actionVerb are also nouns, so they count only in a subcommand with no readVerb or writeVerb.
	localVerb
	actionVerb
)

const (
	readVerbs = `list ls get describe desc show view status info inspect whoami help cat head tail search find lookup retrieve fetch read
		download pull diff history watch wait count exists stat du print dump display explain compare consume subscribe sub`
	writeVerbs = `create delete del rm remove destroy update set unset put add insert upsert write edit modify patch replace rename move mv
		upload publish unpublish pub push send produce submit apply enable disable restart reboot reset resize scale stop kill terminate
		cancel approve reject merge close reopen promote rollback restore revoke grant rotate purge attach detach assign unassign invite
		redeploy undeploy rerun retry resend suspend resume pause unpause drop truncate invalidate mute unmute resolve acknowledge transfer`
	localVerbs = `log logs build dev develop serve init lint test validate verify check fmt format generate gen types codegen compile package
		synth plan preview template render doctor open browse dashboard docs version export query console listen top metrics usage events
		link unlink switch use select clone proxy tunnel port-forward connect env config configure setup install clean new scaffold
		login logout kubeconfig credentials graph current me ping health stats summary report scan analyze audit debug lock url tree size checks local emulators emulator`
	actionVerbs = `deploy run up down start exec execute invoke trigger sync import release launch post call copy cp ship migrate upgrade
		comment register provision bootstrap refresh rebuild load fork pay capture confirm refund signal emit dispatch notify`
	// localGroups manage the client itself, when they are its first word.
	localGroups = `auth login logout signin signout authenticate configure config context contexts profile profiles completion completions autocomplete
		help version docs doctor plugin plugins extension extensions telemetry settings local dev emulators init self-update
		self cache generate scaffold`
)

// hostedClients lists the clients of clouds, hosted services and deployment tools. A subcommand that rules does not
// cover is external unless its verb is known to read or to be local. After the programs, a line can have:
//
//	a,b    first words that only read or are local, as matchChoice reads them
//	!a,b   first words that are external, although their verb suggests otherwise
//	~      the program defaults to a server on this machine
const hostedClients = `
gcloud compute:start-iap-tunnel,components,topic,info,cheat-sheet,survey,feedback
az bicep,interactive,feedback,cloud
oci,ibmcloud,aliyun,tccli,yc,exo,civo,vultr-cli,vultr,upctl,ovhcloud,doctl,hcloud,linode-cli,linode,scw,openstack,metal,ionosctl target,session,setup,registry:login
gsutil,s3cmd,s5cmd,azcopy,b2,mc,mcli,gdrive,dbxcli,ossutil alias,hash,signurl,la,jobs,account,authorize-account,share,ready,admin:info !mb,rb,mirror,pipe
bq,cbt,databricks,snow,dbt-cloud,fivetran,airbyte,tb
azd,func,swa env,new,start,templates,template,restore,host
heroku ps,pg,redis,domains,access,maintenance,git:*,local:*,pg:backups,pg:diagnose,pg:outliers,pg:locks,pg:ps,pg:bloat,container:login
fly/flyctl platform,agent,wireguard,dig,curl,sftp
vercel/vc teams,bisect,target
netlify/ntl functions:create,functions:invoke,functions:serve,recipes,blobs:list
railway variables,service,environment,shell,run
render,koyeb,northflank,porter,qovery,clever,scalingo,dokku,caprover,cf,platform,upsun,convox,aptible,zeabur,okteto,coolify,kinsta,terminus,acli,vapor,gigalixir,shuttle,deployctl,encore,spin,nhost,appwrite,begin,genezio,juju,waypoint target,api,marketplace,spaces
wrangler,flarectl,cloudflared,fastly,akamai,bunny,cli53,dnsimple,nsone,ns1,dnscontrol,lexicon access,print-ir,get-zones,tunnel:run,tunnel:info
firebase emulators:*,setup:*,target,target:*,experiments:*,login:*,apps:sdkconfig,functions:shell,ext:dev:* !auth:import
supabase start,stop,db:start,db:reset,migration:new,migration:up,migration:squash,functions:new,seed,bootstrap,snippets
neon/neonctl,pscale,turso,xata,upstash,atlas,ccloud,avn,fauna,astra,convex,pinecone,algolia,tiger connection-string,cs,set-context,migrate:new,migrate:hash,schema:fmt,deployments
cdk,cdktf,sam,serverless/sls,sst,copilot,eb,kamal,amplify,ampx,chalice,zappa,nitric,sceptre,rain acknowledge,notices,migrate,mock,offline,create,add,invoke:local,printenv,details,app:details,app:containers,secrets,provider,convert,new-project,pipeline:init !watch,update
pulumi stack,about,install,convert,schema,package,policy,gen-completion
argocd,argo,flux,tkn,kn,kargo,velero,kops,eksctl,rosa,talosctl,rancher,kapp,tk,istioctl,linkerd,cilium,k0sctl,clusterctl,vcluster,devspace,garden,werf,faas-cli,kubectl-argo-rollouts,nomad,spacectl,atmos,terramate,octopus,octo manifest,inject,proxy-config,proxy-status,pc,ps,x,experimental,viz,eval,trace,envsubst,admin,agent,utils:write-kubeconfig !install,uninstall,upgrade
vault,bao,consul,etcdctl,boundary server,agent,members,catalog,endpoint,kv:metadata,token:capabilities,operator:members
doppler,infisical,op,bw,bws,chamber,akeyless,credstash,berglas,dotenv-vault,phase run,inject,unlock,sync,exec,secrets:substitute,account
tea,hub,lab,bb,jira,linear,asana,trello,notion,confluence,zendesk,zcli,backlog
circleci,bk,buildkite-agent,travis,drone,woodpecker-cli,jenkins-cli,sem,codefresh,harness,bitrise,depot,teamcity,semaphore orb:pack,orb:process,tests,exec,diagnostic,who-am-i
stripe,twilio,paddle,shopify,square,sendgrid,resend,postmark,mailgun,vonage,plivo,auth0,okta,clerk,workos,contentful,sanity,hs,sf,sfdx,m365,gam,ldcli,clasp,rover,hasura,apify,zapier samples,app:function,supergraph,start,typegen,project:generate,subgraph:introspect,graph:introspect
slack,slack-cli,slackcli,discord,telegram-cli,signal-cli,ntfy,gotify,toot,twurl,himalaya,gcalcli,matrix-commander receive,timeline,agenda,calw,calm,envelope
sentry-cli,datadog-ci,dog,newrelic,pd,opsgenie,grafanactl,grr,amtool,honeycomb,bugsnag-cli,rollbar-cli,checkly,cronitor,mimirtool,axiom sourcemaps:inject,releases:propose-version,check-config,nrql,debug-files:check !synthetics
hf/huggingface-cli,wandb,kaggle,modal,replicate,cog,runpodctl,vastai,sky,anyscale,bentoml,truss,openai,comet,clearml-task,together,beam scan-cache,delete-cache,predict,offline,online,disabled,enabled,token,lfs-*,tools,containerize,show-*,queue,competitions:files,competitions:leaderboard,competitions:submissions
eas,appcenter,code-push,shorebird build:configure,update:configure,build:run,fingerprint:* !build,update
jf/jfrog,cloudsmith,package_cloud,anaconda,regctl c,rt:dl,rt:s,rt:ping,registry !rt:u
nats,nsc,rpk,confluent,kaf,kafkactl,pulsar-admin,pulsar-client,rabbitmqadmin,influx container,server,account,bench !request,req,declare
temporal,tctl,airflow,prefect,celery,dagster,rabbitmqctl,mlflow,ray server,worker,beat,webserver,scheduler ~
dagster-cloud,trigger.dev,defang,dokploy,sevalla,ory,permit,unkey,hookdeck,svix,knock,novu,courier,ably,pusher,livekit-cli,lk,mux,cld
tinybird,singlestore,aiven,rhoas,cloudamqp,ecctl,couchbase-cli,aura,timescale,ticloud,ybm,zilliz,lakectl
ocm,gardenctl,ecs-cli,ucloud,ncloud,nebius,paperspace,pspace,baseten,fal,cerebrium
tfc,hcp,env0,scalr,teller,conjur,keeper,lpass,gopass,gandi,porkbun,godaddy,namecheap,desec
`

// clientSwitches lists the common flags of clients that take no value.
const clientSwitches = `-y -q -v -w -i -A --yes --force --json --debug --verbose --quiet --silent --all --prod --production --remote --local
	--wait --watch --follow --detach --confirm --recursive --non-interactive --no-color --insecure --help --dry-run -plaintext -insecure`

// classifyVerb classifies one word of a subcommand, such as list, create-token or getSite.
func classifyVerb(word string) verbClass {
	for class, list := range [...]string{readVerb: readVerbs, writeVerb: writeVerbs, localVerb: localVerbs, actionVerb: actionVerbs} {
		if isListed(list, word) {
			return verbClass(class)
		}
	}
	parts := splitName(word)
	if len(parts) < 2 {
		return notVerb
	}
	for _, part := range []string{parts[0], parts[len(parts)-1]} {
		switch {
		case isListed(readVerbs, part):
			return readVerb
		case isListed(writeVerbs, part):
			return writeVerb
		}
	}
	switch {
	case isListed(actionVerbs, parts[0]):
		return actionVerb
	case isListed("validate verify check generate print lint test", parts[0]):
		return localVerb
	}
	return notVerb
}

// parseClientLine is parseArgs for a program whose flags are not known. A flag takes the next word as its value unless
// that word is the subcommand's verb.
func parseClientLine(args []string) (line commandLine) {
	hasVerb := false
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if len(args[i]) < 2 || args[i][0] != '-' {
			line.operands, hasVerb = append(line.operands, args[i]), hasVerb || classifyVerb(args[i]) != notVerb
			continue
		}
		name, value, isJoined := strings.Cut(args[i], "=")
		if !isJoined && !isListed(clientSwitches, name) && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			if next := args[i+1]; hasVerb || !isListed(readVerbs, next) && !isListed(writeVerbs, next) && !isListed(actionVerbs, next) {
				value = next
				i++
			}
		}
		line.flags = append(line.flags, flag{name, value})
	}
	return line
}

// findClient returns a client's usual name and the rest of its line in hostedClients.
func findClient(name string) (usualName string, options []string, isFound bool) {
	for programs, rest := range findRows(hostedClients, name) {
		usualName, _ = matchChoice(programs, name)
		return usualName, strings.Fields(rest), true
	}
	return "", nil, false
}

// classifyClient classifies a subcommand of one of hostedClients.
func (w *walker) classifyClient(name string, args []string) effect {
	name, options, _ := findClient(name)
	line := parseClientLine(args)
	if line.isDryRun() || line.has("--local --dry --noop --validate-only --preview-only --diff-only --export --version") || w.hasLoopbackEndpoint(name, line) ||
		slices.Contains(options, "~") && !w.hasRemoteEndpoint(name, line) || slices.Contains(args, "-h") && line.value("-h") == "" {
		return effect{}
	}
	const maxCommandWords = 6
	var words []string
	for _, operand := range line.operands {
		if !isPlainWord(operand) || len(words) == maxCommandWords {
			break
		}
		words = append(words, operand)
	}
	verbIndex, isExternal := findVerb(words, options)
	if !isExternal {
		return effect{}
	}
	target := slices.Concat([]string{name}, words[:verbIndex+1])
	if rest := line.operands[verbIndex+1:]; len(rest) > 0 {
		if isListed("cp copy sync rsync mirror", words[verbIndex]) && isLocalDestination(name, rest) {
			return effect{}
		}
		// A value after "=" or a text with spaces may be a secret or a message.
		if object, _, _ := strings.Cut(rest[0], "="); !strings.ContainsAny(object, " \n{") && !isToken(object) {
			target = append(target, cleanObject(object))
		}
	}
	return newEffect(target...)
}

// isLocalDestination reports whether a copy's last operand is a path on this machine.
func isLocalDestination(name string, operands []string) bool {
	destination := operands[len(operands)-1]
	if isListed("mc mcli", name) { // A remote path starts with an alias.
		return strings.ContainsAny(destination[:min(1, len(destination))], "./~") || !strings.Contains(destination, "/")
	}
	return len(operands) > 1 && !strings.ContainsAny(destination, ":$") && strings.Contains(strings.Join(operands, " "), ":")
}

// findVerb returns the index of the last word of a subcommand, and whether the subcommand is external.
func findVerb(words, options []string) (index int, isExternal bool) {
	if len(words) == 0 {
		return 0, false
	}
	var classes []verbClass
	var segments []string
	var wordIndexes []int
	for i, word := range words {
		for segment := range strings.SplitSeq(word, ":") {
			class := classifyVerb(segment)
			if len(segments) > 0 && isListed("new clone lock install", segment) && !isListed("git plugin plugins", segments[0]) {
				class = actionVerb
			}
			segments, classes, wordIndexes = append(segments, segment), append(classes, class), append(wordIndexes, i)
		}
	}
	strong := findStrongVerb(segments, classes)
	isRead := strong >= 0 && classes[strong] == readVerb
	firstTwo := strings.Join(takeFirst(words, 2), ":")
	for _, option := range options {
		choices, isOverride := strings.CutPrefix(option, "!")
		// A group that is listed as a read can still have a writing verb, as in "stack rm".
		isWrite := strong > 0 && !isRead && !strings.Contains(words[0], ":") && !isListed(localGroups+" env run mock add create", words[0])
		if isChoice(choices, firstTwo) || isChoice(choices, words[0]) && (isOverride || !isWrite) {
			return 0, isOverride && !isRead
		}
	}
	group, _, isNested := strings.Cut(words[0], ":")
	isSynchronized := isListed("auth config settings", group) && containsAny(segments, "push apply publish upload deploy enable disable")
	if isListed(localGroups, group) && (!isNested || group != "config") && !isSynchronized || len(words) == 1 && isListed("update upgrade", words[0]) {
		return 0, false
	}
	if strong >= 0 {
		return wordIndexes[strong], !isRead
	}
	weak := slices.IndexFunc(classes, func(class verbClass) bool { return class != notVerb })
	if weak < 0 { // A plural noun alone lists its objects.
		return min(1, len(words)-1), len(words) > 2 || !strings.HasSuffix(words[len(words)-1], "s")
	}
	// The first word is a noun in "env deploy" and in "run logs".
	action := slices.Index(classes, actionVerb)
	if action < 0 || action > weak+1 || containsAny(segments, "logs log") || segments[weak] == "test" {
		return 0, false
	}
	return wordIndexes[action], true
}

// findStrongVerb returns the index of the readVerb or writeVerb that decides a subcommand, or -1.
// An earlier one is a noun in "scale show" and in "record-set a list".
func findStrongVerb(segments []string, classes []verbClass) int {
	first := slices.IndexFunc(classes, func(class verbClass) bool { return class == readVerb || class == writeVerb })
	if first < 0 {
		return -1
	}
	for i := first + 1; i < len(segments); i++ {
		isCompound := len(splitName(segments[first])) > 1
		if isListed("list ls show get describe status", segments[i]) && (i == first+1 || isCompound) || isCompound && isListed(writeVerbs, segments[i]) {
			return i
		}
	}
	return first
}

const clientEndpointFlags = `-H -h -s -b -a --host --hostname --server --address --addr -address --url --uri --endpoint --endpoints --endpoint-url --api --api-url
	--base-url --broker --brokers --bootstrap-server --broker-list --gateway --db-url --node --admin-url --alertmanager.url`

// getEndpoints returns the servers that a client's flags or the script's variables name.
func (w *walker) getEndpoints(name string, line commandLine) (endpoints []string) {
	for _, value := range line.values(clientEndpointFlags) {
		if strings.ContainsAny(value, ".:$") || value == "localhost" {
			endpoints = append(endpoints, value)
		}
	}
	prefix, _, _ := strings.Cut(strings.ToUpper(name), "-")
	for suffix := range strings.FieldsSeq("_ADDR _ADDRESS _HOST _URL _SERVER _ENDPOINT _ENDPOINTS _ENDPOINT_URL _API_URL _HTTP_ADDR _BROKER_URL _TRACKING_URI") {
		if values := w.variables[prefix+suffix]; len(values) == 1 {
			endpoints = append(endpoints, values[0])
		}
	}
	return endpoints
}

func (w *walker) hasLoopbackEndpoint(name string, line commandLine) bool {
	return slices.ContainsFunc(w.getEndpoints(name, line), isLoopback)
}

func (w *walker) hasRemoteEndpoint(name string, line commandLine) bool {
	return slices.ContainsFunc(w.getEndpoints(name, line), func(endpoint string) bool { return !isLoopback(endpoint) })
}
