package ipc

import (
	"errors"
	"io"
	"time"
)

// The limits on the event that an agent writes to a hook's standard input.
const (
	maxEventSize     = 256 << 20
	eventIdleTimeout = 5 * time.Second
	eventTimeout     = 15 * time.Second
)

// ErrEventTimeout means that the input of ReadEvent stayed open without completing a JSON object.
var ErrEventTimeout = errors.New("timed out waiting for the rest of the event on standard input")

// ReadEvent reads input until it ends or has yielded a whole JSON object, so a writer that never closes it costs nothing.
// It does not validate the JSON. On ErrEventTimeout it returns what has arrived, and one Read of input is still pending.
func ReadEvent(input io.Reader) ([]byte, error) {
	type chunk struct {
		data []byte
		err  error
	}
	chunks := make(chan chunk, 1)
	deadline := time.Now().Add(eventTimeout)
	var event []byte
	var scanner objectScanner
	for len(event) < maxEventSize {
		buffer := make([]byte, min(max(len(event), 8<<10), 1<<20))
		go func() {
			size, err := input.Read(buffer)
			chunks <- chunk{buffer[:size], err}
		}()
		select {
		case <-time.After(min(eventIdleTimeout, time.Until(deadline))):
			return event, ErrEventTimeout
		case next := <-chunks:
			event = append(event, next.data...)
			if scanner.isCompleteAfter(next.data) || errors.Is(next.err, io.EOF) {
				return event, nil
			}
			if next.err != nil {
				return event, next.err
			}
		}
	}
	return event, nil
}

// objectScanner finds the end of a JSON object.
type objectScanner struct {
	depth               int
	inString, isEscaped bool
}

// isCompleteAfter consumes data and reports whether the outermost object has been closed.
func (s *objectScanner) isCompleteAfter(data []byte) bool {
	for _, char := range data {
		switch {
		case s.isEscaped:
			s.isEscaped = false
		case char == '"':
			s.inString = !s.inString
		case s.inString:
			s.isEscaped = char == '\\'
		case char == '{':
			s.depth++
		case char == '}':
			s.depth--
			if s.depth <= 0 {
				return true
			}
		}
	}
	return false
}
