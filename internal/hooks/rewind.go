package hooks

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay"
)

// Rewind is the session's own, and also writes the conversation that goes on from the point.
// If that cannot be found, it rewinds the files alone and says so. opts.Prompt becomes part of the command.
func (r *Recorded) Rewind(ctx context.Context, opts belay.RewindOptions) (result belay.Result, next Continuation, err error) {
	if err := r.CatchUp(ctx, false); err != nil {
		return result, next, err
	}
	log, err := r.Log(ctx)
	if err != nil {
		return result, next, err
	}
	target, err := r.RewindTarget(ctx, opts)
	if err != nil {
		return result, next, err
	}
	prompt, warnings := opts.Prompt, listGapsAfter(log, target.ID)
	opts.To, opts.Prompt = &target, ""
	var cut *Cut
	if opts.Scope != belay.CodeOnly {
		if cut, err = r.CutAt(ctx, target); errors.Is(err, ErrUnknownFormat) && opts.Scope == belay.CodeAndChat && prompt == "" {
			opts.Scope, cut, warnings = belay.CodeOnly, nil, append(warnings, fmt.Sprintf("only the files go back, and not the conversation: %v", err))
		} else if err != nil {
			return result, next, fmt.Errorf("the conversation cannot be rewound: %w; --code rewinds the files alone", err)
		}
	}
	if result, err = r.Session.Rewind(ctx, opts); err != nil && len(warnings) > 0 {
		err = fmt.Errorf("%w\n%s", err, strings.Join(warnings, "\n"))
	}
	result.Warnings = append(result.Warnings, warnings...)
	if err != nil || cut == nil || opts.DryRun {
		return result, next, err
	}
	if next, err = r.Continue(ctx, cut, log.Head); err != nil {
		return result, next, fmt.Errorf("the rewind is done, and belay undo reverses it, but: %w", err)
	}
	if prompt != "" {
		next.Command = append(next.Command, r.Agent.getPromptArguments(prompt)...)
	}
	return result, next, nil
}

// listGapsAfter describes the gaps between one of a session's points and its head.
func listGapsAfter(log belay.Log, point string) (gaps []string) {
	after := false
	for _, p := range log.Points {
		after = after || p.ID == point
		for _, call := range p.Calls {
			if call.Tool == belay.GapTool && after && !p.Abandoned {
				gaps = append(gaps, fmt.Sprintf("there is a gap in the record at %s, so it is not known who changed files then: %s", p.ID, call.Input))
			}
		}
	}
	return gaps
}

// getPromptArguments start the agent with a prompt, which stays text whatever it begins with.
func (a *Agent) getPromptArguments(prompt string) []string {
	if a.promptFlag != "" {
		return []string{a.promptFlag + "=" + prompt}
	}
	return []string{"--", prompt}
}

// TakesQueue reports whether the agent's hooks can hand it a queued prompt.
func (a *Agent) TakesQueue() bool { return a.continues > 0 }
