package gitrepo

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zlib"

	"github.com/belay/belay/internal/disk"
)

// errDamagedObject means that a loose object's file does not hold the object that its name promises.
var errDamagedObject = errors.New("the object is empty or fails its hash")

func getLoosePath(objectDir string, oid OID) string {
	name := oid.String()
	return filepath.Join(objectDir, name[:2], name[2:])
}

// removeIfEmpty deletes the empty file that a power failure can leave for a loose object, and reports whether there was one.
// Git would take it for the object, and never write that.
func (r *Repo) removeIfEmpty(oid OID) bool {
	path := getLoosePath(r.getObjectDir(), oid)
	fileStat, err := disk.Stat(path)
	return err == nil && fileStat.Size == 0 && os.Remove(path) == nil
}

// readLoose calls use with the header and the content of the loose object at path.
func readLoose(path string, use func(kind string, size int64, content io.Reader) error) error {
	file, _, err := disk.OpenRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	stream, err := zlib.NewReader(file)
	if err != nil {
		return err
	}
	content := bufio.NewReader(stream)
	header, err := content.ReadSlice(0)
	if err != nil {
		return err
	}
	var kind string
	var size int64
	if _, err := fmt.Sscanf(string(header), "%s %d\x00", &kind, &size); err != nil {
		return err
	}
	return use(kind, size, content)
}

// openLoose returns the loose object at path, verified against oid. Its content is read from path again when it is used.
func (f Format) openLoose(path string, oid OID) (Object, error) {
	o := Object{Copy: func(w io.Writer) error {
		return readLoose(path, func(_ string, _ int64, content io.Reader) error {
			_, err := io.Copy(w, content)
			return err
		})
	}}
	var actual OID
	err := readLoose(path, func(kind string, size int64, content io.Reader) (err error) {
		o.Kind, o.Size = kind, size
		actual, err = f.Hash(Object{kind, size, func(w io.Writer) error {
			_, err := io.Copy(w, content)
			return err
		}})
		return err
	})
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return Object{}, err
	}
	if err != nil || actual != oid {
		return Object{}, &os.PathError{Op: "read", Path: path, Err: errDamagedObject}
	}
	return o, nil
}

// walkLoose calls visit for each loose object in the fan-out directories that include accepts, until visit returns false.
func (r *Repo) walkLoose(include func(dir string) bool, visit func(oid OID, path string) bool) {
	for _, prefix := range listNames(r.getObjectDir()) {
		dir := filepath.Join(r.getObjectDir(), prefix)
		if len(prefix) != 2 || !include(dir) {
			continue
		}
		for _, name := range listNames(dir) {
			if oid := ParseOID(prefix + name); len(oid) == r.Config.Format.size() && !visit(oid, filepath.Join(dir, name)) {
				return
			}
		}
	}
}
