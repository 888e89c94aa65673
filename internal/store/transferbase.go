package store

import "github.com/belay/belay/internal/object"

// Base returns the tree that holds a git commit for the sessions of a lineage.
func (tx Tx) Base(lineage int64, commit string) (object.Hash, error) {
	return scalar[object.Hash](tx, `SELECT tree FROM bases WHERE lineage = $1 AND commit_id = $2`, lineage, commit)
}

// LatestBase returns the base that was last added for a lineage.
func (tx Tx) LatestBase(lineage int64) (object.Hash, error) {
	return scalar[object.Hash](tx, `SELECT tree FROM bases WHERE lineage = $1 ORDER BY id DESC LIMIT 1`, lineage)
}

// NamespaceBase returns the base that was last added for any of a namespace's lineages.
func (tx Tx) NamespaceBase(namespace string) (object.Hash, error) {
	return scalar[object.Hash](tx, `SELECT tree FROM bases WHERE lineage IN (SELECT lineage FROM sessions WHERE family = $1) ORDER BY id DESC LIMIT 1`, bytesOf(namespace))
}

// SetBase keeps the tree that holds a git commit for as long as the lineage has a session.
func (tx Tx) SetBase(lineage int64, commit string, tree object.Hash) error {
	return tx.exec(`INSERT INTO bases (lineage, commit_id, tree) VALUES ($1, $2, $3)
		ON CONFLICT (lineage, commit_id) DO UPDATE SET tree = excluded.tree`, lineage, commit, tree)
}
