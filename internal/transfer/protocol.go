// Package transfer moves a session between two stores, neither of which trusts the other.
//
// A coordinator sends the requests that protocol.go defines to two endpoints. The source exports the session as a
// Bundle without its ignored and secret files. The destination validates the bundle and its objects, filters them
// again, and imports them in one transaction.
package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/wire"
	"github.com/belay/belay/internal/workspace"
)

// The verbs of the protocol, in the order of use. Each request is idempotent. The values are part of the format.
const (
	verbHello   = "hello"   // The destination returns its store id.
	verbSuspend = "hold"    // The source suspends the session and returns a ticket.
	verbPrepare = "expect"  // The destination reports whether it has the session already, or refuses its name.
	verbExport  = "pack"    // The source returns the bundle and the hashes of its objects.
	verbMissing = "lacks"   // The destination reports which objects it does not have.
	verbFetch   = "fetch"   // The source returns a batch of objects.
	verbPut     = "put"     // The destination verifies and stores the batch.
	verbImport  = "accept"  // The destination commits the session.
	verbFinish  = "finish"  // After a success, the source deletes its copy of the queue.
	verbRelease = "release" // After a failure, the source resumes the session.
)

// MaxMessageBytes is the maximum size of the payload of a request or response.
const MaxMessageBytes = 128 << 20

// Remote sends one request to a store's endpoint and returns the response.
type Remote func(ctx context.Context, verb string, request []byte) ([]byte, error)

// requestHeader is the JSON that precedes the payload of every request of a transfer.
type requestHeader struct {
	SourceName      string `json:"Session"`
	DestinationName string `json:"Name"`
	DestinationID   string `json:"To"`
	inclusion
	ticket
}

// ticket identifies a transfer. It is the response to verbSuspend; see store.Move for its fields.
type ticket struct {
	Ticket   string `json:"Ticket"`
	Identity string `json:"Identity"`
	Hop      int64  `json:"Hop"`
	// IsFirstAttempt is true if no earlier attempt can have reached the destination.
	IsFirstAttempt bool `json:"Fresh"`
}

// Result describes a completed transfer. It is also the response to verbPrepare and verbImport.
// The root package's Transfer documents its fields.
type Result struct {
	Session  string               `json:"session"`
	Dir      string               `json:"dir,omitempty"`
	Queued   int                  `json:"queued"`
	Objects  int                  `json:"objects"`
	Bytes    int64                `json:"bytes"`
	Missing  []workspace.PathNote `json:"missing"`
	Warnings []string             `json:"warnings,omitempty"`
}

func encodeRequest(header requestHeader, payload []byte) []byte {
	encoded, _ := json.Marshal(header) // Strings, integers and booleans cannot fail.
	return wire.AppendBytes(wire.AppendBytes(nil, encoded), payload)
}

func decodeRequest(request []byte) (header requestHeader, payload []byte, err error) {
	r := wire.NewReader(request)
	if json.Unmarshal(r.Bytes(), &header) != nil || !header.isValid() {
		return header, nil, workspace.Errorf(workspace.ErrInvalid, "the transfer request has a malformed header")
	}
	return header, r.Bytes(), nil
}

func (h requestHeader) isValid() bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567" // The alphabet of rand.Text.
	ids := h.DestinationID + h.Ticket + h.Identity
	return h.checkNames() == nil && len(ids) <= 200 && strings.Trim(ids, alphabet) == "" && h.Hop >= 0 && h.Hop < 1e9
}

func (h requestHeader) checkNames() error {
	return cmp.Or(timeline.CheckName(h.SourceName), timeline.CheckName(h.DestinationName))
}

func encodeResponse[T any](response T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(response)
}

// newRejection returns the ErrRefused for invalid data from another store.
func newRejection(format string, args ...any) error {
	return workspace.Errorf(workspace.ErrRefused, "the session was rejected: %s", fmt.Sprintf(format, args...))
}

// rejectIfDamaged converts the error for a missing or corrupt object to a rejection, and returns any other unchanged.
func rejectIfDamaged(err error) error {
	switch {
	case errors.Is(err, object.ErrMissing):
		return newRejection("%v; if a gc ran meanwhile, try again", err)
	case errors.Is(err, object.ErrCorrupt):
		return newRejection("%v", err)
	}
	return err
}

// stripErrorKind returns an error with err's message that matches no kind. A destination that has committed the
// session must use it, because ErrRefused makes the coordinator resume the session at the source.
func stripErrorKind(err error) error { return errors.New(err.Error()) }
