package belay

import (
	"context"

	"github.com/belay/belay/internal/transfer"
	"github.com/belay/belay/internal/workspace"
)

// Remote sends one request to another store's Store.Answer, and returns the response.
// Its error must match ErrRefused, ErrInvalid or ErrNotFound only if Answer's did.
type Remote func(ctx context.Context, verb string, request []byte) ([]byte, error)

// MaxTransferMessage is 128 MiB, the maximum size of the payload of a Remote's request or response.
const MaxTransferMessage = transfer.MaxMessageBytes

// Admit returns the settings that a received session keeps, or an error that matches ErrRefused. If it is nil, none are kept.
type Admit func(agent string, settings []byte) ([]byte, error)

// TransferOptions configure a push or a pull.
type TransferOptions struct {
	// Name is the session's name at a destination that has not had it before. The default is its current name.
	Name string
	// Dir is the directory for a pulled session's files, as in ForkOptions.
	Dir string
	// Ignored includes the files that git ignores. Secrets includes those that are named like secrets or contain an uncommitted credential.
	Ignored, Secrets bool
	// Admit filters the settings of a pulled session.
	Admit Admit
}

// Transfer is the result of a push or a pull.
type Transfer struct {
	// Session is the session's name at the destination, and Dir is its directory after a pull.
	Session string `json:"session"`
	Dir     string `json:"dir,omitempty"`
	// Queued is the number of prompts in its queue.
	Queued int `json:"queued"`
	// Objects is the number of objects that were sent, and Bytes is their compressed size.
	Objects int   `json:"objects"`
	Bytes   int64 `json:"bytes"`
	// Missing lists the paths that the destination does not have.
	Missing  []PathNote `json:"missing"`
	Warnings []string   `json:"warnings,omitempty"`
}

// Push moves the session to another store, with its current files, its ledger and its queue.
// Until it is pulled back, this store can only read it, restore from it and fork it.
// If the outcome is unknown, the session remains suspended here, and another Push completes the transfer.
func (s *Session) Push(ctx context.Context, remote Remote, opts TransferOptions) (Transfer, error) {
	engineOpts := opts.convert()
	engineOpts.EndAbandonedCommand = func(ctx context.Context, writer *workspace.Writer) error {
		return s.newRecorder(writer, nil).endAbandonedCommand(ctx)
	}
	return convertTransfer(transfer.Push(ctx, s.engine, transfer.Remote(remote), engineOpts))
}

// Pull moves a session from another store, which is not trusted. Its files are written to a new directory, as a
// fork's are, and reach the workspace only by Pick or Restore. A session that was pushed from this store continues.
func (w *Workspace) Pull(ctx context.Context, remote Remote, session string, opts TransferOptions) (Transfer, error) {
	return convertTransfer(transfer.Pull(ctx, w.engine, transfer.Remote(remote), session, opts.convert()))
}

// Answer serves one request of another store's Push or Pull, for this store's roaming sessions.
// It validates the request, but the caller must authenticate the sender.
func (s *Store) Answer(ctx context.Context, verb string, request []byte, admit Admit) ([]byte, error) {
	return transfer.Serve(ctx, s.engine, verb, request, transfer.AdmitFunc(admit))
}

func (o TransferOptions) convert() transfer.Options {
	return transfer.Options{Name: o.Name, Dir: o.Dir, Ignored: o.Ignored, Secrets: o.Secrets, Admit: transfer.AdmitFunc(o.Admit)}
}

func convertTransfer(r transfer.Result, err error) (Transfer, error) {
	if err != nil {
		return Transfer{}, err
	}
	missing := append([]PathNote{}, convertNotes(r.Missing)...) // Its JSON is never null.
	return Transfer{Session: r.Session, Dir: r.Dir, Queued: r.Queued, Objects: r.Objects, Bytes: r.Bytes, Missing: missing, Warnings: r.Warnings}, nil
}
