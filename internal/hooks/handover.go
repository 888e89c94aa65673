package hooks

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay"
)

// getLegacyHandOverDir returns the directory that earlier versions used in place of Session.HandOverDir.
func getLegacyHandOverDir(stateDir string, session *belay.Session) string {
	return filepath.Join(stateDir, "handed-over", fmt.Sprintf("%s-%.6x", session.Name(), sha256.Sum256([]byte(session.Workspace().Dir()))))
}

// DeleteSessionFiles deletes the copies of a forgotten session's data that stateDir holds outside the database.
func DeleteSessionFiles(stateDir string, session *belay.Session, aliases []string) error {
	paths := []string{getLegacyHandOverDir(stateDir, session)}
	for _, alias := range aliases {
		paths = append(paths, getGapPath(stateDir, alias))
	}
	for _, path := range paths {
		if err := os.RemoveAll(path); err != nil {
			return fmt.Errorf("delete the files of %s: %w", session.Name(), err)
		}
	}
	return nil
}

// DeleteExpiredEvents deletes the unrecorded events of each conversation whose last one is older than maxAge.
func DeleteExpiredEvents(stateDir string, maxAge time.Duration) error {
	dir := filepath.Join(stateDir, gapsDirName)
	entries, _ := os.ReadDir(dir) // The directory exists only once a hook has failed.
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || time.Since(info.ModTime()) <= maxAge {
			continue
		}
		if err := os.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
			return fmt.Errorf("delete expired events: %w", err)
		}
	}
	return nil
}
