package gitrepo

import (
	"slices"
	"strings"
)

// FindFiltered returns the paths to which git add would now apply a clean filter. The paths need not exist.
func (r *Repo) FindFiltered(paths []string) ([]string, error) {
	keys, hasDriver, err := r.ask(call{args: []string{"config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|process)$`}})
	if err != nil || !hasDriver {
		return nil, err
	}
	isDriver := map[string]bool{}
	for _, key := range splitZ(keys) {
		isDriver[key[len("filter."):strings.LastIndexByte(key, '.')]] = true
	}
	output, err := r.run(call{args: []string{"check-attr", "-z", "--stdin", "filter"}, stdin: joinZ(paths)})
	if err != nil {
		return nil, err
	}
	var filtered []string
	for fields := range slices.Chunk(splitZ(string(output)), 3) { // The path, the attribute and its value.
		if len(fields) == 3 && isDriver[fields[2]] {
			filtered = append(filtered, fields[0])
		}
	}
	return filtered, nil
}
