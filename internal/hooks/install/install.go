// Package install adds belay's hooks to other agents' settings, removes them, and diagnoses an installation.
package install

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/tailscale/hujson"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/shell"
)

// Target describes an agent and the settings files that hold its hooks.
type Target struct {
	// Name is the agent's name on belay's command line, and the name of its executable.
	Name  string
	Title string
	// Trust describes what the user must do before the agent runs a project's hooks. It may be empty.
	Trust string

	// ProjectFile is relative to the workspace root.
	ProjectFile string
	// UserFile is relative to the directory in the environment variable UserDirVariable, or else to UserDir in the home directory.
	UserFile, UserDir, UserDirVariable string
	// Timeout is one minute, in the unit of the agent's settings.
	Timeout int
	// Plugin, if set, is the template of the whole file, which then belongs to belay.
	Plugin string
	// Events lists the events that get a hook.
	Events []Event
}

// Event is one of an agent's hook events. An installation that lacks an optional event is still complete.
type Event struct {
	Name       string
	IsOptional bool
}

// Installation is belay's part of an agent's settings.
type Installation struct {
	// File is empty if the hooks are not installed.
	File string
	// Command is the shell command that runs the hook.
	Command string
	// MissingEvents lists the required events that do not run Command.
	MissingEvents []string
}

// commandSuffix ends every hook command. A shell runs the hook, so $PPID is the agent.
// "|| true" is there because some agents treat a missing executable as a denial.
const commandSuffix = " --pid=$PPID || true"

// IsDetected reports whether the agent is on the PATH, or has a settings directory in rootDir or the home directory.
func (t *Target) IsDetected(rootDir string) bool {
	_, err := exec.LookPath(t.Name)
	return err == nil || slices.ContainsFunc(t.listSettingsFiles(rootDir), func(file string) bool {
		_, err := os.Stat(strings.TrimSuffix(filepath.Dir(file), string(filepath.Separator)+"plugins"))
		return err == nil
	})
}

// listSettingsFiles returns the project's file and then, if there is a home directory, the user's.
func (t *Target) listSettingsFiles(rootDir string) []string {
	files := []string{filepath.Join(rootDir, t.ProjectFile)}
	if userDir := os.Getenv(t.UserDirVariable); userDir != "" {
		files = append(files, filepath.Join(userDir, t.UserFile))
	} else if homeDir, err := os.UserHomeDir(); err == nil {
		files = append(files, filepath.Join(homeDir, t.UserDir, t.UserFile))
	}
	return files
}

// findExecutable returns "belay" if the PATH resolves that to this executable, since the name survives an upgrade. Otherwise it returns the path.
func findExecutable() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("locate the belay executable: %w", err)
	}
	if resolved, err := exec.LookPath("belay"); err == nil {
		resolvedInfo, _ := os.Stat(resolved) // SameFile is false for nil.
		ownInfo, _ := os.Stat(path)
		if os.SameFile(resolvedInfo, ownInfo) {
			return "belay", nil
		}
	}
	return path, nil
}

func (t *Target) isBelayCommand(command string) bool {
	return strings.Contains(command, " hook "+t.Name+" ") && strings.HasSuffix(command, commandSuffix)
}

func (t *Target) isBelayPlugin(content []byte) bool {
	header, _, _ := strings.Cut(t.Plugin, "\n")
	return bytes.HasPrefix(bytes.TrimPrefix(content, []byte(byteOrderMark)), []byte(header))
}

// Install adds the hooks for the workspace at rootDir, and returns the file that holds them. It is idempotent.
// It uses the project's file unless isTracked reports that git tracks that. It then uses the
// user's file, whose hooks act only in workspaces that the store already knows.
func (t *Target) Install(rootDir string, isTracked func(path string) bool) (file string, isChanged bool, err error) {
	executable, err := findExecutable()
	if err != nil {
		return "", false, err
	}
	files, command := t.listSettingsFiles(rootDir), []string{executable, "hook", t.Name}
	file = files[0]
	existing, _ := t.FindInstallation(rootDir) // editFile reports an invalid file.
	if len(files) > 1 && (existing.File == files[1] || existing.File == "" && isTracked(t.ProjectFile)) {
		file, command = files[1], append(command, "--only-known")
	}
	isChanged, err = editFile(file, func(content []byte) ([]byte, error) {
		if t.Plugin == "" {
			return t.addHooks(content, shell.Join(command)+commandSuffix)
		}
		if len(content) > 0 && !t.isBelayPlugin(content) {
			return nil, errors.New("it is not belay's own")
		}
		literals := make([]string, len(command))
		for i, word := range command {
			literals[i] = string(hujson.String(word))
		}
		return []byte(strings.Replace(t.Plugin, "/*COMMAND*/[]", "["+strings.Join(literals, ",")+"]", 1)), nil
	})
	return file, isChanged, err
}

