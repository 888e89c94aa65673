package secret

import (
	"bytes"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// rule describes one kind of credential. An empty pattern field does not apply.
type rule struct {
	id, pattern, pathPattern string
	// run occurs in every match of pattern.
	run characterRun
	// secretGroup is the submatch that holds the credential. Zero selects the first non-empty submatch, or else the whole match.
	secretGroup int
	// minEntropy is the Shannon entropy, in bits per byte, that the credential must exceed.
	minEntropy float64
	// A match is discarded if one of these patterns matches the credential, the whole match or its line.
	allowedSecret, allowedMatch, allowedLine string
	// stopwords is a space-separated list of substrings that mark a value as no credential.
	stopwords string
}

// compiledPatterns maps a pattern to its *regexp.Regexp.
var compiledPatterns sync.Map

func compilePattern(pattern string) *regexp.Regexp {
	compiled, found := compiledPatterns.Load(pattern)
	if !found {
		compiled, _ = compiledPatterns.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	return compiled.(*regexp.Regexp)
}

func matchesPattern(pattern string, text []byte) bool {
	return pattern != "" && compilePattern(pattern).Match(text)
}

func (r *rule) isGeneric() bool { return r.id == "generic-api-key" || r.id == "assigned-key" }

// appliesTo reports whether the rule applies to the file at path.
func (r *rule) appliesTo(path string) bool {
	switch {
	case r.isGeneric():
		return !isLockFile(path)
	case r.id == "kubernetes-secret-yaml": // Its keyword is too frequent to compile a pattern for.
		return strings.EqualFold(filepath.Ext(path), ".yaml") || strings.EqualFold(filepath.Ext(path), ".yml")
	}
	return r.pathPattern == "" || matchesPattern(r.pathPattern, []byte(path))
}

// appendFindings appends the rule's matches in window.
func (r *rule) appendFindings(findings []Finding, window []byte) []Finding {
	for _, bounds := range compilePattern(r.pattern).FindAllSubmatchIndex(window, -1) {
		value := r.selectValue(window, bounds)
		line := window[bytes.LastIndexByte(window[:bounds[0]], '\n')+1 : findLineEnd(window, bounds[1]-1, len(window))]
		// The match is extended to the start of its identifier, as in "primary_key".
		matchStart := len(bytes.TrimRightFunc(window[:bounds[0]], func(character rune) bool {
			return character < 0x80 && isWordCharacter(byte(character)) || character == '.' || character == '-'
		}))
		isAllowed := computeEntropy(value) <= r.minEntropy || r.isGeneric() && isIdentifier(value) ||
			matchesPattern(r.allowedSecret, value) || matchesPattern(r.allowedMatch, window[matchStart:bounds[1]]) ||
			r.containsStopword(value) || matchesPattern(placeholderPattern, value) || matchesPattern(r.allowedLine, line)
		if !isAllowed {
			findings = append(findings, Finding{r.id, removeSpace(value)})
		}
	}
	return findings
}

// selectValue returns the credential of the match with the given submatch bounds.
func (r *rule) selectValue(window []byte, bounds []int) []byte {
	// The submatches of these rules are constant fragments, which do not identify a credential.
	if r.id == "jwt-base64" || r.id == "microsoft-teams-webhook" {
		return window[bounds[0]:bounds[1]]
	}
	for group := max(r.secretGroup, 1); 2*group < len(bounds); group++ {
		if start, end := bounds[2*group], bounds[2*group+1]; start < end {
			return window[start:end]
		}
	}
	return window[bounds[0]:bounds[1]]
}

// containsStopword ignores stopwords that cover under a quarter of value, since a long random key often contains one by chance.
func (r *rule) containsStopword(value []byte) bool {
	lowerValue, coveredLength := strings.ToLower(string(value)), 0
	for word := range strings.FieldsSeq(r.stopwords) {
		if strings.Contains(lowerValue, word) {
			coveredLength += len(word)
		}
	}
	return 4*coveredLength >= len(value)
}

// isIdentifier reports whether value consists mostly of lower-case words and has at most one number, like ed25519.PrivateKey.
func isIdentifier(value []byte) bool {
	numberCount, wordLength := 0, 0
	for range bytes.FieldsFuncSeq(value, func(character rune) bool { return character < '0' || character > '9' }) {
		numberCount++
	}
	for word := range bytes.FieldsFuncSeq(value, func(character rune) bool { return character < 'a' || character > 'z' }) {
		if len(word) >= 3 {
			wordLength += len(word) + 1 // With its capital letter or separator.
		}
	}
	return numberCount <= 1 && 20*wordLength >= 11*len(value)
}

// isLockFile reports whether path names a package manager's list of checksums.
func isLockFile(path string) bool {
	return slices.ContainsFunc([]string{".sum", ".lock", "-lock.json", "-lock.yaml"}, func(suffix string) bool {
		return strings.HasSuffix(path, suffix)
	})
}

func computeEntropy(value []byte) float64 {
	var counts [256]int
	for _, character := range value {
		counts[character]++
	}
	entropy := 0.0
	for _, count := range counts {
		if count > 0 {
			frequency := float64(count) / float64(len(value))
			entropy -= frequency * math.Log2(frequency)
		}
	}
	return entropy
}
