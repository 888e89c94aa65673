package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/wire"
	"github.com/belay/belay/internal/workspace"
)

// Options configure Push and Pull. The root package's TransferOptions documents the fields that it shares.
type Options struct {
	Name, Dir        string
	Ignored, Secrets bool
	Admit            AdmitFunc
	// EndAbandonedCommand closes the step of an Exec that was killed. Push requires it.
	EndAbandonedCommand func(context.Context, *workspace.Writer) error
}

// Push moves session to the store behind remote.
func Push(ctx context.Context, session *workspace.Session, remote Remote, opts Options) (Result, error) {
	w := session.Workspace
	source := &endpoint{workspace: w, isLocal: !w.IsRoaming(), opts: opts}
	return runTransfer(ctx, w.Store, source.handleRequest, remote, session.Name, opts)
}

// Pull moves the named session from the store behind remote into a new fork directory of w.
func Pull(ctx context.Context, w *workspace.Workspace, remote Remote, sessionName string, opts Options) (Result, error) {
	if w.Dir() == "" {
		return Result{}, workspace.Errorf(workspace.ErrInvalid, "cannot pull session %s into a workspace that has no directory", sessionName)
	}
	destination := &endpoint{workspace: w, isLocal: true, opts: opts}
	return runTransfer(ctx, w.Store, remote, destination.handleRequest, sessionName, opts)
}

// coordinator runs one attempt at a transfer. It suspends the session at the source before the destination can
// run it, and resumes it only if the destination is known not to have it.
type coordinator struct {
	source, destination Remote
	header              requestHeader
	objectCount         int
	byteCount           int64
	// mayBeCommitted is true while the destination may have the session.
	mayBeCommitted bool
}

func runTransfer(ctx context.Context, s *workspace.Store, source, destination Remote, sessionName string, opts Options) (Result, error) {
	c := &coordinator{source: source, destination: destination, header: requestHeader{
		SourceName: sessionName, DestinationName: cmp.Or(opts.Name, sessionName), inclusion: inclusion{Ignored: opts.Ignored, Secrets: opts.Secrets},
	}}
	if err := c.header.checkNames(); err != nil {
		return Result{}, workspace.WrapInvalid(err)
	}
	// Without this lock, one attempt could resume the session at the source while another commits it.
	lock := s.GetLock("move-" + strings.ToLower(sessionName))
	if acquired, err := lock.Try(); !acquired {
		return Result{}, cmp.Or(err, workspace.Errorf(workspace.ErrRefused, "another process is moving session %s; let that finish", sessionName))
	}
	defer lock.Release()
	if err := c.callJSON(ctx, destination, verbHello, nil, &c.header.DestinationID); err != nil {
		return Result{}, err
	}
	if err := c.callJSON(ctx, source, verbSuspend, nil, &c.header.ticket); err != nil {
		return Result{}, err
	}
	c.mayBeCommitted = !c.header.IsFirstAttempt
	result, err := c.copySession(ctx)
	if err != nil {
		return Result{}, c.abortTransfer(ctx, err)
	}
	if err := c.notifySource(ctx, verbFinish); err != nil {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the source still lists the queue, though it cannot run it; the same command again clears that (%v)", err))
	}
	result.Objects, result.Bytes = c.objectCount, c.byteCount
	return result, nil
}

// abortTransfer resumes the session at the source if that is safe. It returns cause, with a note if the session remains suspended.
func (c *coordinator) abortTransfer(ctx context.Context, cause error) error {
	if c.mayBeCommitted {
		return fmt.Errorf("%w\nSession %s may have arrived, so it remains suspended at the source; run the same command again", cause, c.header.SourceName)
	}
	if c.notifySource(ctx, verbRelease) != nil {
		return fmt.Errorf("%w\nSession %s remains suspended at the source until the same command is run again", cause, c.header.SourceName)
	}
	return cause
}

// notifySource sends the last request of a transfer, even if ctx has been cancelled.
func (c *coordinator) notifySource(ctx context.Context, verb string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_, err := c.source(ctx, verb, encodeRequest(c.header, nil))
	return err
}

func (c *coordinator) copySession(ctx context.Context) (Result, error) {
	if result, err := c.callDestination(ctx, verbPrepare, nil); err != nil || result.Session != "" {
		return result, err
	}
	response, err := c.source(ctx, verbExport, encodeRequest(c.header, nil))
	if err != nil {
		return Result{}, err
	}
	r := wire.NewReader(response)
	hashes, bundleJSON := r.Bytes(), r.Bytes()
	if r.Err() != nil {
		return Result{}, newRejection("the list of objects is truncated")
	}
	if err := c.copyObjects(ctx, hashes); err != nil {
		return Result{}, err
	}
	c.mayBeCommitted = true
	result, err := c.callDestination(ctx, verbImport, bundleJSON)
	if err == nil && result.Session == "" {
		err = errors.New("the destination did not confirm the transfer")
	}
	return result, err
}

// callDestination sends a request that the destination refuses only if it does not have the session.
func (c *coordinator) callDestination(ctx context.Context, verb string, payload []byte) (result Result, err error) {
	err = c.callJSON(ctx, c.destination, verb, payload, &result)
	if errors.Is(err, workspace.ErrRefused) {
		c.mayBeCommitted = false
	}
	return result, err
}

// callJSON sends a request to remote and decodes its JSON response into response.
func (c *coordinator) callJSON(ctx context.Context, remote Remote, verb string, payload []byte, response any) error {
	const maxResponseBytes = 1 << 20
	data, err := remote(ctx, verb, encodeRequest(c.header, payload))
	if err != nil {
		return err
	}
	if len(data) > maxResponseBytes || json.Unmarshal(data, response) != nil {
		return fmt.Errorf("the remote store's response to %q is malformed; check its address and version", verb)
	}
	return nil
}
