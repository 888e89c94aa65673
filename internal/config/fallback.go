package config

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/disk"
)

// userSpareKey stands in for a workspace's path in the name of the copy of the user's exclusions.
const userSpareKey = ""

// LoadUser is User, except that with an error it also returns a fallback; see Fallback.
func LoadUser(stateDir string) (Config, error) {
	user, err := User()
	if err == nil {
		keepSpare(stateDir, userSpareKey, []byte(strings.Join(user.Snapshots.Exclude, "\n")))
		return user, nil
	}
	var fallback Config
	if spare, _ := os.ReadFile(sparePath(stateDir, userSpareKey)); len(spare) > 0 {
		fallback.Snapshots.Exclude = strings.Split(string(spare), "\n")
	}
	configDir, _ := os.UserConfigDir() // User has failed to read a file in it.
	return restrictByBrokenFile(fallback, filepath.Join(configDir, "belay", "config.toml")), err
}

// Fallback returns the snapshot and effect settings for a workspace whose file is invalid. They publish nothing, and
// exclude both what the last valid version did and every pattern that the invalid one may mean to exclude.
func Fallback(user Config, stateDir, rootDir string) Config {
	spare, _, _ := readFile(sparePath(stateDir, rootDir)) // Without a valid copy, spare is empty.
	fallback := Config{Snapshots: spare.Snapshots.within(user.Snapshots).over(user.Snapshots)}
	fallback.Effects.External = slices.Concat(user.Effects.External, spare.Effects.External)
	return restrictByBrokenFile(fallback, filepath.Join(rootDir, WorkspaceFile))
}

func restrictByBrokenFile(config Config, path string) Config {
	values := salvageValues(readLeniently(path))
	config.Snapshots.Publish = new(false)
	for _, value := range values {
		switch {
		case value.key == "enabled" && strings.EqualFold(value.text, "false"):
			config.Snapshots.Enabled = new(false)
		case value.key == "external":
			config.Effects.External = append(config.Effects.External, value.text)
		case !isOtherKey(value.key) && !strings.HasPrefix(value.text, "!"):
			config.Snapshots.Exclude = append(config.Snapshots.Exclude, expandPattern(value.text)...)
		}
	}
	return config
}

// isOtherKey reports whether key is known not to hold exclusions. Any unknown key may be a misspelling of exclude.
func isOtherKey(key string) bool {
	return slices.Contains([]string{
		"model", "api", "base_url", "key_env", "max_output_tokens", "context_tokens", "enabled", "publish", "include",
		"keep", "days", "max_gib", "allow", "deny", "command", "env", "url", "headers", "timeout",
	}, key)
}

// expandPattern returns pattern and, if it is written in a form that checkPatterns refuses, the form that was meant.
func expandPattern(pattern string) []string {
	corrected := strings.NewReplacer(`\\`, "/", `\`, "/").Replace(pattern)
	if rest, isRelative := strings.CutPrefix(corrected, "./"); isRelative {
		corrected = "/" + rest
	}
	return slices.Compact([]string{pattern, corrected})
}

// readLeniently returns the start of a regular file as text. Dropping zero bytes makes ASCII in UTF-16 readable.
func readLeniently(path string) string {
	const maxSize = 4 << 20
	file, _, err := disk.OpenRegular(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxSize)) // What was read before an error still counts.
	return strings.NewReplacer("\x00", "", "\ufeff", "", "\u00a0", " ", "“", `"`, "”", `"`, "‘", "'", "’", "'").Replace(strings.ToValidUTF8(string(data), ""))
}

// salvagedValue is a scalar or a list element from invalid TOML, with the last component of its key.
type salvagedValue struct{ key, text string }

// salvageValues tokenises text that may have unbalanced quotes and brackets, missing commas or merge conflict markers.
func salvageValues(text string) (values []salvagedValue) {
	const maxValues = 10000
	key := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if isConflictMarker(line) || isTableHeader(line) {
			continue
		}
		for line != "" && line[0] != '#' && len(values) < maxValues {
			var token string
			token, line = cutToken(line)
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "=") {
				key = strings.ToLower(token[strings.LastIndexByte(token, '.')+1:])
			} else if strings.HasPrefix(strings.ToLower(token), "exclude") && strings.HasPrefix(line, "[") {
				key = "exclude" // The equals sign is missing.
			} else if token != "" && key != "" {
				values = append(values, salvagedValue{key, token})
			}
		}
	}
	return values
}

func isConflictMarker(line string) bool {
	return len(line) >= 7 && strings.ContainsAny(line[:1], "<=>|") && strings.Count(line[:7], line[:1]) == 7
}

func isTableHeader(line string) bool {
	return strings.HasPrefix(line, "[") && !strings.ContainsAny(line, `"',=`)
}

// cutToken splits a non-empty line after its first quoted string, bare word or separator. For a separator, token is empty.
func cutToken(line string) (token, rest string) {
	const separators = "=[]{}, \t"
	if quote := line[:1]; quote == `"` || quote == "'" {
		token, rest, isClosed := strings.Cut(line[1:], quote)
		if !isClosed || strings.HasSuffix(strings.TrimSpace(token), ",") { // The closing quote is missing.
			end := strings.IndexAny(token+",", ",]\"'")
			return strings.TrimSpace(token[:end]), line[1+end:]
		}
		return token, rest
	}
	end := strings.IndexAny(line+" ", separators+`"'`)
	if end == 0 {
		return "", line[1:]
	}
	if end < len(line) && (line[end] == '"' || line[end] == '\'') { // The opening quote is missing.
		return line[:end], line[end+1:]
	}
	return line[:end], line[end:]
}

// DeleteSpare deletes the copy of the settings of the workspace at rootDir, if there is one.
func DeleteSpare(stateDir, rootDir string) error {
	if rootDir == userSpareKey {
		return nil
	}
	if err := os.RemoveAll(sparePath(stateDir, rootDir)); err != nil {
		return fmt.Errorf("delete the copy of %s: %w", filepath.Join(rootDir, WorkspaceFile), err)
	}
	return nil
}
