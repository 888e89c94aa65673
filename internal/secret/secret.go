// Package secret finds credentials in file content, with gitleaks' rules and a few of its own.
//
// Every hook is a new process, so the rules are static data and the package has no initialisation.
// A pattern is compiled only after a keyword and a character-run prefilter have both matched.
package secret

//go:generate go run ./generate

import (
	"bytes"
	"slices"
)

// Version changes whenever the result of Find can change. Increment its prefix after a change to the matching code.
const Version = "3-" + rulesDigest

// maxSearchedBytes bounds the text per file that patterns are run on, and so the time of Find on a log full of near misses.
const maxSearchedBytes = 512 << 10

// TooManyCandidates is the Rule of the last finding if the search of a file was abandoned. The rest may hold anything.
const TooManyCandidates = "too-many-candidates"

// Finding is one credential in a file.
type Finding struct {
	// Rule is the id of the rule that matched, such as "github-pat".
	Rule string
	// value is the credential without white space.
	value []byte
}

// Find returns the credentials in content, which may be ASCII-compatible text, UTF-16 or binary.
// Some rules apply only to certain file names, and are selected by path.
func Find(path string, content []byte) []Finding {
	text := normalizeText(content)
	var findings []Finding
	searchedBytes := 0
	// searchedUntil holds, for each rule, the offset before which keywords need no further search.
	var searchedUntil [len(rules)]int
	for offset, match := range findKeywords(text) {
		r := &rules[match.ruleIndex]
		if offset < searchedUntil[match.ruleIndex] || !r.acceptsContext(text, offset, offset+len(match.text)) || !r.appliesTo(path) {
			continue
		}
		start, end := r.selectWindow(text, offset)
		// A keyword in the second half of the window may start a credential that ends outside it.
		searchedUntil[match.ruleIndex] = min(findLineEnd(text, offset, end), offset+(end-offset)/2)
		if !r.run.occursIn(text[start:end]) {
			continue
		}
		searchedBytes += end - start
		if searchedBytes > maxSearchedBytes {
			// With the rest of the text as its value, RemoveKnown removes the finding only if all of that is known.
			return append(findings, Finding{TooManyCandidates, removeSpace(text[start:])})
		}
		findings = r.appendFindings(findings, text[start:end])
	}
	return findings
}

// EncodeFindings returns bytes that are equal for equal lists of credentials. They contain the credentials.
func EncodeFindings(findings []Finding) (encoded []byte) {
	for _, finding := range findings {
		encoded = append(append(encoded, finding.value...), '\n')
	}
	return encoded
}

// RemoveKnown deletes from findings, in place, each credential that also occurs in content.
// Encoding, line endings and indentation do not affect the comparison.
func RemoveKnown(findings []Finding, content []byte) []Finding {
	if len(findings) == 0 {
		return findings
	}
	text := removeSpace(normalizeText(content))
	// Findings are nearly in file order, so each search starts at the previous match.
	previous := 0
	return slices.DeleteFunc(findings, func(finding Finding) bool {
		if offset := bytes.Index(text[previous:], finding.value); offset >= 0 {
			previous += offset
			return true
		}
		return bytes.Contains(text, finding.value)
	})
}

// normalizeText removes carriage returns and the NUL bytes of UTF-16 text, and replaces other NUL bytes with newlines.
// It needs no byte order mark, so it also handles UTF-16 that was appended to a UTF-8 file.
// It also unescapes double quotes, for source code inside a JSON string, as in a Jupyter notebook.
func normalizeText(content []byte) []byte {
	if escapedQuote := []byte(`\"`); bytes.Contains(content, escapedQuote) {
		content = bytes.ReplaceAll(content, escapedQuote, escapedQuote[1:])
	}
	if bytes.IndexByte(content, 0) < 0 && bytes.IndexByte(content, '\r') < 0 {
		return content
	}
	isNUL := func(offset int) bool { return offset >= 0 && offset < len(content) && content[offset] == 0 }
	text := make([]byte, 0, len(content))
	for offset, character := range content {
		switch {
		case character == '\r':
			if !bytes.HasPrefix(content[offset+1:], []byte("\n")) && !isNUL(offset+1) {
				text = append(text, '\n')
			}
		case character != 0:
			text = append(text, character)
		case isNUL(offset - 1):
		case isNUL(offset+1) || !isNUL(offset-2) && !isNUL(offset+2):
			text = append(text, '\n')
		}
	}
	return text
}

func removeSpace(text []byte) []byte {
	return slices.DeleteFunc(slices.Clone(text), func(character byte) bool { return character <= ' ' })
}
