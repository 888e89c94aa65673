package shell

import (
	"cmp"
	"slices"
	"strings"
)

// migrators lists the tools that change the database that their configuration names, with the subcommands that do.
const migrators = `
prisma deploy,reset,push,execute,seed,dev,resolve
flyway,liquibase,dbmate,goose,alembic,sqitch,yoyo,sql-migrate,migrate,tern,dbup,refinery,aerich,node-pg-migrate,db-migrate,migrate-mongo,pgroll migrate,clean,update,update-*,rollback,rollback-*,up,up-*,down,down-*,upgrade,downgrade,deploy,revert,apply,redo,reset,drop,drop-all,force,goto,stamp,repair,baseline,undo,load
knex,sequelize,typeorm,typeorm-ts-node-commonjs,mikro-orm,drizzle-kit,kysely migrate,push,migrate:latest,migrate:up,migrate:down,migrate:rollback,seed:run,db:migrate,db:migrate:undo*,db:seed*,db:drop,db:create,migration:run,migration:revert,migration:up,migration:down,schema:sync,schema:drop
rails,rake db:migrate,db:migrate:up,db:migrate:down,db:migrate:redo,db:rollback,db:seed,db:drop,db:create,db:reset,db:setup,db:prepare,db:schema:load
manage.py,django-admin,flask migrate,flush,loaddata,upgrade,downgrade,createsuperuser
artisan,console migrate,migrate:fresh,migrate:refresh,migrate:reset,migrate:rollback,db:seed,db:wipe,doctrine:migrations:migrate
mix ecto.migrate,ecto.rollback,ecto.drop,ecto.reset
diesel,sqlx,sea-orm-cli run,revert,redo,reset,drop,up,down
dotnet,dotnet-ef update,drop
atlas apply,clean,down
dbt run,build,seed,snapshot,run-operation
`

const (
	databaseVariables = `DATABASE_URL DATABASE_URI DB_URL DB_HOST DATABASE_HOST PGHOST POSTGRES_URL POSTGRES_HOST MYSQL_HOST MONGODB_URI MONGO_URL
		SQLALCHEMY_DATABASE_URI SQLALCHEMY_URL FLYWAY_URL GOOSE_DBSTRING LIQUIBASE_COMMAND_URL`
	// databaseConfigFiles are searched for a database's address.
	databaseConfigFiles = ".env alembic.ini flyway.conf flyway.toml liquibase.properties prisma/.env"
	databaseSchemes     = "postgres postgresql mysql mariadb mongodb sqlserver mssql oracle cockroachdb redshift snowflake clickhouse libsql redis rediss db"
)

// A location says where a database is, as far as the text shows.
type location int

const (
	unknownLocation location = iota
	localLocation
	remoteLocation
)

// classifyMigration reports false unless the command is a migrator's subcommand that changes a database.
func (w *walker) classifyMigration(name string, args []string) (e effect, isMigration bool) {
	choices := findRow(migrators, name)
	if choices == "" || name == "dotnet" && !slices.Contains(args, "ef") {
		return effect{}, false
	}
	line := parseClientLine(args)
	index := slices.IndexFunc(line.operands, func(word string) bool { return isChoice(choices, word) })
	if index < 0 {
		return effect{}, false
	}
	where := w.locateDatabase(args)
	// These are the commands for deployed databases, so they are external unless the text says otherwise.
	isDeployment := isListed("flyway liquibase", name) || name == "prisma" && line.operands[index] == "deploy"
	if line.isDryRun() || line.has("--sql --plan --check --pretend --create-only") || where == localLocation || where == unknownLocation && !isDeployment {
		return effect{}, true
	}
	if e, isMatch := classifySubcommand(name, args); isMatch {
		return e, true
	}
	return newEffect(slices.Concat([]string{name}, slices.DeleteFunc(line.operands[:index], func(word string) bool { return !isPlainWord(word) }), line.operands[index:index+1])...), true
}

// locateDatabase looks at args, then at variables, then at the workspace's configuration files.
func (w *walker) locateDatabase(args []string) location {
	if where := locateURLs(strings.Join(args, " ")); where != unknownLocation {
		return where
	}
	if slices.ContainsFunc(args, isDatabaseVariable) {
		return remoteLocation
	}
	for name := range strings.FieldsSeq(databaseVariables) {
		if values := w.variables[name]; len(values) > 0 {
			return locateAddress(values[0])
		}
	}
	if w.selectsProduction(args) {
		return remoteLocation
	}
	for name := range strings.FieldsSeq(databaseVariables) {
		if value := w.getVariable(name); value != "" {
			return locateAddress(value)
		}
	}
	where := unknownLocation
	for name := range strings.FieldsSeq(databaseConfigFiles) {
		text := w.readFirstFile(w.dir, name).text
		w.spend(len(text) / byteBudget)
		for line := range strings.Lines(text) {
			key, value, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
			if key = strings.TrimSpace(key); isListed(databaseVariables+" url sqlalchemy.url flyway.url liquibase.command.url", key) {
				where = max(where, locateAddress(strings.Trim(value, "\"' \n")))
			}
		}
	}
	return where
}

