package timeline

import (
	"cmp"
	"fmt"
	"slices"
)

// Delivery says when a prompt reaches the model.
type Delivery string

// The ways to deliver a prompt.
const (
	// Queue waits for the running turn to end, and starts a turn of its own.
	Queue Delivery = "queue"
	// Steer joins the running turn before its next model call. If it comes too late for that, it starts a turn.
	Steer Delivery = "steer"
)

// Validate returns an error unless d is one of the deliveries or empty.
func (d Delivery) Validate() error {
	if !slices.Contains([]Delivery{"", Queue, Steer}, d) {
		return fmt.Errorf("delivery must be queue or steer, got %q", d)
	}
	return nil
}

// Prompt is a user's message that waits in a session's queue.
type Prompt struct {
	ID          int64        `json:"id"`
	Text        string       `json:"text"`
	Delivery    Delivery     `json:"delivery"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Direct says that the user sent it to be run now, and did not line it up.
	Direct bool `json:"-"`
}

func (p Prompt) rank() int {
	switch {
	case p.Direct:
		return 0
	case p.Delivery == Steer:
		return 1
	}
	return 2
}

// InOrder sorts prompts, given by their positions, into the order of delivery: direct ones, steers, then the rest.
func InOrder(prompts []Prompt) []Prompt {
	slices.SortStableFunc(prompts, func(a, b Prompt) int { return cmp.Compare(a.rank(), b.rank()) })
	return prompts
}

// Reorder returns the queue with the prompt at index from moved to index to, or as near as it can get: steers stay ahead.
func Reorder(queue []Prompt, from, to int) []Prompt {
	queue = slices.Clone(queue)
	for i := range queue {
		queue[i].Direct = false // The user has now lined them all up.
	}
	moved := queue[from]
	queue = slices.Delete(queue, from, from+1)
	return InOrder(slices.Insert(queue, min(to, len(queue)), moved))
}

// RequestKind says what a session waits for.
type RequestKind string

// The things that a session can wait for.
const (
	// Approval asks whether a call may run.
	Approval RequestKind = "approval"
	// Question asks for the user's own words.
	Question RequestKind = "question"
)

// Validate returns an error unless k is one of the kinds.
func (k RequestKind) Validate() error {
	if k != Approval && k != Question {
		return fmt.Errorf("a request's kind must be approval or question, got %q", k)
	}
	return nil
}

// Request is something that a session needs from its user before it can go on.
type Request struct {
	Kind RequestKind `json:"kind"`
	// Tool and CallID name the call that it is about, if there is one.
	Tool   string `json:"tool,omitempty"`
	CallID string `json:"call_id,omitempty"`
	// Text is the question, or all that would be approved.
	Text string `json:"text"`
}

// Decision is the user's reply to a Request.
type Decision struct {
	// Yes is false if the user denied the call or would not answer.
	Yes bool `json:"yes"`
	// Text is an answer, or the reason for a denial.
	Text string `json:"text,omitempty"`
}

// Wait is a request and, once there is one, its decision. It holds only while the conversation still ends at Tail.
type Wait struct {
	Request  `json:"request"`
	Decision *Decision `json:"decision,omitempty"`
	Tail     int64     `json:"tail"`
}
