package shell

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A walker follows a script in the order in which it would run, taking every branch.
type walker struct {
	Analysis
	processState
	patterns []string
	seen     map[string]bool
	params   []string // $0 and on; nil when unknown
	// hasUncertainParams and hasUncertainArgs say that params, or the current command's words, may have other values.
	hasUncertainParams, hasUncertainArgs bool
	// guessCount counts the expansions that gave one of several possible values.
	guessCount int
	// hasJumped is set once the current function or script may have skipped commands by return, break or continue.
	hasJumped bool
	// last is the command whose failure would be the script's.
	last          *syntax.CallExpr
	effects       int
	depth, budget int

	files fileSet
	// followDepth counts the enclosing calls of follow.
	followDepth int
	inProgress  map[string]bool
	// isIncomplete is set if a script could not be read or located, so that no exit code proves anything.
	isIncomplete bool
	// isNameIgnored is set if a pattern, a table or a file's text has classified the current command, so that its name need not.
	isNameIgnored bool
	// unknownCount counts the programs and scripts whose effects are not known.
	unknownCount int
	// isRemote is set if the script runs on another machine, and changesMachine once it may change anything there.
	isRemote, changesMachine bool
}

type function struct {
	body            *syntax.Stmt
	called, running bool
	// isFollowed is set if a followed file defined the function.
	isFollowed bool
}

// unknown stands for text that only running the script would give.
const unknown = "$(...)"

// rootVariable expands to rootMarker.
const rootVariable = "BELAY_WORKSPACE_ROOT"

func newWalker(budget int, patterns []string) *walker {
	return &walker{
		patterns: patterns, budget: budget,
		seen: map[string]bool{}, inProgress: map[string]bool{}, files: fileSet{contents: map[string]fileContent{}},
		processState: processState{variables: map[string][]string{}, uncertain: map[string]bool{}, functions: map[string]*function{}},
	}
}

func (w *walker) walkScript(script string) {
	stmts, rest := parse(script)
	if len(stmts) > 0 && rest == "" {
		w.last = lastCall(stmts[len(stmts)-1])
	}
	w.walkStmts(stmts, "")
	w.walkUnparsed(rest)
	w.invokeUncalled()
	if w.effects != 1 || w.isIncomplete {
		w.proof = proof{}
	}
}

// invokeUncalled follows the functions that may be called in ways that are not followed.
func (w *walker) invokeUncalled() {
	for _, name := range slices.Sorted(maps.Keys(w.functions)) {
		if f := w.functions[name]; !f.called && (!f.isFollowed || w.hasDynamicCall) {
			w.branch(func() { w.invoke(f, nil, "") })
		}
	}
}

func lastCall(stmt *syntax.Stmt) *syntax.CallExpr {
	if stmt.Negated || stmt.Background {
		return nil
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		return cmd
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.AndStmt {
			return lastCall(cmd.Y)
		}
	}
	return nil
}

func (w *walker) record(e effect) {
	if len(e.targets) > 0 {
		w.effects++
	}
	for _, target := range e.targets {
		target = strings.ReplaceAll(strings.ReplaceAll(target, rootMarker+"/", ""), rootMarker, ".")
		if !w.seen[target] && (!w.isInContainer || !namesContainerHost(target)) {
			w.seen[target] = true
			w.Targets = append(w.Targets, target)
		}
	}
}

// spend reports whether the budget allows more work.
func (w *walker) spend(cost int) bool {
	if w.budget -= cost; w.budget >= 0 && w.depth <= maxDepth {
		return true
	}
	w.Opaque = true
	w.record(newEffect(tooComplex))
	return false
}

// walkText follows the text given to a shell, with params as its $0 and on.
func (w *walker) walkText(text string, params []string, stdin string) {
	if !w.spend(len(text)) {
		return
	}
	stmts, rest := parse(text)
	w.withParams(params, func() {
		w.walkStmts(stmts, stdin)
		w.walkUnparsed(rest)
	})
}

func (w *walker) invoke(f *function, params []string, stdin string) {
	f.called, f.running = true, true
	walk := func() { w.withParams(params, func() { w.walkStmt(f.body, stdin) }) }
	if f.isFollowed {
		w.follow(walk)
		w.hasExited = w.hasExited && w.followDepth > 0
	} else {
		walk()
	}
	f.running = false
}

func (w *walker) withParams(params []string, walk func()) {
	outer, wasUncertain, hadJumped := w.params, w.hasUncertainParams, w.hasJumped
	w.params, w.hasUncertainParams = params, w.hasUncertainArgs
	w.depth++
	walk()
	w.depth--
	w.params, w.hasUncertainParams, w.hasJumped = outer, wasUncertain, hadJumped
}

func (w *walker) branch(walk func()) {
	w.branches++
	walk()
	w.branches--
}

func (w *walker) walkStmts(stmts []*syntax.Stmt, stdin string) {
	for _, stmt := range stmts {
		w.walkStmt(stmt, stdin)
	}
}

// walkStmt follows a statement that is fed stdin, and returns what it prints.
func (w *walker) walkStmt(stmt *syntax.Stmt, stdin string) string {
	if w.hasExited || !w.spend(1) {
		return unknown
	}
	var outputPath string
	var isAppend bool
	for _, r := range stmt.Redirs {
		word := w.expandWord(r.Word)
		stdin = w.redirect(r, word, stdin)
		if r.N == nil && (r.Op == syntax.RdrOut || r.Op == syntax.AppOut) {
			outputPath, isAppend = word, r.Op == syntax.AppOut
		}
	}
	output := w.walkCommand(stmt, stdin)
	if outputPath != "" {
		w.recordWrite(outputPath, output, isAppend)
	}
	w.hasExited = w.hasExited && !stmt.Background
	return output
}

