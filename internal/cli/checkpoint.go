package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/render"
)

type checkpointOptions struct{ Label string }

func newCheckpointCommand(c *invocation) *cobra.Command {
	var opts checkpointOptions
	command := &cobra.Command{
		Use:   "checkpoint",
		Short: "Save the files now",
		Long: `Starts a turn with no prompt. Every change until the session's next point is attributed to
it, so belay rewind reverses it. The session is "manual" unless another is named.

The point is also published as a git ref. That omits ignored files, untracked files over 10 MiB,
and uncommitted content that is secret by its name, content or mode. belay restores those from its own store.`,
		Example: `  belay checkpoint -m "before the refactor"`,
		Args:    requireArgs(0, 0),
		RunE:    func(*cobra.Command, []string) error { return dispatchRequest(c, request{Checkpoint: &opts}) },
	}
	command.Flags().StringVarP(&opts.Label, "message", "m", "", "give the point a `LABEL`, which also exempts it from retention")
	return command
}

func runCheckpoint(c *invocation, opts checkpointOptions) error {
	if _, err := c.openWorkspace(); err != nil {
		return err
	}
	session, err := c.selector.OpenManualSession(c.ctx)
	if err != nil {
		return err
	}
	checkpoint, err := session.Checkpoint(c.ctx, opts.Label)
	if err != nil {
		return err
	}
	return printCheckpoint(c.out, checkpoint)
}

func printCheckpoint(out *printer, checkpoint belay.Checkpoint) error {
	const maxListedCount = 10
	view := struct {
		ID       string           `json:"id"`
		Session  string           `json:"session"`
		Turn     int              `json:"turn"`
		Ref      *string          `json:"ref"`
		NoRef    string           `json:"no_ref,omitempty"`
		Skipped  []belay.PathNote `json:"skipped"`
		Withheld []belay.PathNote `json:"withheld,omitempty"`
	}{checkpoint.ID, checkpoint.Session, checkpoint.Turn, nil, checkpoint.NoRef, checkpoint.Skipped, checkpoint.Withheld}
	ref := cmp.Or(checkpoint.Ref, "no git ref: "+render.OneLine(checkpoint.NoRef, 200))
	out.printLine("Saved %s %s", out.colorize(bold, checkpoint.ID), out.colorize(dim, "("+ref+")"))
	for _, note := range view.Withheld[:min(len(view.Withheld), maxListedCount)] {
		out.printLine("Kept out of the ref: %s (%s)", diff.QuotePath(note.Path), note.Reason)
	}
	if len(view.Withheld) > maxListedCount {
		out.printLine("Kept out of the ref: %d more paths, which --json lists", len(view.Withheld)-maxListedCount)
	}
	if checkpoint.Ref != "" {
		view.Ref = &checkpoint.Ref
		out.printHint("The ref leaves out ignored files, uncommitted secrets such as .env, and untracked files over 10 MiB.")
	}
	return out.printJSON(view)
}
