package mcp

import (
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxResult = 64 << 10

func resultText(result *sdk.CallToolResult) string {
	var parts []string
	hasJSON := false
	for _, content := range result.Content {
		text := contentText(content)
		parts, hasJSON = append(parts, text), hasJSON || strings.ContainsAny(text, "{[") && json.Valid([]byte(text))
	}
	// A server should repeat its structured content as text, and the model needs it only once.
	if result.StructuredContent != nil && !hasJSON {
		parts = append(parts, string(encode(result.StructuredContent)))
	}
	return clip(strings.Join(parts, "\n"), maxResult)
}

func contentText(content sdk.Content) string {
	switch c := content.(type) {
	case *sdk.TextContent:
		return c.Text
	case *sdk.ImageContent:
		return fmt.Sprintf("[Image not shown: %s, %d bytes.]", c.MIMEType, len(c.Data))
	case *sdk.AudioContent:
		return fmt.Sprintf("[Audio not shown: %s, %d bytes.]", c.MIMEType, len(c.Data))
	case *sdk.ResourceLink:
		return fmt.Sprintf("[Link to the resource %s: %s]", c.URI, c.Name)
	case *sdk.EmbeddedResource:
		if r := c.Resource; r != nil && r.Text != "" {
			return fmt.Sprintf("[Resource %s:]\n%s", r.URI, r.Text)
		} else if r != nil {
			return fmt.Sprintf("[Resource not shown: %s, %s, %d bytes.]", r.URI, r.MIMEType, len(r.Blob))
		}
	}
	return "[Content of an unknown kind not shown.]"
}

// clip keeps the start and the end of a text that is longer than limit.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = fmt.Sprintf("%s\n[%d bytes cut.]\n%s", text[:limit-limit/4], len(text)-limit, text[len(text)-limit/4:])
	}
	return strings.ToValidUTF8(text, "")
}
