package gitrepo

import "io"

// ReadCommittedFile calls use, as ReadObjects does, with the blob at path in commit. If there is none, it does nothing.
func (r *Repo) ReadCommittedFile(commit OID, path string, use func(oid OID, size int64, content io.Reader) error) error {
	blob, err := r.askRef(commit.String() + ":" + path)
	if err != nil || blob == "" {
		return err
	}
	return r.ReadObjects([]OID{blob}, use)
}
