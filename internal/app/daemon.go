package app

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/daemon"
	"github.com/belay/belay/internal/home"
)

// An Opener opens the user's store, as OpenUsers does.
type Opener func(context.Context, belay.Options) (*Host, error)

// OpenShortLived is OpenUsers for a process that exits soon. It starts a daemon instead of an in-process watcher.
func OpenShortLived(ctx context.Context, opts belay.Options) (h *Host, err error) {
	var once sync.Once
	opts.WatcherDue = func(rootDir string) { once.Do(func() { daemon.Spawn(h.Dir(), rootDir) }) }
	h, err = OpenUsers(ctx, opts)
	return h, err
}

// ServeDaemon runs the daemon of the workspace that contains dir until its watcher stops.
// newHandler receives an Opener whose hosts share the daemon's open store.
func ServeDaemon(ctx context.Context, dir string, newHandler func(Opener) daemon.Handler) error {
	stateDir, err := home.StateDir()
	if err != nil {
		return err
	}
	server, err := daemon.NewServer(stateDir)
	if err != nil {
		return err
	}
	user, err := config.User()
	if err != nil {
		return err
	}
	shared := &sharedStore{server: server, retention: retention(user.Retention)}
	if shared.store, err = belay.Open(ctx, stateDir, shared.getOptions()); err != nil {
		return err
	}
	defer shared.store.Close()
	shared.current.Store(&Host{Store: shared.store, user: user})
	workspace, err := shared.store.Workspace(ctx, dir)
	if err != nil {
		return err
	}
	return server.Serve(ctx, workspace, newHandler(shared.openHost))
}

// sharedStore is a store that stays open across a daemon's commands. Its callbacks go to the host of the current command.
type sharedStore struct {
	store   *belay.Store
	server  *daemon.Server
	current atomic.Pointer[Host]
	// retention is the only setting that is fixed when the store opens. A change retires the daemon.
	retention belay.Retention
}

func (s *sharedStore) openHost(ctx context.Context, opts belay.Options) (*Host, error) {
	user, err := config.User()
	if err != nil || retention(user.Retention) != s.retention {
		s.server.Retire()
		return OpenShortLived(ctx, opts)
	}
	h := &Host{Store: s.store, reloadsUser: true, warn: opts.Warn, isShared: true}
	s.current.Store(h)
	return h, nil
}

// getOptions sets no Progress, since a command whose output is a terminal is never forwarded.
func (s *sharedStore) getOptions() belay.Options {
	return belay.Options{
		Retention:  s.retention,
		Settings:   func(rootDir string) (belay.Settings, error) { return s.current.Load().settings(rootDir) },
		GCDue:      func() { daemon.SpawnGC(s.store.Dir()) },
		WatcherDue: func(rootDir string) { daemon.Spawn(s.store.Dir(), rootDir) },
		Warn: func(message string) {
			if warn := s.current.Load().warn; warn != nil {
				warn(message)
			}
		},
	}
}
