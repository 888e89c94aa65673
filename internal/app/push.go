package app

import (
	"context"

	"github.com/belay/belay"
)

// Push moves session to remote. It first checks that the destination would accept the session's agent and settings.
func Push(ctx context.Context, session *belay.Session, remote belay.Remote, opts belay.TransferOptions) (belay.Transfer, error) {
	info, err := session.Info(ctx)
	if err != nil {
		return belay.Transfer{}, err
	}
	if _, err := AdmitSettings(info.Agent, info.Settings); err != nil {
		return belay.Transfer{}, err
	}
	return session.Push(ctx, remote, opts)
}
