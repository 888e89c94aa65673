package render

import (
	"fmt"
	"strings"

	"github.com/belay/belay"
)

// EffectsTitle is the heading for the external effects of a result.
const EffectsTitle = "These acted outside the workspace, and cannot be taken back"

// DescribeExtent says what an operation changes, as in "2 files and the conversation".
func DescribeExtent(result belay.Result) string {
	text, movesHead := Count(len(result.Files), "file"), result.Head != ""
	switch {
	case result.Staged && movesHead:
		return text + ", what is staged and the conversation"
	case result.Staged:
		return text + " and what is staged"
	case movesHead:
		return text + " and the conversation"
	}
	return text
}

// NoteSection is a titled list of paths with reasons.
type NoteSection struct {
	Title string
	Notes []belay.PathNote
	// IsLoss marks notes on lost data or links, which must never be truncated.
	IsLoss bool
}

// ListNoteSections returns the path notes of result by category, the most serious first. A section may be empty.
func ListNoteSections(result belay.Result) []NoteSection {
	return []NoteSection{
		{"Lost", result.Lost, true},
		{"Split from their hard links", result.SplitLinks, true},
		{"Left alone", result.Skipped, false},
		{"Kept", result.Kept, false},
	}
}

// DescribeEffect returns an external effect as one safe line: its point, tool, input and state.
func DescribeEffect(effect belay.LedgerEntry) string {
	return fmt.Sprintf("%s %s %s (%s)", effect.Point, OneLine(effect.Tool, 40), OneLine(effect.Input, 120), effect.State)
}

// SummarizePoint returns one safe line on what happened at point. It truncates a prompt to maxWidth characters.
// describeCall formats each call: pass DescribeCall, or a function that styles its result.
func SummarizePoint(point belay.LogPoint, maxWidth int, describeCall func(belay.LedgerEntry) string) string {
	switch {
	case point.Parent == nil && point.Prompt == "" && (point.Step > 0 || point.Turn > 1):
		return "fork point"
	case point.Compacted:
		return "conversation compacted"
	case point.Prompt != "":
		return OneLine(point.Prompt, maxWidth)
	case point.Step == 0:
		return "checkpoint"
	case len(point.Calls) == 0 && strings.HasSuffix(point.ID, "a"):
		return "calls not run yet"
	case len(point.Calls) == 0:
		return "reply"
	}
	calls := make([]string, len(point.Calls))
	for i, call := range point.Calls {
		calls[i] = describeCall(call)
	}
	return strings.Join(calls, "; ")
}

// DescribeCall returns a call as one safe line: its tool, its main argument, and its state unless that is done.
func DescribeCall(call belay.LedgerEntry) string {
	if call.Tool == belay.GapTool {
		return "gap in the record: " + OneLine(call.Input, 200)
	}
	text := OneLine(call.Tool, 30) + " " + OneLine(Subject(call.Input), 60)
	if call.State != belay.Done {
		text += " (" + string(call.State) + ")"
	}
	return text
}

// OneLine returns text as one safe line of at most maxWidth characters. maxWidth must be positive.
func OneLine(text string, maxWidth int) string {
	runes := []rune(strings.Join(strings.Fields(Safe(text[:min(len(text), 8*maxWidth)])), " "))
	if len(runes) > maxWidth {
		return string(runes[:maxWidth-1]) + "…"
	}
	return string(runes)
}
