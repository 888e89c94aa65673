package web

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay"
)

// document is as much of OpenAPI 3.1 as the description needs.
type document struct {
	OpenAPI    string                          `json:"openapi"`
	Info       info                            `json:"info"`
	Servers    []serverURL                     `json:"servers"`
	Security   json.RawMessage                 `json:"security"`
	Components json.RawMessage                 `json:"components"`
	Paths      map[string]map[string]operation `json:"paths"`
}

type info struct {
	Title   string `json:"title"`
	Version string `json:"version"`
}

type serverURL struct {
	URL string `json:"url"`
}

type operation struct {
	Summary    string      `json:"summary"`
	Parameters []parameter `json:"parameters,omitempty"`
	Body       *payload    `json:"requestBody,omitempty"`
	Responses  struct {
		OK      payload `json:"200"`
		Problem payload `json:"default"`
	} `json:"responses"`
}

type parameter struct {
	Name     string             `json:"name"`
	In       string             `json:"in"`
	Required bool               `json:"required,omitempty"`
	Schema   *jsonschema.Schema `json:"schema"`
}

type payload struct {
	Description string           `json:"description"`
	Content     map[string]media `json:"content"`
}

type media struct {
	Schema *jsonschema.Schema `json:"schema"`
}

// describeAPI derives the description from the routes and their types, so that it cannot fall behind them.
func (s *Server) describeAPI(*http.Request, *belay.Workspace, none) (document, error) {
	d := document{
		OpenAPI: "3.1.0", Info: info{"belay", s.backend.Version}, Servers: []serverURL{{s.API}},
		Security:   json.RawMessage(`[{"token":[]}]`),
		Components: json.RawMessage(`{"securitySchemes":{"token":{"type":"http","scheme":"bearer"}}}`),
		Paths:      map[string]map[string]operation{},
	}
	for _, route := range s.listRoutes() {
		op, err := route.describeOperation()
		if err != nil {
			return d, err
		}
		if d.Paths[route.path] == nil {
			d.Paths[route.path] = map[string]operation{}
		}
		d.Paths[route.path][strings.ToLower(route.method)] = op
	}
	return d, nil
}

func (r route) describeOperation() (operation, error) {
	opts := &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[document](): {Type: "object"}}}
	in, inErr := jsonschema.ForType(r.in, opts)
	out, outErr := jsonschema.ForType(r.out, opts)
	failure, failureErr := jsonschema.For[problem](opts)
	if err := errors.Join(inErr, outErr, failureErr); err != nil {
		return operation{}, err
	}
	op := operation{Summary: r.summary}
	op.Responses.OK = payload{"Done", map[string]media{r.mediaType: {out}}}
	op.Responses.Problem = payload{"An error", map[string]media{"application/json": {failure}}}
	for segment := range strings.SplitSeq(r.path, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			op.Parameters = append(op.Parameters, parameter{name, "path", true, &jsonschema.Schema{Type: "string"}})
		}
	}
	if r.method == http.MethodGet {
		for _, name := range slices.Sorted(maps.Keys(in.Properties)) {
			op.Parameters = append(op.Parameters, parameter{name, "query", slices.Contains(in.Required, name), in.Properties[name]})
		}
	} else if len(in.Properties) > 0 {
		op.Body = &payload{"The arguments", map[string]media{"application/json": {in}}}
	}
	return op, nil
}
