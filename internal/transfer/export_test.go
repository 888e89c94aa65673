package transfer

import (
	"context"

	"github.com/belay/belay/internal/workspace"
)

// This file exposes internals to the package's external tests, which record sessions through the root package.

const (
	VerbHello  = verbHello
	VerbExport = verbExport
	VerbFetch  = verbFetch
	VerbPut    = verbPut
	VerbImport = verbImport
	VerbFinish = verbFinish
	HashSize   = hashSize
)

var (
	DecodeBundle = decodeBundle
	RunTransfer  = runTransfer
)

// ServeWorkspace is Serve for the sessions of w, which need not be roaming.
func ServeWorkspace(ctx context.Context, w *workspace.Workspace, verb string, request []byte) ([]byte, error) {
	return (&endpoint{workspace: w}).handleRequest(ctx, verb, request)
}
