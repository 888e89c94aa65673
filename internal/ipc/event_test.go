package ipc

import (
	"io"
	"testing"
	"testing/iotest"
)

func TestReadEventReturnsAtTheEndOfTheObject(t *testing.T) {
	for _, event := range []string{`{}`, `{"a":{"b":[{}]}}`, `{"text":"} \" } \\"}`, "\ufeff {\"é\":\"{\"}"} {
		reader, writer := io.Pipe()
		go func() { _, _ = io.WriteString(writer, event) }()
		actual, err := ReadEvent(iotest.OneByteReader(reader))
		if string(actual) != event || err != nil {
			t.Errorf("got %q and error %v, expected %q", actual, err, event)
		}
		_ = writer.Close()
	}
}
