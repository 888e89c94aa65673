package web

import (
	"net/http"
	"strconv"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

func getQueue(r *http.Request, session *belay.Session, _ none) (app.QueueView, error) {
	q, err := session.Queue(r.Context())
	return app.NewQueueView(q), err
}

type newPrompt struct {
	Text  string `json:"text"`
	Steer bool   `json:"steer,omitempty" jsonschema:"join the running turn"`
	Key   string `json:"key,omitempty" jsonschema:"any text of up to 200 bytes; a second prompt with the same key is not added, so a request can be repeated"`
}

func enqueuePrompt(r *http.Request, session *belay.Session, in newPrompt) (app.PromptView, error) {
	prompt := belay.Prompt{Text: in.Text}
	if in.Steer {
		prompt.Delivery = belay.Steer
	}
	prompt, err := session.EnqueueOnce(r.Context(), in.Key, prompt)
	return app.NewPromptView(prompt), err
}

// changePrompt applies a change to the prompt that the path names, and returns the queue.
func changePrompt(r *http.Request, session *belay.Session, change func(id int64) error) (app.QueueView, error) {
	id, err := strconv.ParseInt(r.PathValue("prompt"), 10, 64)
	if err != nil {
		return app.QueueView{}, newInvalidError("%q is not a prompt's id", r.PathValue("prompt"))
	}
	if err := change(id); err != nil {
		return app.QueueView{}, err
	}
	return getQueue(r, session, none{})
}

type promptEdit struct {
	Text string `json:"text"`
}

func editPrompt(r *http.Request, session *belay.Session, in promptEdit) (app.QueueView, error) {
	return changePrompt(r, session, func(id int64) error { return session.EditPrompt(r.Context(), id, in.Text) })
}

type promptMove struct {
	Position int `json:"place" jsonschema:"counted from 1"`
}

func movePrompt(r *http.Request, session *belay.Session, in promptMove) (app.QueueView, error) {
	return changePrompt(r, session, func(id int64) error { return session.MovePrompt(r.Context(), id, in.Position) })
}

func removePrompt(r *http.Request, session *belay.Session, _ none) (app.QueueView, error) {
	return changePrompt(r, session, func(id int64) error { return session.RemovePrompt(r.Context(), id) })
}

func restorePrompts(r *http.Request, session *belay.Session, _ none) (app.QueueView, error) {
	if _, err := session.RestorePrompts(r.Context()); err != nil {
		return app.QueueView{}, err
	}
	return getQueue(r, session, none{})
}
