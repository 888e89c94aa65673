package mcp

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A delivery records how far one call got. The SDK's errors cannot say: it reports a lost reply as a rejection.
type delivery struct {
	overHTTP  bool
	sent      atomic.Bool
	connected atomic.Bool
	status    atomic.Int32
}

type deliveryKey struct{}

func deliveryOf(ctx context.Context) *delivery {
	d, _ := ctx.Value(deliveryKey{}).(*delivery)
	return d
}

// sendOnce stops the SDK from sending a call a second time, whatever its reason.
func sendOnce(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		if d := deliveryOf(ctx); d != nil && method == "tools/call" && d.sent.Swap(true) {
			return nil, &jsonrpc.Error{Code: sdk.CodeHeaderMismatch, Message: "the tool's definition has changed; call it again"}
		}
		return next(ctx, method, req)
	}
}

// neverRan reports whether a call that ended with err, and was not cancelled, is certain not to have run.
func (d *delivery) neverRan(err error) bool {
	if d.overHTTP && !d.connected.Load() {
		return true
	}
	switch d.status.Load() {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusRequestEntityTooLarge:
		return true
	}
	refusal, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return false
	}
	switch refusal.Code {
	case jsonrpc.CodeParseError, jsonrpc.CodeInvalidRequest, jsonrpc.CodeMethodNotFound, sdk.CodeHeaderMismatch:
		return true
	case jsonrpc.CodeInvalidParams:
		// Some servers also give this code when a tool has run and its result does not fit its schema.
		text := strings.ToLower(refusal.Message)
		return !strings.Contains(text, "output") && !strings.Contains(text, "result") && !strings.Contains(text, "structured")
	}
	return false
}
