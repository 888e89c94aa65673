package retry

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	// maxSilence lets a cold model load before its first byte. It holds between bytes too,
	// because some servers send nothing while a model reasons or writes a call.
	maxSilence   = 5 * time.Minute
	maxErrorBody = 64 << 10
	// maxStream is several times the events of the longest reply, and keeps an endless one from filling the memory.
	maxStream = 128 << 20
)

// Client is the HTTP client of a provider's SDK. It is safe for concurrent use.
type Client struct {
	http http.Client
	key  string
}

// NewClient sends requests through base, which may be nil, and keeps key out of errors.
// It follows no redirect, since that could take the key and the conversation to another server.
func NewClient(base *http.Client, key string) *Client {
	c := &Client{key: key}
	if base != nil {
		c.http = *base
	}
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// Do returns a response only if it is an event stream. Its errors, and those of reading the body, are of type *Error.
func (c *Client) Do(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	body := &watchedBody{ctx: ctx, cancel: cancel}
	body.timer = time.AfterFunc(maxSilence, func() {
		cancel(&Error{Message: fmt.Sprintf("the server sent nothing for %s", maxSilence), kind: silent})
	})
	resp, err := c.http.Do(req.WithContext(ctx))
	body.timer.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, body.explain(err)
	}
	body.closer, body.reader = resp.Body, bufio.NewReader(resp.Body)
	resp.Body = body
	if resp.StatusCode == http.StatusOK && !body.isDocument(resp.Header) {
		return resp, nil
	}
	defer body.Close()
	// The status says enough even if the body is cut short.
	text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody))
	return nil, fromResponse(resp, text)
}

// watchedBody cancels its request when a read takes too long. Time between reads is the caller's and does not count.
type watchedBody struct {
	reader *bufio.Reader
	closer io.Closer
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	read   int
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(maxSilence)
	defer b.timer.Stop()
	n, err := b.reader.Read(p)
	if b.read += n; b.read > maxStream {
		return 0, &Error{Message: fmt.Sprintf("the reply's stream is over %d MiB", maxStream>>20)}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, b.explain(fmt.Errorf("read the reply: %w", err))
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.closer.Close()
}

// isDocument recognises JSON or HTML in place of events. The header alone will not do: some servers mislabel streams.
func (b *watchedBody) isDocument(header http.Header) bool {
	if strings.HasPrefix(header.Get("Content-Type"), "text/event-stream") {
		return false
	}
	b.timer.Reset(maxSilence)
	defer b.timer.Stop()
	first, _ := b.reader.Peek(1)
	return string(first) == "{" || string(first) == "<"
}

func (b *watchedBody) explain(err error) *Error {
	if silence, ok := errors.AsType[*Error](context.Cause(b.ctx)); ok {
		return silence
	}
	failure := &Error{Message: err.Error(), kind: passing}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		failure.kind = unreachable
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		failure.kind = permanent
	}
	return failure
}
