package scripted

import (
	"crypto/sha256"
	"slices"
)

// framingTokens stands for the tokens after the last message, which no cache holds.
const framingTokens = 3

// prefix is the start of a prompt, up to the end of one of its pieces.
type prefix struct {
	hash   [sha256.Size]byte
	tokens int
	// breakpoint asks the cache to keep this prefix.
	breakpoint bool
}

// usage counts tokens. The counts do not overlap.
type usage struct{ input, output, cacheRead, cacheWrite int }

func (u usage) prompt() int { return u.input + u.cacheRead + u.cacheWrite }

func tokens(text string) int { return (len(text) + 3) / 4 }

// prompt returns all that has been read so far.
func (r *request) prompt() prefix {
	if len(r.prefixes) == 0 {
		return prefix{hash: sha256.Sum256([]byte(r.Format + " " + r.Model))}
	}
	return r.prefixes[len(r.prefixes)-1]
}

func (r *request) extend(piece string) {
	last := r.prompt()
	r.prefixes = append(r.prefixes, prefix{
		hash:   sha256.Sum256(append(last.hash[:], piece...)),
		tokens: last.tokens + tokens(piece),
	})
}

func (r *request) setBreakpoint() { r.prefixes[len(r.prefixes)-1].breakpoint = true }

func (r *request) breakpoints() int {
	n := 0
	for _, p := range r.prefixes {
		if p.breakpoint {
			n++
		}
	}
	return n
}

type cacheEntry struct {
	key  string
	hash [sha256.Size]byte
}

// promptCache is the set of prefixes kept so far. Unlike a real one, it has no minimum size and never expires.
type promptCache map[cacheEntry]bool

// use reads the longest kept prefix that ends at or before the last breakpoint, and writes the rest up to there.
func (c promptCache) use(key string, prefixes []prefix) usage {
	var read, covered int
	for _, p := range slices.Backward(prefixes) {
		entry := cacheEntry{key, p.hash}
		if p.breakpoint {
			covered = max(covered, p.tokens)
		}
		if covered > 0 && c[entry] {
			read = max(read, p.tokens)
		}
		if p.breakpoint {
			c[entry] = true
		}
	}
	total := prefixes[len(prefixes)-1].tokens + framingTokens
	return usage{input: total - covered, cacheRead: read, cacheWrite: covered - read}
}
