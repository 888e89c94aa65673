package render

import "strings"

// The SGR parameters for the lines of a patch. Context lines have none.
const (
	// PatchHeaderStyle is the style of the lines from "diff --git" to a file's first hunk.
	PatchHeaderStyle = "1"
	hunkStyle        = "36"
	addedStyle       = "32"
	removedStyle     = "31"
)

// PatchStyler colours a patch in git's format. The zero value is at the start of a patch.
type PatchStyler struct{ inHunk bool }

// GetStyle returns the SGR parameters for line. It must be called for every line, in order.
func (s *PatchStyler) GetStyle(line string) string {
	isHunkStart := strings.HasPrefix(line, "@@")
	s.inHunk = isHunkStart || s.inHunk && !strings.HasPrefix(line, "diff ")
	switch {
	case !s.inHunk:
		return PatchHeaderStyle
	case isHunkStart:
		return hunkStyle
	case strings.HasPrefix(line, "+"):
		return addedStyle
	case strings.HasPrefix(line, "-"):
		return removedStyle
	}
	return ""
}
