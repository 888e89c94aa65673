package tools

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxMatches = 100_000

// A span is the part of a file from start up to end.
type span struct{ start, end int }

// A view is a file without the bytes that a search is to pass over.
// Searching it takes linear time, which a regular expression that allowed for those bytes would not.
type view struct {
	data, text []byte
	hidden     func(data []byte, i int) bool
}

func viewOf(data []byte, hidden func(data []byte, i int) bool) view {
	v := view{data: data, text: make([]byte, 0, len(data)), hidden: hidden}
	for i, c := range data {
		if !hidden(data, i) {
			v.text = append(v.text, c)
		}
	}
	return v
}

func hideNothing([]byte, int) bool { return false }

func hideCR(data []byte, i int) bool { return data[i] == '\r' && i+1 < len(data) && data[i+1] == '\n' }

func hideSpace(data []byte, i int) bool { return data[i] == ' ' || '\t' <= data[i] && data[i] <= '\r' }

// find returns the first maxCount occurrences of needle, which is not empty. Each takes in the hidden bytes just before it.
func (v view) find(needle []byte, maxCount int) (spans []span) {
	inData, inText := 0, 0
	moveTo := func(offset int) int {
		for ; inText < offset; inData++ {
			if !v.hidden(v.data, inData) {
				inText++
			}
		}
		return inData
	}
	for len(spans) < maxCount {
		i := bytes.Index(v.text[inText:], needle)
		if i < 0 {
			break
		}
		start := moveTo(inText + i)
		spans = append(spans, span{start, moveTo(inText + len(needle))})
	}
	return spans
}

// find returns each piece of data to replace.
func (in editInput) find(data []byte) ([]span, error) {
	hidden, old := hideCR, []byte(in.Old)
	if in.exactEndings() {
		hidden = hideNothing
	}
	file := viewOf(data, hidden)
	matches := file.find(old, maxMatches+1)
	switch {
	case len(matches) == 0:
		return nil, in.notFound(data)
	case len(matches) > maxMatches:
		return nil, fmt.Errorf("old_string occurs more than %d times; make it longer, or use bash", maxMatches)
	case in.ReplaceAll:
	case len(matches) > 1:
		return nil, fmt.Errorf("old_string occurs %d times, at %s; add neighbouring lines to make it unique, or set replace_all",
			len(matches), lineList(data, matches))
	case bytes.Contains(file.text[bytes.Index(file.text, old)+1:], old):
		return nil, errors.New("old_string matches in places that overlap; add neighbouring lines to make it unique")
	}
	return matches, nil
}

// notFound shows the model the file's own text, if it has only got the white space wrong.
func (in editInput) notFound(data []byte) error {
	if strings.ContainsRune(in.Old, utf8.RuneError) && !utf8.Valid(data) { // It is what read shows for a stray byte.
		return errors.New("old_string covers bytes that are not UTF-8; leave those out, or use bash")
	}
	if bare := viewOf([]byte(in.Old), hideSpace).text; len(bare) > 0 {
		if near := viewOf(data, hideSpace).find(bare, 1); len(near) > 0 {
			m := &near[0]
			text := data[m.start:m.end]
			space := text[:len(text)-len(bytes.TrimLeft(text, " \t\n\v\f\r"))]
			m.start += bytes.LastIndexByte(space, '\n') + 1
			return fmt.Errorf("old_string was not found, but the text at %s differs only in white space; use it as it stands:\n%s",
				lineList(data, near), excerpt(string(data[m.start:m.end]), 0, maxReadLine))
		}
	}
	return errors.New("old_string was not found; read the file again and copy the text exactly, without line numbers")
}

// lineList names the lines on which the first few matches begin.
func lineList(data []byte, matches []span) string {
	const maxListedLines = 10
	var lines []string
	for _, m := range matches[:min(len(matches), maxListedLines)] {
		lines = append(lines, strconv.Itoa(1+bytes.Count(data[:m.start], []byte{'\n'})))
	}
	if len(matches) == 1 {
		return "line " + lines[0]
	} else if len(matches) > maxListedLines {
		lines = append(lines, "…")
	}
	return "lines " + strings.Join(lines, ", ")
}
