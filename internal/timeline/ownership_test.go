package timeline

import (
	"reflect"
	"testing"

	"github.com/belay/belay/internal/object"
)

// newChange returns a change of the file at path. Empty content means that the file is absent.
func newChange(path, oldContent, newContent string) object.Change {
	newEntry := func(content string) object.Entry {
		if content == "" {
			return object.Entry{}
		}
		return object.Entry{Kind: object.File, Hash: object.Sum([]byte(content))}
	}
	return object.Change{Path: path, Old: newEntry(oldContent), New: newEntry(newContent)}
}

func newChangeSet(session int64, attribution Attribution, changes ...object.Change) ChangeSet {
	return ChangeSet{Session: session, Call: 10 * session, Attribution: attribution, Changes: changes}
}

func TestAttribute(t *testing.T) {
	mkdir := object.Change{Path: "src", New: object.Entry{Kind: object.Dir}}
	a, b := newChange("src/a", "", "1"), newChange("src2", "1", "2")
	newWindow := func(session int64, scope AttributionScope, paths ...string) Window {
		return Window{Session: session, Call: 10 * session, AttributionScope: scope, Paths: paths}
	}
	shell, edit := newWindow(1, DuringShell), newWindow(2, NamedFiles, "src/a")
	abandoned := shell
	abandoned.Abandoned = true
	inferred, named := newChangeSet(1, Inferred, mkdir, a, b), newChangeSet(2, Named, mkdir, a)
	uncertain := newChangeSet(1, Uncertain, mkdir, a, b)
	for name, tt := range map[string]struct {
		windows  []Window
		expected []ChangeSet
	}{
		"no window":                  {nil, nil},
		"named file and its parent":  {[]Window{edit}, []ChangeSet{named}},
		"named directory":            {[]Window{newWindow(2, NamedFiles, "src")}, []ChangeSet{named}},
		"named file is unchanged":    {[]Window{newWindow(2, NamedFiles, "other")}, nil},
		"shell":                      {[]Window{shell}, []ChangeSet{inferred}},
		"exec":                       {[]Window{newWindow(1, DuringExec)}, []ChangeSet{inferred}},
		"checkpoint":                 {[]Window{newWindow(1, AfterCheckpoint)}, []ChangeSet{inferred}},
		"shell overrides exec":       {[]Window{newWindow(2, DuringExec), shell}, []ChangeSet{inferred}},
		"shell overrides checkpoint": {[]Window{shell, newWindow(2, AfterCheckpoint)}, []ChangeSet{inferred}},
		"named file overrides shell": {[]Window{shell, edit}, []ChangeSet{named, newChangeSet(1, Inferred, b)}},
		"shells of one session":      {[]Window{shell, shell}, []ChangeSet{inferred}},
		"shells of two sessions":     {[]Window{shell, newWindow(2, DuringShell)}, []ChangeSet{uncertain, newChangeSet(2, Uncertain, mkdir, a, b)}},
		"abandoned window":           {[]Window{abandoned}, []ChangeSet{uncertain}},
	} {
		if got := Attribute([]object.Change{mkdir, a, b}, tt.windows); !reflect.DeepEqual(got, tt.expected) {
			t.Errorf("%s: got %v, expected %v", name, got, tt.expected)
		}
	}
}

func TestRoute(t *testing.T) {
	create, edit, remove := newChange("a", "", "1"), newChange("a", "1", "2"), newChange("a", "2", "")
	newestFirst := []ChangeSet{newChangeSet(1, Inferred, remove), newChangeSet(1, Named, create, edit)}
	undoRemove := Move{newChange("a", "", "2"), Inferred}
	branchEdit := newChange("a", "2", "3")
	for name, tt := range map[string]struct {
		undo, redo []ChangeSet
		expected   []Move
	}{
		"same point": {},
		"to an ancestor": {
			undo: newestFirst, expected: []Move{undoRemove, {newChange("a", "2", "1"), Named}, {newChange("a", "1", ""), Named}},
		},
		"to a descendant": {
			redo: newestFirst, expected: []Move{{create, Named}, {edit, Named}, {remove, Inferred}},
		},
		"to another branch": {
			newestFirst[:1], []ChangeSet{newChangeSet(1, Uncertain, branchEdit)}, []Move{undoRemove, {branchEdit, Uncertain}},
		},
	} {
		if got := Route(tt.undo, tt.redo); !reflect.DeepEqual(got, tt.expected) {
			t.Errorf("%s: got %v, expected %v", name, got, tt.expected)
		}
	}
}
