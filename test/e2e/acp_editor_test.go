//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// acpEditor is a client of belay acp. It shares no code with the server, so it checks the wire format too.
type acpEditor struct {
	*project
	process *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
	lastID  int
	// session is the one last opened, and mode the mode that it opened in.
	session, mode string
	// outcome answers each request for permission, and asked collects them.
	outcome string
	asked   []acpUpdate
	// meanwhile, if set, runs before each such answer.
	meanwhile func()
	// updates are those since the last request, and commands the names on offer.
	updates  []acpUpdate
	commands []string
}

const (
	acpAllow  = `{"outcome":"selected","optionId":"allow"}`
	acpReject = `{"outcome":"selected","optionId":"reject"}`
)

type acpUpdate struct {
	SessionUpdate, ToolCallID, Title, Kind, Status string
	Content                                        json.RawMessage
	AvailableCommands                              []struct{ Name string }
}

type acpMessage struct {
	ID     json.RawMessage
	Method string
	Params struct{ Update, ToolCall acpUpdate }
	Error  struct {
		Code    int
		Message string
	}
	Result struct {
		ProtocolVersion       int
		SessionID, StopReason string
		Modes                 struct{ CurrentModeID string }
		Sessions              []struct{ SessionID, Title string }
	}
}

func (p *project) acp(flags ...string) *acpEditor {
	p.t.Helper()
	e := &acpEditor{project: p, process: p.command(append([]string{"acp"}, flags...)...), outcome: acpAllow}
	e.process.Stderr = os.Stderr
	e.in, e.out = succeeds(e.process.StdinPipe())(p.t), json.NewDecoder(succeeds(e.process.StdoutPipe())(p.t))
	if err := e.process.Start(); err != nil {
		p.t.Fatal(err)
	}
	stuck := time.AfterFunc(2*time.Minute, func() { _ = e.process.Process.Kill() })
	p.t.Cleanup(func() { e.quit(); stuck.Stop() })
	equal(p.t, "the protocol", e.call("initialize", `{"protocolVersion":1}`).Result.ProtocolVersion, 1)
	return e
}

// quit closes the connection, and returns the exit code.
func (e *acpEditor) quit() int {
	e.in.Close()
	_ = e.process.Wait()
	return e.process.ProcessState.ExitCode()
}

func (e *acpEditor) start(method, params string) {
	e.lastID++
	e.updates, e.asked = nil, nil
	fmt.Fprintf(e.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", e.lastID, method, params)
}

// await reads up to the next response.
func (e *acpEditor) await() acpMessage {
	e.t.Helper()
	for {
		var message acpMessage
		if err := e.out.Decode(&message); err != nil {
			e.t.Fatalf("read from belay acp: %v", err)
		}
		switch message.Method {
		case "":
			return message
		case "session/update":
			e.updates = append(e.updates, message.Params.Update)
			for _, command := range message.Params.Update.AvailableCommands {
				e.commands = append(e.commands, command.Name)
			}
		case "session/request_permission":
			e.asked = append(e.asked, message.Params.ToolCall)
			if e.meanwhile != nil {
				e.meanwhile()
			}
			fmt.Fprintf(e.in, `{"jsonrpc":"2.0","id":%s,"result":{"outcome":%s}}`+"\n", message.ID, e.outcome)
		}
	}
}

// call makes a request that must succeed.
func (e *acpEditor) call(method, params string) acpMessage {
	e.t.Helper()
	e.start(method, params)
	response := e.await()
	equal(e.t, "the error of "+method, response.Error.Message, "")
	return response
}

func (e *acpEditor) fails(code int, message, method, params string) {
	e.t.Helper()
	e.start(method, params)
	failure := e.await().Error
	contains(e.t, "the error of "+method, failure.Message, message)
	equal(e.t, "its code", failure.Code, code)
}

func acpPlace(id, cwd string, servers ...string) string {
	return fmt.Sprintf(`{"sessionId":%q,"cwd":%q,"mcpServers":[%s]}`, id, cwd, strings.Join(servers, ","))
}

// open calls session/new, load, resume or fork.
func (e *acpEditor) open(how, id, cwd string, servers ...string) *acpEditor {
	e.t.Helper()
	result := e.call("session/"+how, acpPlace(id, cwd, servers...)).Result
	if e.session, e.mode = result.SessionID, result.Modes.CurrentModeID; e.session == "" {
		e.session = id
	}
	return e
}

func (e *acpEditor) promptOf(text string, blocks ...string) string {
	blocks = append([]string{fmt.Sprintf(`{"type":"text","text":%q}`, text)}, blocks...)
	return fmt.Sprintf(`{"sessionId":%q,"prompt":[%s]}`, e.session, strings.Join(blocks, ","))
}

// prompt sends one that must end its turn, and returns what the agent said.
func (e *acpEditor) prompt(text string, blocks ...string) string {
	e.t.Helper()
	equal(e.t, "the end of "+text, e.call("session/prompt", e.promptOf(text, blocks...)).Result.StopReason, "end_turn")
	return e.heard("agent_message_chunk")
}

func (e *acpEditor) heard(kind string) string {
	var all strings.Builder
	for _, update := range e.updates {
		var block struct{ Text string }
		if update.SessionUpdate == kind && json.Unmarshal(update.Content, &block) == nil {
			all.WriteString(block.Text)
		}
	}
	return all.String()
}

// calls describes each tool call as its updates leave it.
func (e *acpEditor) calls() (described []string) {
	for _, call := range e.updates {
		if call.SessionUpdate != "tool_call" {
			continue
		}
		for _, update := range e.updates {
			if update.ToolCallID == call.ToolCallID && update.Status != "" {
				call.Status = update.Status
			}
			if update.ToolCallID == call.ToolCallID && update.Content != nil {
				call.Content = update.Content
			}
		}
		described = append(described, fmt.Sprintf("%s: %s, %s%s", call.Kind, call.Title, call.Status, e.diffs(call)))
	}
	return described
}

func (e *acpEditor) diffs(call acpUpdate) string {
	var content []struct{ Type, Path, OldText, NewText string }
	_ = json.Unmarshal(call.Content, &content)
	var all strings.Builder
	for _, part := range content {
		if part.Type == "diff" {
			fmt.Fprintf(&all, " [%s %s>%s]", strings.TrimPrefix(part.Path, e.dir), strings.TrimSpace(part.OldText), strings.TrimSpace(part.NewText))
		}
	}
	return all.String()
}

func (e *acpEditor) expectStop(t *testing.T, reason string) {
	t.Helper()
	response := e.await()
	equal(t, "the prompt's end", response.Result.StopReason+response.Error.Message, reason)
}
