package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestLargeSchemasAreDealtWithQuickly(t *testing.T) {
	var branches, refs, defs strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&branches, `{"properties":{"k":{"const":%d}}},`, i)
		fmt.Fprintf(&refs, `{"$ref":"#/$defs/d%d"},`, i)
		fmt.Fprintf(&defs, `"d%d":{},`, i)
	}
	for name, c := range map[string]struct{ given, expected string }{
		"nested":   {strings.Repeat(`{"allOf":[`, 4000) + "{}" + strings.Repeat("]}", 4000), `"type":"object"`},
		"branches": {`{"additionalProperties":false,"oneOf":[` + branches.String() + `{}]}`, `{"properties":{"k":`},
		"refs":     {`{"oneOf":[` + refs.String() + `{}],"$defs":{` + defs.String() + `"x":{}}}`, `"type":"object"`},
		"large":    {`{"title":"` + strings.Repeat("x", maxSchema) + `"}`, "too large"},
	} {
		start := time.Now()
		if got, _ := inputSchema([]byte(c.given)); !strings.Contains(string(got), c.expected) || time.Since(start) > 10*time.Second {
			t.Errorf("%s: got %.80s in %s", name, got, time.Since(start))
		}
	}
}

// FuzzInputSchema checks the rules that the model APIs have for the top of a schema.
func FuzzInputSchema(f *testing.F) {
	for _, schema := range []string{
		`7`, `{"$ref":"#/$defs/a","$defs":{"a":{"$ref":"#/$defs/a","properties":{"$b":{}},"required":["$b","c"]}}}`,
		`{"anyOf":[{"properties":{"a":{"type":"array"}}},{"properties":{"a":null}}],"required":"a","type":["object","null"]}`,
		`{"properties":{"":{"items":[true,{}],"required":true}},"allOf":[{"required":[""]}],"not":{}}`,
	} {
		f.Add(schema)
	}
	f.Fuzz(func(t *testing.T, given string) {
		if !json.Valid([]byte(given)) {
			return
		}
		schema, renamed := inputSchema([]byte(given))
		root := decode[object](schema)
		properties := decode[object](root["properties"])
		valid := string(root["type"]) == `"object"` && properties != nil
		for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum"} {
			valid = valid && root[keyword] == nil
		}
		for name, property := range properties {
			valid = valid && validName(name, "_-.") && (property[0] == '{' || string(property) == "true" || string(property) == "false")
		}
		for _, name := range decode[[]string](root["required"]) {
			valid = valid && properties[name] != nil
		}
		for name := range renamed {
			valid = valid && properties[name] != nil
		}
		if _, again := inputSchema(schema); !valid || len(again) > 0 {
			t.Errorf("got %s", schema)
		}
	})
}

func FuzzResultText(f *testing.F) {
	f.Add(`{"content":[{"type":"text","text":"3"}],"structuredContent":{"files":["a","b","c"]}}`)
	f.Add(`{"content":[{"type":"text","text":"{\"a\": 1}"}],"structuredContent":{"a":1}}`)
	f.Add(`{"content":[{"type":"image","data":"AA==","mimeType":"image/png"},{"type":"resource"},{"type":"resource_link","uri":"u"}]}`)
	f.Fuzz(func(t *testing.T, data string) {
		var result sdk.CallToolResult
		if json.Unmarshal([]byte(data), &result) != nil {
			return
		}
		got := resultText(&result)
		if !utf8.ValidString(got) || len(got) > maxResult+50 {
			t.Fatalf("got %d bytes: %.80q", len(got), got)
		} else if len(got) > maxResult {
			return
		}
		for _, content := range result.Content {
			if text, ok := content.(*sdk.TextContent); ok && !strings.Contains(got, text.Text) {
				t.Errorf("%q is lost from %q", text.Text, got)
			}
		}
		if _, isObject := result.StructuredContent.(map[string]any); isObject && !strings.ContainsAny(got, "{[") {
			t.Errorf("the structured content is lost from %q", got)
		}
	})
}
