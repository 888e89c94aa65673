package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/belay/belay"
)

// model stands in for a language model. It turns the prompt "write NAME" or "post URL" into that call, and then repeats the result.
func model(messages [][]byte) belay.Reply {
	last := string(messages[len(messages)-1])
	prompt, isPrompt := strings.CutPrefix(last, "user: ")
	if !isPrompt {
		fmt.Println(last)
		return belay.Reply{Message: []byte("assistant: done")}
	}
	tool, input, _ := strings.Cut(prompt, " ")
	return belay.Reply{Message: []byte("assistant: " + prompt), Calls: []belay.Call{{ID: "1", Tool: tool, Input: input}}}
}

// intent declares what a call acts on. That is all that belay needs to take it back, or to keep it from happening twice.
func intent(call belay.Call) belay.Intent {
	if call.Tool == "post" {
		return belay.Intent{Class: belay.ClassExternal, Targets: []string{call.Input}}
	}
	return belay.Intent{Class: belay.ClassWorkspace, Paths: []string{call.Input}}
}

func runTool(dir string, call belay.Call, key string) belay.Outcome {
	if call.Tool != "post" {
		root := must(os.OpenRoot(dir))
		defer root.Close()
		if err := root.WriteFile(call.Input, []byte("written\n"), 0o666); err != nil {
			return belay.Outcome{State: belay.Failed, Message: []byte("result: " + err.Error())}
		}
		return belay.Outcome{Message: []byte("result: wrote " + call.Input)}
	}
	request := must(http.NewRequest(http.MethodPost, call.Input, nil))
	request.Header.Set("X-Request-Key", key)
	response, err := http.DefaultClient.Do(request)
	if err != nil { // The request may have arrived all the same.
		return belay.Outcome{State: belay.Unknown, Message: []byte("result: " + err.Error())}
	}
	defer response.Body.Close()
	return belay.Outcome{Message: []byte("result: " + response.Status), Text: response.Status}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
