package tools

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// maxResult is roughly the most text that a file tool returns.
	maxResult = 50 << 10
	bom       = "\ufeff"
)

// validText makes s fit for a JSON string, which is how it reaches a model.
func validText(s string) string {
	return strings.ToValidUTF8(s, "\ufffd")
}

// excerpt returns about size bytes of s from index start, cut between characters, with "…" for each part left out.
func excerpt(s string, start, size int) string {
	start, end := runeStart(s, start), runeStart(s, min(start+size, len(s)))
	part := validText(s[start:end])
	if start > 0 {
		part = "…" + part
	}
	if end < len(s) {
		part += "…"
	}
	return part
}

// runeStart moves i back to the first byte of its character.
func runeStart(s string, i int) int {
	for stop := max(i-utf8.UTFMax+1, 0); i > stop && i < len(s) && !utf8.RuneStart(s[i]); {
		i--
	}
	return i
}

// listing joins as many lines as limit and maxResult allow, and reports whether that is all of them.
func listing(lines []string, limit int) (text string, whole bool) {
	var out strings.Builder
	for i, line := range lines {
		if i == limit || out.Len() >= maxResult {
			return out.String(), false
		}
		out.WriteString(line + "\n")
	}
	return out.String(), true
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
