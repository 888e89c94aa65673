package object

// Marker finds the objects that trees and entries reach. It visits each once, and keeps only hashes in memory.
type Marker struct {
	pool *Pool
	// Marked holds every object reached so far.
	Marked map[Hash]struct{}
	// trees is apart from Marked because a file can have the same bytes as a tree.
	trees map[Hash]struct{}
	// OnMark, if set, is called once for each object.
	OnMark func(Hash)
	// Unreadable lists the damaged trees and chunk lists that a tolerant marker has met. They are marked, but what they refer to is not.
	Unreadable []Hash
	tolerant   bool
}

// NewMarker returns a marker that has reached nothing.
func NewMarker(pool *Pool) *Marker {
	return &Marker{pool: pool, Marked: map[Hash]struct{}{}, trees: map[Hash]struct{}{}}
}

// NewTolerantMarker is NewMarker, except that damage is listed in Unreadable and does not end the marking.
func NewTolerantMarker(pool *Pool) *Marker {
	m := NewMarker(pool)
	m.tolerant = true
	return m
}

// IsMarked reports whether the marker has reached the object.
func (m *Marker) IsMarked(hash Hash) bool {
	_, marked := m.Marked[hash]
	return marked
}

func (m *Marker) mark(hash Hash) (first bool) {
	if _, seen := m.Marked[hash]; seen {
		return false
	}
	if m.Marked[hash] = struct{}{}; m.OnMark != nil {
		m.OnMark(hash)
	}
	return true
}

// handleUnreadable records hash if err is damage that m tolerates, and returns any other error.
func (m *Marker) handleUnreadable(hash Hash, err error) error {
	if !m.tolerant || !IsDamage(err) {
		return err
	}
	m.mark(hash)
	m.Unreadable = append(m.Unreadable, hash)
	return nil
}

// Tree marks a tree and all below it. The zero Hash marks nothing.
func (m *Marker) Tree(hash Hash) error {
	if _, seen := m.trees[hash]; seen || hash.IsZero() {
		return nil
	}
	m.trees[hash] = struct{}{}
	data, err := m.pool.readTree(hash)
	var tree Tree
	if err == nil {
		tree, err = DecodeTree(data)
	}
	if err != nil {
		return m.handleUnreadable(hash, err)
	}
	if err := m.Content(Entry{Kind: File, Hash: hash, Size: int64(len(data))}); err != nil {
		return err
	}
	for _, child := range tree {
		if err := m.Tree(child.Subtree()); err != nil {
			return err
		}
		if err := m.Content(child.Entry); err != nil {
			return err
		}
	}
	return nil
}

// Content marks a file's or link's content, with its chunks. Other entries mark nothing.
func (m *Marker) Content(entry Entry) error {
	if !entry.HasContent() || !m.mark(entry.Hash) || entry.Size <= maxChunk {
		return nil
	}
	packed, err := m.pool.get(entry.Hash)
	chunks := Chunks(packed)
	if err == nil && chunks == nil {
		_, err = m.pool.Bytes(entry.Hash) // Content of this size is stored as a chunk list, unless that is damaged.
	}
	for _, chunk := range chunks {
		m.mark(chunk)
	}
	return m.handleUnreadable(entry.Hash, err)
}

// Changes marks the content on both sides of each change.
func (m *Marker) Changes(changes []Change) error {
	for _, change := range changes {
		for _, side := range [...]Entry{change.Old, change.New} {
			if err := m.Content(side); err != nil {
				return err
			}
		}
	}
	return nil
}
