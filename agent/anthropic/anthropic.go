// Package anthropic is an agent.Model over Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/retry"
	"github.com/belay/belay/agent/internal/wire"
)

// DefaultModel is used when Options name none.
const DefaultModel = sdk.ModelClaudeSonnet5_6

const (
	format = "anthropic"
	// defaultMaxOutputTokens is within the limit of every model since Claude 4.
	defaultMaxOutputTokens = 32000
)

// Options say which model to ask, and where. Nothing is taken from the environment or from files.
type Options struct {
	Model string
	// APIKey may be empty only if BaseURL is set.
	APIKey string
	// BaseURL is the server's address, with or without /v1. Empty means Anthropic's own.
	BaseURL string
	// MaxOutputTokens limits a reply, thinking included. Zero means 32,000.
	MaxOutputTokens int64
	// HTTPClient should have no Timeout, which would cut long replies. Redirects are never followed.
	HTTPClient *http.Client
}

// New returns a model that is safe for concurrent use. Whether it thinks is left to its own default.
// Mistakes in options are reported by Reply.
func New(options Options) agent.Model {
	options.Model = cmp.Or(options.Model, DefaultModel)
	options.MaxOutputTokens = cmp.Or(options.MaxOutputTokens, defaultMaxOutputTokens)
	client := retry.NewClient(options.HTTPClient, options.APIKey)
	settings := []option.RequestOption{
		option.WithEnvironmentProduction(),
		option.WithHTTPClient(client),
		option.WithMaxRetries(0),
		option.WithStreamIdleTimeout(0),
		option.WithoutOpenTelemetry(),
	}
	if options.BaseURL != "" {
		settings = append(settings, option.WithBaseURL(strings.TrimSuffix(strings.TrimRight(options.BaseURL, "/"), "/v1")))
	}
	if options.APIKey != "" {
		settings = append(settings, option.WithAPIKey(options.APIKey))
	}
	// Unlike the SDK's client, a lone service looks for no credentials and links no other service.
	service := sdk.NewMessageService(settings...)
	return &wire.Model{
		Name: options.Model, Format: format, BaseURL: options.BaseURL, APIKey: options.APIKey, Client: client,
		Exchange: func(req agent.Request, history *wire.History) retry.Exchange {
			return &exchange{options: options, service: &service, req: req, history: history}
		},
	}
}

// exchange is a retry.Exchange for one request.
type exchange struct {
	options Options
	service *sdk.MessageService
	req     agent.Request
	history *wire.History
}

func (x *exchange) Try(ctx context.Context) (agent.Reply, error) {
	// The body is encoded here because the SDK's types cannot hold a reply's raw JSON unchanged.
	body := option.WithRequestBody("application/json", []byte(wire.JSON(x.body())))
	stream := x.service.NewStreaming(ctx, sdk.MessageNewParams{}, body)
	defer stream.Close()
	message, err := receive(stream, x.req.OnText)
	if err != nil {
		return agent.Reply{}, err
	}
	return message.reply(x.history)
}

func (x *exchange) Amend(objection *retry.Error) bool {
	return objection.Mentions("thinking") && x.history.Restart()
}
