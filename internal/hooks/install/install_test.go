package install_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/belay/belay/internal/hooks"
	"github.com/belay/belay/internal/hooks/install"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func findTarget(t *testing.T, name string) *install.Target {
	t.Helper()
	agent, err := hooks.Find(name)
	requireNoError(t, err)
	return &agent.Target
}

func TestInstallUsesUserFileIfProjectFileIsTracked(t *testing.T) {
	for _, c := range []struct{ agent, variable, defaultFile, overriddenFile string }{
		{"claude", "CLAUDE_CONFIG_DIR", ".claude/settings.json", "settings.json"},
		{"codex", "CODEX_HOME", ".codex/hooks.json", "hooks.json"},
		{"opencode", "XDG_CONFIG_HOME", ".config/opencode/plugins/belay.js", "opencode/plugins/belay.js"},
	} {
		homeDir, overrideDir := t.TempDir(), t.TempDir()
		t.Setenv("HOME", homeDir)
		t.Setenv("USERPROFILE", homeDir)
		for value, expected := range map[string]string{"": filepath.Join(homeDir, c.defaultFile), overrideDir: filepath.Join(overrideDir, c.overriddenFile)} {
			t.Setenv(c.variable, value)
			file, _, err := findTarget(t, c.agent).Install(t.TempDir(), func(string) bool { return true })
			if err != nil || file != expected {
				t.Errorf("%s with %s=%s: got %s and error %v, expected %s", c.agent, c.variable, value, file, err, expected)
			}
		}
	}
}

func TestRemovePreservesSymbolicLinks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links")
	}
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	for link, destination := range map[string]string{".claude": ".", ".claude/settings.local.json": "settings.json"} {
		target, rootDir, dotfilesDir := findTarget(t, "claude"), t.TempDir(), t.TempDir()
		link = filepath.Join(rootDir, link)
		requireNoError(t, os.WriteFile(filepath.Join(dotfilesDir, "settings.json"), nil, 0o600))
		requireNoError(t, os.MkdirAll(filepath.Dir(link), 0o700))
		requireNoError(t, os.Symlink(filepath.Join(dotfilesDir, destination), link))
		_, _, err := target.Install(rootDir, func(string) bool { return false })
		requireNoError(t, err)
		_, err = target.Remove(rootDir)
		requireNoError(t, err)
		_, err = os.Readlink(link)
		requireNoError(t, err)
		if remaining, err := target.FindInstallation(rootDir); remaining.File != "" || err != nil {
			t.Errorf("the hooks are still in %s: %v", remaining.File, err)
		}
	}
}

func TestPluginIsRecognizedWithByteOrderMarkAndCRLF(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	target, rootDir := findTarget(t, "opencode"), t.TempDir()
	file := filepath.Join(rootDir, target.ProjectFile)
	requireNoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
	requireNoError(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(target.Plugin, "\n", "\r\n")), 0o600))
	if installation, err := target.FindInstallation(rootDir); installation.File != file || err != nil {
		t.Errorf("got %q and error %v, expected %q", installation.File, err, file)
	}
}
