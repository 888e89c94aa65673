package hooks

import (
	"encoding/json"
	"math"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/hooks/install"
)

func codex() *Agent {
	return &Agent{
		Target: install.Target{
			Name: "codex", Title: "Codex",
			Trust:       "Codex silently skips hooks that you have not trusted. Start it in the directory, trust the project, and then trust each of belay's hooks under /hooks.",
			ProjectFile: ".codex/hooks.json", Timeout: 60,
			UserFile: "hooks.json", UserDir: ".codex", UserDirVariable: "CODEX_HOME",
		},
		events: []eventMapping{
			{"UserPromptSubmit", promptSent}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool}, {"Stop", turnEnded}, {"SubagentStop", subagentEnded},
			{sessionStart, conversationCompacted},
		},
		shells: []string{"Bash"}, editors: []string{"apply_patch", "Edit", "Write"},
		readers: []string{
			"view_image", "web_search", "update_plan", "read_file", "list_dir", "grep_files", "request_user_input", "list_agent_models",
			"spawn_agent", "wait_agent", "close_agent", "send_input", "list_mcp_resources", "read_mcp_resource",
		},
		mcpTool:   parseUnderscoredMCPTool,
		asks:      func(payload) bool { return false }, // It takes an ask for a yes.
		continues: math.MaxInt,
		read:      readCodex, copy: copyCodex, resumeArgument: "resume", compactionMarker: `"compacted"`, readArguments: readCodexArguments,
	}
}

type codexLine struct {
	Type    string
	Payload struct {
		Type, Role, Name, Arguments, Input string
		CallID                             string `json:"call_id"`
		Content, Output                    textParts
	}
}

func readCodex(line []byte) record {
	var entry codexLine
	if json.Unmarshal(line, &entry) != nil && entry.Type == "" {
		return record{}
	}
	switch item := entry.Payload; {
	case entry.Type == "event_msg" && item.Type == "task_started":
		return record{kind: opener}
	case entry.Type == "compacted":
		return record{kind: bookkeeping, isCompaction: true}
	case entry.Type != "response_item", item.Role == "developer", item.Role == "system":
		return record{kind: bookkeeping}
	case item.Role == "user":
		return record{kind: userLine, text: item.Content.String()}
	case strings.HasSuffix(item.Type, "_output"):
		return record{kind: resultLine, text: item.Output.String(), results: []string{item.CallID}}
	case item.CallID != "":
		return record{kind: replyLine, text: item.Name + " " + item.Arguments + item.Input, calls: []string{item.CallID}}
	default:
		return record{kind: replyLine, text: item.Content.String()}
	}
}

// copyCodex rewrites the id, without which Codex refuses the copy, and the directory, in which it would otherwise run its tools.
func copyCodex(c copyRequest) (Continuation, error) {
	if c.isEmpty() {
		return Continuation{Command: []string{"codex", "-C", c.newDir}}, nil
	}
	id := newUUID()
	var data []byte
	for _, r := range c.records {
		line := replaceString(c.data[r.start:r.end], c.id, id)
		if r.kind < userLine {
			line = replaceString(line, c.dir, c.newDir)
		}
		data = append(data, line...)
	}
	name := strings.TrimSuffix(filepath.Base(c.path), c.id+".jsonl") + id + ".jsonl"
	return Continuation{Command: []string{"codex", "-C", c.newDir, "resume", id}, conversation: id}, writeNewFile(filepath.Join(filepath.Dir(c.path), name), data)
}
