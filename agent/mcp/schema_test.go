package mcp

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestNamesAreValidAndUnique(t *testing.T) {
	valid, seen, long := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`), map[string]bool{}, strings.Repeat("x", 70)
	parts := []string{"a", "a_", "_a", "a__a", "a.b", "a_b", "a b", "é", long + "1", long + "2"}
	for _, server := range parts {
		for _, tool := range parts {
			name := toolName(server, tool)
			if !valid.MatchString(name) || seen[name] {
				t.Errorf("%q and %q gave %q", server, tool, name)
			}
			seen[name] = true
		}
	}
}

func TestSchemasAreLoosened(t *testing.T) {
	for given, expected := range map[string]string{
		`{"$ref":"#/x/a~1b","x":{"a/b":{"properties":{"c":{}}}}}`: `{"properties":{"c":{}},"type":"object","x":{"a/b":{"properties":{"c":{}}}}}`,
		`null`: `{"properties":{},"type":"object"}`,
		`{"oneOf":[{"properties":{"a":{}},"required":["a"]}],"allOf":[{"properties":{"b":{}},"required":["b"]}]}`: `{"properties":{"a":{},"b":{}},"required":["b"],"type":"object"}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"b":{}}}}}`:                                              `{"$defs":{"a":{"properties":{"b":{}}}},"properties":{"b":{}},"type":"object"}`,
		`{"properties":{"a":{"type":"array","required":true},"b":{"items":[{}]}}}`:                                `{"properties":{"a":{"items":{},"type":"array"},"b":{"items":{"anyOf":[{}]}}},"type":"object"}`,
	} {
		if got, _ := inputSchema([]byte(given)); string(got) != expected {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestPrepareRestoresRenamedParameter(t *testing.T) {
	tool := newTool(&link{server: Server{Name: "s"}}, &sdk.Tool{Name: "t", InputSchema: object{"properties": []byte(`{"$top":{}}`)}})
	action, err := tool.Prepare(`{"` + hashedName("$top", "$top") + `":1}`)
	if err != nil || action.Summary != `s__t {"$top":1}` || strings.Contains(string(tool.Spec().Schema), "$top") {
		t.Errorf("got %q, %v under %s", action.Summary, err, tool.Spec().Schema)
	}
}

func TestResultsAreBounded(t *testing.T) {
	got := resultText(&sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "a" + strings.Repeat("日", maxResult) + "end"}}})
	if len(got) > maxResult+50 || !utf8.ValidString(got) || !strings.HasSuffix(got, "end") {
		t.Errorf("got %d bytes", len(got))
	}
}