func isDatabaseVariable(arg string) bool {
	_, name, _ := strings.Cut(arg, "$")
	return containsAny(splitName(name), "url uri dsn database db conn connection")
}

// locateURLs returns the location of the database URLs and connection strings in text. A remote one wins.
func locateURLs(text string) (where location) {
	for _, url := range findURLs(text) {
		if scheme, _, _ := strings.Cut(strings.ReplaceAll(url, "+", ":"), ":"); isListed(databaseSchemes+" sqlite sqlite3", scheme) {
			where = max(where, locateAddress(url))
		}
	}
	for setting := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ' ' || r == ';' }) {
		if key, host, _ := strings.Cut(setting, "="); isListed("host server", strings.TrimLeft(key, "-")) && host != "" {
			where = max(where, locateAddress(strings.TrimPrefix(host, "tcp:")))
		}
	}
	return where
}

// locateAddress takes a host with no domain, such as db, for a container on this machine.
func locateAddress(url string) location {
	url = strings.TrimPrefix(url, "jdbc:")
	host, _, _ := strings.Cut(parseAddress(url, "").host, ";")
	if isLoopback(url) || strings.HasPrefix(url, "sqlite") || strings.HasPrefix(url, "file:") || strings.HasPrefix(url, "h2:") ||
		!strings.ContainsAny(host, ".$") && !containsAny(splitName(host), productionWords) {
		return localLocation
	}
	return remoteLocation
}

// findURLs returns the URLs in text.
func findURLs(text string) (urls []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`,<>", r) }) {
		if index := strings.Index(word, "://"); index > 0 {
			urls = append(urls, word[strings.LastIndexAny(word[:index], "=:(")+1:])
		}
	}
	return urls
}

// sqlKeywords start a statement.
const sqlKeywords = "select show explain describe with insert update delete merge drop alter truncate grant revoke create copy call match"

// findStatements returns the SQL among args, or else on stdin.
func findStatements(args []string, stdin string) (statements []string) {
	for _, arg := range append(slices.Clip(args), stdin) {
		if _, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(arg, "-") {
			arg = value
		}
		if first, rest := cutWord(strings.Join(strings.Fields(stripSQL(arg)), " ")); rest != "" && isListed(sqlKeywords, strings.ToLower(first)) {
			statements = append(statements, arg)
		}
	}
	return statements
}

// sqlShells run statements on the server that their arguments name. Those with "~" default to this machine.
const sqlShells = `
cqlsh,cockroach,clickhouse,trino,presto,cypher-shell,usql,beeline,vsql,ysqlsh,mysqlsh,mycli,surreal,duckdb ~
snowsql,sqlplus,sqlcl .
`

// classifyStatements classifies a command that is given SQL. It reports false if the command has none.
func (w *walker) classifyStatements(name string, args []string, stdin string) (e effect, hasSQL bool) {
	line, mode := parseClientLine(args), findRow(sqlShells, name)
	isQuery := containsAny(line.operands, "query sql shell execute execute-sql execute-statement start-query-execution pg:psql psql connect")
	if mode == "" && !isQuery {
		return effect{}, false
	}
	statements := findStatements(args, stdin)
	for _, fileName := range line.values("-f --file --filename") {
		statements = append(statements, w.readInput(fileName))
	}
	hasScript := mode != "" && (stdin == unknown || slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "@") }))
	switch {
	case len(statements) == 0 && !hasScript:
		return effect{}, mode != ""
	case line.isDryRun() || line.has("--dry_run --local") || !hasScript && isSQLRead(strings.Join(statements, ";")):
		return effect{}, true
	case isListed("aws wrangler", name): // rules has their targets.
		return effect{}, false
	}
	endpoints := slices.Concat(w.getEndpoints(name, line), findURLs(strings.Join(args, " ")))
	if name == "duckdb" { // Only a MotherDuck database is remote.
		endpoints = slices.DeleteFunc(line.operands, func(word string) bool { return !strings.HasPrefix(word, "md:") })
	}
	if name == "cqlsh" {
		endpoints = append(endpoints, takeFirst(line.operands, 1)...)
	}
	if slices.ContainsFunc(endpoints, isLoopback) || mode == "~" && len(endpoints) == 0 || strings.Contains(strings.Join(args, " "), "@localhost") {
		return effect{}, true
	}
	return newEffect("write", name, parseAddress(cmp.Or(endpoints...), "").host), true
}
