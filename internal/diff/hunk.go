package diff

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

const (
	contextLines = 3
	maxHeading   = 80
)

// writeHunks writes the unified diff of two texts.
func writeHunks(w io.Writer, before, after []string) {
	var (
		heading  string
		searched int // how many lines have been searched for a heading
		growth   int // lines added less lines removed, so far
	)
	for changes := compare(before, after); len(changes) > 0; {
		var hunk []change
		hunk, changes = cutHunk(changes)
		start := max(hunk[0].start-contextLines, 0)
		end := min(hunk[len(hunk)-1].end()+contextLines, len(before))
		newStart := start + growth
		for _, c := range hunk {
			growth += len(c.added) - len(c.removed)
		}
		heading, searched = lastHeading(before[searched:start], heading), start
		fmt.Fprintf(w, "@@ -%s +%s @@%s\n", lineRange(start, end), lineRange(newStart, end+growth), heading)
		for _, c := range hunk {
			writeLines(w, " ", before[start:c.start])
			writeLines(w, "-", c.removed)
			writeLines(w, "+", c.added)
			start = c.end()
		}
		writeLines(w, " ", before[start:end])
	}
}

// cutHunk splits off the leading changes whose contexts meet.
func cutHunk(changes []change) (hunk, rest []change) {
	n := 1
	for n < len(changes) && changes[n].start-changes[n-1].end() <= 2*contextLines {
		n++
	}
	return changes[:n], changes[n:]
}

// lastHeading returns the last of lines that begins like a declaration, ready to follow a hunk's "@@".
func lastHeading(lines []string, fallback string) string {
	for _, line := range slices.Backward(lines) {
		if c := line[0]; 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c == '$' {
			line = strings.ToValidUTF8(line[:min(len(line), maxHeading)], "")
			return " " + strings.TrimSpace(line)
		}
	}
	return fallback
}

func lineRange(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return strconv.Itoa(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func writeLines(w io.Writer, prefix string, lines []string) {
	for _, line := range lines {
		fmt.Fprint(w, prefix, line)
		if !strings.HasSuffix(line, "\n") {
			fmt.Fprint(w, "\n\\ No newline at end of file\n")
		}
	}
}
