package gitrepo

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// ErrUnreadableObject means that an object is missing or corrupt.
var ErrUnreadableObject = errors.New("missing or corrupt git object")

// ObjectReader reads objects on demand through one git process, which starts at the first read.
// It is not safe for concurrent use, and must be closed.
type ObjectReader struct {
	repo      *Repo
	process   *gitProcess
	requests  io.WriteCloser
	responses *bufio.Reader
}

// NewObjectReader returns a reader of the repository's objects.
func (r *Repo) NewObjectReader() *ObjectReader { return &ObjectReader{repo: r} }

func (o *ObjectReader) startProcess() error {
	process := o.repo.command(call{args: []string{"cat-file", "--batch"}, exact: true})
	process.Stdin = nil
	requests, err := process.StdinPipe()
	if err != nil {
		return err
	}
	responses, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	o.process, o.requests, o.responses = process, requests, bufio.NewReaderSize(responses, 64<<10)
	return nil
}

// Close ends the git process. A later read starts another.
func (o *ObjectReader) Close() {
	if o.process != nil {
		_ = o.requests.Close()
		_, _ = io.Copy(io.Discard, o.responses)
		_ = o.process.Wait() // ReadObject has reported any failure.
		o.process = nil
	}
}

// ReadObject returns the content of an object, or an error that wraps ErrUnreadableObject.
func (o *ObjectReader) ReadObject(oid OID) ([]byte, error) {
	if o.process == nil {
		if err := o.startProcess(); err != nil {
			return nil, fmt.Errorf("start git cat-file: %w", err)
		}
	}
	var data []byte
	_, _ = io.WriteString(o.requests, oid.String()+"\n") // If git has exited, the read fails too.
	err := readBatched(o.responses, oid, func(_ OID, size int64, content io.Reader) (err error) {
		if content == nil {
			return ErrUnreadableObject
		}
		data = make([]byte, size)
		_, err = io.ReadFull(content, data)
		return err
	})
	switch {
	case err == nil:
		return data, nil
	case o.repo.ctx.Err() != nil:
		return nil, o.repo.ctx.Err()
	case !errors.Is(err, ErrUnreadableObject):
		o.Close() // Git exits at a corrupt object.
	}
	return nil, fmt.Errorf("%w %s", ErrUnreadableObject, oid)
}

// ParseTree decodes the content of a tree object.
func (f Format) ParseTree(data []byte) ([]TreeEntry, error) {
	var entries []TreeEntry
	oidSize, text := f.size(), string(data)
	for offset := 0; offset < len(data); {
		modeLength, headerLength := bytes.IndexByte(data[offset:], ' '), bytes.IndexByte(data[offset:], 0)
		end := offset + headerLength + 1 + oidSize
		if modeLength < 0 || headerLength < modeLength || end > len(data) {
			return nil, fmt.Errorf("%w: truncated tree entry at offset %d", ErrUnreadableObject, offset)
		}
		mode, err := strconv.ParseUint(text[offset:offset+modeLength], 8, 32)
		if err != nil {
			return nil, fmt.Errorf("%w: invalid mode at offset %d", ErrUnreadableObject, offset)
		}
		entries = append(entries, TreeEntry{text[offset+modeLength+1 : offset+headerLength], Blob{uint32(mode), OID(text[end-oidSize : end])}})
		offset = end
	}
	return entries, nil
}
