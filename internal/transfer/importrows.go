package transfer

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// idMap maps the source's row ids to this store's. An id without an entry, such as zero, maps to zero.
type idMap map[int64]int64

// rowWriter writes a bundle's rows in one transaction. A returning session keeps its existing rows, whose
// snapshots include the files that were not transferred, and gains the new ones.
type rowWriter struct {
	*importer
	tx                                          store.Tx
	messageIDs, changeSetIDs, pointIDs, callIDs idMap
	hasRootPoint                                bool
}

// commitSession inserts or extends the session. assignWorkspace must set im.session.Workspace.
func (im *importer) commitSession(ctx context.Context, assignWorkspace func(store.Tx) error) error {
	return im.workspace.Store.DB.Update(ctx, func(tx store.Tx) error {
		im.session = im.existing
		if err := im.batch.Flush(tx); err != nil {
			return err
		}
		if err := assignWorkspace(tx); err != nil {
			return err
		}
		slot, err := im.findSlot(tx, im.header)
		if err != nil {
			return err
		}
		if slot.isCommitted || slot.session.ID != im.existing.ID {
			return fmt.Errorf("another transfer of session %s committed first", im.existing.Name)
		}
		im.session.Epoch = slot.session.Epoch
		w := &rowWriter{importer: im, tx: tx, messageIDs: idMap{}, changeSetIDs: idMap{}, pointIDs: idMap{}, callIDs: idMap{}}
		return runSteps(w.insertSession, w.mapExistingRows, w.addHistory, w.addCalls, w.addLineageEffects, w.addQueue, w.addEvents, w.updateSession)
	})
}

// insertSession inserts the row of a session that is new to this store.
func (w *rowWriter) insertSession() error {
	if w.session.ID != 0 {
		return nil
	}
	w.session.Namespace, w.session.Created = w.workspace.Namespace, w.bundle.Created
	if err := w.tx.AddSession(&w.session); err != nil {
		return err
	}
	w.session.Lineage = w.session.ID
	if w.bundle.IsFork { // A fork is a session that is not the first of its lineage.
		origin, err := w.addPlaceholderSession("origin")
		if err != nil {
			return err
		}
		w.session.Lineage, origin.Lineage = origin.ID, origin.ID
		if err := w.tx.Rehome(origin); err != nil {
			return err
		}
	}
	return w.tx.Rehome(w.session)
}

// addPlaceholderSession adds a row for a session of the lineage that is in another store.
// Like a forgotten session, it has only a name and effects.
func (w *rowWriter) addPlaceholderSession(name string) (timeline.Session, error) {
	placeholder := timeline.Session{Namespace: w.workspace.Namespace, Name: name + ":" + rand.Text()}
	if err := w.tx.AddSession(&placeholder); err != nil {
		return placeholder, err
	}
	placeholder.Lineage = w.session.Lineage
	return placeholder, w.tx.Rehome(placeholder)
}

// newLinkMatcher returns a function that records in ids that two links are the same, and so are their predecessors.
func newLinkMatcher(ids idMap, received []Link, stored []store.Link) func(receivedID, storedID int64) {
	receivedPrevious, storedPrevious := map[int64]int64{}, map[int64]int64{}
	for _, link := range received {
		receivedPrevious[link.ID] = link.Previous
	}
	for _, link := range stored {
		storedPrevious[link.ID] = link.Previous
	}
	return func(receivedID, storedID int64) {
		for receivedID != 0 && storedID != 0 && ids[receivedID] == 0 {
			ids[receivedID] = storedID
			receivedID, storedID = receivedPrevious[receivedID], storedPrevious[storedID]
		}
	}
}

// mapExistingRows maps the points that this store already has, matched by name, and their messages and change sets.
func (w *rowWriter) mapExistingRows() error {
	points, err := w.tx.Points(w.session.ID)
	if err != nil {
		return err
	}
	messageLinks, err := w.tx.MessageLinks(w.session.ID)
	if err != nil {
		return err
	}
	changeSetLinks, err := w.tx.ChangeSetLinks(w.session.ID)
	if err != nil {
		return err
	}
	w.hasRootPoint = len(points) > 0
	pointsByName := map[string]timeline.Point{}
	for _, point := range points {
		pointsByName[point.Name("")] = point
	}
	matchMessages := newLinkMatcher(w.messageIDs, w.bundle.Messages, messageLinks)
	matchChangeSets := newLinkMatcher(w.changeSetIDs, w.bundle.ChangeSets, changeSetLinks)
	for _, received := range w.bundle.Points {
		if stored, ok := pointsByName[received.Name("")]; ok {
			w.pointIDs[received.ID] = stored.ID
			matchMessages(received.Message, stored.Message)
			matchMessages(received.Opening, stored.Opening)
			matchChangeSets(received.ChangeSet, stored.ChangeSet)
		}
	}
	return nil
}

