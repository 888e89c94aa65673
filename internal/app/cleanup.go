package app

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/hooks"
)

// GC applies retention to the store and to the hooks' unrecorded events.
// It fails if the user's settings are invalid, since the default retention may delete what they keep.
func (h *Host) GC(ctx context.Context) (belay.GCReport, error) {
	if _, err := h.loadUser(); err != nil {
		return belay.GCReport{}, fmt.Errorf("read the retention settings: %w", err)
	}
	report, err := h.Store.GC(ctx)
	if err != nil {
		return report, err
	}
	return report, hooks.DeleteExpiredEvents(h.Dir(), h.Retention().MaxAge)
}

// Forget is Session.Forget. It also deletes the copies of the session's data that are outside the database.
func (h *Host) Forget(ctx context.Context, session *belay.Session, force bool) (belay.GCReport, error) {
	aliases, err := session.Aliases(ctx)
	if err != nil {
		return belay.GCReport{}, fmt.Errorf("list the conversations of %s: %w", session.Name(), err)
	}
	report, err := session.Forget(ctx, force)
	if err != nil {
		return report, err
	}
	if err := hooks.DeleteSessionFiles(h.Dir(), session, aliases); err != nil {
		return report, err
	}
	return report, h.deleteUnusedSettingsCopy(ctx, session.Workspace())
}

// ForgetPath is Workspace.ForgetPath. For the settings file, it also deletes the copy in the state directory.
func (h *Host) ForgetPath(ctx context.Context, workspace *belay.Workspace, path string) (belay.GCReport, error) {
	report, err := workspace.ForgetPath(ctx, path)
	if err != nil || path != config.WorkspaceFile {
		return report, err
	}
	sessions, err := workspace.Sessions(ctx)
	if err != nil {
		return report, fmt.Errorf("list the forks of %s: %w", workspace.Dir(), err)
	}
	for _, session := range sessions {
		if err := config.DeleteSpare(h.Dir(), session.Dir); err != nil {
			return report, err
		}
	}
	return report, config.DeleteSpare(h.Dir(), workspace.Dir())
}

// deleteUnusedSettingsCopy deletes the copy of a workspace's settings file if no session works there any more.
func (h *Host) deleteUnusedSettingsCopy(ctx context.Context, workspace *belay.Workspace) error {
	sessions, err := workspace.Sessions(ctx)
	if err != nil {
		return fmt.Errorf("list the sessions of %s: %w", workspace.Dir(), err)
	}
	if slices.ContainsFunc(sessions, func(session belay.SessionInfo) bool { return session.Dir == workspace.Dir() }) {
		return nil
	}
	return config.DeleteSpare(h.Dir(), workspace.Dir())
}
