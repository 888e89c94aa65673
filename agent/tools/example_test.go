package tools_test

import (
	"fmt"
	"log"

	"github.com/belay/belay/agent/tools"
)

// Prepare says what a call would do, and runs nothing.
func ExampleBash() {
	bash := tools.Bash(".", tools.Options{External: []string{"make deploy"}})
	action, err := bash.Prepare(`{"command": "go test ./... && make deploy"}`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(action.Class, action.Targets, action.Commands)
	// Output: external [make deploy] [[go test ./...] [make deploy]]
}
