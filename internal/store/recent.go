package store

import (
	"sync"

	"github.com/belay/belay/internal/object"
)

// recentObjects keeps the trees, and other small objects, that captures in this process have just stored. The next
// capture compares its trees with those. It says what an object is, and never that the store has it.
type recentObjects struct {
	mu sync.Mutex
	// Once newer is full it becomes older, and what was that is dropped.
	newer, older map[object.Hash][]byte
	size         int
}

func (r *recentObjects) get(hash object.Hash) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if data := r.newer[hash]; data != nil {
		return data
	}
	return r.older[hash]
}

func (r *recentObjects) keep(hash object.Hash, data []byte) {
	const largest, full = 64 << 10, 1 << 20
	if len(data) > largest {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size += cap(data); r.newer == nil || r.size > full {
		r.newer, r.older, r.size = map[object.Hash][]byte{}, r.newer, cap(data)
	}
	r.newer[hash] = data
}
