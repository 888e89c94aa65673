package wire_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/scripted"
)

const awkward = `{"z":9007199254740993,"a":"x < y && é"}`

func TestToolLoop(t *testing.T) {
	each(t, func(r *rig) {
		first := r.ask(request(user("go")), run(awkward, `{}`))
		calls := first.Message.Calls
		equal(r, "stop", first.Stop, agent.StopDone)
		equal(r, "text", []string{first.Message.Text, r.streamed}, []string{"Running it.", "Running it."})
		equal(r, "inputs", []string{calls[0].Input, calls[1].Input}, []string{awkward, `{}`})

		r.restartServer()
		failed := result(calls[1].ID, "exit 1")
		failed.Failed = true
		r.ask(request(user("go"), first.Message, result(calls[0].ID, "ok"), failed, user("steer"), user("again")), newTextReply("Done."))
		seen := r.seen()
		equal(r, "head", []string{seen.Format, seen.Model, seen.System}, []string{r.format, "first", "Be brief."})
		equal(r, "tools", seen.Tools, []string{"bash", "read"})
		equal(r, "call ids", []string{seen.Messages[1].Calls[0].ID, seen.Messages[1].Calls[1].ID}, []string{calls[0].ID, calls[1].ID})
		equal(r, "what follows the reply", seen.Messages[2:], []scripted.Message{
			{Role: "tool", CallID: calls[0].ID, Text: "ok"},
			{Role: "tool", CallID: calls[1].ID, Text: "exit 1", Failed: true},
			{Role: "user", Text: "steer"},
			{Role: "user", Text: "again"},
		})
	})
}

func TestNativeItemsGoBackByteForByte(t *testing.T) {
	each(t, func(r *rig) {
		script := run(awkward)
		script.Redacted, script.Bound = true, true
		first, err := r.try(r.Context(), request(user("go")), script)
		if err != nil {
			r.Fatal(err)
		}
		items := first.Message.Native.Items
		equal(r, "items", len(items), map[string]int{scripted.Anthropic: 4, scripted.Responses: 3, scripted.Chat: 1}[r.format])
		r.ask(request(answered([]agent.Message{user("go")}, first)...), newTextReply("Done."))
		for _, item := range items {
			if !bytes.Contains(r.lastBody(), item) {
				r.Errorf("%s is not in %s", item, r.lastBody())
			}
		}
		equal(r, "input", r.seen().Messages[1].Calls[0].Input, awkward)
	})
}

func TestAnotherModelCarriesOn(t *testing.T) {
	each(t, func(r *rig) {
		messages := []agent.Message{user("go")}
		for _, format := range slices.Concat([]string{r.format}, formats) {
			for _, model := range []string{"first", "second"} {
				r.format, r.options.Model = format, model
				messages = answered(messages, r.ask(request(messages...), run(`{"n":1}`, `{"n":2}`)))
				equal(r, "messages seen", len(r.seen().Messages), len(messages)-3)
			}
		}
		equal(r, "first reply", r.seen().Messages[1].Text+r.seen().Messages[1].Calls[1].Input, `Running it.{"n":2}`)
	})
}

