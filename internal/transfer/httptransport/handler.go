// Package httptransport carries the requests of push and pull over HTTP.
package httptransport

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

// Path is the prefix at which the handler must be mounted. A request's verb follows it.
const Path = "/api/transfer/"

const contentType = "application/vnd.belay.transfer"

// errorResponse is the body of a failed request. Kind is set only if the store returned one of errorKinds.
type errorResponse struct {
	Kind    string `json:"kind,omitempty"`
	Message string `json:"error"`
}

var errorKinds = []struct {
	name   string
	err    error
	status int
}{
	{"refused", belay.ErrRefused, http.StatusConflict},
	{"invalid", belay.ErrInvalid, http.StatusBadRequest},
	{"not-found", belay.ErrNotFound, http.StatusNotFound},
}

var errTooLong = fmt.Errorf("a message is longer than %d MiB", belay.MaxTransferMessage>>20)

// NewHandler serves pushes and pulls of store's roaming sessions. The caller must authenticate the requests.
func NewHandler(store *belay.Store, admit belay.Admit) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A browser sends this content type to another origin only after a CORS preflight.
		if r.Method != http.MethodPost || r.Header.Get("Content-Type") != contentType {
			writeError(w, fmt.Errorf("%w: this address serves belay-fleet push and pull", belay.ErrInvalid))
			return
		}
		request, err := readMessage(r.Body, r.ContentLength)
		if err != nil {
			writeError(w, err)
			return
		}
		response, err := store.Answer(r.Context(), path.Base(r.URL.Path), request, admit)
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(response) // The client detects a failed write.
	})
}

func readMessage(body io.Reader, contentLength int64) ([]byte, error) {
	const maxBytes = belay.MaxTransferMessage + 4<<10 // The margin is for a request's header.
	if contentLength > maxBytes {
		return nil, errTooLong
	}
	message, err := io.ReadAll(io.LimitReader(body, maxBytes+1))
	if len(message) > maxBytes {
		return nil, errTooLong
	}
	return message, err
}

func writeError(w http.ResponseWriter, err error) {
	body, status := errorResponse{Message: app.DescribeError(err)}, http.StatusInternalServerError
	if errors.Is(err, errTooLong) {
		status = http.StatusRequestEntityTooLarge
	} else if errors.Is(err, belay.ErrUnavailable) {
		status = http.StatusServiceUnavailable
	}
	for _, kind := range errorKinds {
		if errors.Is(err, kind.err) {
			body.Kind, status = kind.name, kind.status
			break
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
