package app

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// StartSession returns the session for a first prompt: the one called name, which is created if necessary,
// or a new one that is named after prompt if name is empty.
func StartSession(ctx context.Context, workspace *belay.Workspace, name, prompt string) (*belay.Session, error) {
	if name != "" {
		return workspace.OpenSession(ctx, name)
	}
	return workspace.NewSession(ctx, deriveSessionName(prompt))
}

// deriveSessionName joins the first ASCII words of prompt.
func deriveSessionName(prompt string) string {
	const maxLength, maxWords = 20, 3
	words := strings.FieldsFunc(strings.ToLower(prompt[:min(len(prompt), 200)]), func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
	})
	name := ""
	for _, word := range words {
		isStopWord := slices.Contains([]string{"a", "an", "the", "to", "of", "in", "and", "please", "saved"}, word)
		if isStopWord || strings.ContainsFunc(word, func(r rune) bool { return r > unicode.MaxASCII }) || name == "" && word[0] <= '9' {
			continue
		}
		if len(name)+len(word) >= maxLength || strings.Count(name, "-") == maxWords {
			break
		}
		name += word + "-"
	}
	if name == "" {
		return "run"
	}
	return strings.TrimSuffix(name, "-")
}

// GetLastFailure returns the reason why the last run failed, or "" if the session has been run or rewound since.
func GetLastFailure(ctx context.Context, session *belay.Session) (string, error) {
	const maxEvents = 20 // Few events can occur without ending the pause that follows a failure.
	events, err := session.LastEvents(ctx, maxEvents)
	for _, event := range slices.Backward(events) {
		switch event.Type {
		case agent.RunFailed:
			return event.Text, nil
		case agent.RunStarted, belay.SessionMoved:
			return "", nil
		}
	}
	return "", err
}
