package tools

import (
	"fmt"
	"sync"
	"unicode/utf8"
)

// More of the tail is kept than of the head, because a failure is usually reported last.
const (
	headSize = 10 << 10
	tailSize = 20 << 10
)

// An output keeps the start and the end of what is written to it. It is safe for concurrent use.
type output struct {
	mu         sync.Mutex
	head, tail []byte
	total      int64
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total += int64(len(p))
	// The spare bytes show whether the cut would fall within a character.
	n := min(len(p), headSize+utf8.UTFMax-len(o.head))
	o.head, o.tail = append(o.head, p[:n]...), append(o.tail, p[n:]...)
	if len(o.tail) > 4*tailSize {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-2*tailSize:]...)
	}
	return len(p), nil
}

// String returns the output as valid UTF-8, with a note in place of what was cut.
func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	kept := string(o.head) + string(o.tail)
	if o.total <= headSize+tailSize {
		return validText(kept)
	}
	head, tail := kept[:runeStart(kept, headSize)], kept[runeStart(kept, len(kept)-tailSize):]
	return fmt.Sprintf("%s\n[%d bytes cut. To see them, send the output to a file and search that.]\n%s",
		validText(head), o.total-int64(len(head)+len(tail)), validText(tail))
}
