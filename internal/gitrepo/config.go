package gitrepo

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/disk"
)

// Config is what belay needs to know of git's configuration.
type Config struct {
	Format                                         Format
	Reftable, IgnoreCase, Sparse                   bool
	FileMode, Symlinks, AutoCRLF                   bool
	ExcludesFile, AttributesFile, SystemAttributes string
	// AttributesTree names a tree from which git reads attributes in place of the work tree.
	AttributesTree string
	// Plain says that belay knows every extension and permission rule in use, and so may write files itself.
	Plain bool
	// HasIncludes says that a configuration file includes another, which may depend on the repository's path.
	HasIncludes bool
	// Hooks names the hooks that the settings define, which core.hooksPath does not switch off.
	Hooks []string
	// Digest changes whenever any setting does.
	Digest string
}

// cachedConfig is git's answer, which holds for as long as its sources stay the same.
type cachedConfig struct {
	Config  Config
	Context string
	Sources map[string]disk.FileStat
}

func (r *Repo) getConfigCachePath() string { return filepath.Join(r.scratch, "git-config.json") }

func (r *Repo) loadConfig() (Config, error) {
	path, context := r.getConfigCachePath(), r.configContext()
	var cached cachedConfig
	if data, err := disk.ReadRegular(path); err == nil && json.Unmarshal(data, &cached) == nil && cached.current(context) {
		return cached.Config, nil
	}
	asked := time.Now()
	config, sources, err := r.askConfig()
	if err != nil || !r.exclusive {
		return config, err
	}
	cached = cachedConfig{config, context, map[string]disk.FileStat{}}
	for _, source := range sources {
		fileStat, err := disk.Stat(source)
		if err == nil && fileStat.IsRegular() && fileStat.Racy(asked) {
			return config, nil
		}
		cached.Sources[source] = regularOnly(fileStat)
	}
	data, err := json.Marshal(cached)
	if err != nil {
		return config, err
	}
	_ = disk.Replace(path, data) // Without the cache, the next call asks again.
	return config, nil
}

// regularOnly blanks the FileStat of a device such as /dev/null, whose times mean nothing.
func regularOnly(fileStat disk.FileStat) disk.FileStat {
	if !fileStat.IsRegular() {
		return disk.FileStat{}
	}
	return fileStat
}

func (c cachedConfig) current(context string) bool {
	for source, fileStat := range c.Sources {
		if now, _ := disk.Stat(source); regularOnly(now) != fileStat {
			return false
		}
	}
	return c.Context == context
}

// configContext sums up what decides, beside files, which settings git sees. A branch can pick an include.
func (r *Repo) configContext() string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return !strings.HasPrefix(entry, "GIT_CONFIG_") })
	head, _ := disk.ReadRegular(filepath.Join(r.GitDir, "HEAD"))
	if !strings.HasPrefix(string(head), "ref:") {
		head = nil
	}
	const cacheVersion = 2 // It changes with the fields of Config.
	return digest(fmt.Sprintf("%d %q %q %q %q %q %d", cacheVersion, env, r.Location, head, userFile(""), os.Getenv("HOME"), os.Geteuid()))
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// userFile returns the path of a file in git's directory under XDG_CONFIG_HOME.
func userFile(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), expandPath("", "~/.config")), "git", name)
}

func expandPath(base, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir()
		return filepath.Join(home, rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// askConfig returns git's settings, and every file that it read or would have read for them.
func (r *Repo) askConfig() (Config, []string, error) {
	sources := []string{
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), os.Getenv("GIT_CONFIG_GLOBAL"), userFile("config"), expandPath("", "~/.gitconfig"),
		filepath.Join(r.CommonDir, "config"), filepath.Join(r.GitDir, "config.worktree"),
	}
	if err := rejectSpecialFiles(append(sources, filepath.Join(r.GitDir, "HEAD"), filepath.Join(r.GitDir, "commondir"))...); err != nil {
		return Config{}, nil, err
	}
	var rootDir, attributes string
	var rootErr error
	var asking sync.WaitGroup
	asking.Go(func() { rootDir, rootErr = r.git("rev-parse", "--show-toplevel") })
	asking.Go(func() { attributes, _ = r.git("var", "GIT_ATTR_SYSTEM") }) // Git says where it is from version 2.42 on.
	listing, err := r.git("config", "--list", "--show-origin", "-z")
	asking.Wait()
	if err = cmp.Or(rootErr, err); err != nil {
		return Config{}, nil, err
	}
	if resolved, _ := filepath.EvalSymlinks(rootDir); resolved != r.RootDir {
		return Config{}, nil, ErrNoRepository
	}
	config := Config{
		FileMode: true, Symlinks: true, Plain: true, Digest: digest(listing),
		ExcludesFile: userFile("ignore"), AttributesFile: userFile("attributes"), SystemAttributes: cmp.Or(attributes, "/etc/gitattributes"),
	}
	for _, s := range parseListing(r.RootDir, listing) {
		sources = append(sources, r.sourcesOf(s)...)
		if strings.HasPrefix(s.key, "extensions.") && !sameFile(s.file, filepath.Join(r.CommonDir, "config")) {
			continue // Git takes these from that file alone.
		}
		if s.needsExpanding() {
			if s.value, _, err = r.ask(call{args: []string{"config", "--type=path", "--get", s.key}}); err != nil {
				return Config{}, nil, err
			}
		}
		config.set(r.RootDir, s.key, s.value)
	}
	return config, sources, nil
}

func (c *Config) set(rootDir, key, value string) {
	on := isOn(value)
	switch key {
	case "core.filemode":
		c.FileMode = on
	case "core.symlinks":
		c.Symlinks = on
	case "core.ignorecase":
		c.IgnoreCase = on
	case "core.sparsecheckout":
		c.Sparse = on
	case "core.autocrlf":
		c.AutoCRLF = on
	case "core.excludesfile":
		c.ExcludesFile = expandPath(rootDir, value)
	case "core.attributesfile":
		c.AttributesFile = expandPath(rootDir, value)
	case "attr.tree":
		c.AttributesTree = value
	case "core.sharedrepository":
		c.Plain = c.Plain && (!on || value == "umask")
	case "extensions.objectformat":
		c.Format = Format{SHA256: value == "sha256"}
	case "extensions.refstorage":
		c.Reftable = value != "files"
	case "extensions.worktreeconfig", "extensions.partialclone", "extensions.preciousobjects", "extensions.relativeworktrees":
	default:
		c.Plain = c.Plain && !strings.HasPrefix(key, "extensions.")
		c.HasIncludes = c.HasIncludes || strings.HasPrefix(key, "include")
		if rest, ok := strings.CutPrefix(key, "hook."); ok && strings.HasSuffix(rest, ".event") {
			c.Hooks = append(c.Hooks, strings.TrimSuffix(rest, ".event"))
		}
	}
}
