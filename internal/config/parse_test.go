package config

import (
	"strings"
	"testing"
)

func TestParseErrorMessages(t *testing.T) {
	for content, expected := range map[string]string{
		"\nmodel\u00a0= 'a/b'":                 "line 2: U+00A0",
		"model = “a/b”":                        "line 1: U+201C",
		strings.Repeat("k = 1\n", 25_000):      "more than 2000 keys",
		"model = 3":                            "model must be text in quotes",
		"[snapshots]\nexclude = 'x'":           "line 2: snapshots.exclude must be a list",
		"[snapshots]\npublish = 'false'":       "snapshots.publish must be true or false",
		"[providers.x]\ncontext_tokens = '64'": "providers.x.context_tokens must be a whole number",
		"snapshots.exclude = ['./private']":    `snapshots.exclude has "./private"`,
		`snapshots.include = ['data\raw']`:     "forward slashes",
	} {
		if _, err := parse([]byte(content)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q gave %v, want %q", content, err, expected)
		}
	}
}

func TestEscapesInPatternsAreAllowed(t *testing.T) {
	if _, err := parse([]byte(`snapshots.exclude = ['\#notes', '\!x', 'a\ ', '.env', '..x', '!/keep']`)); err != nil {
		t.Error(err)
	}
}
