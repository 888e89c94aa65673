package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/term"
)

// stream is a buffered output with terminal support. printf, printLine, printJSON and flush are safe for concurrent use.
type stream struct {
	*bufio.Writer
	mu *sync.Mutex
	// file is the unbuffered destination.
	file                 io.Writer
	isTerminal, hasColor bool
	// autoFlush flushes after each printf.
	autoFlush bool
	// hasJSON is set once a JSON value has been written.
	hasJSON bool
	// pager, if set, reads the output from pagerInput.
	pager      *exec.Cmd
	pagerInput io.Closer
}

func newStream(file io.Writer, autoFlush bool) *stream {
	s := &stream{Writer: bufio.NewWriter(file), mu: &sync.Mutex{}, file: file, autoFlush: autoFlush, isTerminal: isTerminal(file)}
	s.hasColor = s.isTerminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return s
}

func isTerminal[T any](readerOrWriter T) bool {
	file, ok := any(readerOrWriter).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printf writes formatted text. Text from users or models must first pass through render.Safe or render.OneLine.
func (s *stream) printf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s, format, args...)
	if s.autoFlush {
		_ = s.Flush()
	}
}

func (s *stream) printLine(format string, args ...any) { s.printf(format+"\n", args...) }

// flush writes the buffer. close reports a failure.
func (s *stream) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.Flush()
}

// printJSON writes value on one line, and flushes.
func (s *stream) printJSON(value any) error {
	defer s.flush()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasJSON = true
	encoder := json.NewEncoder(s)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// startPager sends all further output through the user's pager, if the stream is a terminal.
func (s *stream) startPager() {
	words := strings.Fields(cmp.Or(os.Getenv("BELAY_PAGER"), os.Getenv("PAGER"), "less"))
	if !s.isTerminal || len(words) == 0 {
		return
	}
	pager := exec.Command(words[0], words[1:]...)
	pager.Stdout, pager.Stderr, pager.Env = s.file, os.Stderr, append([]string{"LESS=FRX"}, os.Environ()...)
	if pipe, err := pager.StdinPipe(); err == nil && pager.Start() == nil {
		s.pager, s.pagerInput = pager, pipe
		s.Reset(pipe)
	}
}

// close flushes the buffer and waits for the pager. A broken pipe is not an error.
func (s *stream) close() error {
	err := s.Flush()
	if s.pager != nil {
		_ = s.pagerInput.Close()
		_ = s.pager.Wait()
	}
	return ignoreBrokenPipe(err)
}

func ignoreBrokenPipe(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

// style holds SGR parameters. The empty style is plain text.
type style string

const (
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (s *stream) colorize(textStyle style, text string) string {
	if !s.hasColor || textStyle == "" || text == "" {
		return text
	}
	return "\x1b[" + string(textStyle) + "m" + text + "\x1b[0m"
}

// progressMeter shows the progress of a capture that takes more than half a second.
type progressMeter struct {
	stream             *stream
	mu                 sync.Mutex
	startedAt, drawnAt time.Time
}

func (p *progressMeter) update(doneBytes, totalBytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch now := time.Now(); {
	case doneBytes >= totalBytes:
		if !p.drawnAt.IsZero() {
			p.stream.printf("\r\x1b[K")
		}
		p.startedAt, p.drawnAt = time.Time{}, time.Time{}
	case p.startedAt.IsZero():
		p.startedAt = now
	case now.Sub(p.startedAt) > 500*time.Millisecond && now.Sub(p.drawnAt) > 100*time.Millisecond:
		p.drawnAt = now
		p.stream.printf("\r\x1b[KReading files: %d%% of %s", doneBytes*100/totalBytes, formatSize(totalBytes))
	}
}
