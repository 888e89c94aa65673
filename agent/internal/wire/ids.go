package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay"
)

// The limits that all APIs accept.
const (
	maxIDLength   = 40
	maxNameLength = 64
)

// name turns s into an identifier that every API accepts.
func name(s string, limit int) string {
	s = strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, s)
	if s == "" {
		return "_"
	}
	return s[:min(len(s), limit)]
}

// callIDs gives each call of a conversation an id of its own, and each result that of its call.
type callIDs struct {
	used map[string]bool
	open []sentID
}

type sentID struct{ stored, sent string }

// keepAll takes the calls' ids as they are, unless one of them is empty or taken, or a model made up an invalid name.
func (c *callIDs) keepAll(calls []belay.Call) bool {
	for i, call := range calls {
		repeated := slices.ContainsFunc(calls[:i], func(earlier belay.Call) bool { return earlier.ID == call.ID })
		if call.ID == "" || c.used[call.ID] || repeated || name(call.Tool, maxNameLength) != call.Tool {
			return false
		}
	}
	for _, call := range calls {
		c.take(call.ID, call.ID)
	}
	return true
}

// assign makes up ids in the form of NewCallID, but the same ones for every request.
func (c *callIDs) assign(stored string, mayKeep bool) string {
	sent := stored
	usable := mayKeep && name(stored, maxIDLength) == stored
	for n := len(c.used); !usable || c.used[sent]; n++ {
		sent, usable = fmt.Sprintf("c%08d", n), true
	}
	c.take(stored, sent)
	return sent
}

func (c *callIDs) take(stored, sent string) {
	c.used[sent] = true
	c.open = append(c.open, sentID{stored, sent})
}

func (c *callIDs) answer(stored string) string {
	i := slices.IndexFunc(c.open, func(id sentID) bool { return id.stored == stored })
	if i < 0 {
		return stored
	}
	sent := c.open[i].sent
	c.open = slices.Delete(c.open, i, i+1)
	return sent
}
