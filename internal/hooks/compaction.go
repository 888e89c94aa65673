package hooks

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/belay/belay"
)

const (
	// maxRescanBytes bounds the part of a transcript that successive events scan again. Saving the offset costs a durable write.
	maxRescanBytes = 256 << 10
	// transcriptFlushTimeout bounds the wait for an agent to write a call to its transcript.
	transcriptFlushTimeout = 2 * time.Second
	transcriptPollInterval = 20 * time.Millisecond
)

// compactionState tracks a conversation's compactions. They are learned from a hook event or, where
// the installed hooks do not include that event, from the transcript.
type compactionState struct {
	// At is when the latest compaction was detected.
	At time.Time `json:"at,omitzero"`
	// ScanOffset is how much of the transcript needs no further scan: bytes of a file, or lines of one that is in no file.
	ScanOffset int64 `json:"scan_offset,omitempty"`
	// IsAwaitingLine says that an event has reported a compaction whose line is not in the transcript yet.
	IsAwaitingLine bool `json:"awaiting_line,omitempty"`
	// NeedsNotice says that the model has not been told of the earlier effects since.
	NeedsNotice bool `json:"needs_notice,omitempty"`
}

// trackCompaction updates the conversation's compactionState, and tells the model of earlier effects if the event's reply reaches it.
func (e *handler) trackCompaction() error {
	state, kind := &e.conversation().Compaction, e.agent.classifyEvent(e.Event)
	hasNewLine, err := e.scanForCompaction()
	if err != nil {
		return fmt.Errorf("scan the transcript for a compaction: %w", err)
	}
	if kind == conversationCompacted {
		state.At, state.NeedsNotice, state.IsAwaitingLine = time.Now(), true, !hasNewLine && e.Subagent == ""
	}
	// The model does not get the reply to PostCompact.
	reachesModel := kind == promptSent || kind == afterTool || kind == toolFailed || e.Event == sessionStart
	if !state.NeedsNotice || !reachesModel || e.Subagent != "" && kind != conversationCompacted {
		return nil
	}
	notice, err := e.CompactionNotice(e.ctx)
	if err != nil {
		return fmt.Errorf("list the effects before a compaction: %w", err)
	}
	if notice != "" {
		e.appendNotice(notice)
	}
	state.NeedsNotice = false
	return nil
}

// scanForCompaction records a compaction if the transcript has gained the line of one, and reports whether it has.
func (e *handler) scanForCompaction() (found bool, err error) {
	c, kind := e.conversation(), e.agent.classifyEvent(e.Event)
	state := &c.Compaction
	var endOffset int64
	if len(e.Lines) > 0 {
		endOffset = int64(len(e.Lines))
		for _, line := range e.Lines[min(state.ScanOffset, endOffset):] {
			found = found || e.agent.isCompactionLine(line)
		}
	} else {
		var data []byte
		data, endOffset, err = readWholeLines(c.Path, state.ScanOffset)
		if err != nil || len(data) == 0 {
			return false, err
		}
		for line := range bytes.Lines(data) {
			found = found || e.agent.isCompactionLine(line)
		}
	}
	// At a prompt and at a turn's end the state is saved anyway.
	if found || kind == promptSent || kind == turnEnded || endOffset-state.ScanOffset > maxRescanBytes {
		state.ScanOffset = endOffset
	}
	if found && !state.IsAwaitingLine {
		state.At, state.NeedsNotice = time.Now(), true
	}
	state.IsAwaitingLine = state.IsAwaitingLine && !found
	return found, nil
}

func (a *Agent) isCompactionLine(line []byte) bool {
	return bytes.Contains(line, []byte(a.compactionMarker)) && a.read(line).isCompaction
}

// readWholeLines returns a transcript's complete lines from offset on, and the offset after them.
// A file that is shorter than offset has been replaced, and is read from its start. A missing one has no lines.
func readWholeLines(path string, offset int64) (data []byte, endOffset int64, err error) {
	size := getFileSize(path)
	if size < offset {
		offset = 0
	}
	if size == offset {
		return nil, offset, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	data, err = io.ReadAll(io.NewSectionReader(file, offset, min(size-offset, maxTranscriptGrowth)))
	if err != nil {
		return nil, 0, err
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	return data, offset + int64(len(data)), nil
}

// getCompactionTime returns Intent.CompactedAt for an external call. Agents write their transcripts late, so for
// a repeat of an earlier call it first waits until the transcript has the call, and with it any compaction before it.
func (e *handler) getCompactionTime(call belay.Call) (time.Time, error) {
	c := e.conversation()
	if e.CallID == "" || e.Subagent != "" || getFileSize(c.Path) == 0 {
		return c.Compaction.At, nil
	}
	effects, err := e.Effects(e.ctx)
	if err != nil {
		return time.Time{}, err
	}
	isRepeat := slices.ContainsFunc(effects, func(effect belay.LedgerEntry) bool {
		return effect.Input == call.Input && effect.State == belay.Done && !effect.Abandoned && effect.Time.After(c.Compaction.At)
	})
	if !isRepeat {
		return c.Compaction.At, nil
	}
	for deadline := time.Now().Add(transcriptFlushTimeout); time.Now().Before(deadline); time.Sleep(transcriptPollInterval) {
		data, _, err := readWholeLines(c.Path, c.Size)
		if err != nil || bytes.Contains(data, []byte(e.CallID)) {
			break // The scan reports the error.
		}
	}
	_, err = e.scanForCompaction()
	return c.Compaction.At, err
}
