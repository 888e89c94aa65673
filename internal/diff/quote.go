package diff

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// QuotePath returns path as git writes it: in double quotes and with C escapes if it holds a quote, a backslash or
// anything unprintable, and otherwise unchanged. Printable UTF-8 is never escaped.
func QuotePath(path string) string {
	const special, letters = "\a\b\t\n\v\f\r\"\\", `abtnvfr"\`
	var quoted []byte
	for rest := path; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch i := strings.IndexRune(special, r); {
		case i >= 0:
			quoted = append(quoted, '\\', letters[i])
		case unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1):
			quoted = append(quoted, rest[:size]...)
		default:
			for _, b := range []byte(rest[:size]) {
				quoted = fmt.Appendf(quoted, `\%03o`, b)
			}
		}
		rest = rest[size:]
	}
	if len(quoted) == len(path) {
		return path
	}
	return `"` + string(quoted) + `"`
}
