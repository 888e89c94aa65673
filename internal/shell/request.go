package shell

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// searchEndpoints are the last segments of URLs that take a read by POST.
const searchEndpoints = `_search _msearch _count _mget _explain _analyze _validate _field_caps _termvectors _sql _find _all_docs scroll search
	query queries query_range querybatch multi-search multi_search lookup validate lint count_tokens tokenize introspect runQuery batchGet`

// triggerURLs are parts of URLs on which a GET has an effect.
const triggerURLs = `hc-ping.com/ cronitor.link/ nosnch.in/ maker.ifttt.com/trigger hooks.zapier.com/ api.render.com/deploy/ /integrations/deploy/
	/build_hooks/ /deploy_hooks/ /buildWithParameters /nic/update duckdns.org/update /api/push/ /api/v1/heartbeat/ api.day.app/`

// isReadRequest reports whether a POST of body to url only reads.
func isReadRequest(url, body string) bool {
	var message struct{ Query, Method, JSONRPC string }
	_ = json.Unmarshal([]byte(body), &message) // Another body has none of the fields.
	endpoint := path.Base(strings.ReplaceAll(parseAddress(url, "").path, ":", "/"))
	words := splitQueryWords(body)
	switch {
	case message.JSONRPC != "":
		return containsAny(splitName(message.Method), "get list call estimate number version id price syncing") &&
			message.Method != "tools/call" && !containsAny(splitName(message.Method), writeVerbs)
	case slices.Contains(words, "mutation"):
		return false
	case isGraphQLQuery(message.Query), strings.Contains(strings.ToLower(url), "graphql") && hasGraphQLQuery(body):
		return true
	}
	statement := cmp.Or(message.Query, strings.TrimPrefix(strings.TrimPrefix(body, "q="), "query="))
	if statements := findStatements(nil, statement); len(statements) > 0 && (message.Query != "" || isListed("/ . query sql statement", endpoint)) {
		return isSQLRead(statement)
	}
	if endpoint == "query" && containsAny(words, "insert update delete drop alter create") {
		return false
	}
	return isListed(searchEndpoints, endpoint) && (endpoint != "queries" || strings.Contains(url, "/indexes/"))
}

func isGraphQLQuery(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "query") && strings.Contains(text, "{")
}

// hasGraphQLQuery reports whether text, which may not be valid JSON, gives a field named query a GraphQL query.
func hasGraphQLQuery(text string) bool {
	_, rest, found := strings.Cut(text, "query")
	return found && isGraphQLQuery(strings.TrimLeft(rest, "\"'`:=\\ \n"))
}

// isTriggerURL reports whether a GET of url has an effect.
func isTriggerURL(url string) bool {
	if containsSubstring(url, strings.Fields(triggerURLs)...) {
		return true
	}
	location, query, _ := strings.Cut(url, "?")
	a := parseAddress(location, "")
	if isDynamic(a.host) && a.path == "" {
		return containsAny(splitName(a.host), "hook webhook trigger")
	}
	endpoint := strings.TrimSuffix(strings.TrimSuffix(path.Base(a.path), ".php"), ".json")
	words, context := splitName(endpoint), splitName(a.host+path.Dir(a.path))
	isAction := query != "" || containsAny(context, "api hook hooks webhook webhooks admin cron")
	if len(words) == 0 || !isAction || containsAny(context, "docs doc documentation reference wiki blog repos packages registry") ||
		strings.Contains(endpoint, ".") && words[0] != "chat" {
		return false
	}
	const verbs = "send sendsms sendmail trigger deploy redeploy delete purge flush publish notify subscribe unsubscribe restart reboot cancel create"
	_, action, _ := strings.Cut(strings.ToLower(query), "action=")
	action, _, _ = strings.Cut(action, "&")
	return isListed(verbs, words[0]) || isListed(verbs, action) || words[0] == "chat" && containsAny(words, "post delete update") ||
		endpoint == "build" && strings.Contains(query, "token=") || endpoint == "setWebhook"
}

