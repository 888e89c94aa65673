package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// interpreters lists the programs that run code, with the flags that give it inline.
const interpreters = `
python,pypy,ipython -c
node,nodejs,tsx,ts-node,zx,vite-node,esno -e -p --eval --print
ruby,perl,Rscript,lua,elixir,julia,groovy -e -E
php -r
pwsh,powershell -c -Command -command
`

const (
	httpLibraries = `requests httpx aiohttp urllib urllib3 axios got ky superagent needle undici ofetch faraday httparty restclient rest excon
		lwp useragent tiny guzzlehttp httr net`
	// serviceLibraries are the SDKs of hosted services. A call of one that has a writing verb is external.
	serviceLibraries = `boto3 aws azure googleapiclient googleapis gcloud bigquery pubsub_v1 firestore firebase firebase_admin supabase stripe twilio
		slack slack_sdk discord telegram telebot tweepy praw sendgrid resend postmark mailgun mailchimp github octokit gitlab jira notion_client notionhq
		huggingface_hub huggingface kubernetes cloudflare digitalocean hcloud pinecone algoliasearch gspread pyairtable airtable simple_salesforce
		paramiko fabric ftplib hvac datadog datadog_api_client shopify yagmail apprise`
	// serverLibraries are the clients of servers that can also run on this machine.
	serverLibraries = `psycopg psycopg2 asyncpg pg postgres pymysql mysql mysql2 sqlalchemy pymongo mongodb mongoose redis ioredis kafka kafkajs
		confluent_kafka pika amqplib paho mqtt nats elasticsearch opensearchpy pyodbc snowflake cassandra`
	// writingMethods are the first words of the methods by which those libraries write.
	writingMethods = `put create delete del remove update upload send sendmail publish post push insert upsert patch terminate invoke reboot modify
		merge refund cancel destroy drop flushall flushdb produce setex hset lpush rpush sadd xadd incr stor storbinary copy start stop run exec notify`
	// builtinMethods have such a word, and act on local objects.
	builtinMethods = `create_engine createClient createPool createConnection createTransport create_default_context createReadStream createWriteStream
		createHash createHmac createInterface createRequire create_task
		push copy start stop run exec remove update insert`
	// serverMarkers show that code only defines handlers or tests, and sends nothing by being run.
	serverMarkers = ".listen( ListenAndServe app.run( uvicorn.run( serve_forever( TestClient test_client( supertest unittest.mock requests_mock MockTransport nock("
)

func isCodeFile(word string) bool {
	return isListed(".py .js .mjs .cjs .ts .mts .tsx .rb .pl .php .ps1 .exs .R .lua", path.Ext(word))
}

// followInterpreter follows the code that an interpreter is given inline, on stdin or in a file.
func (w *walker) followInterpreter(name string, args []string, stdin string) {
	inlineFlags := findRow(interpreters, name)
	line := parseLeadingFlags(args, inlineFlags+" -W -X -I -M -r --require --import --loader --env-file --input-type -File -ExecutionPolicy !-NoProfile")
	code, words := strings.Join(line.values(inlineFlags), "\n"), append(line.values("-File"), line.operands...)
	switch {
	case line.has("--check --test --version") || name != "python" && line.has("-c -l") && code == "":
	case name == "node" && line.has("--run"):
		w.followPackageManager("npm", slices.Concat([]string{"run"}, line.operands), stdin)
	case code != "" && isListed("pwsh powershell", name):
		w.followText(w.dir, code)
	case code != "":
		w.followCode(code + "\nrequire " + strings.Join(line.values("-r -M"), " "))
	case len(words) == 0 || words[0] == "-":
		w.followCode(stdin)
	case isKnownProgram(path.Base(words[0])):
		w.followCommand(words, stdin)
	default:
		w.followCodeFile(words)
	}
}

// followModule follows the file of a Python module in the workspace.
func (w *walker) followModule(name string, args []string) {
	fileName := strings.ReplaceAll(name, ".", "/") + ".py"
	if w.readPath(fileName).isReadable {
		w.followCodeFile(slices.Concat([]string{fileName}, args))
	}
}

