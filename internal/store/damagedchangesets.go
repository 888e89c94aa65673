package store

import (
	"github.com/belay/belay/internal/object"
)

// ListDamagedChangeSets returns the ids of the change sets whose changes cannot be decoded.
func (tx Tx) ListDamagedChangeSets() (ids []int64, err error) {
	var id int64
	var packedChanges []byte
	err = tx.each([]any{&id, &packedChanges}, func() error {
		if _, err := object.DecodeChanges(packedChanges); err != nil {
			ids = append(ids, id)
		}
		return nil
	}, `SELECT id, changes FROM works`)
	return ids, err
}
