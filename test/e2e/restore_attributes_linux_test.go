//go:build integration

package e2e

import (
	"encoding/binary"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

const accessACL = "system.posix_acl_access"

// encodeACL returns the kernel's form of an ACL that lets user 4242 read, and denies the owning group and others.
func encodeACL() []byte {
	const version, noID = 2, 0xffffffff
	const owner, namedUser, group, mask, other = 0x01, 0x02, 0x04, 0x10, 0x20
	encoded := binary.LittleEndian.AppendUint32(nil, version)
	for _, entry := range [][3]uint32{{owner, 6, noID}, {namedUser, 4, 4242}, {group, 0, noID}, {mask, 4, noID}, {other, 0, noID}} {
		encoded = binary.LittleEndian.AppendUint32(encoded, entry[0]|entry[1]<<16)
		encoded = binary.LittleEndian.AppendUint32(encoded, entry[2])
	}
	return encoded
}

func (p *project) setAttribute(path, name string, value []byte) {
	p.t.Helper()
	succeeds(0, unix.Setxattr(filepath.Join(p.dir, path), name, value, 0))(p.t)
}

// getAttribute returns an extended attribute's value, or "" if the file does not have it.
func (p *project) getAttribute(path, name string) string {
	value := make([]byte, 256)
	size, _ := unix.Getxattr(filepath.Join(p.dir, path), name, value)
	return string(value[:max(size, 0)])
}

// TestReplacedFileKeepsItsExtendedAttributesAndACL needs a temporary directory that supports both.
func TestReplacedFileKeepsItsExtendedAttributesAndACL(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.setAttribute("a.txt", "user.origin", []byte("mine"))
	p.setAttribute("a.txt", accessACL, encodeACL())
	p.setAttribute("src", "system.posix_acl_default", encodeACL())
	expected := p.tree()
	p.shellTurn("s", "echo agent | tee a.txt src/c.txt")
	p.belay("rewind")
	p.expectTree(expected)
	equal(t, "the attribute", p.getAttribute("a.txt", "user.origin"), "mine")
	equal(t, "the ACL", p.getAttribute("a.txt", accessACL), string(encodeACL()))
	equal(t, "the ACL of a file that had none", p.getAttribute("src/c.txt", accessACL), "")
}
