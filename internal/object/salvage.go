package object

// Salvage marks each candidate whose hash still appears in the stored bytes of a damaged tree or chunk list,
// with all that it reaches. After a flipped bit or a truncation, most references survive in this way.
func (m *Marker) Salvage(candidates []Hash) error {
	isCandidate := make(map[Hash]bool, len(candidates))
	for _, hash := range candidates {
		isCandidate[hash] = true
	}
	for i := 0; i < len(m.Unreadable); i++ { //nolint:intrange // Marking can append to the list.
		packed, err := m.pool.get(m.Unreadable[i])
		if err != nil && !IsDamage(err) {
			return err
		}
		for ; len(packed) >= len(Hash{}); packed = packed[1:] {
			hash := Hash(packed)
			if !isCandidate[hash] {
				continue
			}
			delete(isCandidate, hash)
			if err := m.markUnknownKind(hash); err != nil {
				return err
			}
		}
	}
	return nil
}

// markUnknownKind marks an object that may be a tree, a chunk list or plain content.
func (m *Marker) markUnknownKind(hash Hash) error {
	data, err := m.pool.Bytes(hash)
	if err != nil {
		return m.handleUnreadable(hash, err)
	}
	if _, err := DecodeTree(data); err == nil {
		return m.Tree(hash)
	}
	return m.Content(Entry{Kind: File, Hash: hash, Size: int64(len(data))})
}
