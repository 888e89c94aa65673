package app

import "github.com/belay/belay"

// PromptView is the JSON form of a queued prompt. It has the names of the attachments without their contents.
type PromptView struct {
	ID          int64          `json:"id"`
	Text        string         `json:"text"`
	Delivery    belay.Delivery `json:"delivery"`
	Attachments []string       `json:"attachments,omitempty"`
}

// NewPromptView returns the view of prompt.
func NewPromptView(prompt belay.Prompt) PromptView {
	return PromptView{prompt.ID, prompt.Text, prompt.Delivery, ListAttachmentNames(prompt.Attachments)}
}

// ListAttachmentNames returns the name of each attachment.
func ListAttachmentNames(attachments []belay.Attachment) (names []string) {
	for _, attachment := range attachments {
		names = append(names, attachment.Name)
	}
	return names
}

// QueueView is the JSON form of a queue.
type QueueView struct {
	Prompts   []PromptView `json:"prompts"`
	Discarded []PromptView `json:"discarded"`
	Paused    bool         `json:"paused"`
}

// NewQueueView returns the view of queue.
func NewQueueView(queue belay.Queue) QueueView {
	return QueueView{newPromptViews(queue.Prompts), newPromptViews(queue.Discarded), queue.Paused}
}

func newPromptViews(prompts []belay.Prompt) []PromptView {
	views := make([]PromptView, len(prompts))
	for i, prompt := range prompts {
		views[i] = NewPromptView(prompt)
	}
	return views
}

// ForkView holds the JSON fields of a fork that every interface prints.
type ForkView struct {
	Session string           `json:"session"`
	Dir     string           `json:"dir"`
	From    string           `json:"from"`
	Head    string           `json:"head"`
	Missing []belay.PathNote `json:"missing"`
}

// NewForkView returns the view of fork.
func NewForkView(fork ForkResult) ForkView {
	return ForkView{fork.Info.Name, fork.Info.Dir, fork.From.ID, fork.Info.Head, append([]belay.PathNote{}, fork.Missing...)}
}
