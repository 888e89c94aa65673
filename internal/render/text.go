// Package render prepares text for people, in the same way for every interface.
package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe escapes the control characters, bidirectional controls and invalid UTF-8 in text, so that a terminal can display it.
func Safe(text string) string {
	var safe strings.Builder
	for i, r := range text {
		switch {
		case r == '\n', r == '\t':
			safe.WriteRune(r)
		case r == '\r' && strings.HasPrefix(text[i:], "\r\n"):
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			fmt.Fprintf(&safe, `\x%02x`, text[i])
		case unicode.IsControl(r):
			fmt.Fprintf(&safe, `\x%02x`, r)
		case unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&safe, `\u%04x`, r)
		default:
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Count returns a number with its noun, as in "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Subject returns the main argument in a call's JSON input, or else input itself.
func Subject(input string) string {
	var arguments struct{ Command, Pattern, Path, Question string }
	_ = json.Unmarshal([]byte(input), &arguments)
	return cmp.Or(arguments.Command, arguments.Pattern, arguments.Path, arguments.Question, input)
}
