package secret

import (
	"bytes"
	"iter"
	"slices"
	"strings"
	"sync"
)

// keyword is lower-case text, at least two bytes long, that must be present for a rule to apply.
type keyword struct {
	text      string
	ruleIndex int
}

// keywordTable maps hashPair of two bytes to one more than the index of the first keyword that may start with them.
type keywordTable [1 << 12]uint16

var (
	firstKeyword     keywordTable
	firstKeywordOnce sync.Once
)

// hashPair maps two bytes to 12 bits. It is case-insensitive, and has no collisions among the characters of keywords.
func hashPair(first, second byte) int {
	return int(first&0x1f|first>>1&0x20)<<6 | int(second&0x1f|second>>1&0x20)
}

func lowerASCII(character byte) byte {
	if 'A' <= character && character <= 'Z' {
		return character + 'a' - 'A'
	}
	return character
}

// findKeywords yields each case-insensitive occurrence of a keyword in text, with its offset.
func findKeywords(text []byte) iter.Seq2[int, keyword] {
	firstKeywordOnce.Do(func() {
		for index := len(keywords) - 1; index >= 0; index-- {
			firstKeyword[hashPair(keywords[index].text[0], keywords[index].text[1])] = uint16(index + 1)
		}
	})
	return func(yield func(int, keyword) bool) {
		for offset := 0; offset+1 < len(text); offset++ {
			first := int(firstKeyword[hashPair(text[offset], text[offset+1])])
			if first == 0 {
				continue
			}
			prefix := keywords[first-1].text
			for _, candidate := range keywords[first-1:] { // The keywords are sorted.
				if candidate.text[1] != prefix[1] || candidate.text[0] != prefix[0] {
					break
				}
				if hasPrefixFold(text[offset:], candidate.text) && !yield(offset, candidate) {
					return
				}
			}
		}
	}
}

func hasPrefixFold(text []byte, lowerPrefix string) bool {
	if len(text) < len(lowerPrefix) {
		return false
	}
	for index := len(lowerPrefix) - 1; index >= 0; index-- {
		if lowerASCII(text[index]) != lowerPrefix[index] {
			return false
		}
	}
	return true
}

// characterRun is a sequence of at least length characters from an ASCII bit set.
type characterRun struct {
	set    [2]uint64
	length int
}

// occursIn reports whether text contains the run. It tests each candidate from its end, so most bytes are skipped.
func (r characterRun) occursIn(text []byte) bool {
	for start := 0; start+r.length <= len(text); {
		index := start + r.length - 1
		for index >= start && (text[index] >= 0x80 || r.set[text[index]/64]&(1<<(text[index]%64)) != 0) {
			index--
		}
		if index < start {
			return true
		}
		start = index + 1
	}
	return false
}

// acceptsContext is an additional prefilter for the rules whose keywords are frequent in source code or base64.
// The keyword is text[start:end].
func (r *rule) acceptsContext(text []byte, start, end int) bool {
	startsWord := start == 0 || !isWordCharacter(text[start-1])
	rest := text[end:min(end+256, len(text))]
	switch r.id {
	case "generic-api-key":
		value := findAssignedValue(rest, ".=+/-")
		return len(value) >= 12 && bytes.ContainsAny(value, "0123456789+/=") && !isIdentifier(value) && computeEntropy(value) > r.minEntropy
	case "assigned-key":
		value := findAssignedValue(rest, "+/-")
		return !isUnqualifiedKey(text, start) && len(value) >= 20 && !isIdentifier(value)
	case "quoted-password", "unquoted-password":
		value := findAssignedValue(rest, "!#$%&()*+,-./:;<=>?@[\\]^`{|}~")
		return !isUnqualifiedKey(text, start) && len(value) >= 8 && bytes.ContainsAny(value, "0123456789")
	case "url-password":
		authority := rest[:countLeading(rest, func(character byte) bool { return character > ' ' && character != '/' })]
		return bytes.IndexByte(authority, '@') >= 0 && bytes.IndexByte(authority, ':') >= 0
	case "private-key":
		return bytes.Contains(bytes.ToUpper(rest[:min(len(rest), 112)]), []byte("PRIVATE KEY"))
	case "jwt":
		header := text[start:min(start+4096, len(text))]
		return startsWord && bytes.HasPrefix(header[countLeading(header, isWordCharacter):], []byte(".ey"))
	case "jwt-base64":
		return startsWord && string(text[start:end]) == "ZXlK"
	case "vault-service-token":
		return startsWord && countLeading(rest, func(character byte) bool { return isWordCharacter(character) || character == '-' }) >= 24
	case "twilio-api-key":
		return startsWord && text[start] == 'S' && text[start+1] == 'K'
	}
	return true
}

// isUnqualifiedKey reports whether the keyword at start is "key" without a prefix as in "api_key" or "secretKey".
func isUnqualifiedKey(text []byte, start int) bool {
	before := bytes.TrimRight(text[max(start-8, 0):start], "_-")
	return hasPrefixFold(text[start:], "key") && !slices.ContainsFunc([]string{"secret", "api", "access", "private", "auth"}, func(prefix string) bool {
		return hasPrefixFold(before[max(len(before)-len(prefix), 0):], prefix)
	})
}

// findAssignedValue returns the word characters and punctuation that follow the first operator near the start of text.
func findAssignedValue(text []byte, punctuation string) []byte {
	const maxOperatorOffset = 24
	operator := bytes.IndexAny(text[:min(maxOperatorOffset, len(text))], "=>:|?,")
	if operator < 0 {
		return nil
	}
	value := bytes.TrimLeft(text[operator:], "=>:|?,`'\" \t\n")
	return value[:countLeading(value, func(character byte) bool {
		return isWordCharacter(character) || character >= 0x80 || strings.IndexByte(punctuation, character) >= 0
	})]
}

func countLeading(text []byte, accepts func(byte) bool) int {
	for index, character := range text {
		if !accepts(character) {
			return index
		}
	}
	return len(text)
}

func isWordCharacter(character byte) bool {
	return 'a' <= character|0x20 && character|0x20 <= 'z' || '0' <= character && character <= '9' || character == '_'
}

// selectWindow returns the bounds of the text to search for a keyword at offset: its line and the next, shortened if they are long.
func (r *rule) selectWindow(text []byte, offset int) (start, end int) {
	before, after := 128, 512
	switch r.id {
	case "private-key":
		end = min(offset+32<<10, len(text))
		if index := bytes.Index(text[offset:end], []byte("-----END")); index >= 0 {
			end = min(offset+index+128, end)
		}
		return offset, end
	case "kubernetes-secret-yaml", "curl-auth-header", "curl-auth-user":
		return max(offset-512, 0), min(offset+1024, len(text))
	case "generic-api-key", "assigned-key", "quoted-password", "unquoted-password":
		before = 32
	case "jwt", "jwt-base64":
		after = 16 << 10
	}
	start, end = max(offset-before, 0), min(offset+after, len(text))
	start += bytes.LastIndexByte(text[start:offset], '\n') + 1
	return start, findLineEnd(text, findLineEnd(text, offset, end), end)
}

// findLineEnd returns the offset after the first newline in text[offset:limit], or limit if there is none.
func findLineEnd(text []byte, offset, limit int) int {
	if index := bytes.IndexByte(text[offset:limit], '\n'); index >= 0 {
		return offset + index + 1
	}
	return limit
}
