package wire

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/retry"
)

// Model is an agent.Model over any API, given the Exchange that speaks it.
type Model struct {
	Name, Format string
	// BaseURL is empty for the provider's own server, which needs a key.
	BaseURL, APIKey string
	Client          *retry.Client
	// Exchange starts a request, whose tools each have a schema.
	Exchange func(agent.Request, *History) retry.Exchange
}

// Reply implements agent.Model.
func (m *Model) Reply(ctx context.Context, req agent.Request) (reply agent.Reply, err error) {
	if err = m.checkEndpoint(); err == nil {
		req.Tools, err = withSchemas(req.Tools)
	}
	if err == nil {
		reply, err = m.Client.Reply(ctx, m.Exchange(req, NewHistory(m.Format, m.Name, req.Messages)), req.OnRetry)
	}
	if err != nil {
		return agent.Reply{}, fmt.Errorf("ask %s: %w", m.Name, err)
	}
	separateCalls(&reply.Message)
	return reply, nil
}

// checkEndpoint finds the mistakes that no retry would cure. Its errors quote neither the address nor the key.
func (m *Model) checkEndpoint() error {
	if strings.ContainsFunc(m.APIKey, unicode.IsControl) {
		return errors.New("the API key holds a control character, such as a line break")
	}
	if m.BaseURL == "" {
		if m.APIKey == "" {
			return fmt.Errorf("%w: none is set", agent.ErrAuth)
		}
		return nil
	}
	if u, err := url.Parse(m.BaseURL); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("the base URL is not a valid http:// or https:// address")
	}
	return nil
}

// separateCalls gives each call of a reply an id of its own, which a compatible server may not have done.
// The items that hold the old ids are then of no use.
func separateCalls(m *agent.Message) {
	used := map[string]bool{"": true}
	for i := range m.Calls {
		if used[m.Calls[i].ID] {
			m.Calls[i].ID, m.Native.Items = NewCallID(), restartsIn(m.Native.Items)
		}
		used[m.Calls[i].ID] = true
	}
}

// NewCallID returns nine letters and digits, the only form that Mistral accepts.
func NewCallID() string { return rand.Text()[:9] }
