package config

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/disk"
)

func sparePath(stateDir, rootDir string) string {
	return filepath.Join(stateDir, "settings", fmt.Sprintf("%.10x.toml", sha256.Sum256([]byte(rootDir))))
}

// keepSpare copies a workspace's sound settings, so that whoever breaks them cannot also bar the way back.
func keepSpare(stateDir, rootDir string, content []byte) {
	if len(content) == 0 {
		return
	}
	path := sparePath(stateDir, rootDir)
	if kept, _ := os.ReadFile(path); !bytes.Equal(kept, content) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = disk.ReplaceUsers(path, content, 0o600) // Without it, the user mends the file by hand.
	}
}

// Spare returns the path of a copy of the workspace's settings as Workspace last accepted them, or "" if there is none.
func Spare(stateDir, rootDir string) string {
	path := sparePath(stateDir, rootDir)
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}
