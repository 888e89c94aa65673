package app

import (
	"fmt"

	"github.com/belay/belay/internal/config"
)

// loadUser returns the user's settings as they are now. With an error, it returns their fallback.
func (h *Host) loadUser() (config.Config, error) {
	if !h.reloadsUser {
		return h.user, nil
	}
	return config.LoadUser(h.Dir())
}

// loadSettingsOrFallback returns the settings that hold in the workspace at rootDir.
// If either file is invalid, it returns a fallback that is safe for a capture, and the reason in invalid.
func (h *Host) loadSettingsOrFallback(rootDir string) (merged config.Config, invalid error) {
	user, invalid := h.loadUser()
	merged, _, err := config.Workspace(user, h.Dir(), rootDir)
	if err != nil {
		return config.Fallback(user, h.Dir(), rootDir), fmt.Errorf("%w\n%s", err, h.getSettingsRepairHint(rootDir))
	}
	return merged, invalid
}