// classifyRequest is getRequestTargets for a method with a body, which may show that a POST only reads.
func classifyRequest(method, scheme string, urls []string, body string) []string {
	if strings.EqualFold(method, "POST") {
		urls = slices.DeleteFunc(slices.Clone(urls), func(url string) bool { return isReadRequest(url, body) })
	}
	return getRequestTargets(method, scheme, urls)
}

// readBody joins the parts of a request's body, and reads those that name a file with @.
func (w *walker) readBody(parts []string, stdin string) string {
	texts := slices.Clone(parts)
	for i, part := range parts {
		if name, isFile := strings.CutPrefix(part, "@"); name == "-" {
			texts[i] = stdin
		} else if isFile {
			texts[i] = w.readInput(name)
			w.spend(len(texts[i]))
		}
	}
	return strings.Join(texts, "&")
}

// classifyRPC classifies a gRPC call by its method's name, which is its last operand.
func classifyRPC(args []string) effect {
	line := parseClientLine(args)
	operands := slices.DeleteFunc(line.operands, func(word string) bool { return isListed("call curl", word) })
	if len(operands) == 0 || line.isDryRun() || line.has("-unix") || containsAny(operands, "list describe ls") || slices.ContainsFunc(args, isLoopback) {
		return effect{}
	}
	method := operands[len(operands)-1]
	if len(operands) > 2 && strings.ContainsAny(method, " {") { // grpc_cli takes the request last.
		method = operands[1]
	}
	words := splitName(method[strings.LastIndexAny(method, "/.")+1:])
	if len(operands) == 1 && !strings.Contains(method, "://") || containsAny(takeFirst(words, 2), readVerbs+" check query ping health echo validate") && !containsAny(words[:1], writeVerbs) {
		return effect{}
	}
	if strings.Contains(method, "://") {
		return effect{targets: getRequestTargets("POST", "", []string{method})}
	}
	index := strings.LastIndexAny(method, "/.")
	return effect{targets: getRequestTargets("POST", "grpc", []string{operands[0] + "/" + method[:max(index, 0)] + "/" + method[index+1:]})}
}

// classifyPowerShellRequest classifies Invoke-RestMethod and Invoke-WebRequest.
func classifyPowerShellRequest(args []string) effect {
	line := parseClientLine(args)
	for i, f := range line.flags {
		line.flags[i].name = strings.ToLower(f.name)
	}
	method := line.value("-method")
	if index := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "-Method") }); index >= 0 && index+1 < len(args) {
		method = args[index+1]
	}
	urls := append(line.values("-uri"), findURLs(strings.Join(line.operands, " "))...)
	return effect{targets: classifyRequest(cmp.Or(method, "GET"), "http", urls, line.value("-body"))}
}

// classifyAPICommand classifies a client's subcommand that sends any request, such as "az rest" or "glab api".
func classifyAPICommand(name string, line commandLine) effect {
	if len(line.operands) == 0 {
		return effect{}
	}
	method, operands := "GET", line.operands[1:]
	if line.has("-f -F -d --field --raw-field --input --data") {
		method = "POST"
	}
	if len(operands) > 1 && isListed("get post put patch delete", strings.ToLower(operands[0])) {
		method, operands = operands[0], operands[1:]
	}
	method = strings.ToUpper(cmp.Or(line.value("-X -m --method"), method))
	endpoint := cmp.Or(line.value("-u --url --uri"), strings.Join(takeFirst(operands, 1), ""))
	if isListed("GET HEAD", method) || method == "POST" && isReadRequest("/"+endpoint, strings.Join(line.values("-f -F --field --raw-field"), "&")) {
		return effect{}
	}
	endpoint, _, _ = strings.Cut(endpoint, "?")
	return newEffect(name, line.operands[0], method, cleanObject(endpoint))
}
