package hooks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/disk"
)

// mark is a hooked session's message: a note of where the agent's transcript stood at an event.
// An agent writes its lines later than it calls its hooks, so the exact cut is found only when it is needed.
type mark struct {
	Kind       markKind `json:"mark"`
	Transcript string   `json:"transcript"`
	Offset     int64    `json:"offset"`
	Prompt     string   `json:"prompt,omitempty"`
	Call       string   `json:"call,omitempty"`
}

type markKind string

const (
	turnMark   markKind = "turn"
	callMark   markKind = "call"
	resultMark markKind = "result"
	endMark    markKind = "end"
	// asideMark is a subagent's event, of which the transcript says nothing.
	asideMark markKind = "aside"
)

func getFileSize(path string) int64 {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return 0
}

// syncTranscript brings the stored copy of a transcript up to date. lines is the whole of one that is in no file.
func (w *writer) syncTranscript(c *conversation, lines []json.RawMessage) (err error) {
	var part []byte
	next := *c
	if len(lines) == 0 {
		part, next.Check, err = readAppendedLines(c)
	} else {
		part, err = encodeNewLines(c, lines)
		next.Lines, next.Last = len(lines), parseOpencodeID(lines[len(lines)-1])
	}
	switch {
	case errors.Is(err, errRewritten): // Earlier points keep the copy that they were marked in.
		*c = conversation{Path: c.Path, At: c.At, Stored: c.Stored + "'", Compaction: c.Compaction}
		c.Compaction.ScanOffset = 0
		return w.syncTranscript(c, lines)
	case err != nil:
		return fmt.Errorf("read the transcript: %w", err)
	case len(part) == 0:
		return nil
	}
	if err := w.SaveTranscript(w.ctx, c.Stored, c.Size, part); err != nil {
		return err
	}
	next.Size += int64(len(part))
	*c = next
	return nil
}

// encodeNewLines returns what a transcript that is in no file has gained. It goes by ids, since the agent updates earlier lines.
func encodeNewLines(c *conversation, lines []json.RawMessage) ([]byte, error) {
	if c.Lines > len(lines) || c.Lines > 0 && parseOpencodeID(lines[c.Lines-1]) != c.Last {
		return nil, errRewritten
	}
	var part bytes.Buffer
	for _, line := range lines[c.Lines:] {
		if err := json.Compact(&part, line); err != nil {
			return nil, err
		}
		part.WriteByte('\n')
	}
	return part.Bytes(), nil
}

var errRewritten = errors.New("the transcript no longer starts as it did")

