package gitrepo

import (
	"bufio"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// OID is the raw bytes of an object's id. The empty OID names no object.
type OID string

// ParseOID returns "" for anything but a full id in hex, and for git's id of all zeros.
func ParseOID(text string) OID {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != sha1.Size && len(raw) != sha256.Size || strings.Trim(text, "0") == "" {
		return ""
	}
	return OID(raw)
}

func (o OID) String() string { return hex.EncodeToString([]byte(o)) }

// Format is a repository's choice of hash.
type Format struct{ SHA256 bool }

func (f Format) size() int { return f.newHash().Size() }

func (f Format) newHash() hash.Hash {
	if f.SHA256 {
		return sha256.New()
	}
	return sha1.New()
}

// Object is an object's kind and content. Copy may be called more than once.
type Object struct {
	Kind string
	Size int64
	Copy func(io.Writer) error
}

// NewObject returns an object that is held in memory.
func NewObject(kind string, data []byte) Object {
	return Object{kind, int64(len(data)), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}}
}

func (o Object) writeTo(w io.Writer) error {
	if _, err := fmt.Fprintf(w, "%s %d\x00", o.Kind, o.Size); err != nil {
		return err
	}
	return o.Copy(w)
}

// Hash returns the id that git gives an object.
func (f Format) Hash(o Object) (OID, error) {
	digest := f.newHash()
	err := o.writeTo(digest)
	return OID(digest.Sum(nil)), err
}

// The modes of tree and index entries.
const (
	ModeTree       = 0o040000
	ModeFile       = 0o100644
	ModeExecutable = 0o100755
	ModeLink       = 0o120000
	ModeSubmodule  = 0o160000
)

// Blob is a mode and an id. The zero Blob stands for an absent path.
type Blob struct {
	Mode uint32
	OID  OID
}

// TreeEntry is one name in a tree.
type TreeEntry struct {
	Name string
	Blob
}

// compareEntries is git's order, in which a tree's name counts as ending in a slash.
func compareEntries(a, b TreeEntry) int {
	shared := min(len(a.Name), len(b.Name))
	after := func(e TreeEntry) byte {
		switch {
		case len(e.Name) > shared:
			return e.Name[shared]
		case e.Mode == ModeTree:
			return '/'
		}
		return 0
	}
	if order := strings.Compare(a.Name[:shared], b.Name[:shared]); order != 0 {
		return order
	}
	return cmp.Compare(after(a), after(b))
}

// NewTree returns the tree of the entries, which it may reorder. It is quickest if all but the last few are in order.
func NewTree(entries []TreeEntry) Object {
	inOrder := min(len(entries), 1)
	for inOrder < len(entries) && compareEntries(entries[inOrder-1], entries[inOrder]) < 0 {
		inOrder++
	}
	first, rest := entries[:inOrder], entries[inOrder:]
	slices.SortFunc(rest, compareEntries)
	data := make([]byte, 0, 48*len(entries))
	for range entries {
		var e TreeEntry
		if len(rest) == 0 || len(first) > 0 && compareEntries(first[0], rest[0]) < 0 {
			e, first = first[0], first[1:]
		} else {
			e, rest = rest[0], rest[1:]
		}
		data = append(strconv.AppendUint(data, uint64(e.Mode), 8), ' ')
		data = append(append(append(data, e.Name...), 0), e.OID...)
	}
	return NewObject("tree", data)
}

// Named is an object with its id.
type Named struct {
	OID OID
	Object
}

// NameTree is NewTree with the tree's id.
func (f Format) NameTree(entries []TreeEntry) Named {
	tree := NewTree(entries)
	oid, _ := f.Hash(tree) // It is in memory, so hashing it cannot fail.
	return Named{oid, tree}
}

// NewCommit returns a commit that needs no git identity.
func NewCommit(tree OID, message string, when time.Time, parents ...OID) Object {
	data := fmt.Appendf(nil, "tree %s\n", tree)
	for _, parent := range parents {
		data = fmt.Appendf(data, "parent %s\n", parent)
	}
	who := fmt.Sprintf("belay <belay@localhost> %d +0000", when.Unix())
	return NewObject("commit", fmt.Appendf(data, "author %s\ncommitter %s\n\n%s\n", who, who, message))
}

// SafeName reports whether git would add a file of this name. It refuses whatever some file system takes for .git.
func SafeName(name string, isLink bool) bool {
	folded := strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, strings.ToLower(name))
	for part := range strings.SplitSeq(folded, `\`) {
		part, _, _ = strings.Cut(part, ":")
		if part = strings.TrimRight(part, ". "); part == ".git" || part == "git~1" || isLink && isGitmodules(part) {
			return false
		}
	}
	return true
}

// isGitmodules also knows the short names that NTFS can give that file.
func isGitmodules(name string) bool {
	stem, number, short := strings.Cut(name, "~")
	if !short || len(name) != 8 || number == "" || number[0] == '0' || strings.Trim(number, "0123456789") != "" {
		return name == ".gitmodules"
	}
	const hashed = "gi7eba"
	return stem == hashed[:len(stem)] || stem == "gitmod" && number <= "4"
}

// ReadObjects calls use with the content of each object in turn. The content is nil for one that the repository lacks.
func (r *Repo) ReadObjects(oids []OID, use func(oid OID, size int64, content io.Reader) error) error {
	if len(oids) == 0 {
		return nil
	}
	cmd := r.command(call{args: []string{"cat-file", "--batch", "--buffer"}, stdin: joinOIDs(oids), exact: true})
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	out := bufio.NewReader(pipe)
	for i := 0; i < len(oids) && err == nil; i++ {
		err = readBatched(out, oids[i], use)
	}
	return errors.Join(err, pipe.Close(), cmd.Wait())
}

// ReadBlob returns a blob's content, which is empty if the repository lacks it.
func (r *Repo) ReadBlob(oid OID) (data []byte, err error) {
	err = r.ReadObjects([]OID{oid}, func(_ OID, _ int64, content io.Reader) (err error) {
		if content != nil {
			data, err = io.ReadAll(content)
		}
		return err
	})
	return data, err
}

func readBatched(out *bufio.Reader, oid OID, use func(OID, int64, io.Reader) error) error {
	header, err := out.ReadString('\n')
	if err != nil {
		return fmt.Errorf("git cat-file: %w", err)
	}
	size, err := strconv.ParseInt(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]), 10, 64)
	if err != nil {
		return use(oid, 0, nil)
	}
	content := &io.LimitedReader{R: out, N: size}
	if err := use(oid, size, content); err != nil {
		return err
	}
	_, err = out.Discard(int(content.N) + 1)
	return err
}
