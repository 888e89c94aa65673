package workspace

import (
	"fmt"
	"slices"
)

// Settings say how one workspace is recorded. The root package's Settings documents the fields.
type Settings struct {
	Include, Exclude []string
	NoSnapshots      bool
	NoPublish        bool
	Invalid          error
}

func (s Settings) equal(other Settings) bool {
	return s.Invalid == nil && other.Invalid == nil && s.NoSnapshots == other.NoSnapshots && s.NoPublish == other.NoPublish &&
		slices.Equal(s.Include, other.Include) && slices.Equal(s.Exclude, other.Exclude)
}

// readSettings returns the current settings of the workspace's directory.
func (w *Workspace) readSettings() (settings Settings, err error) {
	if w.Store.opts.Settings != nil {
		settings, err = w.Store.opts.Settings(w.Dir())
	}
	if err != nil {
		return settings, fmt.Errorf("read the settings of %s: %w", w.Dir(), err)
	}
	return w.backend.overrideSettings(settings), nil
}

// ReloadSettings returns the workspace with its current settings, which is w itself if they have not changed.
// A Workspace can outlive many edits of the settings, so every capture calls it.
func (w *Workspace) ReloadSettings() (*Workspace, error) {
	if !w.readsSettings {
		return w, nil
	}
	settings, err := w.readSettings()
	if err != nil {
		return nil, err
	}
	if settings.equal(w.Settings) {
		return w, nil
	}
	reloaded := &Workspace{
		Store: w.Store, Directory: w.Store.NewDirectory(w.Dir(), settings), Namespace: w.Namespace,
		Settings: settings, backend: w.backend, readsSettings: true,
	}
	reloaded.id.Store(w.ID())
	return reloaded, nil
}

// CheckSnapshotsEnabled returns an error if the current settings are invalid or switch snapshots off.
func (w *Workspace) CheckSnapshotsEnabled() error {
	w, err := w.ReloadSettings()
	if err != nil {
		return err
	}
	if w.Settings.Invalid != nil {
		return w.Settings.Invalid
	}
	if w.Settings.NoSnapshots {
		return Errorf(ErrRefused, "snapshots are switched off in the settings for %s", w.Dir())
	}
	return nil
}

// warnIfSettingsInvalid reports that a scan is about to use substitute settings.
func (w *Workspace) warnIfSettingsInvalid() {
	if w.Settings.Invalid != nil {
		w.Store.Warn("nothing is published, and all that the settings may exclude is left out, until they can be read: %v", w.Settings.Invalid)
	}
}
