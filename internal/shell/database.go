package shell

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// A client is a database's command-line program. Its fields but scheme, hostVariable and reads are lists of flags.
type client struct {
	scheme, hostVariable               string
	host, port, database, query, files string
	// valued holds the other flags that take a value, and listing those that only print something.
	valued, listing string
	// reads is nil for a program that always writes.
	reads func(query string) bool
}

func findDatabaseClient(name string) (c client, ok bool) {
	switch name {
	case "psql", "pgcli", "pg_restore", "createdb", "dropdb", "createuser", "dropuser", "vacuumdb", "reindexdb", "pgbench":
		c = client{"postgres", "PGHOST", "-h --host", "-p --port", "-d --dbname", "-c --command", "-f --file",
			"-U -v -o -F -P -j -O --username --set --output", "-l --list -V", isSQLRead}
		if !isListed("psql pgcli", name) {
			c.reads, c.query = nil, ""
		}
	case "mysql", "mariadb":
		c = client{"mysql", "MYSQL_HOST", "-h --host", "-P --port", "-D --database", "-e --execute", "", "-u -S --user", "-V", isSQLRead}
	case "sqlcmd":
		c = client{"sqlserver", "SQLCMDSERVER", "-S", "", "-d", "-Q -q", "-i", "-U -P -o", "-?", isSQLRead}
	case "clickhouse-client":
		c = client{"clickhouse", "", "-h --host", "--port", "-d --database", "-q --query", "--queries-file", "-u --user --password", "-V", isSQLRead}
	case "mongosh", "mongo":
		c = client{"mongodb", "", "--host", "--port", "", "--eval", "-f --file", "-u -p --username --password --authenticationDatabase", "", isMongoRead}
	case "mongorestore", "mongoimport":
		c = client{"mongodb", "", "-h --host", "--port", "-d --db --uri", "", "--file", "-u -p -c --username --password --collection", "--dryRun", nil}
	case "redis-cli", "valkey-cli":
		c = client{"redis", "", "-h", "-p", "-n -u", "", "--eval", "-a --user --pass --pattern", "--scan --bigkeys --memkeys --hotkeys --stat --latency --rdb", isRedisRead}
	}
	return c, c.scheme != ""
}

func (c client) parseLine(args []string) commandLine {
	if c.scheme == "mysql" { // A password is joined to its flag, and would be taken for more flags.
		args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-p") })
	}
	return parseArgs(args, strings.Join([]string{c.host, c.port, c.database, c.query, c.files, c.valued}, " "))
}

// isDatabaseRead reports whether a client's command line changes nothing.
func (w *walker) isDatabaseRead(c client, line commandLine, stdin string) bool {
	if line.isDryRun() || line.has(c.listing+" --version") {
		return true
	}
	queries := line.values(c.query)
	if c.scheme == "redis" {
		queries = []string{strings.Join(line.operands, " ")}
	}
	isNotScript := func(word string) bool { return !strings.HasSuffix(word, ".js") }
	for _, name := range slices.Concat(line.values(c.files), slices.DeleteFunc(slices.Clone(line.operands), isNotScript)) {
		text := stdin
		if name != "-" {
			text = w.readInput(name)
		}
		if c.scheme == "redis" || text == unknown || !w.spend(len(text)) {
			return false
		}
		queries = append(queries, text)
	}
	return c.reads != nil && c.reads(cmp.Or(strings.Join(queries, ";\n"), stdin))
}

// classifyDatabase has the database as its target, since the same change can be written in any number of ways.
func (w *walker) classifyDatabase(c client, args []string, stdin string) effect {
	line := c.parseLine(args)
	if w.isDatabaseRead(c, line, stdin) {
		return effect{}
	}
	operands := line.operands
	if c.scheme == "redis" {
		operands = nil
	}
	database := line.value(c.database)
	if len(operands) > 0 {
		database = cmp.Or(database, operands[0])
	}
	a := c.address(cmp.Or(line.value(c.host), strings.Join(w.variables[c.hostVariable], "")), database)
	if a.port = cmp.Or(line.value(c.port), a.port); a.isLoopback() {
		return effect{}
	}
	// With no host, a client connects to this machine, unless the environment or an option file names another.
	inheritedHost := w.getVariable(c.hostVariable)
	isConfigured := inheritedHost != "" && inheritedHost[0] != '/' && !isLoopback(inheritedHost) || c.scheme == "postgres" && w.getVariable("PGSERVICE") != "" ||
		line.has("--defaults-file --defaults-extra-file --login-path") || strings.Contains(database, "service=") ||
		strings.Contains(database, "host=") && !strings.Contains(database, "host=/")
	if a.host == "" && !isConfigured {
		return effect{}
	}
	return newProvableEffect([]string{"write " + a.String()})
}

