package tools

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// A pattern is a regular expression with a cheap test that rules out most text.
// Package regexp is many times slower than a search for a fixed string.
type pattern struct {
	*regexp.Regexp
	// needles holds strings of which any match contains at least one. It is empty if none are known.
	needles [][]byte
	// folded says that the needles must be sought in text that has been through lowerASCII.
	folded bool
}

func compilePattern(expr string) (pattern, error) {
	re, err := regexp.Compile(expr)
	if err != nil {
		return pattern{}, err
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return pattern{}, err
	}
	p := pattern{Regexp: re}
	for _, literal := range requiredLiterals(tree) {
		p.needles = append(p.needles, []byte(needle(literal)))
		p.folded = p.folded || literal.Flags&syntax.FoldCase != 0
	}
	if p.folded {
		for i, n := range p.needles {
			p.needles[i] = lowerASCII(nil, n)
		}
	}
	return p, nil
}

func (p pattern) mayMatch(text []byte) bool {
	return len(p.needles) == 0 || slices.ContainsFunc(p.needles, func(n []byte) bool { return bytes.Contains(text, n) })
}

// requiredLiterals returns literals of which any match of re contains one, or nil.
func requiredLiterals(re *syntax.Regexp) []*syntax.Regexp {
	var literals []*syntax.Regexp
	switch re.Op {
	case syntax.OpLiteral:
		return []*syntax.Regexp{re}
	case syntax.OpCapture, syntax.OpPlus:
		return requiredLiterals(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if choice := requiredLiterals(sub); shortestNeedle(choice) > shortestNeedle(literals) {
				literals = choice
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			choice := requiredLiterals(sub)
			if choice == nil {
				return nil
			}
			literals = append(literals, choice...)
		}
	}
	return literals
}

func shortestNeedle(literals []*syntax.Regexp) int {
	shortest := 0
	for i, literal := range literals {
		if n := len(needle(literal)); i == 0 || n < shortest {
			shortest = n
		}
	}
	return shortest
}

// needle returns the longest part of a literal that can be sought as plain bytes.
func needle(literal *syntax.Regexp) string {
	folds := literal.Flags&syntax.FoldCase != 0
	longest := ""
	for part := range strings.FieldsFuncSeq(string(literal.Rune), func(r rune) bool {
		// K and S also fold to letters outside ASCII, and U+FFFD matches any invalid byte.
		return r == utf8.RuneError || folds && (r >= utf8.RuneSelf || strings.ContainsRune("KkSs", r))
	}) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}

// lowerASCII returns text with A to Z in lower case and every offset unchanged, reusing buf.
func lowerASCII(buf, text []byte) []byte {
	buf = append(buf[:0], text...)
	for i, c := range buf {
		if c-'A' <= 'Z'-'A' {
			buf[i] = c + ('a' - 'A')
		}
	}
	return buf
}
