package anthropic_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/anthropic"
	"github.com/belay/belay/internal/scripted"
)

func ExampleNew() {
	// This stands in for the provider. Without BaseURL, the model asks Anthropic.
	server := httptest.NewServer(scripted.New(func(scripted.Conversation) scripted.Reply { return scripted.Reply{Text: "Hello."} }))
	defer server.Close()

	model := anthropic.New(anthropic.Options{APIKey: "made-up", BaseURL: server.URL})
	reply, err := model.Reply(context.Background(), agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "Greet me."}}})
	fmt.Println(reply.Message.Text, reply.Stop, err)
	// Output: Hello. done <nil>
}