// addHistory inserts the new messages, change sets and points. It removes the existing links from the bundle.
func (w *rowWriter) addHistory() error {
	b := w.bundle
	b.Messages = slices.DeleteFunc(b.Messages, func(link Link) bool { return w.messageIDs[link.ID] != 0 })
	b.ChangeSets = slices.DeleteFunc(b.ChangeSets, func(link Link) bool { return w.changeSetIDs[link.ID] != 0 })
	if err := forEach(b.Messages, w.addMessage); err != nil {
		return fmt.Errorf("import a message: %w", err)
	}
	if err := forEach(b.ChangeSets, w.addChangeSet); err != nil {
		return fmt.Errorf("import a change set: %w", err)
	}
	return forEach(b.Points, w.addPoint)
}

func (w *rowWriter) addMessage(link Link) error {
	body, err := w.pool.Bytes(link.Body)
	if err != nil {
		return err
	}
	w.messageIDs[link.ID], err = w.tx.AddMessage(w.messageIDs[link.Previous], body)
	return err
}

func (w *rowWriter) addChangeSet(link Link) error {
	changes, err := link.readChanges(w.pool)
	if err != nil {
		return err
	}
	changeSet := timeline.ChangeSet{Session: w.session.ID, Previous: w.changeSetIDs[link.Previous], Attribution: link.Attribution, Pruned: link.Pruned, Changes: changes}
	err = w.tx.AddChangeSet(&changeSet)
	w.changeSetIDs[link.ID] = changeSet.ID
	return err
}

// addPoint inserts a new point, or labels an existing one. It drops a label that is in use, so that no label changes its point.
func (w *rowWriter) addPoint(point timeline.Point) error {
	if point.Label != "" {
		labelled, err := workspace.Optional(w.tx.PointLabelled(w.workspace.Namespace, point.Label))
		if err != nil {
			return err
		}
		if labelled.ID != 0 {
			point.Label = ""
		}
	}
	receivedID := point.ID
	if storedID := w.pointIDs[receivedID]; storedID != 0 {
		if point.Label == "" {
			return nil
		}
		return w.tx.Label(storedID, point.Label)
	}
	if point.Parent == 0 && w.hasRootPoint {
		return newRejection("it has more than one first point")
	}
	w.hasRootPoint = true
	point.Workspace, point.Session, point.Parent = w.session.Workspace, w.session.ID, w.pointIDs[point.Parent]
	point.Message, point.Opening, point.ChangeSet = w.messageIDs[point.Message], w.messageIDs[point.Opening], w.changeSetIDs[point.ChangeSet]
	err := w.tx.AddPoint(&point)
	w.pointIDs[receivedID] = point.ID
	return err
}

// addQueue replaces the session's queue, discard list and notices.
func (w *rowWriter) addQueue() error {
	if err := w.tx.ClearQueue(w.session.ID); err != nil {
		return err
	}
	for _, p := range w.bundle.Prompts {
		prompt := timeline.Prompt{Text: p.Text, Delivery: p.Delivery, Attachments: p.Attachments, Direct: p.Direct}
		if err := w.tx.AppendPrompt(w.session.ID, prompt, p.Discarded); err != nil {
			return err
		}
	}
	return forEach(w.bundle.Notices, func(text string) error { return w.tx.AddNotice(w.session.ID, text) })
}

// addEvents appends the events beyond those that the store has, under the session's name in this store.
func (w *rowWriter) addEvents() error {
	storedCount, err := w.tx.CountEvents(w.session.ID)
	if err != nil {
		return err
	}
	return forEach(w.bundle.Events[min(storedCount, len(w.bundle.Events)):], func(event timeline.Event) error {
		if _, address, ok := strings.Cut(event.Point, "/"); ok {
			event.Point = w.session.Name + "/" + address
		}
		event.Session, event.Prompt, event.Text = w.session.Name, 0, workspace.TruncateText(event.Text)
		return w.tx.AddEvent(w.session.ID, &event)
	})
}

// updateSession stores the session's position, settings and bases, and records the move.
func (w *rowWriter) updateSession() error {
	row, b := &w.session, w.bundle
	row.Position = timeline.Position{Head: w.pointIDs[b.Head], Tail: w.messageIDs[b.Tail], ChangeSet: w.changeSetIDs[b.ChangeSet], Rewound: b.Rewound}
	row.Agent, row.Settings, row.Turns, row.Paused, row.Batch = b.Agent, b.Settings, max(row.Turns, b.Turns), b.Paused, b.Batch
	row.Aborting, row.EndedAt, row.Wait, row.Active = b.Aborting, w.messageIDs[b.EndedAt], nil, time.Now()
	if b.PendingRequest != nil {
		row.Wait = &timeline.Wait{Request: *b.PendingRequest, Tail: row.Tail}
	}
	if err := w.tx.Rehome(*row); err != nil {
		return err
	}
	if err := w.tx.SaveSession(*row); err != nil {
		return err
	}
	if err := w.workspace.Wake(w.tx, store.Wakeup{Session: row.ID}); err != nil {
		return err
	}
	if err := storeBases(w.tx, row.Lineage, b.Bases); err != nil {
		return err
	}
	return w.tx.AddMove(&store.Move{Session: row.ID, Ticket: w.header.Ticket, Identity: w.header.Identity, Hop: w.header.Hop, State: store.Arrived})
}
