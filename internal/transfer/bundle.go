package transfer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// bundleVersion must change with the format of a Bundle.
const bundleVersion = 1

// Bundle is the serialized form of a session. Its row ids are the source's, and it refers to files, messages and
// change sets by object hash. The JSON keys of it and of every type in it are part of the format.
type Bundle struct {
	Version  int    `json:"Version"`
	Agent    string `json:"Agent"`
	Settings []byte `json:"Settings"`
	timeline.Position
	Turns    int   `json:"Turns"`
	Aborting int   `json:"Aborting"`
	EndedAt  int64 `json:"EndedAt"`
	Paused   bool  `json:"Paused"`
	Batch    bool  `json:"Batch"`
	// IsFork is true if the session has an origin, and so needs approval for external effects.
	IsFork         bool              `json:"Fork"`
	PendingRequest *timeline.Request `json:"Waiting"`
	Created        time.Time         `json:"Created"`
	// Current is the last captured state of the session's workspace.
	Current timeline.WorkspaceState `json:"Present"`

	Bases          boundedList[Base]           `json:"Bases"`
	Messages       boundedList[Link]           `json:"Messages"`
	ChangeSets     boundedList[Link]           `json:"Works"`
	Points         boundedList[timeline.Point] `json:"Points"`
	Calls          boundedList[timeline.Entry] `json:"Calls"`
	LineageEffects boundedList[LineageEffect]  `json:"Relatives"`
	Prompts        boundedList[Prompt]         `json:"Prompts"`
	Notices        []string                    `json:"Notices"`
	Events         boundedList[timeline.Event] `json:"Events"`
}

// Base is a git commit on which the session's files are based, stored as a tree.
type Base struct {
	Commit string      `json:"Commit"`
	Tree   object.Hash `json:"Tree"`
}

// Link is a node of a linked list of messages or of change sets. Only a change set has the last three fields.
type Link struct {
	store.Link
	Body        object.Hash          `json:"Body"`
	Size        int64                `json:"Size"`
	Call        int64                `json:"Call,omitempty"`
	Attribution timeline.Attribution `json:"Basis,omitempty"`
	Pruned      bool                 `json:"Thinned,omitempty"`
}

// LineageEffect is an external effect of another session in the lineage, which this session must not repeat.
type LineageEffect struct {
	SessionName string         `json:"By"`
	Entry       timeline.Entry `json:"Entry"`
}

// Prompt is an entry of the queue or of the discard list.
type Prompt struct {
	Text        string                           `json:"Text"`
	Delivery    timeline.Delivery                `json:"Delivery"`
	Attachments boundedList[timeline.Attachment] `json:"Attachments"`
	Direct      bool                             `json:"Direct"`
	Discarded   bool                             `json:"Discarded"`
}

// listTrees returns the bundle's snapshots, staged trees and bases. Some may be zero.
func (b *Bundle) listTrees() []object.Hash {
	trees := []object.Hash{b.Current.Tree, b.Current.Staged}
	for _, point := range b.Points {
		trees = append(trees, point.Tree, point.Staged)
	}
	for _, base := range b.Bases {
		trees = append(trees, base.Tree)
	}
	return trees
}

// readChanges decodes the body of a change set.
func (l Link) readChanges(pool *object.Pool) ([]object.Change, error) {
	body, err := pool.Bytes(l.Body)
	if err != nil {
		return nil, err
	}
	return object.DecodeChanges(body)
}

// boundedList is a slice whose decoded size is bounded by the size of its JSON and by maxRows.
type boundedList[T any] []T

func (l *boundedList[T]) UnmarshalJSON(data []byte) error {
	const minRowBytes = 32
	decoder := json.NewDecoder(bytes.NewReader(data))
	start, err := decoder.Token()
	if err != nil || start == nil {
		return err
	}
	if start != json.Delim('[') {
		return errors.New("expected an array")
	}
	for *l = nil; decoder.More(); {
		var row T
		if err := decoder.Decode(&row); err != nil {
			return err
		}
		*l = append(*l, row)
		if len(*l) > min(maxRows, 1+len(data)/minRowBytes) {
			return fmt.Errorf("an array has more than %d rows, or empty rows", maxRows)
		}
	}
	return nil
}

// forEach calls fn with each item in order, and stops at the first error.
func forEach[T any](items []T, fn func(T) error) error {
	for _, item := range items {
		if err := fn(item); err != nil {
			return err
		}
	}
	return nil
}

// runSteps calls each step in order, and stops at the first error.
func runSteps(steps ...func() error) error {
	return forEach(steps, func(step func() error) error { return step() })
}
