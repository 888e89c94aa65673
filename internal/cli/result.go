package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/shell"
)

// addMergeFlags adds the flags of the commands that merge changes into the files. opts.Keep holds the paths as typed.
func addMergeFlags(command *cobra.Command, opts *belay.MergeOptions) {
	command.Flags().StringArrayVar(&opts.Keep, "keep", nil, "leave the file or directory `PATH` as it is")
	command.Flags().BoolVar(&opts.Force, "force", false, "resolve conflicts by overwriting the current files, which are saved first")
	addDryRunFlag(command, &opts.DryRun)
}

func addDryRunFlag(command *cobra.Command, dryRun *bool) {
	command.Flags().BoolVarP(dryRun, "dry-run", "n", false, "show what would happen, and change nothing")
}

// resultView is the JSON form of an operation's result.
type resultView struct {
	belay.Result
	DryRun bool `json:"dry_run"`
	// Resume is the command that continues the session, if the operation moved one.
	Resume []string `json:"resume,omitempty"`
}

// printResult reports an operation. pastTense and infinitive are its verb, as in "Restored" and "restore".
func printResult(c *invocation, view resultView, pastTense, infinitive string) error {
	out, verb := c.out, pastTense
	out.warnAll(view.Warnings)
	if view.DryRun {
		verb = "Would " + infinitive
	} else if view.Damaged {
		c.exitCode = exitFailed
		out.warn("the store is damaged, so some files were not put back; belay check --repair may find other copies")
	}
	out.printLine("%s %s: %s", verb, out.colorize(bold, view.Subject), render.DescribeExtent(view.Result))
	out.printFiles(view.Files, view.DryRun)
	for _, section := range render.ListNoteSections(view.Result) {
		out.printNotes(section.Title, section.Notes, section.IsLoss || view.DryRun)
	}
	if len(view.Effects) > 0 {
		out.printLine("%s:", render.EffectsTitle)
	}
	for _, effect := range view.Effects {
		out.printLine("  %s", render.DescribeEffect(effect))
	}
	return out.printJSON(view)
}

// printSessionResult is printResult followed by the commands that continue the session and that undo the operation.
func printSessionResult(c *invocation, result app.SessionResult, dryRun bool, pastTense, infinitive string) error {
	if err := printResult(c, resultView{result.Result, dryRun, result.Resume.Args}, pastTense, infinitive); err != nil {
		return err
	}
	if info := result.Info; info.Activity == belay.Unfinished && result.Head != "" && !dryRun && info.Queued == 0 && info.Agent == agent.Name {
		c.out.printHint("To continue from there: belay resume %s", info.Name)
	}
	printExternalResume(c.out, result.Resume)
	printUndoHint(c, result.Result)
	return nil
}

// printExternalResume prints resume if it starts a hooked agent.
func printExternalResume(out *printer, resume app.Command) {
	if resume.IsExternal() {
		out.printLine("To continue that conversation:\n  %s", render.Safe(resume.String()))
	}
}

// printUndoHint prints the command that reverses result, which may be in another workspace. undoArgs follow "undo".
func printUndoHint(c *invocation, result belay.Result, undoArgs ...string) {
	if result.Saved == "" {
		return
	}
	command := []string{"belay", "undo"}
	if result.Dir != c.selector.Workspace.Dir() || c.dir != c.implicitDir {
		command = []string{"belay", "-C", result.Dir, "undo"}
	}
	c.out.printHint("To take this back: %s", shell.Join(append(command, undoArgs...)))
}
