package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/belay/belay/internal/diff"
)

const maxGrepLine = 400

// A searcher runs a query on one file after another, reusing its buffers.
type searcher struct {
	query
	root    *os.Root
	content bytes.Buffer
	lowered []byte
}

// search returns the file's lines of output. It may stop once they outnumber the limit.
func (s *searcher) search(ctx context.Context, path string) ([]string, error) {
	text, err := s.loadText(path)
	if err != nil {
		return nil, err
	}
	var matches []int
	for n := range s.matchingLines(ctx, text) {
		matches = append(matches, n)
		if s.output == outputFiles || s.output == outputLines && len(matches) > s.limit {
			break
		}
	}
	if len(matches) == 0 {
		return nil, nil
	}
	name := diff.QuotePath(path)
	switch s.output {
	case outputFiles:
		return []string{name}, nil
	case outputCount:
		return []string{fmt.Sprintf("%s:%d", name, len(matches))}, nil
	}
	return s.show(name, text, matches), nil
}

// loadText returns a file's content, valid until the next call, or nothing if it is binary.
func (s *searcher) loadText(path string) ([]byte, error) {
	f, info, err := openRegular(s.root, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	s.content.Reset()
	if _, err := io.CopyN(&s.content, f, 64<<10); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch {
	case diff.IsBinary(s.content.Bytes()):
		return nil, nil
	case info.Size() > maxFileSize:
		return nil, errTooLarge
	case info.Size() > int64(s.content.Len()):
		_, err = s.content.ReadFrom(io.LimitReader(f, maxFileSize))
	}
	return bytes.TrimPrefix(s.content.Bytes(), []byte(bom)), err
}

// matchingLines yields the number of each line that matches.
func (s *searcher) matchingLines(ctx context.Context, text []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		haystack := text
		if s.pattern.folded {
			s.lowered = lowerASCII(s.lowered, text)
			haystack = s.lowered
		}
		if !s.pattern.mayMatch(haystack) {
			return
		}
		n, end := 0, 0
		for line := range bytes.Lines(text) {
			n, end = n+1, end+len(line)
			if !s.pattern.mayMatch(haystack[end-len(line) : end]) {
				continue
			}
			if ctx.Err() != nil || s.pattern.Match(withoutEnding(line)) && !yield(n) {
				return
			}
		}
	}
}

// show formats the matching lines and their context.
func (s *searcher) show(name string, text []byte, matches []int) []string {
	var out []string
	n, showUntil := 0, 0
	for line := range bytes.Lines(text) {
		n++
		switch {
		case len(out) > s.limit || len(matches) == 0 && n > showUntil:
			return out
		case len(matches) > 0 && n == matches[0]:
			matches, showUntil = matches[1:], n+s.context
			out = append(out, fmt.Sprintf("%s:%d:%s", name, n, s.shorten(line)))
		case n <= showUntil || n >= matches[0]-s.context:
			out = append(out, fmt.Sprintf("%s-%d-%s", name, n, s.shorten(line)))
		}
	}
	return out
}

// shorten cuts a long line down to the part around its first match.
func (s *searcher) shorten(line []byte) string {
	line = withoutEnding(line)
	start := 0
	if len(line) > maxGrepLine {
		if m := s.pattern.FindIndex(line); m != nil {
			start = max(m[0]-maxGrepLine/4, 0)
		}
	}
	return excerpt(string(line), start, maxGrepLine)
}

func withoutEnding(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte{'\n'}), []byte{'\r'})
}