func TestAwkwardHistoryIsRebuilt(t *testing.T) {
	each(t, func(r *rig) {
		long := strings.Repeat("x", 100)
		messages := []agent.Message{
			user(" "),
			{Role: agent.RoleAssistant},
			user("go"),
			{Role: agent.RoleAssistant, Text: "\n", Calls: []belay.Call{
				{ID: "kept", Tool: "bash", Input: `{"cut":`},
				{ID: "functions.bash:0", Tool: "no such.tool", Input: ""},
				{ID: long, Tool: "bash", Input: `[1]`},
				{ID: "", Tool: "", Input: `{}`},
			}},
			result(long, "third"), result("kept", ""), result("functions.bash:0", "second"), result("", "fourth"),
			{Role: agent.RoleAssistant, Calls: []belay.Call{{ID: "kept", Tool: "bash", Input: `{}`}},
				Native: &agent.Native{Format: r.format, Model: "first", Items: []json.RawMessage{[]byte(`{"damaged`)}}},
			result("kept", "fifth"),
		}
		r.ask(request(messages...), newTextReply("Done."))
		seen := r.seen().Messages
		equal(r, "empty prompt", seen[0].Text, "(empty message)")
		calls := seen[2].Calls
		equal(r, "invalid input", calls[0], scripted.Call{ID: "kept", Tool: "bash", Input: `{"invalid_input":"{\"cut\":"}`})
		equal(r, "results", seen[3:7], []scripted.Message{
			{Role: "tool", CallID: calls[2].ID, Text: "third"},
			{Role: "tool", CallID: calls[0].ID, Text: "(no output)"},
			{Role: "tool", CallID: calls[1].ID, Text: "second"},
			{Role: "tool", CallID: calls[3].ID, Text: "fourth"},
		})
		equal(r, "the caller's messages", messages[3].Calls[1].ID, "functions.bash:0")
	})
}

func TestEveryReplyCanBeSentBack(t *testing.T) {
	cut := func(reply scripted.Reply, stop scripted.Stop) scripted.Reply { reply.Stop = stop; return reply }
	fixed := scripted.Reply{Calls: []scripted.Call{{ID: "same", Tool: "bash", Input: `{}`}}}
	for name, c := range map[string]struct {
		script scripted.Reply
		stop   agent.StopReason
		inputs []string
	}{
		"empty":                  {scripted.Reply{}, agent.StopDone, nil},
		"blank":                  {newTextReply("\n\n"), agent.StopDone, nil},
		"no input":               {run(""), agent.StopDone, []string{"{}"}},
		"invalid input":          {run(`{"a":`, `7`), agent.StopDone, []string{`{"a":`, `7`}},
		"invalid name":           {scripted.Reply{Calls: []scripted.Call{{Tool: "a b", Input: `{}`}}}, agent.StopDone, []string{`{}`}},
		"repeated id":            {fixed, agent.StopDone, []string{`{}`}},
		"length while thinking":  {cut(newTextReply(""), scripted.Length), agent.StopLength, nil},
		"length in text":         {cut(newTextReply("So"), scripted.Length), agent.StopLength, nil},
		"length in a later call": {cut(run(`{"a":1}`, `{"b":2}`), scripted.Length), agent.StopLength, []string{`{"a":1}`}},
		"refusal":                {cut(run(`{}`), scripted.Refusal), agent.StopRefused, nil},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				var messages []agent.Message
				for range 3 {
					messages = append(messages, user("go"))
					reply := r.ask(request(messages...), c.script)
					var inputs []string
					for _, call := range reply.Message.Calls {
						inputs = append(inputs, call.Input)
					}
					equal(r, "stop", reply.Stop, c.stop)
					equal(r, "text", reply.Message.Text, c.script.Text)
					equal(r, "inputs", inputs, c.inputs)
					messages = answered(messages, reply)
				}
			})
		})
	}
}

func TestAttachments(t *testing.T) {
	each(t, func(r *rig) {
		image := belay.Attachment{Name: "a.png", MediaType: "image/png", Data: []byte("\x89PNG")}
		prompt := user("look")
		prompt.Attachments = []belay.Attachment{
			image,
			{Name: "b.pdf", MediaType: "application/pdf", Data: []byte("%PDF")},
			{Name: "c.txt", MediaType: "text/plain", Data: []byte("the notes")},
			{Name: "d.bmp", MediaType: "image/bmp", Data: []byte("\xff\xfe")},
			{Name: "e.png", MediaType: "image/png"},
		}
		first := r.ask(request(prompt), run(`{}`, `{}`))
		equal(r, "prompt", r.seen().Messages, []scripted.Message{{Role: "user", Text: "look", Attachments: 5}})
		for _, expected := range []string{"iVBORw==", "JVBERg==", "the notes", "cannot be shown"} {
			equal(r, "sent "+expected, bytes.Contains(r.lastBody(), []byte(expected)), true)
		}

		messages := answered([]agent.Message{prompt}, first)
		messages[2].Attachments = []belay.Attachment{image}
		r.ask(request(messages...), newTextReply("Seen."))
		equal(r, "a result's file", r.seen().Messages[4], scripted.Message{Role: "user", Attachments: 1})
	})
}

