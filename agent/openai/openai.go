// Package openai has an agent.Model over OpenAI's Responses API, and one over Chat Completions,
// which Ollama and many other servers speak.
package openai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/retry"
	"github.com/belay/belay/agent/internal/wire"
)

// DefaultModel is used when Options name none.
const DefaultModel = shared.ChatModelGPT6_2Sol

const maxCacheKeyLength = 64

// Options say which model to ask, and where. Nothing is taken from the environment or from files.
type Options struct {
	Model string
	// APIKey may be empty only if BaseURL is set.
	APIKey string
	// BaseURL is the API's root, such as http://localhost:11434/v1. An address with no path at all gets /v1.
	// Empty means OpenAI's own.
	BaseURL string
	// MaxOutputTokens limits a reply, reasoning included. Zero leaves the limit to the server.
	MaxOutputTokens int64
	// HTTPClient should have no Timeout, which would cut long replies. Redirects are never followed.
	HTTPClient *http.Client
}

// format is how one of the two APIs encodes a request and streams a reply.
type format struct {
	name          string
	encodeRequest func(*exchange) json.RawMessage
	readReply     func(*exchange, ssestream.Decoder) (agent.Reply, error)
}

// endpoint is what the two APIs have in common.
type endpoint struct {
	options Options
	format  format
	service responses.ResponseService
	refused refusedFields
}

func newModel(options Options, format format, extra ...option.RequestOption) agent.Model {
	options.Model = cmp.Or(options.Model, DefaultModel)
	client := retry.NewClient(options.HTTPClient, options.APIKey)
	settings := []option.RequestOption{
		option.WithEnvironmentProduction(),
		option.WithHTTPClient(client),
		option.WithMaxRetries(0),
	}
	if base, err := url.Parse(options.BaseURL); err == nil && options.BaseURL != "" {
		base.Path = cmp.Or(base.Path, "/v1")
		settings = append(settings, option.WithBaseURL(base.String()))
	}
	if options.APIKey != "" {
		settings = append(settings, option.WithAPIKey(options.APIKey))
	}
	// Unlike the SDK's client, a lone service looks for no credentials and links no other service.
	e := &endpoint{options: options, format: format, service: responses.NewResponseService(append(settings, extra...)...)}
	return &wire.Model{
		Name: options.Model, Format: format.name, BaseURL: options.BaseURL, APIKey: options.APIKey, Client: client,
		Exchange: func(req agent.Request, history *wire.History) retry.Exchange {
			return &exchange{endpoint: e, req: req, history: history}
		},
	}
}

// exchange is one request, in either format.
type exchange struct {
	*endpoint
	req     agent.Request
	history *wire.History
	// optional lists the fields of the latest attempt that the request can do without.
	optional []field
}

// Try implements retry.Exchange. It passes raw JSON both ways, because the SDK's types cannot hold a reply's items unchanged.
func (x *exchange) Try(ctx context.Context) (agent.Reply, error) {
	var resp *http.Response
	body := option.WithRequestBody("application/json", []byte(x.format.encodeRequest(x)))
	if _, err := x.service.New(ctx, responses.ResponseNewParams{}, body, option.WithResponseBodyInto(&resp)); err != nil {
		return agent.Reply{}, err
	}
	stream := ssestream.NewDecoder(resp)
	defer stream.Close()
	return x.format.readReply(x, stream)
}

// Amend implements retry.Exchange.
func (x *exchange) Amend(objection *retry.Error) bool {
	if x.dropField(objection) {
		return true
	}
	return objection.Mentions("reasoning", "encrypted", "not persisted") && x.history.Restart()
}

func (x *exchange) onText(text string) {
	if text != "" && x.req.OnText != nil {
		x.req.OnText(text)
	}
}

func (x *exchange) cacheKey() string {
	key := x.req.CacheKey
	if key == "" || !x.include(fieldCacheKey) {
		return ""
	}
	if len(key) > maxCacheKeyLength {
		sum := sha256.Sum256([]byte(key))
		return hex.EncodeToString(sum[:])
	}
	return key
}

// resultText says in words that a call failed, since neither format has a field for it.
func resultText(m agent.Message) string {
	if m.Failed {
		return "[tool failed]\n" + m.Text
	}
	return m.Text
}

// cacheCounts says how much of the prompt's token count the cache accounts for.
type cacheCounts struct {
	Read  int64 `json:"cached_tokens"`
	Write int64 `json:"cache_write_tokens"`
}

func (c cacheCounts) usage(prompt, output int64) belay.Usage {
	return belay.Usage{Input: max(0, prompt-c.Read-c.Write), Output: output, CacheRead: c.Read, CacheWrite: c.Write}
}
