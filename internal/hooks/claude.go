package hooks

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"unicode/utf16"

	"github.com/belay/belay/internal/hooks/install"
)

func claude() *Agent {
	return &Agent{
		Target: install.Target{
			Name: "claude", Title: "Claude Code",
			Trust:       "Claude Code runs these hooks once you have accepted its trust dialog for the directory.",
			ProjectFile: ".claude/settings.local.json", Timeout: 60,
			UserFile: "settings.json", UserDir: ".claude", UserDirVariable: "CLAUDE_CONFIG_DIR",
		},
		events: []eventMapping{
			{"UserPromptSubmit", promptSent}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool}, {"PostToolUseFailure", toolFailed},
			{"Stop", turnEnded}, {"SubagentStop", subagentEnded}, {sessionStart, conversationCompacted},
		},
		shells: []string{"Bash", "PowerShell"}, editors: []string{"Write", "Edit", "MultiEdit", "NotebookEdit"},
		readers: []string{
			"Read", "Grep", "Glob", "LS", "LSP", "NotebookRead", "WebFetch", "WebSearch", "ToolSearch", "Agent", "Task", "Skill", "AskUserQuestion",
			"TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "EnterPlanMode", "ExitPlanMode", "ListMcpResourcesTool", "ReadMcpResourceTool",
		},
		mcpTool: parseUnderscoredMCPTool,
		// In the other modes nobody may be watching, and an ask is not known to stop the call.
		asks: func(p payload) bool {
			return p.PermissionMode == "" || p.PermissionMode == "default" || p.PermissionMode == "acceptEdits" || p.PermissionMode == "plan"
		},
		continues: 8, // It ends the run after that many, and would drop a ninth.
		read:      readClaude, copy: copyClaude, resumeArgument: "--resume", compactionMarker: `"compact_boundary"`,
	}
}

func readClaude(line []byte) record {
	var entry struct {
		Type, Subtype, Operation string
		IsSidechain              bool
		Message                  struct{ Content textParts }
	}
	if json.Unmarshal(line, &entry) != nil && entry.Type == "" {
		return record{}
	}
	r := record{kind: bookkeeping, text: entry.Message.Content.String()}
	switch {
	case entry.IsSidechain:
	case entry.Type == "queue-operation" && entry.Operation == "enqueue":
		r.kind = opener
	case entry.Type == "system":
		r.isCompaction = entry.Subtype == "compact_boundary"
	case entry.Type == "user":
		r.kind = userLine
	case entry.Type == "assistant":
		r.kind = replyLine
	}
	for _, part := range entry.Message.Content {
		if part.Type == "tool_result" && r.kind >= userLine {
			r.kind, r.results = resultLine, append(r.results, part.ToolUseID)
		} else if part.Type == "tool_use" && r.kind == replyLine {
			r.calls, r.text = append(r.calls, part.ID), strings.TrimSpace(r.text+"\n"+part.Name+" "+string(part.Input))
		}
	}
	return r
}

func copyClaude(c copyRequest) (Continuation, error) {
	id := newUUID()
	if c.isEmpty() {
		return Continuation{Command: []string{"claude", "--session-id", id}, conversation: id}, nil
	}
	dir := filepath.Dir(c.path)
	if c.newDir != c.dir {
		dir = filepath.Join(filepath.Dir(dir), getClaudeProjectName(c.newDir))
	}
	err := writeNewFile(filepath.Join(dir, id+".jsonl"), replaceString(c.data, c.id, id))
	return Continuation{Command: []string{"claude", "--resume", id}, conversation: id}, err
}

// getClaudeProjectName is the name under which Claude Code keeps a directory's conversations. It counts as JavaScript does.
func getClaudeProjectName(dir string) string {
	var name []byte
	for _, unit := range utf16.Encode([]rune(dir)) {
		if unit >= '0' && unit <= '9' || unit|0x20 >= 'a' && unit|0x20 <= 'z' {
			name = append(name, byte(unit))
		} else {
			name = append(name, '-')
		}
	}
	return string(name)
}
