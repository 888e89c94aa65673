package hooks

import (
	"context"
	"fmt"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/hooks/install"
)

// LoadActivity returns what the agent's hooks have recorded in workspace.
func (a *Agent) LoadActivity(ctx context.Context, stateDir string, workspace *belay.Workspace) (activity install.Activity, err error) {
	sessions, err := workspace.Sessions(ctx)
	if err != nil {
		return activity, fmt.Errorf("list the sessions of %s: %w", workspace.Dir(), err)
	}
	for _, info := range sessions {
		state := decodeState(info)
		if info.Agent == a.Name && info.Dir == workspace.Dir() && state.Fired.After(activity.FiredAt) {
			activity.FiredAt = state.Fired
		}
		for id := range state.Conversations {
			if gaps := readGaps(getGapPath(stateDir, a.alias(id))); len(gaps) > 0 && activity.LastFailure == "" {
				activity.LastFailure = gaps[len(gaps)-1].Reason
			}
		}
	}
	return activity, nil
}
