package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/render"
)

// collect is the activity that applies retention. It has connections of its own, since the
// worker's may all be waiting for it at a moment when it needs one more.
func (w *worker) collect(ctx context.Context) error {
	defer startHeartbeat(ctx)()
	db, err := openDatabase(ctx, w.address, minConnections, "")
	if err == nil {
		defer db.Close()
		_, err = db.GC(ctx)
	}
	if err != nil {
		slog.Warn("retention could not be applied", "error", err)
		return errors.New("failed; the worker's log says why")
	}
	return nil
}

// withStore makes a command's action of a function that needs only the store.
func withStore(do func(context.Context, *belay.Store, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		address, err := readEnvironment().databaseConfig()
		if err != nil {
			return err
		}
		db, err := openDatabase(command.Context(), address, minConnections, "")
		if err != nil {
			return err
		}
		return errors.Join(do(command.Context(), db.Store, args), db.Close())
	}
}

func printReport(report belay.GCReport, err error) error {
	if err == nil {
		fmt.Printf("Dropped %d snapshots and %d objects. The store holds %.1f MiB.\n", report.Points, report.Objects, float64(report.Size)/(1<<20))
	}
	return err
}

func gcCommand() *cobra.Command {
	return &cobra.Command{
		Use: "gc", Short: "Apply retention now; a worker does so once a day", Args: cobra.NoArgs,
		RunE: withStore(func(ctx context.Context, store *belay.Store, _ []string) error { return printReport(store.GC(ctx)) }),
	}
}

func forgetCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use: "forget SESSION", Short: "Delete a session and its files for good", Args: cobra.ExactArgs(1),
		RunE: withStore(func(ctx context.Context, store *belay.Store, args []string) error {
			session, err := store.Roaming().Session(ctx, args[0])
			if err != nil {
				return err
			}
			return printReport(session.Forget(ctx, force))
		}),
	}
	command.Flags().BoolVar(&force, "force", false, "also if it is a fork with work that has not been picked")
	return command
}

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check", Short: "Verify every reference and every object in the store", Args: cobra.NoArgs,
		RunE: withStore(func(ctx context.Context, store *belay.Store, _ []string) error {
			report, err := store.Check(ctx)
			if err != nil {
				return err
			}
			for _, problem := range report.Problems {
				fmt.Println(render.Safe(problem))
			}
			if len(report.Problems) > 0 {
				return fmt.Errorf("the store has %d problems; if a collection ran meanwhile, check again", len(report.Problems))
			}
			fmt.Printf("The store is sound, with %d objects in use.\n", report.Objects)
			return nil
		}),
	}
}
