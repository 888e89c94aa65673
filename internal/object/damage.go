package object

import "errors"

// IsDamage reports whether err says that stored data is corrupt or missing.
func IsDamage(err error) bool { return errors.Is(err, ErrCorrupt) || errors.Is(err, ErrMissing) }

// TreeRecoverer is a Backend that has a second source for trees.
type TreeRecoverer interface {
	// RecoverTree returns the encoded tree with that hash, if the second source has it.
	RecoverTree(hash Hash) (data []byte, found bool)
}

// readTree is Bytes for a tree. If the stored copy is damaged, it tries the backend's second source.
func (p *Pool) readTree(hash Hash) ([]byte, error) {
	data, err := p.Bytes(hash)
	if !IsDamage(err) {
		return data, err
	}
	if recoverer, ok := p.backend.(TreeRecoverer); ok {
		if recovered, found := recoverer.RecoverTree(hash); found {
			return recovered, nil
		}
	}
	return nil, err
}

// omitDamagedTrees returns change with each side whose tree is damaged replaced by an omission.
func (p *Pool) omitDamagedTrees(change Change) Change {
	for _, side := range [...]*Entry{&change.Old, &change.New} {
		if _, err := p.Tree(side.Subtree()); IsDamage(err) {
			*side = Omit(Damaged)
		}
	}
	return change
}