// addHooks returns content with command at every event, and with no other command of belay's.
func (t *Target) addHooks(content []byte, command string) ([]byte, error) {
	s, err := parseSettings(content)
	if err != nil {
		return nil, err
	}
	s.filterHooks(func(other string) bool { return t.isBelayCommand(other) && other != command }, true)
	existing := s.filterHooks(t.isBelayCommand, false)
	for _, event := range t.Events {
		if slices.Contains(existing, hook{event.Name, command}) {
			continue
		}
		if err := s.addHook(event.Name, command, t.Timeout); err != nil {
			return nil, err
		}
	}
	return s.encode(), nil
}

// Remove deletes the hooks for the workspace at rootDir. It returns the file that held them, or "" if none did.
func (t *Target) Remove(rootDir string) (file string, err error) {
	existing, err := t.FindInstallation(rootDir)
	if existing.File == "" {
		return "", err
	}
	_, err = editFile(existing.File, func(content []byte) ([]byte, error) {
		if t.Plugin != "" {
			return nil, nil
		}
		remaining, err := t.removeHooks(content)
		_, readlinkErr := os.Readlink(existing.File)
		if empty, _ := parseSettings(nil); bytes.Equal(remaining, empty.encode()) && readlinkErr != nil { // Install created the file.
			return nil, nil
		}
		return remaining, err
	})
	return existing.File, err
}

func (t *Target) removeHooks(content []byte) ([]byte, error) {
	s, err := parseSettings(content)
	if err != nil {
		return nil, err
	}
	s.filterHooks(t.isBelayCommand, true)
	return s.encode(), nil
}

// FindInstallation returns the hooks for the workspace at rootDir. If no file has any, the error names each invalid file.
func (t *Target) FindInstallation(rootDir string) (Installation, error) {
	var errs []error
	for _, file := range t.listSettingsFiles(rootDir) {
		installation, err := t.readInstallation(file)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", file, err))
		} else if installation.File != "" {
			return installation, nil
		}
	}
	return Installation{}, errors.Join(errs...)
}

func (t *Target) readInstallation(file string) (Installation, error) {
	content, err := readSettings(file)
	if err != nil {
		return Installation{}, err
	}
	if t.Plugin != "" {
		if !t.isBelayPlugin(content) {
			return Installation{}, nil
		}
		var command []string
		_, rest, _ := strings.Cut(string(content), "const command = ")
		_ = json.NewDecoder(strings.NewReader(rest)).Decode(&command)
		return Installation{File: file, Command: shell.Join(command)}, nil
	}
	s, err := parseSettings(content)
	if err != nil {
		return Installation{}, err
	}
	hooks := s.filterHooks(t.isBelayCommand, false)
	if len(hooks) == 0 {
		return Installation{}, nil
	}
	return Installation{file, strings.TrimSuffix(hooks[0].command, " || true"), t.listMissingEvents(hooks)}, nil
}

func (t *Target) listMissingEvents(hooks []hook) (missing []string) {
	for _, event := range t.Events {
		if !event.IsOptional && !slices.ContainsFunc(hooks, func(h hook) bool { return h.event == event.Name }) {
			missing = append(missing, event.Name)
		}
	}
	return missing
}

func readSettings(file string) ([]byte, error) {
	return config.ReadExactly(os.DirFS(filepath.Dir(file)), filepath.Base(file), 1<<20)
}

// editFile replaces the content of file with the result of edit. It follows a symbolic link and keeps the mode. A nil result deletes the file.
func editFile(file string, edit func(content []byte) ([]byte, error)) (isChanged bool, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s is left as it was: %w", file, err)
		}
	}()
	original, err := readSettings(file)
	if err != nil {
		return false, err
	}
	content, err := edit(original)
	if err != nil || bytes.Equal(content, original) {
		return false, err
	}
	if content == nil {
		err := os.Remove(file)
		// Install may have created the directories. Rmdir fails for a non-empty directory and for a symbolic link.
		if dir := filepath.Dir(file); syscall.Rmdir(dir) == nil && filepath.Base(dir) == "plugins" {
			_ = syscall.Rmdir(filepath.Dir(dir))
		}
		return true, err
	}
	resolved, err := disk.Resolve(file)
	if err != nil {
		return false, err
	}
	perm := fs.FileMode(0o644)
	if info, err := os.Stat(resolved); err == nil {
		perm = info.Mode().Perm()
	}
	return true, disk.ReplaceUsers(resolved, content, perm)
}