// readAppendedLines returns the whole lines that a transcript has gained, and a checksum of how it then ends. One that is missing has gained none.
func readAppendedLines(c *conversation) (part []byte, check uint32, err error) {
	const checked = 512
	if getFileSize(c.Path) == 0 {
		return nil, c.Check, nil
	}
	file, _, err := disk.OpenRegular(c.Path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	overlap := min(c.Size, checked)
	data, err := io.ReadAll(io.NewSectionReader(file, c.Size-overlap, maxTranscriptGrowth))
	if err != nil {
		return nil, 0, err
	}
	if int64(len(data)) < overlap || crc32.ChecksumIEEE(data[:overlap]) != c.Check {
		return nil, 0, errRewritten
	}
	data = data[:max(int64(bytes.LastIndexByte(data, '\n')+1), overlap)]
	return data[overlap:], crc32.ChecksumIEEE(data[max(len(data)-checked, 0):]), nil
}

// maxTranscriptGrowth bounds one read. The next event reads on.
const maxTranscriptGrowth = 256 << 20

// record is what one line of a transcript holds.
type record struct {
	kind recordKind
	text string
	// calls and results hold the ids of the calls that the line makes and answers.
	calls, results []string
	// isCompaction says that the agent replaced the conversation before this line with a summary.
	isCompaction bool
	// start and end are the line's offsets in the transcript.
	start, end int64
}

type recordKind int

const (
	// unreadable is a line that is not of the agent's format at all.
	unreadable recordKind = iota
	bookkeeping
	// opener is bookkeeping with which a turn begins.
	opener
	userLine
	replyLine
	resultLine
)

// ErrUnknownFormat means that a transcript is not in the form that belay knows the agent's to have.
var ErrUnknownFormat = errors.New("the agent's transcript is missing, or in a form that belay does not know")

func (a *Agent) records(transcript []byte) (records []record) {
	var at int64
	for line := range bytes.Lines(transcript) {
		r := a.read(line)
		r.start, r.end, at = at, at+int64(len(line)), at+int64(len(line))
		records = append(records, r)
	}
	return records
}

// cut returns the lines of the conversation as it stood at the last of the marks, which all belong to one transcript.
func cut(records []record, marks []mark) ([]record, error) {
	if !slices.ContainsFunc(records, func(r record) bool { return r.kind >= userLine }) {
		return nil, ErrUnknownFormat
	}
	lines := 0
	for _, m := range slices.Backward(marks) {
		written, _ := slices.BinarySearchFunc(records, m.Offset, func(r record, offset int64) int { return int(min(max(r.start-offset, -1), 1)) })
		lines = max(lines, m.cut(records, written))
		// Results can be written in any order, so all of the turn's count.
		if m.Kind == turnMark || m.Kind == endMark {
			break
		}
	}
	return records[:lines], nil
}

// cut returns how many lines the conversation had at a mark, given how many the agent had written by then.
func (m mark) cut(records []record, written int) int {
	switch m.Kind {
	case turnMark:
		return countLinesBeforeTurn(records[:written], m.Prompt)
	case endMark:
		return written + indexOrEnd(records[written:], func(r record) bool { return r.kind == opener || r.kind == userLine })
	case resultMark:
		if i := slices.IndexFunc(records, func(r record) bool { return slices.Contains(r.results, m.Call) }); i >= 0 {
			return i + 1
		}
		if i := written + indexOrEnd(records[written:], func(r record) bool { return r.kind == resultLine || r.kind == userLine }); i < len(records) && records[i].kind == resultLine {
			return i + 1
		}
	case callMark:
		if i := slices.IndexFunc(records, func(r record) bool { return slices.Contains(r.calls, m.Call) }); i >= 0 {
			written = i
		}
	}
	// The model is left to decide again, since no agent runs a call that it finds unanswered.
	for written > 0 && records[written-1].kind != userLine && len(records[written-1].results) == 0 {
		written--
	}
	return written
}

func indexOrEnd(records []record, found func(record) bool) int {
	if i := slices.IndexFunc(records, found); i >= 0 {
		return i
	}
	return len(records)
}

// countLinesBeforeTurn leaves out what the agent had already written of a turn when it reported the prompt.
func countLinesBeforeTurn(written []record, prompt string) int {
	lines := len(written)
	for i, r := range slices.Backward(written) {
		switch {
		case r.kind == opener:
			return i
		case r.kind >= replyLine:
			return lines
		case r.kind == userLine && lines == len(written) && prompt != "" && strings.Contains(r.text, prompt):
			lines = i
		}
	}
	return lines
}

// textParts is a message's content, which the agents write as a string or as a list of parts.
type textParts []textPart

type textPart struct {
	Type, Text, ID string
	ToolUseID      string `json:"tool_use_id"`
	Name           string
	Input          json.RawMessage
	Content        resultText
	Response       *struct {
		ID       string
		Response struct{ Output string }
	} `json:"functionResponse"`
}

func (t *textParts) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*t = textParts{{Text: text}}
		return nil
	}
	_ = json.Unmarshal(data, (*[]textPart)(t)) // Content of another shape has no text.
	return nil
}

func (t textParts) String() string {
	var texts []string
	for _, part := range t {
		if text := part.Text + string(part.Content); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// resultText is the content of a part. It is read one level deep, since each further level would read the line again.
type resultText string

func (t *resultText) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, (*string)(t)) == nil {
		return nil
	}
	_ = json.Unmarshal(data, &parts) // Content of another shape has no text.
	texts := make(textParts, len(parts))
	for i, part := range parts {
		texts[i].Text = part.Text
	}
	*t = resultText(texts.String())
	return nil
}
