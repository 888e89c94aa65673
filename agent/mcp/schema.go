package mcp

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Each level and each branch of a schema is decoded anew, so these bound the work.
const (
	maxSchema      = 128 << 10
	maxSchemaDepth = 32
	maxBranches    = 64
	maxRefSteps    = 8
)

// An object is a JSON object whose values are kept as they came.
type object map[string]json.RawMessage

// decode returns the zero value for JSON that is missing or of another kind.
func decode[T object | []json.RawMessage | []string | string](data json.RawMessage) T {
	var value, zero T
	if json.Unmarshal(data, &value) != nil {
		return zero
	}
	return value
}

// encode takes only values that were decoded from JSON, and so cannot fail.
func encode[T any](value T) json.RawMessage {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(b.Bytes())
}

// inputSchema loosens a schema until both model APIs accept it, since one that they refuse fails every request.
// The server still checks the input. Renamed maps the new name of any parameter to its old one.
func inputSchema(data json.RawMessage) (schema json.RawMessage, renamed map[string]string) {
	if len(data) > maxSchema {
		data = json.RawMessage(`{"description":"The schema of this input is too large to show."}`)
	}
	root, properties := object{}, object{}
	maps.Copy(root, decode[object](data))
	g := gatherer{root: root, properties: properties, followed: map[string]bool{}}
	required := g.gather(data)
	if g.branches > maxBranches { // Some properties were not reached.
		delete(root, "additionalProperties")
	}
	for keyword := range strings.FieldsSeq("$schema $id $ref allOf anyOf oneOf not if then else enum const required") {
		delete(root, keyword)
	}
	required = slices.DeleteFunc(required, func(name string) bool { return properties[name] == nil })
	renamed = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if !validName(name, "_-.") {
			valid := hashedName(name, name)
			properties[valid], renamed[valid] = properties[name], name
			delete(properties, name)
			if slices.Contains(required, name) {
				required = append(slices.DeleteFunc(required, func(other string) bool { return other == name }), valid)
			}
		}
	}
	if slices.Sort(required); len(required) > 0 {
		root["required"] = encode(slices.Compact(required))
	}
	root["type"], root["properties"] = encode("object"), encode(properties)
	return repair(encode(root), 0), renamed
}

// A gatherer collects the properties of a schema and of its branches, since neither API takes branches at the top.
type gatherer struct {
	root, properties object
	followed         map[string]bool
	branches         int
}

// gather returns the names that every input must have.
func (g *gatherer) gather(data json.RawMessage) (required []string) {
	if g.branches++; g.branches > maxBranches {
		return nil
	}
	schema := decode[object](data)
	required = decode[[]string](schema["required"])
	for name, property := range decode[object](schema["properties"]) {
		if old := g.properties[name]; old != nil && !bytes.Equal(old, property) {
			property = encode(object{"anyOf": encode([]json.RawMessage{old, property})})
		}
		g.properties[name] = property
	}
	if ref, local := strings.CutPrefix(decode[string](schema["$ref"]), "#/"); local && !g.followed[ref] {
		g.followed[ref] = true
		required = append(required, g.gather(g.resolve(ref))...)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		for _, branch := range decode[[]json.RawMessage](schema[keyword]) {
			if names := g.gather(branch); keyword == "allOf" {
				required = append(required, names...)
			}
		}
	}
	return required
}

// resolve returns what a JSON Pointer names, or nil.
func (g *gatherer) resolve(pointer string) json.RawMessage {
	steps := strings.SplitN(pointer, "/", maxRefSteps)
	unescape := strings.NewReplacer("~1", "/", "~0", "~").Replace
	target := g.root[unescape(steps[0])]
	for _, step := range steps[1:] {
		target = decode[object](target)[unescape(step)]
	}
	return target
}

// repair rewrites what older drafts allowed and the APIs do not, in a schema and all within it.
func repair(data json.RawMessage, depth int) json.RawMessage {
	schema := decode[object](data)
	if schema == nil || depth > maxSchemaDepth {
		if string(data) == "false" || string(data) == "true" {
			return data
		}
		return encode(object{})
	}
	if tuple := decode[[]json.RawMessage](schema["items"]); len(tuple) > 0 {
		schema["items"] = encode(object{"anyOf": schema["items"]})
	} else if schema["items"] == nil && bytes.Contains(schema["type"], []byte(`"array"`)) {
		schema["items"] = encode(object{})
	}
	for keyword, value := range schema {
		switch keyword {
		case "required", "exclusiveMinimum", "exclusiveMaximum":
			if text := string(value); text == "true" || text == "false" || text == "null" {
				delete(schema, keyword)
			}
		case "items", "additionalProperties", "not":
			schema[keyword] = repair(value, depth+1)
		case "properties", "patternProperties", "$defs", "definitions":
			members := object{}
			for name, member := range decode[object](value) {
				members[name] = repair(member, depth+1)
			}
			schema[keyword] = encode(members)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			branches := decode[[]json.RawMessage](value)
			for i, branch := range branches {
				branches[i] = repair(branch, depth+1)
			}
			if schema[keyword] = encode(branches); len(branches) == 0 {
				delete(schema, keyword)
			}
		}
	}
	return encode(schema)
}
