// Package app implements each use case once, for built-in and hooked sessions, so that the interfaces only parse and render.
// It also builds the store, the model and the tools from the user's settings.
package app

import (
	"context"
	"database/sql"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/daemon"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/shell"
)

// Host is an open store with the user's settings.
type Host struct {
	*belay.Store
	user config.Config
	// reloadsUser says that the user's settings are read from their file at each use, and user is not used.
	reloadsUser bool
	warn        func(string)
	// isShared is set if the store belongs to a daemon, which keeps it open.
	isShared bool
}

// Close closes the store, unless it is shared.
func (h *Host) Close() error {
	if h.isShared {
		return nil
	}
	return h.Store.Close()
}

// Open opens the store in stateDir. It fills in what opts takes from the user's settings.
func Open(ctx context.Context, stateDir string, user config.Config, opts belay.Options) (h *Host, err error) {
	h = &Host{user: user, warn: opts.Warn}
	opts.Settings, opts.Retention, opts.GCDue = h.settings, retention(user.Retention), func() { daemon.SpawnGC(h.Dir()) }
	opts.NoWatch = opts.NoWatch || daemon.IsDisabled()
	if h.Store, err = belay.Open(ctx, stateDir, opts); err != nil {
		return nil, err
	}
	return h, nil
}

// OpenDB is Open for a database that many machines share. Applying retention is left to the caller.
func OpenDB(ctx context.Context, db *sql.DB, stateDir string, user config.Config, opts belay.Options) (h *Host, err error) {
	h = &Host{user: user, warn: opts.Warn}
	opts.Settings, opts.Retention, opts.GCDue = h.settings, retention(user.Retention), func() {}
	if h.Store, err = belay.OpenDB(ctx, db, stateDir, opts); err != nil {
		return nil, err
	}
	return h, nil
}

// OpenUsers is Open for the user's own state directory and settings.
func OpenUsers(ctx context.Context, opts belay.Options) (*Host, error) {
	dir, err := home.StateDir()
	if err != nil {
		return nil, err
	}
	user, _ := config.User() // An invalid file is reported by what depends on it.
	h, err := Open(ctx, dir, user, opts)
	if err != nil {
		return nil, err
	}
	h.reloadsUser = true
	return h, nil
}

func (h *Host) settings(rootDir string) (belay.Settings, error) {
	merged, invalid := h.loadSettingsOrFallback(rootDir)
	snapshots := merged.Snapshots
	off := func(setting *bool) bool { return setting != nil && !*setting }
	return belay.Settings{Include: snapshots.Include, Exclude: snapshots.Exclude, NoSnapshots: off(snapshots.Enabled), NoPublish: off(snapshots.Publish) || invalid != nil, Invalid: invalid}, nil
}

// getSettingsRepairHint does not restore the last valid copy itself, since the invalid file may exclude more.
func (h *Host) getSettingsRepairHint(rootDir string) string {
	spare := config.Spare(h.Dir(), rootDir)
	if spare == "" {
		return "It says what snapshots leave out, so mend it or move it away first"
	}
	return "It says what snapshots leave out, so mend it first, or go back to the last version that belay could read:\n  " +
		shell.Join([]string{"cp", spare, filepath.Join(rootDir, config.WorkspaceFile)})
}

func retention(set *config.Retention) (r belay.Retention) {
	if set == nil {
		return r
	}
	r.Keep = belay.Keep(set.Keep)
	if set.Days != nil {
		r.MaxAge = time.Duration(*set.Days) * 24 * time.Hour
	}
	if set.MaxGiB != nil {
		r.MaxSize = int64(*set.MaxGiB * (1 << 30))
	}
	return r
}

// config returns the settings that hold in a workspace, and warns of those that wait for the user's trust.
func (h *Host) config(workspace *belay.Workspace) (config.Config, error) {
	user, err := h.loadUser()
	if err != nil {
		return config.Config{}, err
	}
	merged, untrusted, err := config.Workspace(user, h.Dir(), workspace.Dir())
	if len(untrusted) > 0 && h.warn != nil {
		h.warn(config.WorkspaceFile + " sets " + strings.Join(untrusted, ", ") + ", which is ignored until you have read the file and run belay trust")
	}
	return merged, err
}

// ExternalCommands returns the user's own patterns of commands that act outside a workspace.
func (h *Host) ExternalCommands(workspace *belay.Workspace) ([]string, error) {
	merged, _ := h.loadSettingsOrFallback(workspace.Dir()) // Invalid settings must not switch the gate off.
	return merged.Effects.External, nil
}

// Trust lets the workspace's settings file, as it is now, set anything. It returns the settings that needed that.
func (h *Host) Trust(workspace *belay.Workspace) ([]string, error) {
	user, err := h.loadUser()
	if err != nil {
		return nil, err
	}
	return config.Trust(user, h.Dir(), workspace.Dir())
}
