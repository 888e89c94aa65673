//go:build linux || darwin

package disk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// aclAttribute is the extended attribute in which Linux keeps a file's POSIX ACL.
const aclAttribute = "system.posix_acl_access"

// CopyAttributes gives replacement the owner, group, extended attributes and ACL of original.
// It returns perm less the bits that would widen access because something could not be copied, and an error for each such thing.
// The caller sets the mode afterwards.
func CopyAttributes(replacement, original *os.File, perm uint16) (safePerm uint16, failures []error) {
	from, to := int(original.Fd()), int(replacement.Fd())
	var expected, actual unix.Stat_t
	if err := errors.Join(unix.Fstat(from, &expected), unix.Fstat(to, &actual)); err != nil {
		return perm & 0o700, []error{fmt.Errorf("keep the owner and group: %w", err)}
	}
	if actual.Gid != expected.Gid {
		if err := unix.Fchown(to, -1, int(expected.Gid)); err != nil {
			// A user can move between the classes group and other, so each gets only what both had.
			common := perm >> 3 & perm & 0o7
			perm = perm&^(unix.S_ISGID|0o77) | common<<3 | common
			failures = append(failures, fmt.Errorf("keep group %d: %w", expected.Gid, err))
		}
	}
	aclCopied, attributeFailures := copyExtendedAttributes(to, from)
	if !aclCopied { // The group bits were the ACL's mask, and the ACL may have denied what the other bits allow.
		perm &^= 0o77
	}
	failures = append(failures, attributeFailures...)
	if actual.Uid != expected.Uid {
		if err := unix.Fchown(to, int(expected.Uid), -1); err != nil {
			perm &^= unix.S_ISUID
			failures = append(failures, fmt.Errorf("keep owner %d: %w", expected.Uid, err))
		}
	}
	return perm, failures
}

// copyExtendedAttributes copies attributes between descriptors. aclCopied is true if to ends with the ACL of from, or both have none.
func copyExtendedAttributes(to, from int) (aclCopied bool, failures []error) {
	list, err := readSized(func(buffer []byte) (int, error) { return unix.Flistxattr(from, buffer) })
	if errors.Is(err, errors.ErrUnsupported) {
		return true, nil
	}
	if err != nil {
		return false, []error{fmt.Errorf("list extended attributes: %w", err)}
	}
	names := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
	if index := slices.Index(names, aclAttribute); index >= 0 {
		// The ACL comes last: it sets the mode, and other attributes need write permission.
		names = append(slices.Delete(names, index, index+1), aclAttribute)
	} else {
		_ = unix.Fremovexattr(to, aclAttribute) // A new file inherits its directory's default ACL, if there is one.
	}
	aclCopied = true
	for _, name := range names {
		if describesContent(name) {
			continue
		}
		if err := copyExtendedAttribute(to, from, name); err != nil {
			aclCopied = aclCopied && name != aclAttribute && name != "system.nfs4_acl"
			failures = append(failures, fmt.Errorf("keep extended attribute %q: %w", name, err))
		}
	}
	return aclCopied, failures
}

// describesContent reports whether an attribute is valid only for the content that it was set on.
func describesContent(name string) bool {
	return name == "security.capability" || name == "security.ima" || name == "security.evm" || name == "com.apple.decmpfs"
}

func copyExtendedAttribute(to, from int, name string) error {
	readValue := func(fd int) ([]byte, error) {
		return readSized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) })
	}
	value, err := readValue(from)
	if err != nil {
		return err
	}
	if inherited, err := readValue(to); err == nil && bytes.Equal(inherited, value) { // Setting even an equal security label can be denied.
		return nil
	}
	return unix.Fsetxattr(to, name, value, 0)
}

// readSized calls read once with no buffer, for the size, and again for the data.
func readSized(read func(buffer []byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size)
	size, err = read(buffer)
	if err != nil {
		return nil, err
	}
	return buffer[:size], nil
}
