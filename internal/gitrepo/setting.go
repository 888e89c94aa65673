package gitrepo

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// setting is one line of git's configuration. Its file is empty if it comes from the environment.
type setting struct{ file, key, value string }

// optional starts a path that counts only if it exists.
const optional = ":(optional)"

// parseListing reads the output of git config --list --show-origin -z.
func parseListing(rootDir, listing string) (settings []setting) {
	for pair := range slices.Chunk(splitZ(listing), 2) {
		key, value, hasValue := strings.Cut(pair[len(pair)-1], "\n")
		s := setting{key: key, value: value}
		if !hasValue {
			s.value = "true"
		}
		if file, ok := strings.CutPrefix(pair[0], "file:"); ok {
			s.file = expandPath(rootDir, file)
		}
		settings = append(settings, s)
	}
	return settings
}

// sourcesOf returns the files whose change could alter a setting, or what it brings in.
func (r *Repo) sourcesOf(s setting) []string {
	sources := []string{s.file}
	if strings.HasPrefix(s.key, "include") && strings.HasSuffix(s.key, ".path") {
		sources = append(sources, expandPath(filepath.Dir(s.file), s.value))
	}
	if strings.HasPrefix(s.key, "includeif.onbranch:") { // With reftable, the file HEAD never changes.
		sources = append(sources, filepath.Join(r.GitDir, "reftable", "tables.list"))
	}
	if path, ok := strings.CutPrefix(s.value, optional); ok {
		sources = append(sources, expandPath(r.RootDir, path))
	}
	return sources
}

// needsExpanding reports whether the setting is a path that belay uses and that only git can resolve.
func (s setting) needsExpanding() bool {
	starts := func(prefix string) bool { return strings.HasPrefix(s.value, prefix) }
	return (s.key == "core.excludesfile" || s.key == "core.attributesfile") && (starts("~") && !starts("~/") || starts("%(prefix)/") || starts(optional))
}

// isOn reads a value as git reads a boolean, which may be any number.
func isOn(value string) bool {
	value = strings.ToLower(strings.TrimSpace(value))
	if n, err := strconv.ParseInt(strings.TrimRight(value, "kmg"), 0, 64); err == nil {
		return n != 0
	}
	return !slices.Contains([]string{"", "false", "no", "off"}, value)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
