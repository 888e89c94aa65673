package demo

import (
	"fmt"

	"github.com/belay/belay/internal/scripted"
)

const (
	tidyPrompt    = "Tidy up the price list"
	byPricePrompt = "Sort the price list by price, and touch nothing else"
	byNamePrompt  = "Capitalise the names in the price list, and touch nothing else"
)

// Script is the model of the tour. It answers the last prompt with that prompt's next line.
func Script(conversation scripted.Conversation) scripted.Reply {
	prompt, step := "", 0
	for _, message := range conversation.Messages {
		switch message.Role {
		case "user":
			prompt, step = message.Text, 0
		case "assistant":
			step++
		}
	}
	replies := repliesTo(prompt)
	reply := replies[min(step, len(replies)-1)]
	reply.Text = "[scripted model] " + reply.Text
	return reply
}

func repliesTo(prompt string) []scripted.Reply {
	switch prompt {
	case tidyPrompt:
		return []scripted.Reply{
			run("I will sort the list.", "sort prices.txt > prices.txt"),
			run("Now I will clear away the clutter.", "rm notes.txt .env"),
			{Text: "All tidy."},
		}
	case byPricePrompt:
		return []scripted.Reply{run("Sorting by the second column.", "sort -k2,2n -o prices.txt prices.txt"), {Text: "The cheapest fruit comes first."}}
	case byNamePrompt:
		write := scripted.Call{Tool: "write", Input: `{"path": "prices.txt", "content": "Apple 3\nPear 4\nPlum 2\n"}`}
		return []scripted.Reply{{Text: "Rewriting the list.", Calls: []scripted.Call{write}}, {Text: "The names have capitals."}}
	}
	return []scripted.Reply{{Text: "The script has no answer to that."}}
}

func run(text, command string) scripted.Reply {
	return scripted.Reply{Text: text, Calls: []scripted.Call{{Tool: "bash", Input: fmt.Sprintf(`{"command": %q}`, command)}}}
}
