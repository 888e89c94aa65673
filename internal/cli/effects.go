package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

func newEffectsCommand(c *invocation) *cobra.Command {
	command := &cobra.Command{
		Use:   "effects",
		Short: "List what a session did outside the workspace",
		Long: `Lists the session's external calls on every line, since no rewind reverses them.
A key may be abbreviated to its first few characters.`,
		Example: `  belay effects
  belay effects --session fix --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return runEffectsList(c) },
	}
	command.AddCommand(&cobra.Command{
		Use:     "resolve KEY done|failed",
		Short:   "Set the outcome of a call whose outcome is unknown",
		Long:    "Resolves one call: the latest with that key, or with KEY@POINT the one at that point.",
		Example: "  belay effects resolve 3fa9 failed\n  belay effects resolve 3fa9@2.1a done",
		Args:    requireArgs(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			return runEffectUpdate(c, func(session *belay.Session) (belay.LedgerEntry, error) {
				return session.ResolveEffect(c.ctx, args[0], belay.CallState(args[1]))
			})
		},
	}, &cobra.Command{
		Use:     "allow KEY",
		Short:   "Let the model make a call that was held or was a dry run",
		Long:    "Releases the call for this line. It runs when the model next makes it, regardless of --effects, and the model is notified at its next turn.",
		Example: `  belay effects allow 3fa9`,
		Args:    requireArgs(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			return runEffectUpdate(c, func(session *belay.Session) (belay.LedgerEntry, error) { return session.AllowEffect(c.ctx, args[0]) })
		},
	})
	return command
}

func runEffectsList(c *invocation) error {
	session, err := c.openSession(app.ForRead)
	if err != nil {
		return err
	}
	return printLedger(c, session)
}

// runEffectUpdate calls update, and prints the updated entry as text or the whole ledger as JSON.
func runEffectUpdate(c *invocation, update func(*belay.Session) (belay.LedgerEntry, error)) error {
	session, err := c.openSession(app.ForWrite)
	if err != nil {
		return err
	}
	updated, err := update(session)
	if err != nil {
		return err
	}
	if c.out.isJSON {
		return printLedger(c, session)
	}
	if err := printEffects(c.out, updated); err != nil || !updated.Allowed {
		return err
	}
	info, err := session.Info(c.ctx)
	if err != nil {
		return err
	}
	if command := app.GetPromptCommand(info, "go ahead"); command.Args != nil {
		c.out.printHint("It runs when the model makes the call again: %s", command)
	} else {
		c.out.printHint("It runs when the model makes the call again.")
	}
	return nil
}

func printLedger(c *invocation, session *belay.Session) error {
	effects, err := session.Effects(c.ctx)
	switch {
	case err != nil:
		return err
	case c.out.isJSON:
		return c.out.printJSON(struct {
			Session string              `json:"session"`
			Effects []belay.LedgerEntry `json:"effects"`
		}{session.Name(), effects})
	case len(effects) == 0:
		c.out.printLine("Session %s has done nothing outside the workspace that belay recognises.", session.Name())
		return nil
	}
	return printEffects(c.out, effects...)
}

func printEffects(out *printer, effects ...belay.LedgerEntry) error {
	return printTable(out, "KEY\tSTATE\tPOINT\tWHEN\tTARGET", effects, func(effect belay.LedgerEntry) string {
		state := string(effect.State)
		if effect.Allowed {
			state += ", now allowed"
		}
		if effect.Abandoned {
			state += ", rewound past"
		}
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s", abbreviateKey(effect), state, effect.Point, formatAge(effect.Time), render.OneLine(strings.Join(effect.Targets, "; "), 120))
	})
}

func abbreviateKey(effect belay.LedgerEntry) string { return fmt.Sprintf("%.10s", effect.Key) }