// address takes a database's name, its URL, or PostgreSQL's "host=h dbname=d".
func (c client) address(host, database string) address {
	var port string
	switch {
	case strings.Contains(database, "://"), host == "" && (strings.HasPrefix(database, "$") || strings.Contains(database, "/")):
		host, database = database, ""
	case strings.Contains(database, "="):
		settings := commandLine{}
		for setting := range strings.FieldsSeq(database) {
			name, value, _ := strings.Cut(setting, "=")
			settings.flags = append(settings.flags, flag{name, value})
		}
		host, port, database = cmp.Or(settings.value("host"), host), settings.value("port"), settings.value("dbname")
	}
	a := parseAddress(host, c.scheme)
	a.scheme, a.port, a.path = c.scheme, cmp.Or(port, a.port), a.path+cleanPath(database)
	return a
}

func splitQueryWords(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '\\'
	})
}

func isSQLRead(query string) bool {
	const (
		reads  = `select show explain describe desc with table values use set match begin commit rollback \l \x \z \conninfo \timing \pset \q`
		writes = `insert update delete merge drop alter truncate grant into detach nextval setval pg_terminate_backend pg_cancel_backend pg_reload_conf pg_drop_replication_slot \i \gexec`
	)
	for statement := range strings.SplitSeq(stripSQL(query), ";") {
		words := splitQueryWords(statement)
		if len(words) > 0 && words[0] == "explain" && !slices.Contains(words, "analyze") ||
			len(words) > 0 && isListed(`copy \copy`, words[0]) && slices.Contains(words, "to") && !containsAny(words, writes) {
			continue
		}
		if strings.HasPrefix(strings.TrimSpace(statement), "$") ||
			len(words) > 0 && !isListed(reads, words[0]) && !strings.HasPrefix(words[0], `\d`) {
			return false
		}
		for i, word := range words {
			isSetting := words[0] == "set" && isListed("global persist password", word) || words[0] == "match" && isListed("set remove", word)
			if isSetting || isListed(writes, word) || word == "create" && words[max(i-1, 0)] != "show" {
				return false
			}
		}
	}
	return true
}

// stripSQL drops comments and the contents of strings and quoted names.
func stripSQL(query string) string {
	var code strings.Builder
	for len(query) > 0 {
		var terminator string
		switch {
		case strings.HasPrefix(query, "--"):
			terminator = "\n"
		case strings.HasPrefix(query, "/*") && !strings.HasPrefix(query, "/*!"):
			terminator = "*/"
		case strings.IndexByte("'\"`", query[0]) >= 0:
			terminator = query[:1]
		default:
			code.WriteByte(query[0])
			query = query[1:]
			continue
		}
		skipped, rest, found := strings.Cut(query[1:], terminator)
		// Dialects differ on backslashes, so the rest counts as code if the end is ambiguous.
		if terminator != "\n" && (!found || strings.HasSuffix(skipped, `\`)) {
			return code.String() + query
		}
		code.WriteByte(' ')
		query = rest
	}
	return code.String()
}

func isMongoRead(query string) bool {
	const writes = "insert*,update*,delete*,remove,replaceone,drop*,create*,rename*,findoneand*,findandmodify,bulkwrite,save,runcommand,admincommand,load,out,merge"
	calls := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return r == '(' })
	for _, call := range calls[:max(len(calls)-1, 0)] {
		if words := splitQueryWords(call); len(words) > 0 && isChoice(writes, words[len(words)-1]) {
			return false
		}
	}
	return !strings.HasPrefix(query, "$") && !strings.Contains(query, "$out") && !strings.Contains(query, "$merge")
}

func isRedisRead(query string) bool {
	const reads = `get mget keys scan exists ttl pttl type strlen info ping dbsize monitor hget hmget hgetall hkeys hlen hscan
		llen lrange lindex smembers sismember scard zrange zrevrange zscore zcard xlen xrange xinfo subscribe psubscribe
		hvals hexists sscan zscan zcount zrank zrevrank zrangebyscore xrevrange xread xpending getrange getbit bitcount pfcount
		srandmember sunion sinter sdiff randomkey dump time role lastsave echo select json.get ft.search ft.info pubsub object latency`
	for line := range strings.Lines(strings.ToLower(query)) {
		words := strings.Fields(line)
		if len(words) > 0 && !isListed(reads, words[0]) && (len(words) == 1 || !isListed("config client slowlog memory cluster acl", words[0]) || !isListed("get list len usage stats doctor info nodes slots whoami", words[1])) {
			return false
		}
	}
	return true
}
