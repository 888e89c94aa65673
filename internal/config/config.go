// Package config reads belay's settings: the user's file, and over it a workspace's .belay.toml.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// WorkspaceFile is the name of a workspace's settings file.
const WorkspaceFile = ".belay.toml"

// Config is the content of a settings file. A nil or empty field is one that the file does not set.
type Config struct {
	// Model is PROVIDER/NAME.
	Model     string               `toml:"model"`
	Providers map[string]Provider  `toml:"providers"`
	Snapshots Snapshots            `toml:"snapshots"`
	Retention *Retention           `toml:"retention"`
	Approvals Approvals            `toml:"approvals"`
	Effects   Effects              `toml:"effects"`
	MCP       map[string]MCPServer `toml:"mcp"`
}

// Approvals holds rules of the form TOOL or TOOL:PREFIX.
type Approvals struct {
	Allow []string `toml:"allow"`
	Deny  []string `toml:"deny"`
}

// Effects adds to what counts as acting outside the workspace.
type Effects struct {
	// External holds the first words of shell commands.
	External []string `toml:"external"`
}

// MCPServer is a server of tools: a command that speaks on its standard streams, or a URL.
// In the values of Env and Headers, ${NAME} stands for an environment variable.
type MCPServer struct {
	Command []string          `toml:"command"`
	Env     map[string]string `toml:"env"`
	URL     string            `toml:"url"`
	Headers map[string]string `toml:"headers"`
	// Timeout is how many seconds it may take to start.
	Timeout float64 `toml:"timeout"`
}

// Provider is a model server.
type Provider struct {
	API     API    `toml:"api"`
	BaseURL string `toml:"base_url"`
	// KeyEnv names the environment variable that holds the key, if the server needs one.
	KeyEnv          string `toml:"key_env"`
	MaxOutputTokens int64  `toml:"max_output_tokens"`
	ContextTokens   int64  `toml:"context_tokens"`
}

// API names a wire format.
type API string

// The wire formats.
const (
	Anthropic API = "anthropic"
	Responses API = "responses"
	Chat      API = "chat"
)

// Snapshots says what is captured and published.
type Snapshots struct {
	Enabled *bool    `toml:"enabled"`
	Publish *bool    `toml:"publish"`
	Include []string `toml:"include"`
	Exclude []string `toml:"exclude"`
}

// Retention bounds the store.
type Retention struct {
	// Keep is all, turns or latest.
	Keep   string   `toml:"keep"`
	Days   *int     `toml:"days"`
	MaxGiB *float64 `toml:"max_gib"`
}

// User reads the user's settings.
func User() (Config, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return Config{}, nil // A user with no home directory has no settings.
	}
	config, _, err := readFile(filepath.Join(dir, "belay", "config.toml"))
	return config, err
}

// Workspace returns the user's settings with those of the workspace at rootDir merged over them.
// What a repository must not decide unasked is left out until the user trusts its file, and is named in untrusted.
func Workspace(user Config, stateDir, rootDir string) (merged Config, untrusted []string, err error) {
	path := filepath.Join(rootDir, WorkspaceFile)
	local, content, err := readFile(path)
	if local.Retention != nil {
		err = fmt.Errorf("%s: retention is for the whole store, so it belongs in your own settings file", path)
	}
	if err != nil {
		return Config{}, nil, err
	}
	keepSpare(stateDir, rootDir, content)
	merged = user
	merged.Snapshots = local.Snapshots.over(user.Snapshots)
	merged.Approvals.Deny = slices.Concat(user.Approvals.Deny, local.Approvals.Deny)
	merged.Effects.External = slices.Concat(user.Effects.External, local.Effects.External)
	if untrusted = local.sensitive(user); len(untrusted) == 0 {
		return merged, nil, nil
	}
	if !isTrusted(stateDir, rootDir, content) {
		merged.Snapshots = local.Snapshots.within(user.Snapshots).over(user.Snapshots)
		return merged, untrusted, nil
	}
	merged.Model, merged.Approvals.Allow = cmp.Or(local.Model, user.Model), slices.Concat(user.Approvals.Allow, local.Approvals.Allow)
	merged.Providers, merged.MCP = overlay(user.Providers, local.Providers), overlay(user.MCP, local.MCP)
	return merged, nil, nil
}

// over returns s merged over other settings. Of two patterns that match a path, the later counts.
func (s Snapshots) over(under Snapshots) Snapshots {
	return Snapshots{
		Enabled: cmp.Or(s.Enabled, under.Enabled), Publish: cmp.Or(s.Publish, under.Publish),
		Include: slices.Concat(under.Include, s.Include), Exclude: slices.Concat(under.Exclude, s.Exclude),
	}
}

