package hooks

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/hooks/install"
)

const (
	geminiBeforeTool = "BeforeTool"
	// geminiCompactionReply is the fixed reply that Gemini CLI puts after a summary. Its PreCompress event also fires when nothing is compacted.
	geminiCompactionReply = "Got it. Thanks for the additional context!"
)

func gemini() *Agent {
	return &Agent{
		Target: install.Target{
			Name: "gemini", Title: "Gemini CLI",
			Trust:       "Gemini CLI runs these hooks only in a directory that you have trusted, and warns of them once.",
			ProjectFile: ".gemini/settings.json", Timeout: 60_000,
			UserFile: "settings.json", UserDir: ".gemini",
		},
		events: []eventMapping{{"BeforeAgent", promptSent}, {geminiBeforeTool, beforeTool}, {"AfterTool", afterTool}, {"AfterAgent", turnEnded}},
		shells: []string{"run_shell_command"}, editors: []string{"write_file", "replace"},
		readers: []string{
			"read_file", "read_many_files", "list_directory", "glob", "grep_search", "search_file_content", "google_web_search", "web_fetch",
			"write_todos", "ask_user", "invoke_agent", "activate_skill", "enter_plan_mode", "exit_plan_mode", "update_topic",
		},
		mcpTool: func(name string) (string, bool) {
			rest, isMCP := strings.CutPrefix(name, "mcp_")
			_, tool, _ := strings.Cut(rest, "_") // The server's name comes first.
			return tool, isMCP
		},
		asks:      func(payload) bool { return false }, // Headless, an ask ends the process in mid-turn.
		continues: 8, promptFlag: "--prompt-interactive",
		read: readGemini, copy: copyGemini, resumeArgument: "--resume", compactionMarker: geminiCompactionReply,
	}
}

func readGemini(line []byte) record {
	var entry struct {
		Type      string
		Content   textParts
		ToolCalls []struct {
			Name string
			Args json.RawMessage
		}
	}
	if !json.Valid(line) {
		return record{}
	}
	_ = json.Unmarshal(line, &entry) // Patches have other shapes.
	r := record{kind: bookkeeping, text: entry.Content.String()}
	switch {
	case entry.Type == "gemini":
		r.kind, r.isCompaction = replyLine, r.text == geminiCompactionReply
		for _, call := range entry.ToolCalls {
			r.text = strings.TrimSpace(r.text + "\n" + call.Name + " " + string(call.Args))
		}
	case entry.Type == "user" && !strings.HasPrefix(r.text, "<session_context>"):
		r.kind = userLine
		for _, part := range entry.Content {
			if part.Response != nil {
				r.kind, r.results, r.text = resultLine, append(r.results, part.Response.ID), r.text+part.Response.Response.Output
			}
		}
	}
	return r
}

// copyGemini puts the copy among a directory's conversations. Those of a new directory have no place yet, so that one is imported.
func copyGemini(c copyRequest) (Continuation, error) {
	if c.isEmpty() {
		return Continuation{Command: []string{"gemini"}}, nil
	}
	id := newUUID()
	data, name := replaceString(c.data, c.id, id), "session-"+time.Now().UTC().Format("2006-01-02T15-04")+"-"+id[:8]+".jsonl"
	if c.newDir != c.dir {
		path := filepath.Join(c.scratch, name)
		return Continuation{Command: []string{"gemini", "--session-file", path}}, writeNewFile(path, data)
	}
	return Continuation{Command: []string{"gemini", "--resume", id}, conversation: id}, writeNewFile(filepath.Join(filepath.Dir(c.path), name), data)
}
