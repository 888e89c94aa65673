package snapshot

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
)

// sidecarSuffixes name the files that SQLite, DuckDB and LMDB keep beside a database.
var sidecarSuffixes = [...]string{"-wal", "-shm", "-journal", ".wal", "-lock"}

// directoryLockNames are the files that an engine holds open or locked while it uses their directory:
// LevelDB and its descendants, LMDB, WiredTiger, Lucene and InnoDB.
var directoryLockNames = [...]string{"LOCK", "lock.mdb", "WiredTiger.lock", "write.lock", "ibdata1"}

// postgresPIDName exists in a PostgreSQL data directory until the server shuts down. No process holds it open.
const postgresPIDName = "postmaster.pid"

// DatabaseProbe finds the databases that a process has open. Such a process would go on writing to a file
// that was replaced, and those writes would be lost. The probe caches its answers, and must be closed.
type DatabaseProbe struct {
	pool    *object.Pool
	current object.Hash
	rootDir string
	root    disk.Dir
	inUse   map[string]bool
}

// NewDatabaseProbe returns a probe for the workspace, whose last capture is current.
func (d Directory) NewDatabaseProbe(pool *object.Pool, current object.Hash) (*DatabaseProbe, error) {
	root, err := disk.OpenDir(d.Root)
	if err != nil {
		return nil, err
	}
	return &DatabaseProbe{pool, current, d.Root, root, map[string]bool{}}, nil
}

// Close releases the workspace's directory.
func (p *DatabaseProbe) Close() { _ = p.root.Close() }

// FindOpenDatabase returns the file or directory of the open database that filePath belongs to, or "" if there is none.
// Any file that a process has locked counts as one. target is what filePath is to become.
func (p *DatabaseProbe) FindOpenDatabase(filePath string, target object.Entry) string {
	for dir, _ := object.Split(filePath); dir != ""; dir, _ = object.Split(dir) {
		if p.isInUse(dir, object.Entry{}) {
			return dir
		}
	}
	for _, suffix := range sidecarSuffixes {
		if database, isSidecar := strings.CutSuffix(filePath, suffix); isSidecar && p.isInUse(database, object.Entry{}) {
			return database
		}
	}
	if p.isInUse(filePath, target) {
		return filePath
	}
	return ""
}

func (p *DatabaseProbe) isInUse(filePath string, target object.Entry) bool {
	inUse, cached := p.inUse[filePath]
	if cached {
		return inUse
	}
	entry := p.lookUp(filePath)
	switch {
	case entry.Kind == object.Dir:
		inUse = p.isDirectoryInUse(filePath)
	case (entry.Flags|target.Flags)&object.Database != 0 || hasDatabaseExtension(filePath) || p.hasSidecar(filePath):
		inUse = p.isOpen(filePath) || slices.ContainsFunc(sidecarSuffixes[:], func(suffix string) bool { return p.isOpen(filePath + suffix) })
	case entry.Kind == object.File:
		inUse = p.root.IsLocked(filePath)
	}
	p.inUse[filePath] = inUse
	return inUse
}

func (p *DatabaseProbe) isDirectoryInUse(dir string) bool {
	if p.exists(object.Join(dir, postgresPIDName)) {
		return true
	}
	return slices.ContainsFunc(directoryLockNames[:], func(name string) bool {
		lockPath := object.Join(dir, name)
		return p.exists(lockPath) && (p.isOpen(lockPath) || p.root.IsLocked(dir))
	})
}

func (p *DatabaseProbe) hasSidecar(filePath string) bool {
	return slices.ContainsFunc(sidecarSuffixes[:], func(suffix string) bool { return p.exists(filePath + suffix) })
}

func (p *DatabaseProbe) isOpen(filePath string) bool {
	return disk.IsOpen(filepath.Join(p.rootDir, filePath))
}

func (p *DatabaseProbe) exists(filePath string) bool { return p.lookUp(filePath).Kind != object.Absent }

// lookUp treats a path below a damaged tree as absent. No plan writes there.
func (p *DatabaseProbe) lookUp(filePath string) object.Entry {
	entry, _ := p.pool.Lookup(p.current, filePath)
	return entry
}

// hasDatabaseExtension covers the databases that have no SQLite header: empty, encrypted or of another engine.
func hasDatabaseExtension(filePath string) bool {
	switch strings.ToLower(path.Ext(filePath)) {
	case ".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb", ".mdb", ".lmdb", ".bolt", ".realm", ".redb", ".gdbm", ".fdb":
		return true
	}
	return false
}
