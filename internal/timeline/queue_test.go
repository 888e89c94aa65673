package timeline

import (
	"strings"
	"testing"
)

// parseQueue returns a prompt for each field of text. The prefix s marks a steer, and d a direct prompt.
func parseQueue(text string) (prompts []Prompt) {
	for field := range strings.FieldsSeq(text) {
		prompt := Prompt{Text: field, Delivery: Queue, Direct: field[0] == 'd'}
		if field[0] == 's' {
			prompt.Delivery = Steer
		}
		prompts = append(prompts, prompt)
	}
	return prompts
}

func formatQueue(prompts []Prompt) string {
	var fields []string
	for _, prompt := range prompts {
		fields = append(fields, prompt.Text)
	}
	return strings.Join(fields, " ")
}

func TestInOrder(t *testing.T) {
	for queue, expected := range map[string]string{
		"":            "",
		"q2 q1 q3":    "q2 q1 q3",
		"q1 s1":       "s1 q1",
		"q1 s1 q2 s2": "s1 s2 q1 q2",
		"q1 s1 d1":    "d1 s1 q1",
	} {
		if got := formatQueue(InOrder(parseQueue(queue))); got != expected {
			t.Errorf("InOrder(%q) = %q, expected %q", queue, got, expected)
		}
	}
}

func TestReorder(t *testing.T) {
	for name, tt := range map[string]struct {
		queue    string
		from, to int
		expected string
	}{
		"to the front":                {"q1 q2 q3", 2, 0, "q3 q1 q2"},
		"to the middle":               {"q1 q2 q3", 0, 1, "q2 q1 q3"},
		"index out of range":          {"q1 q2 q3", 0, 9, "q2 q3 q1"},
		"prompt stays behind steers":  {"s1 q1 q2", 2, 0, "s1 q2 q1"},
		"steer stays ahead of others": {"s1 s2 q1", 0, 2, "s2 s1 q1"},
		"ahead of a direct prompt":    {"d1 q1", 1, 0, "q1 d1"},
	} {
		if got := formatQueue(Reorder(parseQueue(tt.queue), tt.from, tt.to)); got != tt.expected {
			t.Errorf("%s: got %q, expected %q", name, got, tt.expected)
		}
	}
}
