package diff

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// File is the state of a path on one side of a patch.
type File struct {
	Exists bool
	// Mode holds permission bits, or fs.ModeSymlink.
	Mode fs.FileMode
	// Data is the file's content or the link's target.
	Data []byte
}

// PatchOptions adapts a patch to its use.
type PatchOptions struct {
	// Binary writes binary content in a form that git can apply, rather than "Binary files differ".
	Binary bool
	// SHA256 says that the repository names objects by SHA-256. Git checks the names in a binary patch.
	SHA256 bool
}

// WritePatch writes the change to the slash-separated path in git's format, or nothing if there is no change.
// The patches of several paths can be concatenated.
//
// Git knows only whether a file is executable. Any other change of permissions is written as a comment,
// which git apply skips.
func WritePatch(w io.Writer, path string, before, after File, opts PatchOptions) error {
	p := patch{out: bufio.NewWriter(w), path: path, opts: opts}
	switch {
	case !before.Exists && !after.Exists:
	case !before.Exists:
		p.write(File{}, after)
	case !after.Exists:
		p.write(before, File{})
	case before.isLink() != after.isLink():
		p.write(before, File{})
		p.write(File{}, after)
	default:
		p.writeEdit(before, after)
	}
	if err := p.out.Flush(); err != nil {
		return fmt.Errorf("write patch for %s: %w", QuotePath(path), err)
	}
	return nil
}

func (f File) isLink() bool { return f.Mode&fs.ModeSymlink != 0 }

// gitPerm returns the permissions that git would record.
func (f File) gitPerm() fs.FileMode {
	if f.Mode&0o100 != 0 {
		return 0o755
	}
	return 0o644
}

func (f File) gitMode() string {
	if f.isLink() {
		return "120000"
	}
	return fmt.Sprintf("100%o", f.gitPerm())
}

// A patch writes one path's change. Its writer keeps the first error for Flush to return.
type patch struct {
	out  *bufio.Writer
	path string
	opts PatchOptions
}

// writeEdit handles a path that is of the same kind on both sides.
func (p patch) writeEdit(before, after File) {
	from, to := before.Mode.Perm(), after.Mode.Perm()
	beyondGit := !before.isLink() && from != to && (from != before.gitPerm() || to != after.gitPerm())
	if beyondGit {
		fmt.Fprintf(p.out, "# permissions of %s: %04o -> %04o\n", QuotePath(p.path), from, to)
	}
	if before.gitMode() != after.gitMode() || !bytes.Equal(before.Data, after.Data) {
		p.write(before, after)
	} else if beyondGit {
		// Git rejects a patch that is only a comment, or only a header. A rename in place is valid and does nothing.
		p.writeTitle()
		fmt.Fprintf(p.out, "similarity index 100%%\nrename from %s\nrename to %[1]s\n", QuotePath(p.path))
	}
}

func (p patch) writeTitle() {
	fmt.Fprintf(p.out, "diff --git %s %s\n", QuotePath("a/"+p.path), QuotePath("b/"+p.path))
}

func (p patch) write(before, after File) {
	p.writeTitle()
	sameMode := ""
	switch {
	case !before.Exists:
		fmt.Fprintf(p.out, "new file mode %s\n", after.gitMode())
	case !after.Exists:
		fmt.Fprintf(p.out, "deleted file mode %s\n", before.gitMode())
	case before.gitMode() != after.gitMode():
		fmt.Fprintf(p.out, "old mode %s\nnew mode %s\n", before.gitMode(), after.gitMode())
	default:
		sameMode = " " + after.gitMode()
	}
	sameData := bytes.Equal(before.Data, after.Data)
	if sameData && before.Exists == after.Exists {
		return
	}
	binary := IsBinary(before.Data) || IsBinary(after.Data)
	fmt.Fprintf(p.out, "index %s..%s%s\n", p.blobName(before, binary), p.blobName(after, binary), sameMode)
	if !sameData {
		p.writeContent(before, after, binary)
	}
}

func (p patch) writeContent(before, after File, binary bool) {
	from, to := p.label("a/", before), p.label("b/", after)
	switch {
	case !binary:
		fmt.Fprintf(p.out, "--- %s\n+++ %s\n", terminated(from), terminated(to))
		writeHunks(p.out, splitLines(before.Data), splitLines(after.Data))
	case p.opts.Binary:
		fmt.Fprintln(p.out, "GIT binary patch")
		writeLiteral(p.out, after.Data)
		writeLiteral(p.out, before.Data)
	default:
		fmt.Fprintf(p.out, "Binary files %s and %s differ\n", from, to)
	}
}

func (p patch) label(prefix string, f File) string {
	if !f.Exists {
		return "/dev/null"
	}
	return QuotePath(prefix + p.path)
}

// terminated ends a name that holds a space with a tab, so that its last word is not taken for a timestamp.
func terminated(label string) string {
	if strings.Contains(label, " ") {
		return label + "\t"
	}
	return label
}

// blobName returns git's name for f's content: in full for a binary patch, which needs it, and otherwise shortened.
func (p patch) blobName(f File, binary bool) string {
	h := sha1.New()
	if p.opts.SHA256 {
		h = sha256.New()
	}
	sum := make([]byte, h.Size())
	if f.Exists {
		fmt.Fprintf(h, "blob %d\x00", len(f.Data))
		h.Write(f.Data)
		sum = h.Sum(nil)
	}
	name := hex.EncodeToString(sum)
	if binary && p.opts.Binary {
		return name
	}
	return name[:7]
}
