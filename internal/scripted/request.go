package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Marks by which belay's providers say in text what a format has no field for.
const (
	attachmentPrefix = "<attachment "
	failurePrefix    = "[tool failed]\n"
)

// request is a conversation while it is read, with what the server needs to answer it.
type request struct {
	Conversation
	cacheKey string
	// prefixes has an entry for each piece of the prompt read so far.
	prefixes []prefix
	// attachments counts the files that wait for their text.
	attachments int
	// encrypt and reportUsage are what an OpenAI client asked for.
	encrypt, reportUsage bool
}

// rejection is the reason for refusing a request.
type rejection struct {
	status int
	cause  Error
}

func refuse(status int, code, format string, args ...any) *rejection {
	return &rejection{status, Error{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func invalid(format string, args ...any) *rejection {
	return refuse(http.StatusBadRequest, "", format, args...)
}

// envelope holds the fields that all formats share.
type envelope struct {
	Model  string `json:"model"`
	Stream bool   `json:"stream"`
}

func (e envelope) check() *rejection {
	if e.Model == "" {
		return invalid("model: a value is required")
	}
	if !e.Stream {
		return invalid("stream: this server only streams")
	}
	return nil
}

func decode(body []byte, into interface{ check() *rejection }) *rejection {
	if err := json.Unmarshal(body, into); err != nil {
		return invalid("the body is not a valid request: %v", err)
	}
	return into.check()
}

func hasBearer(header http.Header) bool {
	return len(strings.Fields(header.Get("Authorization"))) == 2
}

func (r *request) addTool(name string, schema json.RawMessage) *rejection {
	switch {
	case !isName(name):
		return invalid("tools: the name %q may hold only letters, digits, _ and -", name)
	case slices.Contains(r.Tools, name):
		return invalid("tools: the name %q is used twice", name)
	case !isObject(string(schema)):
		return invalid("tools: the schema of %q is not an object", name)
	}
	r.Tools = append(r.Tools, name)
	r.extend(name + string(schema))
	return nil
}

func (r *request) addUserText(text string) {
	if strings.HasPrefix(text, attachmentPrefix) {
		r.attachments++
		return
	}
	r.Messages = append(r.Messages, Message{Role: roleUser, Text: text, Attachments: r.attachments})
	r.attachments = 0
}

// endUserMessage accounts for files that no text followed.
func (r *request) endUserMessage() {
	if r.attachments > 0 {
		r.addUserText("")
	}
}

// addMarkedResult adds a result from a format that has no field for failure.
func (r *request) addMarkedResult(callID, text string) {
	text, failed := strings.CutPrefix(text, failurePrefix)
	r.Messages = append(r.Messages, Message{Role: roleTool, CallID: callID, Text: text, Failed: failed})
}

// checkCalls wants call ids to be unique, and each call answered once before anything else is said.
func (r *request) checkCalls() *rejection {
	if len(r.Messages) == 0 {
		return invalid("the conversation needs at least one message")
	}
	seen := map[string]bool{}
	var open []string
	for _, m := range r.Messages {
		if m.Role == roleTool {
			i := slices.Index(open, m.CallID)
			if i < 0 {
				return invalid("the result for %q has no call in the reply before it", m.CallID)
			}
			open = slices.Delete(open, i, i+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range m.Calls {
			if seen[call.ID] {
				return invalid("the call id %q is used twice", call.ID)
			}
			seen[call.ID] = true
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return invalid("the call %q has no result directly after it", open[0])
	}
	return nil
}

func isName(s string) bool {
	return s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

func isObject(s string) bool {
	return strings.HasPrefix(strings.TrimSpace(s), "{") && json.Valid([]byte(s))
}

// content is a list of parts, for which every format accepts a bare string too.
type content[P any] []P

// UnmarshalJSON reads a string as one part of the type "text".
func (c *content[P]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	return json.Unmarshal(data, (*[]P)(c))
}
