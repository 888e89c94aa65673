package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"
)

// IsText reports whether data is UTF-8 text. UTF-16 shows by its zero bytes.
func IsText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// ReadText returns the content of a small UTF-8 file in fsys, without a byte order mark. A missing file is empty.
func ReadText(fsys fs.FS, name string, limit int64) ([]byte, error) {
	data, err := ReadExactly(fsys, name, limit)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// ReadExactly is ReadText for a file that will be written back, and keeps the mark.
func ReadExactly(fsys fs.FS, name string, limit int64) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > limit:
		return nil, fmt.Errorf("it is larger than %d KiB", limit>>10)
	}
	data, err := fs.ReadFile(fsys, name)
	if err == nil && !IsText(data) {
		err = errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return data, err
}

func readFile(path string) (config Config, content []byte, err error) {
	content, err = ReadText(os.DirFS(filepath.Dir(path)), filepath.Base(path), 256<<10)
	if err == nil && len(content) > 0 {
		config, err = parse(content)
	}
	if err != nil {
		return Config{}, nil, fmt.Errorf("settings file %s: %w", path, err)
	}
	return config, content, nil
}

// getTrustMarkerPath is a file whose name stands for one content of one workspace's settings.
func getTrustMarkerPath(stateDir, rootDir string, content []byte) string {
	return filepath.Join(stateDir, "trusted", fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %s", rootDir, content))))
}

func isTrusted(stateDir, rootDir string, content []byte) bool {
	_, err := os.Stat(getTrustMarkerPath(stateDir, rootDir, content))
	return err == nil
}

// Trust lets the workspace's settings file, as it is now, set anything. It returns the settings that needed that.
func Trust(user Config, stateDir, rootDir string) ([]string, error) {
	config, content, err := readFile(filepath.Join(rootDir, WorkspaceFile))
	if err != nil || len(config.sensitive(user)) == 0 {
		return nil, err
	}
	markerPath := getTrustMarkerPath(stateDir, rootDir, content)
	if err := os.MkdirAll(filepath.Dir(markerPath), 0o700); err != nil {
		return nil, err
	}
	return config.sensitive(user), os.WriteFile(markerPath, nil, 0o600)
}
