package workspace

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// The types of the events that the engine stores.
const (
	PromptAdded   timeline.EventType = "queue.added"
	SessionMoved  timeline.EventType = "session.moved"
	SessionForked timeline.EventType = "session.forked"
)

// AddEvent stores event for session with its text truncated, and sets the event's session name, time and sequence number.
func AddEvent(tx store.Tx, session timeline.Session, event *timeline.Event) error {
	event.Session, event.Time = session.Name, time.Now()
	stored := *event
	stored.Text = TruncateText(stored.Text)
	err := tx.AddEvent(session.ID, &stored)
	event.Seq = stored.Seq
	return err
}

// TruncateText returns at most the first 1024 bytes of text, as valid UTF-8.
func TruncateText(text string) string { return strings.ToValidUTF8(text[:min(len(text), 1024)], "") }

// FormatKeptNotice tells a model that paths keep changes which its conversation no longer shows. It returns "" for no paths.
func FormatKeptNotice(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return "The user has taken the conversation back to this point, but these files keep changes made after it: " + FormatList(paths) + "."
}

// FormatMissingNotice returns the sentence, with a leading space, that tells a model which paths its copy of the project lacks.
// It returns "" if missing is empty.
func FormatMissingNotice(missing []PathNote) string {
	if len(missing) == 0 {
		return ""
	}
	return " The copy lacks: " + FormatList(ListPaths(missing)) + "."
}

// FormatFilesNotice tells a model which files plan changed outside its conversation. It returns "" if there are none.
func FormatFilesNotice(plan []object.Change) string {
	var files []string
	for _, file := range ListFileChanges(plan) {
		files = append(files, fmt.Sprintf("%s (%s)", file.Path, file.Status))
	}
	if files == nil {
		return ""
	}
	return "The user has put these files into another state, outside this conversation: " + FormatList(files) +
		". What was said of them above may no longer hold; read them again before relying on it."
}
