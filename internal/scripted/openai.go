package scripted

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

const maxCacheKeyLength = 64

// openaiFormat is what Responses and Chat Completions share.
type openaiFormat struct{}

func (openaiFormat) errorBody(status int, cause Error) json.RawMessage {
	kind, code := "invalid_request_error", ""
	switch {
	case status == http.StatusUnauthorized:
		code = "invalid_api_key"
	case status == http.StatusTooManyRequests:
		kind, code = "requests", "rate_limit_exceeded"
	case status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	return jsonf(`{"error":{"message":%s,"type":%s,"param":null,"code":%s}}`,
		cmp.Or(cause.Message, http.StatusText(status), "Overloaded"), cmp.Or(cause.Type, kind), nullable(cmp.Or(cause.Code, code)))
}

type openaiEnvelope struct {
	envelope
	CacheKey string `json:"prompt_cache_key"`
}

func (e openaiEnvelope) check() *rejection {
	if len(e.CacheKey) > maxCacheKeyLength {
		return invalid("prompt_cache_key: the limit is %d characters", maxCacheKeyLength)
	}
	return e.envelope.check()
}

type openaiFunction struct {
	Type       string          `json:"type"`
	Name       string          `json:"name"`
	Parameters json.RawMessage `json:"parameters"`
}

type openaiPart struct {
	Type     string          `json:"type"`
	Text     string          `json:"text,omitempty"`
	ImageURL json.RawMessage `json:"image_url,omitempty"`
	File     json.RawMessage `json:"file,omitempty"`
	FileData json.RawMessage `json:"file_data,omitempty"`
}

func joinText(parts []openaiPart) string {
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
	}
	return text.String()
}

func (r *request) readOpenAIUser(parts []openaiPart) *rejection {
	if len(parts) == 0 {
		return invalid("the content is empty")
	}
	for _, part := range parts {
		var file json.RawMessage
		switch r.Format + " " + part.Type {
		case "chat text", "responses text", "responses input_text":
			r.addUserText(part.Text)
			continue
		case "chat image_url", "responses input_image":
			file = part.ImageURL
		case "chat file":
			file = part.File
		case "responses input_file":
			file = part.FileData
		}
		if !strings.Contains(string(file), ";base64,") {
			return invalid("a part of the type %q is unknown or holds no data URL", part.Type)
		}
		r.attachments++
	}
	r.endUserMessage()
	return nil
}

// endOpenAI checks the whole conversation and sets the breakpoint that these APIs imply.
func (r *request) endOpenAI() *rejection {
	if why := r.checkCalls(); why != nil {
		return why
	}
	r.setBreakpoint()
	return nil
}
