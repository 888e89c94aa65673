// Package cli is the command line. It parses arguments into calls of package app and the library, and renders the results as text or JSON.
//
// Each command has a file with its options, a constructor for its cobra.Command, and a run function that takes the invocation.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/app"
)

// The help lists commands in the order in which they are added.
func init() { cobra.EnableCommandSorting = false }

// Main runs the process's command line and returns its exit code.
func Main() int {
	// Most commands exit before they have allocated 32 MB, so the first collection is postponed until then.
	defaultPercent := debug.SetGCPercent(800)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, defaultPercent)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() { // Installing the handler takes as long as opening the store, so the two run concurrently.
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		<-signals
		cancel()
		signal.Stop(signals) // A second signal terminates the process.
	}()
	args := os.Args[1:]
	c := &invocation{ctx: ctx, open: app.OpenShortLived, stdin: os.Stdin, out: newPrinter()}
	c.canForward = canForward(c.out, args)
	return execute(c, args)
}

// execute parses and runs a command line, and returns its exit code.
func execute(c *invocation, args []string) int {
	root := newRootCommand(c, args)
	if len(args) > 0 && strings.HasPrefix(args[0], cobra.ShellCompRequestCmd) {
		c.open = app.OpenUsers // It starts no daemon.
		registerCompletions(c, root)
	}
	root.SetArgs(args)
	root.SetOut(c.out.stdout)
	root.SetErr(c.out.stderr)
	command, err := root.ExecuteContextC(c.ctx)
	if err != nil && !c.isParsed {
		c.out.isJSON = c.out.isJSON || slices.Contains(args, "--json")
		err = argumentError{err, command.CommandPath()}
	}
	return c.finish(err)
}

// newRootCommand returns the command tree. If args starts with a latency-critical command, the tree has only that one.
func newRootCommand(c *invocation, args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "belay",
		Short: "Make a coding agent's work safe to interrupt and cheap to take back",
		Long: `belay keeps one timeline of a project's files and an agent's conversation, with diff, rewind, fork and resume.

A point is a turn's start (3), a step (3.2, 3.2a, 3.2b), a turn's end (3.end), any
of those in a session (fix/3.2), a session's head (fix), or a label.
With no command, belay opens a chat with its own agent. Try "belay demo" for a tour.`,
		Example: `  belay init claude
  belay exec -- npx codemod upgrade
  belay diff
  belay rewind`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRun: func(command *cobra.Command, _ []string) {
			c.isParsed = command.ValidateFlagGroups() == nil && command.ValidateRequiredFlags() == nil
		},
	}
	addGlobalFlags(c, root.PersistentFlags())
	root.PersistentFlags().StringVar(&c.sessionName, "session", "", "use the session `NAME` (default: BELAY_SESSION, else the most recently active)")
	if command := newLatencyCriticalCommand(c, args); command != nil {
		root.AddCommand(command)
		return root
	}
	root.Version = Version()
	addGroup(root, "Record:", newCheckpointCommand(c), newExecCommand(c), newRunCommand(c), newResumeCommand(c))
	addGroup(root, "Other agents:", newInitCommand(c), newDoctorCommand(c), newHookCommand(c), newImportCommand(c))
	addGroup(root, "Control:", newQueueCommand(c), newAbortCommand(c), newApproveCommand(c), newDenyCommand(c), newAnswerCommand(c), newEffectsCommand(c))
	addGroup(root, "Inspect:", newStatusCommand(c), newSessionsCommand(c), newLogCommand(c), newTimelineCommand(c),
		newShowCommand(c), newDiffCommand(c), newEventsCommand(c), newUICommand(c))
	addGroup(root, "Restore:", newRewindCommand(c), newRevertCommand(c), newRestoreCommand(c), newUndoCommand(c), newRecoverCommand(c))
	addGroup(root, "Fork:", newForkCommand(c), newPickCommand(c))
	addGroup(root, "Maintain:", newLabelCommand(c), newGCCommand(c), newForgetCommand(c), newCheckCommand(c), newTrustCommand(c), newWatchCommand(c))
	root.AddCommand(newACPCommand(c), newDemoCommand(c), newCompletionCommand(c))
	configureChat(c, root)
	return root
}

// newLatencyCriticalCommand returns the command that args starts with if programs run it often, and otherwise nil.
func newLatencyCriticalCommand(c *invocation, args []string) *cobra.Command {
	switch getArg(args, 0) {
	case "hook":
		return newHookCommand(c)
	case "checkpoint":
		return newCheckpointCommand(c)
	case "diff":
		return newDiffCommand(c)
	case "status":
		return newStatusCommand(c)
	}
	return nil
}

func addGlobalFlags(c *invocation, flags *pflag.FlagSet) {
	flags.StringVarP(&c.dir, "directory", "C", c.dir, "run as if started in `DIR`")
	flags.BoolVar(&c.out.isJSON, "json", false, "print JSON")
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

// getArg returns args[index], or "" if there is no such argument.
func getArg(args []string, index int) string {
	if index >= len(args) {
		return ""
	}
	return args[index]
}

// requireArgs accepts minCount to maxCount arguments. Its errors show the command's usage.
func requireArgs(minCount, maxCount int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) >= minCount && len(args) <= maxCount {
			return nil
		}
		usage := strings.TrimSuffix(command.UseLine(), " [flags]")
		switch {
		case len(args) < minCount:
			return fmt.Errorf("an argument is missing; the form is %s", usage)
		case strings.Contains(usage, "PROMPT"):
			return fmt.Errorf("the prompt is one argument, so put it in quotes; the form is %s", usage)
		}
		return fmt.Errorf("%q is one argument too many; the form is %s", args[maxCount], usage)
	}
}

// unlimited is the maxCount of a variadic command.
const unlimited = 1 << 30