// within returns s without what would loosen the user's own settings.
func (s Snapshots) within(user Snapshots) Snapshots {
	if isSet(user.Enabled, false) {
		s.Enabled = nil
	}
	if isSet(user.Publish, false) {
		s.Publish = nil
	}
	if len(user.Exclude) > 0 {
		s.Exclude = slices.DeleteFunc(slices.Clone(s.Exclude), negates)
	}
	return s
}

func negates(pattern string) bool { return strings.Contains("\n"+pattern, "\n!") }

func isSet(setting *bool, to bool) bool { return setting != nil && *setting == to }

func overlay[T any](under, over map[string]T) map[string]T {
	both := map[string]T{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// sensitive names the settings that could run a command, loosen an approval, send the user's code or keys
// elsewhere, or capture what the user keeps out.
func (c Config) sensitive(user Config) []string {
	var keys []string
	if c.Model != "" {
		keys = append(keys, "model")
	}
	if len(c.Providers) > 0 {
		keys = append(keys, "providers")
	}
	if len(c.Approvals.Allow) > 0 {
		keys = append(keys, "approvals.allow")
	}
	if len(c.MCP) > 0 {
		keys = append(keys, "mcp")
	}
	if isSet(c.Snapshots.Publish, true) {
		keys = append(keys, "snapshots.publish")
	}
	if isSet(c.Snapshots.Enabled, true) && isSet(user.Snapshots.Enabled, false) {
		keys = append(keys, "snapshots.enabled")
	}
	if len(user.Snapshots.Exclude) > 0 && slices.ContainsFunc(c.Snapshots.Exclude, negates) {
		keys = append(keys, "snapshots.exclude")
	}
	return keys
}

func (c Config) validate() error {
	for name, provider := range c.Providers {
		if !slices.Contains([]API{Anthropic, Responses, Chat}, provider.API) {
			return fmt.Errorf(`providers.%s.api must be "anthropic", "responses" or "chat"`, name)
		}
		if provider.BaseURL != "" && !isAddress(provider.BaseURL) || provider.BaseURL == "" && provider.KeyEnv == "" {
			return fmt.Errorf("providers.%s.base_url must be an address such as http://localhost:8080/v1", name)
		}
		if provider.MaxOutputTokens < 0 || provider.ContextTokens != 0 && (provider.ContextTokens < 1000 || provider.ContextTokens > 1e8) {
			return fmt.Errorf("providers.%s: max_output_tokens cannot be negative, and context_tokens must be from 1000 to 100000000", name)
		}
	}
	for name, server := range c.MCP {
		if (len(server.Command) > 0) == (server.URL != "") || server.URL != "" && !isAddress(server.URL) {
			return fmt.Errorf(`mcp.%s needs either command = ["program", "argument"] or url = "https://host/path"`, name)
		}
		if !(server.Timeout >= 0 && server.Timeout <= 3600) {
			return fmt.Errorf("mcp.%s.timeout must be from 0 to 3600 seconds", name)
		}
	}
	return cmp.Or(checkPatterns("include", c.Snapshots.Include), checkPatterns("exclude", c.Snapshots.Exclude), c.Retention.validate())
}

// checkPatterns refuses the ways of writing a path that, in .gitignore's syntax, silently match nothing.
func checkPatterns(key string, patterns []string) error {
	for _, pattern := range patterns {
		path := strings.TrimPrefix(pattern, "!")
		_, escaped, _ := strings.Cut(path, `\`)
		first, _ := utf8.DecodeRuneInString(escaped)
		if strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../") || unicode.IsLetter(first) || unicode.IsDigit(first) {
			return fmt.Errorf(`snapshots.%s has %q: write a path from the workspace's root, with forward slashes, such as "/data/raw"`, key, pattern)
		}
	}
	return nil
}

func isAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

func (r *Retention) validate() error {
	switch {
	case r == nil:
	case !slices.Contains([]string{"", "all", "turns", "latest"}, r.Keep):
		return errors.New(`retention.keep must be "all", "turns" or "latest"`)
	case r.Days != nil && (*r.Days < 1 || *r.Days > 36500):
		return errors.New("retention.days must be from 1 to 36500")
	case r.MaxGiB != nil && !(*r.MaxGiB >= 0.001 && *r.MaxGiB <= 1e6):
		return errors.New("retention.max_gib must be from 0.001 to 1000000")
	}
	return nil
}
