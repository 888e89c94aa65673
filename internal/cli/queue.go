package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

type queueAddOptions struct {
	steer           bool
	attachmentPaths []string
}

func newQueueCommand(c *invocation) *cobra.Command {
	list := func(*cobra.Command, []string) error { return runQueueList(c) }
	command := &cobra.Command{
		Use:   "queue",
		Short: "List and change a session's pending prompts, from any process",
		Long: `A queued prompt waits for the running turn to end, and starts a turn of its own.
A steer goes ahead of those, and joins the running turn before its next model call.`,
		Example: `  belay queue add "then update the docs"
  belay queue add --steer "leave the tests alone"`,
		Args: cobra.NoArgs,
		RunE: list,
	}
	command.AddCommand(newQueueAddCommand(c), &cobra.Command{
		Use: "list", Short: "List the queue and the discarded prompts", Example: "  belay queue list --session fix",
		Args: cobra.NoArgs, RunE: list,
	}, &cobra.Command{
		Use: "edit ID [TEXT]", Short: "Replace a prompt's text, in your editor if none is given", Example: `  belay queue edit 4 "update the README too"`,
		Args: requireArgs(1, 2), RunE: newPromptAction(c, editPrompt),
	}, &cobra.Command{
		Use: "move ID N", Short: "Move a prompt to position N; steers stay ahead", Example: "  belay queue move 4 1",
		Args: requireArgs(2, 2), RunE: newPromptAction(c, movePrompt),
	}, &cobra.Command{
		Use: "rm ID", Short: "Remove one prompt", Example: "  belay queue rm 4",
		Args: requireArgs(1, 1), RunE: newPromptAction(c, removePrompt),
	}, &cobra.Command{
		Use: "restore", Short: "Requeue the prompts that an abort discarded", Example: "  belay queue restore",
		Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return runQueueRestore(c) },
	})
	return command
}

func newQueueAddCommand(c *invocation) *cobra.Command {
	var opts queueAddOptions
	command := &cobra.Command{
		Use:   "add TEXT",
		Short: "Add a prompt; - reads it from standard input",
		Example: `  belay queue add "then update the docs"
  belay queue add --steer "leave the tests alone"
  belay queue add --session night - <task.md`,
		Args: requireArgs(1, unlimited),
		RunE: func(_ *cobra.Command, args []string) error { return runQueueAdd(c, opts, strings.Join(args, " ")) },
	}
	command.Flags().BoolVar(&opts.steer, "steer", false, "join the running turn, ahead of all queued prompts")
	command.Flags().StringArrayVar(&opts.attachmentPaths, "attach", nil, "send a text, PDF or image `FILE` with the prompt")
	return command
}

func runQueueAdd(c *invocation, opts queueAddOptions, text string) error {
	prompt, err := readPrompt(c, text, opts.attachmentPaths)
	if err != nil {
		return err
	}
	if opts.steer {
		prompt.Delivery = belay.Steer
	}
	if _, err := c.openWorkspace(); err != nil {
		return err
	}
	session, err := c.selector.OpenQueueSession(c.ctx, prompt.Text)
	if err != nil {
		return err
	}
	if prompt, err = session.Enqueue(c.ctx, prompt); err != nil {
		return err
	}
	return printQueue(c, session, prompt.ID)
}

func runQueueList(c *invocation) error {
	session, err := c.openSession(app.ForRead)
	if err != nil {
		return err
	}
	return printQueue(c, session, 0)
}

func runQueueRestore(c *invocation) error {
	session, err := c.openSession(app.ForWrite)
	if err != nil {
		return err
	}
	if _, err := session.RestorePrompts(c.ctx); err != nil {
		return err
	}
	return printQueue(c, session, 0)
}

// newPromptAction returns the RunE of a subcommand whose first argument is a prompt id. update receives the other arguments.
func newPromptAction(c *invocation, update func(c *invocation, session *belay.Session, id int64, args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return newUsageError("%q is not a prompt's id; belay queue list shows them", args[0])
		}
		session, err := c.openSession(app.ForWrite)
		if err != nil {
			return err
		}
		if err := update(c, session, id, args[1:]); err != nil {
			return err
		}
		return printQueue(c, session, 0)
	}
}

func removePrompt(c *invocation, session *belay.Session, id int64, _ []string) error {
	return session.RemovePrompt(c.ctx, id)
}

func movePrompt(c *invocation, session *belay.Session, id int64, args []string) error {
	position, err := strconv.Atoi(args[0])
	if err != nil {
		return newUsageError("the position must be a number of at least 1, got %q", args[0])
	}
	return session.MovePrompt(c.ctx, id, position)
}

// editPrompt takes the new text from args, else from the user's editor, else from standard input.
func editPrompt(c *invocation, session *belay.Session, id int64, args []string) error {
	text, editor := "-", cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"))
	if len(args) > 0 {
		text = args[0]
	} else if editor != "" || isTerminal(c.stdin) {
		queue, err := session.Queue(c.ctx)
		if err != nil {
			return err
		}
		prompts := slices.Concat(queue.Prompts, queue.Discarded)
		index := slices.IndexFunc(prompts, func(prompt belay.Prompt) bool { return prompt.ID == id })
		if index < 0 {
			return fmt.Errorf("session %s has no prompt %d; belay queue list shows them", session.Name(), id)
		}
		if text, err = editText(c, cmp.Or(editor, "vi"), prompts[index].Text); err != nil {
			return err
		}
	}
	prompt, err := readPrompt(c, text, nil)
	if err != nil {
		return err
	}
	err = session.EditPrompt(c.ctx, id, prompt.Text)
	if err != nil && len(args) == 0 {
		return fmt.Errorf("%w\nYour text was:\n%s", err, prompt.Text)
	}
	return err
}

// printQueue prints the queue of session. addedID is the id of the prompt that the command added, or zero.
func printQueue(c *invocation, session *belay.Session, addedID int64) error {
	queue, err := session.Queue(c.ctx)
	if err != nil {
		return err
	}
	info, err := session.Info(c.ctx)
	if err != nil {
		return err
	}
	out, view := c.out, app.NewQueueView(queue)
	out.printSession(info)
	printPrompts(out, view.Prompts)
	if len(view.Discarded) > 0 {
		out.printLine("Discarded by an abort; belay queue restore brings them back:")
		printPrompts(out, view.Discarded)
	}
	switch {
	case len(view.Prompts) == 0:
		out.printLine("The queue is empty.")
	case info.Activity == belay.Running:
	case info.Activity == belay.Parked:
		out.printHint("The session is waiting for you first. %s", formatDecisionHint(info))
	case !app.CanRunAgent(info):
		out.printHint("%s", app.DescribeQueueDelivery(info.Agent))
	default:
		out.printHint("Nothing is running this queue. To run it: belay resume %s", info.Name)
	}
	return out.printJSON(struct {
		ID      int64  `json:"id,omitempty"`
		Session string `json:"session"`
		app.QueueView
		Resume []string `json:"resume,omitempty"`
	}{addedID, info.Name, view, app.GetRunCommand(info).Args})
}

func printPrompts(out *printer, prompts []app.PromptView) {
	for _, prompt := range prompts {
		text := render.OneLine(prompt.Text, 100)
		if prompt.Delivery == belay.Steer {
			text = out.colorize(yellow, "steer: ") + text
		}
		if len(prompt.Attachments) > 0 {
			text += out.colorize(dim, " (with "+render.OneLine(strings.Join(prompt.Attachments, ", "), 100)+")")
		}
		out.printLine("%4d  %s", prompt.ID, text)
	}
}