func (w *walker) walkCommand(stmt *syntax.Stmt, stdin string) string {
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return w.walkCall(cmd, stdin)
	case *syntax.BinaryCmd:
		return w.walkBinary(cmd, stdin)
	case *syntax.Block:
		w.walkStmts(cmd.Stmts, stdin)
	case *syntax.DeclClause:
		w.declare(cmd)
	case *syntax.ForClause:
		w.walkFor(cmd, stdin)
	case *syntax.FuncDecl:
		w.define(cmd)
	case *syntax.IfClause:
		w.walkIf(cmd, stdin)
	case *syntax.CaseClause:
		w.walkCase(cmd, stdin)
	case *syntax.WhileClause:
		w.walkLoop(cmd, stdin)
	case *syntax.Subshell:
		dir := w.dir
		w.walkChildren(cmd, stdin)
		w.dir = dir
	default:
		w.walkChildren(cmd, stdin)
	}
	return unknown
}

func (w *walker) walkBinary(cmd *syntax.BinaryCmd, stdin string) string {
	isPipe := cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll
	if result := w.evaluateStmt(cmd.X); result != undecided && !isPipe {
		if (result == alwaysTrue) == (cmd.Op == syntax.AndStmt) {
			w.walkStmt(cmd.Y, stdin)
		}
		return unknown
	}
	output := w.walkStmt(cmd.X, stdin)
	if isPipe {
		w.hasExited = false
		w.branch(func() { output = w.walkStmt(cmd.Y, output) })
		return output
	}
	w.branch(func() { output = w.walkStmt(cmd.Y, stdin) })
	if cmd.Op == syntax.AndStmt && isChangeDir(cmd.X) {
		return output
	}
	return unknown
}

func isChangeDir(stmt *syntax.Stmt) bool {
	call, isCall := stmt.Cmd.(*syntax.CallExpr)
	return isCall && len(call.Args) > 0 && call.Args[0].Lit() == "cd"
}

func (w *walker) define(decl *syntax.FuncDecl) {
	w.Opaque = true
	if decl.Name == nil {
		w.walkChildren(decl, "")
		return
	}
	// Either of two definitions may be the one in force.
	if old := w.functions[decl.Name.Value]; old != nil && !old.called && (!old.isFollowed || w.branches > 0) {
		w.branch(func() { w.invoke(old, nil, "") })
	}
	w.functions[decl.Name.Value] = &function{body: decl.Body, isFollowed: w.followDepth > 0}
}

// walkChildren follows whatever runs within any other kind of node.
func (w *walker) walkChildren(root syntax.Node, stdin string) {
	w.branch(func() {
		syntax.Walk(root, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.Stmt:
				w.walkStmt(node, stdin)
				return false
			case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
				w.Opaque = true
				w.markArithmetic(node)
			case *syntax.ParamExp, *syntax.CmdSubst, *syntax.WordIter, *syntax.TestClause, *syntax.CoprocClause:
				w.Opaque = true
			}
			return w.spend(1)
		})
	})
}

func (w *walker) walkFor(clause *syntax.ForClause, stdin string) {
	iter, ok := clause.Loop.(*syntax.WordIter)
	if !ok {
		w.walkLoop(clause, stdin)
		return
	}
	guessCount := w.guessCount
	items := w.expandWords(iter.Items)
	if len(items) == 0 {
		items = []string{unknown}
	}
	if guessCount != w.guessCount || strings.ContainsAny(strings.Join(items, ""), "$*?[{") {
		w.loopDepth++
		defer func() { w.loopDepth-- }()
	}
	for _, item := range items {
		if !w.spend(1) {
			return
		}
		delete(w.variables, iter.Name.Value)
		w.set(iter.Name.Value, item)
		w.walkStmts(clause.Do, stdin)
	}
}

// redirect returns the statement's input once r, whose operand is word, applies.
func (w *walker) redirect(r *syntax.Redirect, word, stdin string) string {
	w.Opaque = w.Opaque || r.N != nil && strings.HasPrefix(r.N.Value, "{")
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return w.expandHeredoc(r)
	case syntax.WordHdoc:
		return word
	case syntax.RdrIn:
		return w.readScriptInput(word)
	case syntax.DplIn:
		return unknown
	case syntax.DplOut:
		if strings.Trim(word, "0123456789-") == "" {
			return stdin
		}
	}
	w.Opaque = w.Opaque || word != "/dev/null"
	w.changesMachine = w.changesMachine || word != "/dev/null"
	if strings.HasPrefix(word, "/dev/tcp/") || strings.HasPrefix(word, "/dev/udp/") {
		host, port, _ := strings.Cut(word[len("/dev/tcp/"):], "/")
		w.record(classifySend(host, port))
	}
	return stdin
}

func (w *walker) walkCall(call *syntax.CallExpr, stdin string) string {
	guessCount := w.guessCount
	words := w.expandWords(call.Args)
	isUncertain := guessCount != w.guessCount || slices.ContainsFunc(words[min(1, len(words)):], isDynamic)
	if len(words) == 0 {
		w.assign(call.Assigns)
		return unknown
	}
	defer w.unshadow(len(w.shadowed))
	for _, a := range call.Assigns {
		if a.Name != nil {
			w.shadow(a.Name.Value)
		}
	}
	guessCount = w.guessCount
	branches := w.branches
	w.branches = 0 // These values hold whenever the command runs.
	w.assign(call.Assigns)
	w.branches = branches
	for _, a := range call.Assigns {
		if a.Name != nil {
			w.uncertain[a.Name.Value] = guessCount != w.guessCount
		}
	}
	w.hasUncertainArgs = isUncertain
	if p := w.run(words, stdin); call == w.last {
		w.proof = p
	}
	return w.getOutput(words, stdin)
}
