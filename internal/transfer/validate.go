package transfer

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/timeline"
)

// The limits on a received session.
const (
	maxRows = 500_000
	// maxContentBytes applies separately to the bytes sent, to all distinct files, and to one snapshot.
	maxContentBytes = 16 << 30
	// maxMetadataBytes applies to all messages, change sets and trees together.
	maxMetadataBytes = 1 << 30
	// maxMetadataObjectBytes applies to one such object as stored, and maxChangeSetBytes to one decompressed change set.
	maxMetadataObjectBytes = 64 << 20
	maxChangeSetBytes      = 32 << 20
	// maxPaths, maxPathBytes and maxDepth apply to one snapshot, and maxDirectories to all together.
	maxPaths       = 2_000_000
	maxPathBytes   = 256 << 20
	maxDepth       = 256
	maxDirectories = 1_000_000
)

// decodeBundle rejects a bundle unless its rows are well formed and each refers only to earlier ones.
func decodeBundle(data []byte) (*Bundle, error) {
	b := &Bundle{}
	if err := json.Unmarshal(data, b); err != nil {
		return nil, newRejection("its bundle cannot be decoded (%.200s)", err.Error())
	}
	if b.Version != bundleVersion {
		return nil, newRejection("another version of belay sent it (format %d, expected %d); use the same on both sides", b.Version, bundleVersion)
	}
	if part := b.findMalformedPart(); part != "" {
		return nil, newRejection("its bundle has a malformed %s", part)
	}
	return b, nil
}

// idSet contains the ids of the rows validated so far, and zero, which is the null reference.
type idSet map[int64]bool

func (s idSet) add(id int64) (isNew bool) {
	isNew, s[id] = !s[id], true
	return isNew
}

// collectLinkIDs returns the ids of links. ok is false if an id is repeated or a link precedes its predecessor.
func collectLinkIDs(links []Link) (ids idSet, ok bool) {
	ids = idSet{0: true}
	for _, link := range links {
		if !ids[link.Previous] || !ids.add(link.ID) {
			return nil, false
		}
	}
	return ids, true
}

// findMalformedPart names the first invalid part of the bundle, or returns "".
func (b *Bundle) findMalformedPart() string {
	messages, messagesOK := collectLinkIDs(b.Messages)
	changeSets, changeSetsOK := collectLinkIDs(b.ChangeSets)
	if !messagesOK || !changeSetsOK {
		return "list of messages or change sets"
	}
	points, names := idSet{0: true}, map[string]bool{}
	for _, point := range b.Points {
		isLinked := points[point.Parent] && points.add(point.ID) && messages[point.Message] && messages[point.Opening] && changeSets[point.ChangeSet]
		if !isLinked || !isValidPoint(point) || point.Turn > b.Turns || names[point.Name("")] {
			return "point"
		}
		names[point.Name("")] = true
	}
	calls := idSet{0: true}
	for _, call := range b.Calls {
		if !calls[call.Parent] || !calls.add(call.ID) || call.Point == 0 || !points[call.Point] || !messages[call.Tail] || !isValidCall(call) {
			return "call"
		}
	}
	attributions := []timeline.Attribution{"", timeline.Named, timeline.Inferred, timeline.Uncertain, timeline.Carried}
	switch {
	case slices.ContainsFunc(b.ChangeSets, func(l Link) bool { return !calls[l.Call] || !slices.Contains(attributions, l.Attribution) }):
		return "change set"
	case slices.ContainsFunc(b.LineageEffects, func(e LineageEffect) bool { return timeline.CheckName(e.SessionName) != nil || !isValidCall(e.Entry) }):
		return "effect"
	case slices.ContainsFunc(b.Prompts, func(p Prompt) bool { return p.Delivery != timeline.Queue && p.Delivery != timeline.Steer }):
		return "prompt"
	case slices.ContainsFunc(b.Events, func(e timeline.Event) bool { return !isIdentifier(string(e.Type) + string(e.State)) }):
		return "event"
	case slices.ContainsFunc(b.Bases, func(base Base) bool { return base.Commit == "" || !isValidHead(timeline.Head{Commit: base.Commit}) }), !isValidHead(b.Current.Head):
		return "commit or branch"
	case !points[b.Head], !messages[b.Tail], !changeSets[b.ChangeSet], !isValidCount(b.Turns), !isIdentifier(b.Agent),
		b.PendingRequest != nil && !isIdentifier(string(b.PendingRequest.Kind)):
		return "head"
	}
	return ""
}

func isValidCount(n int) bool { return n >= 0 && n < 1e9 }

func isIdentifier(text string) bool {
	return len(text) <= 100 && strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789-_./") == ""
}

func isValidPoint(point timeline.Point) bool {
	isInStep := (point.Phase == timeline.Replied || point.Phase == timeline.Finished) && point.Step > 0
	return (isInStep || point.Phase == timeline.TurnStart && point.Step == 0) && isValidCount(point.Turn) && isValidCount(point.Step) &&
		point.Knows >= timeline.Everything && point.Knows <= timeline.TrackedOnly && isValidHead(point.Head) && timeline.CheckLabel(point.Label) == nil
}

func isValidCall(call timeline.Entry) bool {
	states := []timeline.CallState{
		timeline.Planned, timeline.Started, timeline.Done, timeline.Failed, timeline.Unknown, timeline.NotRun, timeline.OnHold, timeline.DryRun,
	}
	isValidState := func(state timeline.CallState) bool { return state == "" || slices.Contains(states, state) }
	return call.State != "" && isValidState(call.State) && isValidState(call.Resolved) && isValidState(call.IfUnseen) && isIdentifier(call.Key) && isIdentifier(string(call.Class))
}

// isValidHead reports whether head has a canonical commit id and a valid branch name, which git cannot parse as an option.
func isValidHead(head timeline.Head) bool {
	if gitrepo.ParseOID(head.Commit).String() != head.Commit {
		return false
	}
	branch, isBranch := strings.CutPrefix(head.Branch, "refs/heads/")
	if !isBranch {
		return head.Branch == ""
	}
	isInvalidPart := func(part string) bool {
		return part == "" || len(part) > 250 || part[0] == '.' || strings.HasSuffix(part, ".lock")
	}
	return len(branch) <= 1000 && !strings.HasPrefix(branch, "-") && !strings.HasSuffix(branch, ".") && !strings.Contains(branch, "..") &&
		!strings.Contains(branch, "@{") && !strings.ContainsAny(branch, ` ~^:?*[\`) && !strings.ContainsFunc(branch, unicode.IsControl) &&
		!slices.ContainsFunc(strings.Split(branch, "/"), isInvalidPart)
}
