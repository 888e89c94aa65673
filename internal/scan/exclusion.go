package scan

import "github.com/belay/belay/internal/object"

// CompileExclusions returns a function that reports whether Exclude matches a file or one of its parent directories.
// The file need not exist.
func (r Rules) CompileExclusions() func(path string) bool {
	matcher := compilePatterns(r).exclude
	return func(path string) bool {
		for isDir := false; path != "" && len(r.Exclude) > 0; isDir = true {
			if matcher.MatchPath(path, isDir) {
				return true
			}
			path, _ = object.Split(path)
		}
		return false
	}
}
