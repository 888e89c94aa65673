package scripted

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// stream writes server-sent events. It ignores errors, which only mean that the client has left.
type stream struct {
	w    http.ResponseWriter
	sent int
}

func newStream(w http.ResponseWriter) *stream {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("Cache-Control", "no-cache")
	return &stream{w: w}
}

func (s *stream) send(name string, data []byte) {
	if name != "" {
		fmt.Fprintf(s.w, "event: %s\n", name)
	}
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = http.NewResponseController(s.w).Flush()
	s.sent++
}

// event sends an object whose type is the event's name. The other fields, each led by a comma, are as for jsonf.
func (s *stream) event(name, fields string, args ...any) {
	s.send(name, jsonf(`{"type":%s%s}`, name, jsonf(fields, args...)))
}

// jsonf fills each %s of a JSON template with the encoding of an argument.
// Templates show each event as it looks on the wire, with its nulls and its order of keys.
func jsonf(template string, args ...any) json.RawMessage {
	encoded := make([]any, len(args))
	for i, arg := range args {
		if raw, ok := arg.(json.RawMessage); ok {
			encoded[i] = []byte(raw)
		} else {
			encoded[i] = encode(arg)
		}
	}
	return fmt.Appendf(nil, template, encoded...)
}

// encode is for values that always have an encoding.
func encode(value any) []byte {
	var buf bytes.Buffer
	encoder := json.NewEncoder(&buf)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
}

func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// splitDeltas splits text into a few characters at a time, or into at most a few hundred pieces if it is long.
func splitDeltas(text string) (pieces []string) {
	runes := []rune(text)
	for piece := range slices.Chunk(runes, max(12, len(runes)/256)) {
		pieces = append(pieces, string(piece))
	}
	return pieces
}