func TestEachRequestReadsTheLastFromTheCache(t *testing.T) {
	each(t, func(r *rig) {
		messages := []agent.Message{user("go")}
		var cached int64
		for range 6 {
			req := request(messages...)
			req.CacheKey = strings.Repeat("long", 30)
			reply := r.ask(req, run(`{}`, `{}`))
			used := reply.Usage
			equal(r, "cache read", used.CacheRead, cached)
			equal(r, "tokens outside the cache", used.Input, 3)
			if used.CacheWrite == 0 || used.Output < 2 {
				r.Errorf("usage %+v", used)
			}
			cached += used.CacheWrite
			messages = answered(messages, reply)
		}
	})
}

func TestRefusedReasoningIsGivenUpOnce(t *testing.T) {
	each(t, func(r *rig) {
		if r.format == scripted.Chat {
			r.Skip("the format has no signed reasoning")
		}
		bound := run(`{}`)
		bound.Bound = true
		messages := answered([]agent.Message{user("go")}, r.ask(request(user("go")), bound))
		changed := func() agent.Request {
			req := request(messages...)
			req.System = "Be thorough."
			return req
		}
		second, err := r.try(r.Context(), changed(), bound)
		if err != nil {
			r.Fatal(err)
		}
		equal(r, "rejections and retries", []int{len(r.server.Rejected()), len(r.waits)}, []int{1, 1})

		messages = answered(messages, second)
		r.ask(changed(), bound)
		equal(r, "the new reasoning is replayed", bytes.Contains(r.lastBody(), second.Message.Native.Items[1]), true)
	})
}

func TestServerCatchesDamagedReasoning(t *testing.T) {
	alter := strings.NewReplacer(`"signature":"`, `"signature":"A`, `"encrypted_content":"`, `"encrypted_content":"A`)
	for name, damage := range map[string]func(*agent.Message){
		"altered":   func(m *agent.Message) { m.Native.Items[0] = []byte(alter.Replace(string(m.Native.Items[0]))) },
		"dropped":   func(m *agent.Message) { m.Native.Items = m.Native.Items[1:] },
		"no native": func(m *agent.Message) { m.Native = nil },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				if r.format == scripted.Chat {
					r.Skip("the format has no signed reasoning")
				}
				first := r.ask(request(user("go")), run(`{}`))
				damage(&first.Message)
				_, err := r.try(r.Context(), request(answered([]agent.Message{user("go")}, first)...), newTextReply("Done."))
				equal(r, "rejections", len(r.server.Rejected()), 1)
				equal(r, "recovered", err == nil, first.Message.Native != nil)
			})
		})
	}
}

func TestCallsThatShareAnIDAreSeparated(t *testing.T) {
	each(t, func(r *rig) {
		sourceItems := scripted.Reply{Calls: []scripted.Call{{ID: "same", Tool: "bash", Input: `{"n":1}`}, {ID: "same", Tool: "bash", Input: `{"n":2}`}}}
		first := r.ask(request(user("go")), sourceItems)
		calls := first.Message.Calls
		equal(r, "the same id", calls[0].ID == calls[1].ID, false)
		r.ask(request(answered([]agent.Message{user("go")}, first)...), newTextReply("Done."))
		equal(r, "the second call", r.seen().Messages[1].Calls[1].Input, `{"n":2}`)
	})
}
