package hooks

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/home"
)

// gap is an event that could not be recorded. It waits in a file, since the store may be what failed.
type gap struct {
	Reason string `json:"reason"`
	// Turn is set if the event was a prompt. It names no copy of the transcript, which only the store could.
	Turn *mark `json:"turn,omitempty"`
	// Call is set if the event was an external call that passed the gate.
	Call *missedCall `json:"call,omitempty"`
}

const gapsDirName = "gaps"

func getGapPath(stateDir, alias string) string {
	return filepath.Join(stateDir, gapsDirName, fmt.Sprintf("%.10x", sha256.Sum256([]byte(alias))))
}

func (in Invocation) saveGap(p payload, cause error, r reply) {
	stateDir, err := home.StateDir()
	if err != nil {
		return
	}
	missed := gap{Reason: fmt.Sprintf("%s %s: %v", p.Event, p.Tool, cause), Call: r.missedCall}
	if in.Agent.classifyEvent(p.Event) == promptSent && !r.isRecorded {
		missed.Turn = &mark{Kind: turnMark, Offset: getFileSize(p.Transcript), Prompt: p.Prompt}
	}
	path := getGapPath(stateDir, in.Agent.alias(p.Conversation))
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	// If even this fails, the call's other event finds its partner missing and records the gap.
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.Write(encode(missed))
		_ = file.Close()
	}
}

// recordGaps moves a conversation's gaps into the timeline. A prompt that was missed gets its turn, late.
func (w *writer) recordGaps(conversation string) error {
	path := getGapPath(w.stateDir, w.agent.alias(conversation))
	gaps := readGaps(path)
	if len(gaps) == 0 {
		return nil
	}
	reason, hadTurn := strings.Join(strings.Fields(gaps[0].Reason), " "), w.hasTurn
	if len(gaps) > 1 {
		reason += fmt.Sprintf(", and %d more events", len(gaps)-1)
	}
	var err error
	if hadTurn {
		err = w.RecordGap(w.ctx, reason)
	}
	for _, missed := range slices.Backward(gaps) {
		if missed.Turn != nil && err == nil {
			err = w.beginTurn(belay.Prompt{Text: missed.Turn.Prompt}, w.Conversations[conversation].locateMark(*missed.Turn))
			break
		}
	}
	if err == nil && !hadTurn && w.hasTurn {
		err = w.RecordGap(w.ctx, reason+"; the turn's checkpoint was taken late")
	}
	if err != nil {
		return err
	}
	if err := w.recordMissedCalls(conversation, gaps); err != nil {
		return err
	}
	return os.Remove(path)
}

// locateMark puts a missed mark in the conversation's copy. A transcript that is in no file has not been copied since.
func (c *conversation) locateMark(missed mark) mark {
	missed.Transcript = c.Stored
	if c.Path == "" {
		missed.Offset = c.Size
	}
	return missed
}

func readGaps(path string) (gaps []gap) {
	data, _ := os.ReadFile(path)
	for line := range bytes.Lines(data) {
		var missed gap
		if json.Unmarshal(line, &missed) == nil {
			gaps = append(gaps, missed)
		}
	}
	return gaps
}
