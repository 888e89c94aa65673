package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/transfer/httptransport"
)

// TransferCommands returns push and pull, for belay-fleet. Each reports its own
// failure, and passes the process's exit code to exit instead of returning an error.
func TransferCommands(exit func(code int)) []*cobra.Command {
	c := &invocation{open: app.OpenUsers, out: newPrinter()}
	commands := []*cobra.Command{newPushCommand(c), newPullCommand(c)}
	for _, command := range commands {
		addGlobalFlags(c, command.Flags())
		run := command.RunE
		command.RunE = func(command *cobra.Command, args []string) error {
			c.ctx = command.Context()
			exit(c.finish(run(command, args)))
			return nil
		}
	}
	return commands
}

// transferOptions are the options of push and pull.
type transferOptions struct {
	belay.TransferOptions
	client httptransport.ClientOptions
}

func (o *transferOptions) register(command *cobra.Command) {
	o.Admit = app.AdmitSettings
	flags := command.Flags()
	flags.StringVar(&o.client.URL, "fleet", "", "the `URL` of belay-fleet serve (default: BELAY_FLEET_URL)")
	flags.StringVar(&o.client.TokenFile, "token-file", "", "read the fleet's token from `FILE` (default: the token in "+httptransport.TokenVariable+")")
	flags.StringVar(&o.client.CAFile, "ca", "", "trust only the certificates in the PEM `FILE`")
	flags.StringVar(&o.Name, "name", "", "the session's `NAME` at a destination where it is new (default: its own)")
	flags.BoolVar(&o.Ignored, "ignored", false, "include the files that git ignores")
	flags.BoolVar(&o.Secrets, "secrets", false, "include the files that are named like keys or passwords")
}

func newRemote(c *invocation, opts httptransport.ClientOptions) (belay.Remote, error) {
	opts.URL = cmp.Or(opts.URL, os.Getenv("BELAY_FLEET_URL"))
	if opts.URL == "" {
		return nil, newUsageError("name the fleet with --fleet URL, or set BELAY_FLEET_URL")
	}
	opts.TokenFile, opts.CAFile = c.resolvePath(opts.TokenFile), c.resolvePath(opts.CAFile)
	return httptransport.NewRemote(opts)
}

func newPushCommand(c *invocation) *cobra.Command {
	var opts transferOptions
	command := &cobra.Command{
		Use:   "push [SESSION]",
		Short: "Move a session from this machine to the fleet",
		Long: `Moves a session, by default the most recently active, with its current files, its ledger and its queue.
Ignored files, secret files and approvals are not sent. The session cannot continue here until it is pulled.
If a push is interrupted, run it again.`,
		Example: `  belay-fleet push fix --fleet https://fleet.example.com --token-file ~/.fleet-token
  belay-fleet push fix --name ann-fix --ignored`,
		Args: requireArgs(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			c.sessionName = getArg(args, 0)
			return runPush(c, opts)
		},
	}
	opts.register(command)
	return command
}

func runPush(c *invocation, opts transferOptions) error {
	remote, err := newRemote(c, opts.client)
	if err != nil {
		return err
	}
	session, err := c.openSession(app.ForWrite)
	if err != nil {
		return err
	}
	transfer, err := app.Push(c.ctx, session, remote, opts.TransferOptions)
	if err != nil {
		return err
	}
	printTransfer(c.out, "Pushed", transfer)
	c.out.printHint("To bring it back: belay-fleet pull %s", transfer.Session)
	return c.out.printJSON(transfer)
}

func newPullCommand(c *invocation) *cobra.Command {
	var opts transferOptions
	command := &cobra.Command{
		Use:   "pull SESSION",
		Short: "Move a session from the fleet to this machine",
		Long: `Moves a session here with its ledger and its queue, and runs nothing. Its files go to a new directory, as a fork's do,
and nothing reaches your workspace until belay pick. No approval comes with it. If a pull is interrupted, run it again.`,
		Example: `  belay-fleet pull fix --fleet https://fleet.example.com --token-file ~/.fleet-token
  belay pick fix --dry-run`,
		Args: requireArgs(1, 1),
		RunE: func(_ *cobra.Command, args []string) error { return runPull(c, opts, args[0]) },
	}
	opts.register(command)
	command.Flags().StringVar(&opts.Dir, "dir", "", "its directory `DIR`, outside the workspace (default: under the state directory)")
	return command
}

func runPull(c *invocation, opts transferOptions, sessionName string) error {
	remote, err := newRemote(c, opts.client)
	if err != nil {
		return err
	}
	workspace, err := c.openWorkspace()
	if err != nil {
		return err
	}
	opts.Dir = c.resolvePath(opts.Dir)
	transfer, err := workspace.Pull(c.ctx, remote, sessionName, opts.TransferOptions)
	if err != nil {
		return err
	}
	printTransfer(c.out, "Pulled", transfer)
	c.out.printHint("To continue there: belay resume %s", transfer.Session)
	c.out.printHint("To merge its changes into your directory: belay pick %s", transfer.Session)
	return c.out.printJSON(transfer)
}

func printTransfer(out *printer, pastTense string, transfer belay.Transfer) {
	out.warnAll(transfer.Warnings)
	destination := ""
	if transfer.Dir != "" {
		destination = " into " + render.Safe(transfer.Dir)
	}
	out.printLine("%s %s%s (objects: %d, %s; queued prompts: %d)",
		pastTense, out.colorize(bold, render.Safe(transfer.Session)), destination, transfer.Objects, formatSize(transfer.Bytes), transfer.Queued)
	out.printNotes("Not copied", transfer.Missing, false)
}
