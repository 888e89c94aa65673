package web

import (
	"cmp"
	"net/http"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
)

func (s *Server) getLog(r *http.Request, session *belay.Session, _ none) (belay.Log, error) {
	return s.backend.Host.ReadLog(r.Context(), session)
}

type conversationQuery struct {
	Point string `json:"point,omitempty" jsonschema:"default: the head"`
	Last  int    `json:"last,omitempty" jsonschema:"return only this many messages, from the end"`
}

type conversationView struct {
	Point    belay.Point   `json:"point"`
	Total    int           `json:"total"`
	Messages []messageView `json:"messages"`
}

type messageView struct {
	Role        agent.Role   `json:"role"`
	Text        string       `json:"text"`
	Calls       []belay.Call `json:"calls,omitempty"`
	Attachments []string     `json:"attachments,omitempty"`
	Failed      bool         `json:"failed,omitempty"`
	Notice      bool         `json:"notice,omitempty"`
}

func (s *Server) getConversation(r *http.Request, session *belay.Session, in conversationQuery) (conversationView, error) {
	point, err := session.Point(r.Context(), cmp.Or(in.Point, session.Name())) // A session's name resolves to its head.
	if err != nil {
		return conversationView{}, err
	}
	messages, err := s.backend.Host.ReadConversation(r.Context(), session.Workspace(), point)
	view := conversationView{point, len(messages), []messageView{}}
	if in.Last > 0 {
		messages = messages[max(0, len(messages)-in.Last):]
	}
	for _, m := range messages {
		view.Messages = append(view.Messages, messageView{m.Role, m.Text, m.Calls, app.ListAttachmentNames(m.Attachments), m.Failed, m.Notice})
	}
	return view, err
}

type effectList struct {
	Effects []belay.LedgerEntry `json:"effects"`
}

func listEffects(r *http.Request, session *belay.Session, _ none) (effectList, error) {
	entries, err := session.Effects(r.Context())
	return effectList{emptyIfNil(entries)}, err
}

type resolution struct {
	State belay.CallState `json:"state" jsonschema:"done or failed"`
}

func resolveEffect(r *http.Request, session *belay.Session, in resolution) (belay.LedgerEntry, error) {
	return session.ResolveEffect(r.Context(), r.PathValue("key"), in.State)
}

func allowEffect(r *http.Request, session *belay.Session, _ none) (belay.LedgerEntry, error) {
	return session.AllowEffect(r.Context(), r.PathValue("key"))
}