// followCodeFile follows the program words[0]. Its name counts too if it is unreadable or imports code that is not read.
func (w *walker) followCodeFile(words []string) {
	content, effectCount := w.readPath(words[0]), w.effects
	if isInquiry(words[1:]) {
		return
	}
	w.isIncomplete = w.isIncomplete || !content.isReadable
	if path.Ext(words[0]) == ".ps1" {
		w.guardCycle(words, func() { w.followText(w.dir, content.text) })
	} else {
		w.guardCycle(words, func() { w.followCode(content.text) })
	}
	hasLocalImport := containsSubstring(content.text, "from .", "from '.", `from ".`, "require('.", `require(".`, "require_relative")
	if w.effects == effectCount && (!content.isReadable || content.isTruncated || hasLocalImport) {
		w.guessProgram(words[0], words[1:])
	}
}

// followCode records the requests, mail, SDK calls and subprocesses in source code. It is a lexical scan, for any language.
func (w *walker) followCode(text string) {
	if text == unknown || !w.spend(len(text)) {
		return
	}
	code := scanSource(text)
	if containsSubstring(code.text, strings.Fields(serverMarkers)...) {
		return
	}
	for call := range code.findCalls {
		if !w.spend(1 + len(call.arguments)) {
			return
		}
		if command := code.getCommand(call); command != "" {
			w.followText(w.dir, command)
		} else {
			w.record(code.classifyCall(call))
		}
	}
}

// getCommand returns the shell command that a call runs, or "".
func (s *source) getCommand(call sourceCall) string {
	isSpawn := isListed("system popen Popen execSync execFile execFileSync spawn spawnSync execa execaSync shell_exec passthru check_call check_output getoutput $", call.method) ||
		isListed("run call exec sh", call.method) && (call.receiver == "" || isListed("subprocess sp child_process cp shell", call.receiver))
	if !isSpawn {
		return ""
	}
	var words []string
	for _, argument := range splitArguments(strings.NewReplacer("[", "", "]", "").Replace(call.arguments)) {
		if strings.ContainsAny(argument, "={") {
			break
		}
		words = append(words, s.evaluate(argument))
	}
	if len(words) > 0 && strings.Contains(words[0], " ") {
		return words[0]
	}
	return Join(words)
}

func (s *source) classifyCall(call sourceCall) effect {
	if method, url := s.getRequest(call); method != "" {
		return effect{targets: classifyRequest(method, "https", []string{url}, s.getRequestBody(call))}
	}
	isMail := isListed("sendmail send_message sendMail", call.method) && s.mentions("smtplib nodemailer aiosmtplib smtp") ||
		call.method == "mail" && call.receiver == "" || isListed("send_mail mail_admins", call.method)
	if isMail && !s.hasLoopbackAddress {
		return effect{targets: getMailTargets(s.getRecipients(call))}
	}
	if call.method == "push_to_hub" {
		return newEffect("huggingface_hub", call.method)
	}
	if s.library != "" && s.isWritingCall(call) {
		return newEffect(s.library, call.method)
	}
	return effect{}
}

// getRequest returns the method and URL of an HTTP call, or "" for another call.
func (s *source) getRequest(call sourceCall) (method, url string) {
	name := strings.ToLower(call.method)
	isVerb := isListed("post put patch delete post_form get", name)
	if !isVerb && !isListed("fetch request urlopen axios got ky new curl_setopt open", name) {
		return "", ""
	}
	arguments := append(splitArguments(call.arguments), "", "")
	first := s.evaluate(arguments[0])
	isLibrary := isListed(httpLibraries+" http https", strings.ToLower(call.receiver))
	switch {
	case isVerb && (isLibrary || strings.HasPrefix(first, "http") && strings.Contains(first, "://") ||
		s.mentions(httpLibraries) && containsAny(splitName(call.receiver), "s c session sess client api ua conn")):
		method = strings.TrimSuffix(name, "_form")
	case isVerb:
		return "", ""
	case isListed("POST PUT PATCH DELETE", first) && isListed("request open new", name):
		method, first = first, s.evaluate(arguments[1])
	case name == "new" && isListed("Post Put Patch Delete", call.receiver):
		method = call.receiver
	case name == "curl_setopt" && strings.Contains(call.arguments, "CURLOPT_POST"):
		method = "POST"
	case isListed("new open curl_setopt", name):
		return "", ""
	default:
		method = s.getOptionMethod(call, arguments)
	}
	return method, s.resolveURL(first)
}

