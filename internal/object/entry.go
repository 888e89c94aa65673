package object

import (
	"encoding/binary"

	"github.com/belay/belay/internal/wire"
)

// Kind says what is at a path. The values are stored, so they never change.
type Kind uint8

// The kinds of entry.
const (
	Absent Kind = iota
	File
	Dir
	Link
	// Omitted means that something was there, and that the snapshot knows nothing of it or of what lies below it.
	Omitted
)

// Flags describe an entry without being part of its state.
type Flags uint8

// The flags of an entry.
const (
	// Ignored marks what git ignores and does not track.
	Ignored Flags = 1 << iota
	// Database marks a file that starts like a SQLite database.
	Database
)

// Reason says why an entry was omitted. The values are stored, so they never change.
type Reason uint8

// The reasons for leaving something out of a snapshot.
const (
	TooLarge Reason = iota + 1
	IgnoredTooLarge
	IgnoredOverBudget
	Dependencies
	Excluded
	Special
	Unreadable
	Repository
	StateDirectory
	Unsteady
	Forgotten
	LeftBehind
	Damaged
)

func (r Reason) String() string {
	switch r {
	case TooLarge:
		return "larger than 100 MiB"
	case IgnoredTooLarge:
		return "ignored, and over 500 files or 16 MiB"
	case IgnoredOverBudget:
		return "ignored, and smaller ignored files already fill 64 MiB"
	case Dependencies:
		return "a dependency or cache directory"
	case Excluded:
		return "excluded in the settings"
	case Special:
		return "a socket, pipe or device"
	case Unreadable:
		return "not readable"
	case Repository:
		return "a nested repository's own data"
	case StateDirectory:
		return "belay's state directory"
	case Unsteady:
		return "replaced while it was being read"
	case Forgotten:
		return "deleted from history"
	case LeftBehind:
		return "ignored or secret, and not sent between machines"
	case Damaged:
		return "its stored copy is damaged"
	}
	return "left out"
}

// Entry is the state of one path. The zero Entry is Absent.
type Entry struct {
	Kind   Kind
	Flags  Flags
	Reason Reason
	// Perm holds the twelve permission bits of a file or directory.
	Perm uint16
	Size int64
	// Hash names a file's content, a link's target, or a directory's tree.
	Hash Hash
}

// Omit returns the entry for something left out.
func Omit(reason Reason) Entry { return Entry{Kind: Omitted, Reason: reason} }

// Same reports whether two entries put the same thing at their path. What a directory holds is not compared.
func (e Entry) Same(other Entry) bool {
	return e.Kind == other.Kind && e.Perm == other.Perm && (e.Kind == Dir || e.Hash == other.Hash)
}

// HasContent reports whether the entry is a file or a link.
func (e Entry) HasContent() bool { return e.Kind == File || e.Kind == Link }

// IsIgnored reports whether the Ignored flag is set.
func (e Entry) IsIgnored() bool { return e.Flags&Ignored != 0 }

// Subtree returns a directory's tree, and the zero Hash for anything else.
func (e Entry) Subtree() Hash {
	if e.Kind != Dir {
		return Hash{}
	}
	return e.Hash
}

func appendEntry(buf []byte, e Entry) []byte {
	buf = append(buf, byte(e.Kind), byte(e.Flags))
	switch e.Kind {
	case Absent:
		return buf
	case Omitted:
		return append(buf, byte(e.Reason))
	}
	buf = binary.AppendUvarint(buf, uint64(e.Perm))
	buf = binary.AppendUvarint(buf, uint64(e.Size))
	return append(buf, e.Hash[:]...)
}

func readEntry(r *wire.Reader) Entry {
	e := Entry{Kind: Kind(r.Byte()), Flags: Flags(r.Byte())}
	switch e.Kind {
	case Absent:
	case Omitted:
		e.Reason = Reason(r.Byte())
	default:
		e.Perm, e.Size = uint16(r.Uvarint()), int64(r.Uvarint())
		copy(e.Hash[:], r.Take(uint64(len(e.Hash))))
	}
	return e
}
