package openai_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/openai"
	"github.com/belay/belay/internal/scripted"
)

func ExampleNewResponses() {
	// This stands in for the provider. Without BaseURL, the model asks OpenAI.
	server := httptest.NewServer(scripted.New(func(scripted.Conversation) scripted.Reply { return scripted.Reply{Text: "Hello."} }))
	defer server.Close()

	model := openai.NewResponses(openai.Options{APIKey: "made-up", BaseURL: server.URL})
	reply, err := model.Reply(context.Background(), agent.Request{Messages: []agent.Message{{Role: agent.RoleUser, Text: "Greet me."}}})
	fmt.Println(reply.Message.Text, reply.Stop, err)
	// Output: Hello. done <nil>
}
