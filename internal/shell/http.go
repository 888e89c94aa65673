package shell

import (
	"cmp"
	"slices"
	"strings"
)

const (
	curlBody   = "-d -F --data --data-ascii --data-binary --data-raw --data-urlencode --form --form-string --json"
	curlValued = curlBody + ` -A -b -c -C -D -e -E -H -K -m -o -P -Q -r -t -T -u -U -w -x -X -y -Y -z
		--abstract-unix-socket --alt-svc --aws-sigv4 --cacert --capath --cert --cert-type --ciphers --config --connect-timeout
		--connect-to --continue-at --cookie --cookie-jar --crlfile --curves --dns-servers --doh-url --dump-header --etag-compare
		--etag-save --expect100-timeout --header --hsts --interface --keepalive-time --key --key-type --limit-rate --local-port
		--login-options --mail-auth --mail-from --mail-rcpt --max-filesize --max-redirs --max-time --netrc-file --noproxy
		--oauth2-bearer --output --output-dir --parallel-max --pass --pinnedpubkey --preproxy --proto --proto-default --proto-redir
		--proxy --proxy-cacert --proxy-header --proxy-user --quote --range --rate --referer --request --request-target --resolve
		--retry --retry-delay --retry-max-time --socks4 --socks5 --socks5-hostname --speed-limit --speed-time --stderr --time-cond
		--tls-max --trace --trace-ascii --unix-socket --upload-file --url --url-query --user --user-agent --variable --write-out`
	wgetValued = `-a -e -i -o -O -P -t -T -U -w --body-data --body-file --ca-certificate --header --http-password --http-user
		--load-cookies --method --output-document --output-file --password --post-data --post-file --referer --save-cookies
		--timeout --tries --user --user-agent`
	httpieValued = `-a -A -o -p -s --auth --auth-type --cert --cert-key --output --pretty --print --proxy --raw --session
		--style --timeout --verify --default-scheme`
)

// getRequestTargets returns the targets of sending method to each URL.
func getRequestTargets(method, scheme string, urls []string) (targets []string) {
	if !strings.Contains(method, "$") {
		method = strings.ToUpper(method)
	}
	if method == "GET" {
		urls = slices.DeleteFunc(slices.Clone(urls), func(url string) bool { return !isTriggerURL(url) })
	} else if isListed("HEAD OPTIONS TRACE PROPFIND QUERY REPORT SEARCH", method) {
		return nil
	}
	// Beside a full URL, a bare word is likelier to be the value of a flag not known here, and perhaps a secret.
	full := slices.ContainsFunc(urls, func(url string) bool { return strings.Contains(url, "://") })
	for _, url := range urls {
		if full && !strings.Contains(url, "://") && !strings.Contains(url, ".") {
			continue
		}
		if a := parseAddress(url, scheme); !a.isLoopback() && a.scheme != "file" {
			targets = append(targets, method+" "+a.String())
		}
	}
	return targets
}

func (w *walker) classifyCurl(args []string, stdin string) effect {
	var targets []string
	start := 0
	for i, arg := range args {
		if arg == "--next" || arg == "-:" {
			targets, start = append(targets, w.getCurlTargets(parseArgs(args[start:i], curlValued), stdin)...), i+1
		}
	}
	line := parseArgs(args[start:], curlValued)
	targets = append(targets, w.getCurlTargets(line, stdin)...)
	// The exit code is that of the last request alone, and each of these can make several.
	urls := append(line.values("--url"), line.operands...)
	if start > 0 || len(urls) != 1 || strings.ContainsAny(urls[0]+line.value("-T --upload-file"), "{[$") ||
		line.has("-L --location --location-trusted --follow --retry -K --config") {
		return newProvableEffect(targets)
	}
	// A bad option or URL, an unknown proxy or host, no connection, a failed handshake, an untrusted certificate.
	return newProvableEffect(targets, 2, 3, 5, 6, 7, 35, 60)
}

func (w *walker) getCurlTargets(line commandLine, stdin string) []string {
	if line.has("--unix-socket --abstract-unix-socket") {
		return nil
	}
	urls := append(line.values("--url"), line.operands...)
	if len(urls) == 0 && line.has("-K --config") {
		urls = []string{unknown}
	}
	if line.has("--mail-rcpt") && len(urls) > 0 && !parseAddress(urls[0], "").isLoopback() {
		return getMailTargets(line.values("--mail-rcpt"))
	}
	method := "GET"
	switch {
	case line.has("-T --upload-file"):
		method = "PUT"
	case line.has(curlBody) && !line.has("-G --get"):
		method = "POST"
	case line.has("-I --head"):
		method = "HEAD"
	case line.has(curlBody) && len(urls) == 1:
		urls = []string{urls[0] + "?" + strings.Join(line.values(curlBody), "&")}
	}
	body := w.readBody(line.values(curlBody), stdin)
	return classifyRequest(cmp.Or(line.value("-X --request"), method), cmp.Or(line.value("--proto-default"), "http"), urls, body)
}

func classifyWget(args []string) effect {
	line := parseArgs(args, wgetValued)
	method := "GET"
	if line.has("--post-data --post-file") {
		method = "POST"
	}
	if line.has("-i --input-file") {
		line.operands = append(line.operands, unknown)
	}
	return newProvableEffect(classifyRequest(cmp.Or(line.value("--method"), method), "http", line.operands, line.value("--post-data --body-data")))
}

func classifyHTTPie(name string, args []string, stdin string) effect {
	line := parseArgs(args, httpieValued)
	words, method, scheme := line.operands, "GET", "http"
	if len(words) == 0 || line.has("--offline --help") {
		return effect{}
	}
	switch {
	case len(words) > 1 && isListed("GET HEAD OPTIONS POST PUT PATCH DELETE PURGE", strings.ToUpper(words[0])):
		method, words = words[0], words[1:]
	case line.has("--raw") || slices.ContainsFunc(words[1:], isDataItem) || stdin != "" && !line.has("-I --ignore-stdin"):
		method = "POST"
	}
	if strings.HasPrefix(words[0], ":") { // short for localhost
		return effect{}
	}
	if strings.HasSuffix(name, "s") {
		scheme = "https"
	}
	return newProvableEffect(classifyRequest(method, cmp.Or(line.value("--default-scheme"), scheme), words[:1], cmp.Or(strings.Join(words[1:], "&"), stdin)))
}

// isDataItem tells HTTPie's a=b, a:=b and a@file from its header a:b and query a==b.
func isDataItem(item string) bool {
	i := strings.IndexAny(item, ":=@")
	return i >= 0 && !strings.HasPrefix(item[i:], "==") && (item[i] != ':' || strings.HasPrefix(item[i:], ":="))
}

// classifyGitHubAPI gives "gh api" the target of the same request made with curl.
func (w *walker) classifyGitHubAPI(line commandLine) effect {
	const fields = "-f -F --field --raw-field --input"
	endpoint, method := line.operands[1], "GET"
	if line.has(fields) {
		method = "POST"
	}
	for _, field := range line.values(fields) {
		query, ok := strings.CutPrefix(field, "query=")
		if ok && endpoint == "graphql" && isGraphQLQuery(w.readBody([]string{query}, unknown)) {
			return effect{}
		}
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + cmp.Or(line.value("--hostname"), "api.github.com") + "/" + endpoint
	}
	return newProvableEffect(getRequestTargets(cmp.Or(line.value("-X --method"), method), "", []string{endpoint}))
}
