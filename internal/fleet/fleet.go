// Package fleet is the command line of belay-fleet: a server for the API, and workers that run roaming sessions.
// PostgreSQL holds all that matters, and Temporal decides which worker runs what.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/cli"
	"github.com/belay/belay/internal/render"
)

// The exit codes, which are belay's.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitRefused = 3
)

// Main runs the process's command line and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))

	started, code := false, 0
	root := &cobra.Command{
		Use:   "belay-fleet",
		Short: "Run belay's sessions on many machines",
		Long: `belay-fleet runs sessions that outlive the machine that runs them, on PostgreSQL and Temporal.

Addresses and secrets come from the environment, since anybody can read a command line:
` + environmentHelp,
		Version: cli.Version(), SilenceErrors: true, SilenceUsage: true,
		PersistentPreRun: func(*cobra.Command, []string) { started = true },
	}
	root.AddCommand(serveCommand(), workerCommand(), gcCommand(), forgetCommand(), checkCommand())
	root.AddCommand(cli.TransferCommands(func(exit int) { code = exit })...)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return code
	}
	fmt.Fprintln(os.Stderr, "belay-fleet:", render.Safe(app.DescribeError(err)))
	switch {
	case !started:
		fmt.Fprintf(os.Stderr, "See %s --help.\n", command.CommandPath())
		return exitUsage
	case errors.Is(err, belay.ErrRefused):
		return exitRefused
	}
	return exitFailed
}
