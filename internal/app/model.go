package app

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/anthropic"
	"github.com/belay/belay/agent/openai"
	"github.com/belay/belay/internal/config"
)

// listProviders returns the built-in providers, with those of the settings over them.
func listProviders(settings config.Config) map[string]config.Provider {
	chat := config.Provider{API: config.Chat, BaseURL: os.Getenv("OPENAI_BASE_URL"), ContextTokens: 128_000}
	if chat.BaseURL == "" || getenv("OPENAI_API_KEY") != "" {
		chat.KeyEnv = "OPENAI_API_KEY"
	}
	all := map[string]config.Provider{
		"anthropic":   {API: config.Anthropic, BaseURL: os.Getenv("ANTHROPIC_BASE_URL"), KeyEnv: "ANTHROPIC_API_KEY"},
		"openai":      {API: config.Responses, BaseURL: os.Getenv("OPENAI_BASE_URL"), KeyEnv: "OPENAI_API_KEY"},
		"openai-chat": chat,
		"ollama":      {API: config.Chat, BaseURL: parseOllamaHost(os.Getenv("OLLAMA_HOST")), ContextTokens: 32_000},
	}
	maps.Copy(all, settings.Providers)
	return all
}

// parseOllamaHost reads OLLAMA_HOST, in which the scheme and the port may be left out.
func parseOllamaHost(host string) string {
	if strings.Contains(host, "://") {
		return host
	}
	address := url.URL{Host: host}
	return "http://" + net.JoinHostPort(cmp.Or(address.Hostname(), "127.0.0.1"), cmp.Or(address.Port(), "11434"))
}

// getDefaultModel picks the provider whose key is set.
func getDefaultModel() (string, error) {
	switch {
	case getenv("ANTHROPIC_API_KEY") != "":
		return "anthropic/" + anthropic.DefaultModel, nil
	case getenv("OPENAI_API_KEY") != "":
		return "openai/" + openai.DefaultModel, nil
	}
	return "", errors.New("no model is set up: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a local one with --model ollama/NAME")
}

// errBadModelName means that a model's name is malformed, or has a provider that is not known.
var errBadModelName = errors.New("is not PROVIDER/NAME")

// openModel returns the model that PROVIDER/NAME names, and the size of its context if that is known. It sends nothing.
func openModel(spec string, settings config.Config) (agent.Model, int64, error) {
	known := listProviders(settings)
	providerName, name, _ := strings.Cut(spec, "/")
	provider, ok := known[providerName]
	if !ok || name == "" {
		return nil, 0, fmt.Errorf("model %q %w with one of the providers %s", spec, errBadModelName, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	key := strings.TrimSpace(getenv(provider.KeyEnv))
	if provider.KeyEnv != "" && key == "" {
		return nil, 0, fmt.Errorf("model %s needs an API key: set %s", spec, provider.KeyEnv)
	}
	options := openai.Options{Model: name, APIKey: key, BaseURL: provider.BaseURL, MaxOutputTokens: provider.MaxOutputTokens}
	switch provider.API {
	case config.Anthropic:
		return anthropic.New(anthropic.Options(options)), provider.ContextTokens, nil
	case config.Chat:
		return openai.NewChat(options), provider.ContextTokens, nil
	}
	return openai.NewResponses(options), provider.ContextTokens, nil
}