// getOptionMethod returns the method that a call of fetch or its like is given as an option, or that its body implies.
func (s *source) getOptionMethod(call sourceCall, arguments []string) string {
	for _, options := range []string{call.arguments, s.definitions[arguments[0]], s.definitions[arguments[1]]} {
		if _, rest, found := strings.Cut(s.revealKeys(options), "method"); found {
			if method := s.evaluate(splitArguments(strings.TrimLeft(rest, ":=> ") + ",")[0]); !isDynamic(method) {
				return method
			}
		}
	}
	isData := strings.Contains(call.arguments, "data=") || arguments[1] != "" && !strings.Contains(arguments[1], "=")
	if isListed("urlopen Request", call.method) && isData && s.mentions("urllib") {
		return "POST"
	}
	return "GET"
}

// resolveURL completes a URL that the call itself does not give with the first address in the code.
func (s *source) resolveURL(url string) string {
	switch {
	case strings.Contains(url, "://"), strings.HasPrefix(url, "$") && !strings.HasPrefix(url, unknown):
		return url
	case strings.HasPrefix(url, "/"):
		return strings.TrimSuffix(cmp.Or(s.firstAddress, unknown), "/") + url
	}
	return cmp.Or(s.firstAddress, unknown)
}

// getRequestBody returns the string in a call, or in a variable that it names, that could show the request to be a read.
func (s *source) getRequestBody(call sourceCall) string {
	const maxNames = 16
	names := splitIdentifiers(call.arguments)
	parts := []string{call.arguments}
	for _, name := range takeFirst(names, maxNames) {
		parts = append(parts, s.definitions[name])
	}
	text := strings.Join(parts, " ")
	literals := s.getLiterals(text)
	for _, literal := range literals {
		if isGraphQLQuery(literal) && !strings.Contains(literal, `"`) && !strings.Contains(literal, "mutation") && strings.Contains(s.revealKeys(text), "query") {
			return "query=" + literal
		}
	}
	return strings.Join(literals, " ")
}

func (s *source) getRecipients(call sourceCall) []string {
	arguments := splitArguments(call.arguments)
	text := s.recipientField
	switch {
	case call.method == "sendmail" && len(arguments) > 1:
		text = arguments[1]
	case call.method == "mail" && len(arguments) > 0:
		text = arguments[0]
	}
	recipients := slices.DeleteFunc(s.getLiterals(text+s.definitions[text]), func(literal string) bool { return !strings.Contains(literal, "@") })
	if len(recipients) == 0 {
		return []string{unknown}
	}
	return recipients
}

// isWritingCall reports whether a call could be one by which an SDK or a database driver writes.
func (s *source) isWritingCall(call sourceCall) bool {
	words := splitName(call.method)
	switch {
	case len(words) == 0 || isListed("os sys path shutil fs json re Object console process stdout stderr pd df plt", call.receiver):
		return false
	case isListed("execute executemany query exec_driver_sql", call.method):
		statements := findStatements(s.getLiterals(call.arguments+s.definitions[call.arguments]), "")
		return len(statements) > 0 && !isSQLRead(strings.Join(statements, ";"))
	case call.method == "send" && strings.Contains(call.arguments, "Command("): // The command's own name decides.
		return false
	case call.receiver == "" && !strings.HasSuffix(call.method, "Command") && !s.mentions("huggingface_hub huggingface"):
		return false
	case words[0] == "add":
		return containsAny(words, "comment labels assignees collaborator member attachment worklog")
	case call.method == "set":
		return isListed("redis ioredis firestore firebase firebase_admin", s.library)
	case isListed("update insert remove", call.method):
		return call.isChained
	case words[0] == "chat" && len(words) > 1, isListed("files batch basic bulk", words[0]) && len(words) > 1:
		return isListed(writingMethods, words[1])
	}
	return isListed(writingMethods, words[0]) && !isListed(builtinMethods, call.method) || call.method == "to_sql"
}
