package openai

import (
	"slices"
	"sync/atomic"

	"github.com/belay/belay/agent/internal/retry"
)

// field is a part of a request that some models or servers refuse. Learning which from their errors
// takes the place of a table of models.
type field int

const (
	fieldCacheKey field = iota
	fieldInclude
	fieldStreamOptions
	// fieldMaxTokens is the only limit that many servers know, and one that OpenAI's reasoning models refuse.
	fieldMaxTokens
	fields
)

// refusedFields remembers what a server has refused, so that only the first request pays for it.
type refusedFields [fields]atomic.Bool

func (f field) blamedBy(objection *retry.Error) bool {
	switch f {
	case fieldCacheKey:
		return objection.Mentions("prompt_cache_key")
	case fieldInclude:
		return objection.Mentions("encrypted content is not supported", "'include'", `"include"`, "reasoning.encrypted_content")
	case fieldStreamOptions:
		return objection.Mentions("stream_options")
	default:
		return objection.Mentions("max_completion_tokens")
	}
}

// include reports whether to send a field, and notes that it is being sent.
func (x *exchange) include(f field) bool {
	if x.refused[f].Load() {
		return false
	}
	x.optional = append(x.optional, f)
	return true
}

func (x *exchange) dropField(objection *retry.Error) bool {
	sent := x.optional
	x.optional = nil
	blamed := slices.DeleteFunc(sent, func(f field) bool { return !f.blamedBy(objection) })
	for _, f := range blamed {
		x.refused[f].Store(true)
	}
	return len(blamed) > 0
}
