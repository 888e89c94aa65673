package install

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// settings is an agent's JSON settings file. Edits preserve all other bytes, including order, spacing and comments.
type settings struct {
	root hujson.Value
	bom  []byte
	// newline and indent follow the file's style, and format added members.
	newline, indent string
}

const byteOrderMark = "\ufeff"

// maxBrackets bounds the nesting depth, since the recursive parser would otherwise overflow the stack.
const maxBrackets = 20_000

func parseSettings(data []byte) (*settings, error) {
	s := &settings{newline: "\n", indent: "  "}
	if rest, ok := bytes.CutPrefix(data, []byte(byteOrderMark)); ok {
		s.bom, data = []byte(byteOrderMark), rest
	}
	if bytes.Contains(data, []byte("\r\n")) {
		s.newline = "\r\n"
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{" + s.newline + "}" + s.newline)
	}
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxBrackets {
		return nil, fmt.Errorf("it has more than %d opening brackets", maxBrackets)
	}
	// Unlike the agents' parsers, hujson requires a newline after a final comment.
	var err error
	if s.root, err = hujson.Parse(append(slices.Clip(data), '\n')); err != nil {
		return nil, fmt.Errorf("it is not JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	object, ok := s.root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it is not a JSON object")
	}
	if len(object.Members) > 0 {
		before := string(object.Members[0].Name.BeforeExtra)
		if indent := before[strings.LastIndexByte(before, '\n')+1:]; strings.TrimSpace(indent) == "" && strings.Contains(before, "\n") {
			s.indent = indent
		}
	}
	return s, nil
}

func (s *settings) encode() []byte {
	packed := s.root.Pack()
	return append(s.bom, packed[:len(packed)-1]...)
}

func (s *settings) formatLineBreak(depth int) hujson.Extra {
	return hujson.Extra(s.newline + strings.Repeat(s.indent, depth))
}

func findMember(object *hujson.Object, name string) *hujson.Value {
	for i, m := range slices.Backward(object.Members) { // The last duplicate wins.
		if literal, _ := m.Name.Value.(hujson.Literal); literal.String() == name {
			return &object.Members[i].Value
		}
	}
	return nil
}

// ensureMember returns the value of an object's member, and adds it as empty if there is none.
func ensureMember[T hujson.ValueTrimmed](s *settings, object *hujson.Object, name string, depth int, empty T) (T, error) {
	if findMember(object, name) == nil {
		added := hujson.ObjectMember{
			Name:  hujson.Value{BeforeExtra: s.formatLineBreak(depth), Value: hujson.String(name)},
			Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: empty},
		}
		if n := len(object.Members); n > 0 && object.Members[n-1].Value.AfterExtra != nil {
			added.Value.AfterExtra = hujson.Extra{} // The file has a trailing comma here, and keeps it.
		}
		object.Members = append(object.Members, added)
	}
	value, ok := findMember(object, name).Value.(T)
	if !ok {
		return value, fmt.Errorf("its %q is not of the form that hooks are written in", name)
	}
	return value, nil
}

// addHook appends a group with one hook to the list of event.
func (s *settings) addHook(event, command string, timeout int) error {
	hooks, err := ensureMember(s, s.root.Value.(*hujson.Object), "hooks", 1, &hujson.Object{AfterExtra: s.formatLineBreak(1)})
	if err != nil {
		return err
	}
	groups, err := ensureMember(s, hooks, event, 2, &hujson.Array{AfterExtra: s.formatLineBreak(2)})
	if err != nil {
		return err
	}
	group, err := hujson.Parse(fmt.Appendf(nil, `{"hooks": [{"type": "command", "command": %s, "timeout": %d}]}`, []byte(hujson.String(command)), timeout))
	if n := len(groups.Elements); n > 0 && groups.Elements[n-1].AfterExtra != nil {
		group.AfterExtra = hujson.Extra{}
	}
	group.BeforeExtra = s.formatLineBreak(3)
	groups.Elements = append(groups.Elements, group)
	return err
}

// hook is one command that a settings file runs at an event.
type hook struct{ event, command string }

// filterHooks returns the hooks whose command matches. If remove is set, it deletes them and each container that becomes empty.
func (s *settings) filterHooks(matches func(command string) bool, remove bool) (found []hook) {
	root := s.root.Value.(*hujson.Object)
	events, ok := valueAs[*hujson.Object](findMember(root, "hooks"))
	if !ok {
		return nil
	}
	events.Members = deleteItems(events.Members, memberValue, func(event hujson.ObjectMember) bool {
		groups, ok := valueAs[*hujson.Array](&event.Value)
		if !ok {
			return false
		}
		before := len(found)
		groups.Elements = deleteItems(groups.Elements, elementValue, func(group hujson.Value) bool {
			commands, isEmptied := filterGroup(&group, matches, remove)
			for _, command := range commands {
				found = append(found, hook{event.Name.Value.(hujson.Literal).String(), command})
			}
			return isEmptied
		})
		return len(groups.Elements) == 0 && len(found) > before && bytes.Equal(groups.AfterExtra, s.formatLineBreak(2))
	})
	if len(events.Members) == 0 && len(found) > 0 && bytes.Equal(events.AfterExtra, s.formatLineBreak(1)) {
		root.Members = deleteItems(root.Members, memberValue, func(m hujson.ObjectMember) bool { return m.Value.Value == hujson.ValueTrimmed(events) })
	}
	return found
}

func filterGroup(group *hujson.Value, matches func(string) bool, remove bool) (commands []string, isEmptied bool) {
	handlers, ok := valueAs[*hujson.Array](group.Find("/hooks"))
	if !ok {
		return nil, false
	}
	handlers.Elements = deleteItems(handlers.Elements, elementValue, func(handler hujson.Value) bool {
		literal, ok := valueAs[hujson.Literal](handler.Find("/command"))
		isMatch := ok && matches(literal.String())
		if isMatch {
			commands = append(commands, literal.String())
		}
		return isMatch && remove
	})
	return commands, len(commands) > 0 && len(handlers.Elements) == 0
}

// deleteItems is slices.DeleteFunc that preserves a trailing comma, which hujson stores on the last item.
func deleteItems[T any](items []T, valueOf func(*T) *hujson.Value, shouldDelete func(T) bool) []T {
	hasTrailingComma := len(items) > 0 && valueOf(&items[len(items)-1]).AfterExtra != nil
	items = slices.DeleteFunc(items, shouldDelete)
	if hasTrailingComma && len(items) > 0 && valueOf(&items[len(items)-1]).AfterExtra == nil {
		valueOf(&items[len(items)-1]).AfterExtra = hujson.Extra{}
	}
	return items
}

func memberValue(m *hujson.ObjectMember) *hujson.Value { return &m.Value }
func elementValue(v *hujson.Value) *hujson.Value       { return v }

func valueAs[T hujson.ValueTrimmed](value *hujson.Value) (typed T, ok bool) {
	if value != nil {
		typed, ok = value.Value.(T)
	}
	return typed, ok
}
