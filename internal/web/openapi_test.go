package web

import (
	"slices"
	"strings"
	"testing"
)

func TestDescribeAPIListsExactlyTheRoutes(t *testing.T) {
	s := &Server{}
	d, err := s.describeAPI(nil, nil, none{})
	if err != nil {
		t.Fatal(err)
	}
	var served, described []string
	for _, route := range s.listRoutes() {
		served = append(served, route.method+" "+route.path)
	}
	for path, methods := range d.Paths {
		for method := range methods {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	slices.Sort(served)
	slices.Sort(described)
	if !slices.Equal(served, described) {
		t.Errorf("served %q\ndescribed %q", served, described)
	}

	var parameters []string
	for _, p := range d.Paths["/sessions/{session}/conversation"]["get"].Parameters {
		parameters = append(parameters, p.In+" "+p.Name)
	}
	if expected := []string{"path session", "query last", "query point"}; !slices.Equal(parameters, expected) {
		t.Errorf("the parameters are %q, expected %q", parameters, expected)
	}
	rewind := d.Paths["/sessions/{session}/rewind"]["post"].Body.Content["application/json"].Schema
	if field := rewind.Properties["dry_run"]; field == nil || field.Type != "boolean" {
		t.Errorf("a rewind's dry_run is described as %v", field)
	}
}
