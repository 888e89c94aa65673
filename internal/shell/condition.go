package shell

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A truthValue is the result of a condition, as far as the text decides it.
type truthValue int

const (
	undecided truthValue = iota
	alwaysTrue
	alwaysFalse
)

func decide(condition bool) truthValue {
	if condition {
		return alwaysTrue
	}
	return alwaysFalse
}

func (t truthValue) negate() truthValue {
	if t == undecided {
		return undecided
	}
	return decide(t == alwaysFalse)
}

// canPrune reports whether branches may be skipped. A followed script often holds several commands behind a test of
// its arguments, whereas every branch of a typed command counts.
func (w *walker) canPrune() bool { return w.followDepth > 0 && w.loopDepth == 0 }

// expandCertain returns the fields of words, and whether they can have no other value. It follows no command in them.
func (w *walker) expandCertain(words ...*syntax.Word) ([]string, bool) {
	hasCommand := false
	for _, word := range words {
		syntax.Walk(word, func(node syntax.Node) bool {
			_, isStmt := node.(*syntax.Stmt)
			hasCommand = hasCommand || isStmt
			return !hasCommand && w.spend(1)
		})
	}
	if hasCommand {
		return nil, false
	}
	guessCount := w.guessCount
	fields := w.expandWords(words)
	return fields, guessCount == w.guessCount && !slices.ContainsFunc(fields, isDynamic)
}

func isDynamic(word string) bool { return strings.Contains(word, "$") }

// evaluateStmt decides a statement that only compares known strings or numbers.
func (w *walker) evaluateStmt(stmt *syntax.Stmt) truthValue {
	if !w.canPrune() {
		return undecided
	}
	result := undecided
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		if len(cmd.Args) > 1 && isListed("[ test", cmd.Args[0].Lit()) {
			if fields, isCertain := w.expandCertain(cmd.Args[1:]...); isCertain {
				result = evaluateTest(slices.DeleteFunc(fields, func(field string) bool { return field == "]" }))
			}
		}
	case *syntax.TestClause:
		result = w.evaluateTestExpr(cmd.X)
	}
	if stmt.Negated {
		return result.negate()
	}
	return result
}

func (w *walker) evaluateTestExpr(expr syntax.TestExpr) truthValue {
	var operator string
	var operands []syntax.TestExpr
	switch expr := expr.(type) {
	case *syntax.UnaryTest:
		operator, operands = expr.Op.String(), []syntax.TestExpr{expr.X}
	case *syntax.BinaryTest:
		operator, operands = expr.Op.String(), []syntax.TestExpr{expr.X, expr.Y}
	}
	var fields []string
	for _, operand := range operands {
		word, isWord := operand.(*syntax.Word)
		if !isWord {
			return undecided
		}
		values, isCertain := w.expandCertain(word)
		if !isCertain {
			return undecided
		}
		fields = append(fields, strings.Join(values, " "))
	}
	return evaluateTest(slices.Insert(fields, max(len(fields)-1, 0), operator))
}

// evaluateTest decides the arguments of test.
func evaluateTest(args []string) truthValue {
	switch {
	case len(args) == 2 && isListed("-z -n", args[0]):
		return decide((args[1] == "") == (args[0] == "-z"))
	case len(args) != 3 || strings.ContainsAny(args[0]+args[2], "*?[("):
		return undecided
	case isListed("= == !=", args[1]):
		return decide((args[0] == args[2]) == (args[1] != "!="))
	}
	left, leftErr := strconv.Atoi(args[0])
	right, rightErr := strconv.Atoi(args[2])
	switch {
	case leftErr != nil || rightErr != nil || !isListed("-eq -ne -lt -le -gt -ge", args[1]):
		return undecided
	case left < right:
		return decide(isListed("-ne -lt -le", args[1]))
	case left > right:
		return decide(isListed("-ne -gt -ge", args[1]))
	}
	return decide(isListed("-eq -le -ge", args[1]))
}

func (w *walker) walkIf(clause *syntax.IfClause, stdin string) {
	result := undecided
	switch len(clause.Cond) {
	case 0: // This is an else.
		result = alwaysTrue
	case 1:
		result = w.evaluateStmt(clause.Cond[0])
	}
	switch {
	case result == alwaysTrue:
		w.walkStmts(clause.Then, stdin)
	case result == alwaysFalse && clause.Else != nil:
		w.walkIf(clause.Else, stdin)
	case result == undecided:
		w.branch(func() {
			w.walkStmts(clause.Cond, stdin)
			dir := w.dir
			w.walkStmts(clause.Then, stdin)
			if clause.Else != nil {
				w.dir = dir
				w.walkIf(clause.Else, stdin)
			}
		})
	}
}

func (w *walker) walkCase(clause *syntax.CaseClause, stdin string) {
	if item, isDecided := w.selectCaseItem(clause); isDecided {
		if item != nil {
			w.walkStmts(item.Stmts, stdin)
		}
		return
	}
	w.walkChildren(clause.Word, stdin)
	for _, item := range clause.Items {
		dir := w.dir
		w.walkChildren(item, stdin)
		w.dir = dir
	}
}

// selectCaseItem returns the only item that runs, or nil if none does.
func (w *walker) selectCaseItem(clause *syntax.CaseClause) (item *syntax.CaseItem, isDecided bool) {
	if !w.canPrune() {
		return nil, false
	}
	fields, isCertain := w.expandCertain(clause.Word)
	if !isCertain {
		return nil, false
	}
	// Unlike path.Match, a case pattern gives the slash no special meaning.
	subject := strings.ReplaceAll(strings.Join(fields, " "), "/", "\x00")
	for _, item := range clause.Items {
		patterns, isCertain := w.expandCertain(item.Patterns...)
		if !isCertain || item.Op != syntax.Break {
			return nil, false
		}
		for _, pattern := range patterns {
			if strings.Contains(pattern, "[") {
				return nil, false
			}
			if isMatch, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), subject); isMatch {
				return item, true
			}
		}
	}
	return nil, true
}

// walkLoop walks a loop's body once, for iterations that are not known.
func (w *walker) walkLoop(loop syntax.Node, stdin string) {
	w.loopDepth++
	w.walkChildren(loop, stdin)
	w.loopDepth--
}

// followBuiltin follows the builtins that change the arguments or the flow of a script.
func (w *walker) followBuiltin(name string, args []string) {
	isCertain := w.canPrune() && w.branches == 0
	switch name {
	case "exit":
		w.hasExited = isCertain && !w.hasJumped
	case "return", "break", "continue":
		w.hasJumped = true
	case "shift":
		if !isCertain || w.hasJumped || len(args) > 0 || len(w.params) == 0 {
			w.params = nil
		} else if len(w.params) > 1 {
			w.params = slices.Concat(w.params[:1], w.params[2:])
		}
	case "set":
		if len(parseLeadingFlags(args, "-o").operands) > 0 && !strings.HasPrefix(args[0], "+") {
			w.params = nil
		}
	}
}

// markArithmetic notes that the variables in an arithmetic expression may have changed.
func (w *walker) markArithmetic(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		if literal, isLiteral := node.(*syntax.Lit); isLiteral {
			w.uncertain[literal.Value] = true
		}
		return w.spend(1)
	})
}
