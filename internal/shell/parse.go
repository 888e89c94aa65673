package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parse returns the statements before the first syntax error, and all the text after them if there is one.
func parse(script string) (stmts []*syntax.Stmt, rest string) {
	failed := false
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		if failed = failed || err != nil; !failed {
			stmts = append(stmts, stmt)
		}
	}
	switch {
	case !failed:
		return stmts, ""
	case len(stmts) == 0:
		return nil, script
	}
	return stmts, script[min(int(stmts[len(stmts)-1].End().Offset()), len(script)):] + "\n"
}

// walkUnparsed follows text that does not parse, line by line: the shell may accept what the parser did not.
func (w *walker) walkUnparsed(text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		w.Opaque, w.changesMachine = true, true
		if !w.spend(commandCost) {
			return
		}
		stmts, rest := parse(line)
		w.walkStmts(stmts, unknown)
		for piece := range strings.FieldsFuncSeq(rest, func(r rune) bool { return strings.ContainsRune(";|&()`", r) }) {
			if words := splitUnparsed(piece); len(words) > 0 {
				w.run(words, unknown)
			}
		}
	}
}

func splitUnparsed(piece string) (words []string) {
	for word := range strings.FieldsSeq(piece) {
		word = strings.Trim(word, `"'`)
		if len(words) > 0 || !isListed("if then elif else while until do ! { }", word) && !isAssignment(word) {
			words = append(words, word)
		}
	}
	return words
}
