package acp

import (
	"context"
	"fmt"
	"io"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/spf13/pflag"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

// command is a slash command. It reaches no model and starts no turn.
type command struct {
	name, hint, description string
	run                     func(s *session, ctx context.Context, args []string) error
}

func listCommands() []command {
	const merging = "[--keep PATH] [--dry-run] [--force]"
	return []command{
		{"rewind", "[POINT] [--code|--chat] " + merging, "Take back this session's changes and conversation, by default its last turn", withReply((*session).rewind)},
		{"undo", "[N] " + merging, "Reverse the workspace's last rewind, restore, revert or pick", withReply((*session).undo)},
		{"turns", "", "List the turns that /rewind can go to", withReply((*session).listTurns)},
		{"resume", "", "Carry on with an unfinished turn, and then the queue", (*session).resumeTurn},
		{"approve", "", "Run the call that the session waits on, and carry on", (*session).approve},
		{"deny", "[REASON]", "Decline the call that the session waits on, and carry on", (*session).deny},
	}
}

func offerCommands() sdk.SessionUpdate {
	var offer sdk.SessionAvailableCommandsUpdate
	for _, c := range listCommands() {
		offered := sdk.AvailableCommand{Name: c.name, Description: c.description}
		if c.hint != "" {
			offered.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: c.hint}}
		}
		offer.AvailableCommands = append(offer.AvailableCommands, offered)
	}
	return sdk.SessionUpdate{AvailableCommandsUpdate: &offer}
}

// parseCommand returns nil for a prompt that only looks like a command, such as one that starts with a path.
func parseCommand(text string) (*command, []string) {
	if words := strings.Fields(text); len(words) > 0 {
		for _, c := range listCommands() {
			if words[0] == "/"+c.name {
				return &c, words[1:]
			}
		}
	}
	return nil, nil
}

// withReply sends a command's output as a reply. An error is sent as a reply too, since clients truncate errors.
func withReply(do func(*session, context.Context, []string) (string, error)) func(*session, context.Context, []string) error {
	return func(s *session, _ context.Context, args []string) error {
		text, err := do(s, s.sessionCtx, args) // A cancel does not stop files half-way.
		if err != nil {
			text = app.DescribeError(err)
		}
		s.sendUpdate(sdk.UpdateAgentMessageText(fenceText(text)))
		return nil
	}
}

// parseMergeFlags adds the flags of a merge to flags, and returns the one argument that may be left.
func parseMergeFlags(flags *pflag.FlagSet, merge *belay.MergeOptions, args []string) (string, error) {
	flags.SetOutput(io.Discard)
	flags.StringArrayVar(&merge.Keep, "keep", nil, "")
	flags.BoolVar(&merge.Force, "force", false, "")
	flags.BoolVarP(&merge.DryRun, "dry-run", "n", false, "")
	if err := flags.Parse(args); err != nil {
		return "", fmt.Errorf("%s: %w", flags.Name(), err)
	} else if flags.NArg() > 1 {
		return "", fmt.Errorf("%s takes at most one argument", flags.Name())
	}
	return flags.Arg(0), nil
}

func (s *session) rewind(ctx context.Context, args []string) (string, error) {
	var opts belay.RewindOptions
	flags := pflag.NewFlagSet("/rewind", pflag.ContinueOnError)
	code, chat := flags.Bool("code", false, ""), flags.Bool("chat", false, "")
	name, err := parseMergeFlags(flags, &opts.MergeOptions, args)
	if err != nil {
		return "", err
	}
	if opts.Scope, err = app.GetRewindScope(*code, *chat); err != nil {
		return "", err
	}
	if opts.To, err = app.NewResolver(s.Session).ResolveOptionalPoint(ctx, name); err != nil {
		return "", err
	}
	rewound, err := s.server.host.Rewind(ctx, s.Session, app.RewindOptions{RewindOptions: opts})
	if opts.DryRun {
		return describeResult("Would rewind to", rewound.Result), err
	}
	return describeResult("Rewound to", rewound.Result), err
}

func (s *session) undo(ctx context.Context, args []string) (string, error) {
	var opts belay.MergeOptions
	name, err := parseMergeFlags(pflag.NewFlagSet("/undo", pflag.ContinueOnError), &opts, args)
	if err != nil {
		return "", err
	}
	number := 0
	if name != "" {
		if number, err = app.ParseUndoNumber(name); err != nil {
			return "", err
		}
	}
	result, err := s.server.host.Undo(ctx, s.Workspace(), number, opts)
	if opts.DryRun {
		return describeResult("Would undo", result), err
	}
	return describeResult("Undid", result), err
}

func (s *session) listTurns(ctx context.Context, _ []string) (string, error) {
	log, err := s.Log(ctx)
	lines := []string{"The turns of " + s.Name() + ":"}
	for _, point := range log.Points {
		if point.Step != 0 {
			continue
		}
		line := fmt.Sprintf("%3d  %s", point.Turn, truncateToFirstLine(point.Prompt))
		if point.Abandoned || point.ID == log.Head {
			line += " (taken back)"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n"), err
}

func describeResult(verb string, result belay.Result) string {
	const maxFiles = 50
	lines := []string{verb + " " + result.Subject + ": " + render.DescribeExtent(result)}
	for _, file := range result.Files[:min(len(result.Files), maxFiles)] {
		lines = append(lines, fmt.Sprintf("  %s %s", file.Status, file.Path))
	}
	if more := len(result.Files) - maxFiles; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	for _, section := range render.ListNoteSections(result) {
		for _, note := range section.Notes {
			lines = append(lines, fmt.Sprintf("%s: %s (%s)", section.Title, note.Path, note.Reason))
		}
	}
	if len(result.Effects) > 0 {
		lines = append(lines, render.EffectsTitle+":")
	}
	for _, effect := range result.Effects {
		lines = append(lines, "  "+render.DescribeEffect(effect))
	}
	lines = append(lines, result.Warnings...)
	if result.Saved != "" {
		if result.Head != "" {
			lines = append(lines, "The conversation now stands at "+result.Head+". The editor shows that once you open the session again.")
		}
		lines = append(lines, "To take this back: /undo "+app.GetUndoArgument(result))
	}
	return strings.Join(lines, "\n")
}
