package hooks

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/hooks/install"
)

//go:embed opencode.js
var opencodePlugin string

func opencode() *Agent {
	return &Agent{
		Target: install.Target{
			Name: "opencode", Title: "opencode",
			ProjectFile: ".opencode/plugins/belay.js", Plugin: opencodePlugin,
			UserFile: "opencode/plugins/belay.js", UserDir: ".config", UserDirVariable: "XDG_CONFIG_HOME",
		},
		events: []eventMapping{
			{"UserPromptSubmit", promptSent}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool}, {"Stop", turnEnded}, {"PostCompact", conversationCompacted},
		},
		shells: []string{"bash"}, editors: []string{"write", "edit", "multiedit", "patch", "apply_patch"},
		readers: []string{"read", "grep", "glob", "list", "lsp", "webfetch", "websearch", "codesearch", "todowrite", "todoread", "task", "skill", "question"},
		// A server's tools are named SERVER_TOOL. So are a few of opencode's own.
		mcpTool: func(name string) (string, bool) {
			_, tool, found := strings.Cut(name, "_")
			return tool, found && !slices.Contains([]string{"apply_patch", "plan_enter", "plan_exit"}, name)
		},
		asks: func(payload) bool { return false },
		read: readOpencode, copy: copyOpencode, resumeArgument: "--session", promptFlag: "--prompt", compactionMarker: `"compaction"`,
	}
}

// opencodeLine is a line of the transcript that the plugin sends: first the session's description, then each message.
type opencodeLine struct {
	ID    string
	Info  struct{ ID, Role string }
	Parts []struct {
		ID, Type, Text, Tool, CallID string
		State                        struct {
			Input  json.RawMessage
			Output string
		}
	}
}

// parseOpencodeID returns the id of the session or the message that a line describes.
func parseOpencodeID(line []byte) string {
	var entry opencodeLine
	_ = json.Unmarshal(line, &entry) // A line of another shape has no id.
	return entry.ID + entry.Info.ID
}

func readOpencode(line []byte) record {
	var entry opencodeLine
	if json.Unmarshal(line, &entry) != nil {
		return record{}
	}
	r := record{kind: map[string]recordKind{"user": userLine, "assistant": replyLine, "": bookkeeping}[entry.Info.Role]}
	for _, part := range entry.Parts {
		switch part.Type {
		case "text":
			r.text += part.Text + "\n"
		case "compaction":
			r.isCompaction = true
		case "tool": // A reply holds its calls' results.
			r.calls, r.results = append(r.calls, part.CallID), append(r.results, part.CallID)
			r.text += part.Tool + " " + string(part.State.Input) + "\n" + part.State.Output + "\n"
		}
	}
	return r
}

// copyOpencode writes a file for opencode import. Every id in it must be new, and they must sort as before.
func copyOpencode(c copyRequest) (Continuation, error) {
	if c.isEmpty() {
		return Continuation{Command: []string{"opencode"}}, nil
	}
	suffix := rand.Text()[:8]
	renew := func(id string) string { return id[:max(len(id)-len(suffix), 0)] + suffix }
	var lines [][]byte
	var pairs []string
	for line := range bytes.Lines(c.data) {
		var entry opencodeLine
		if err := json.Unmarshal(line, &entry); err != nil {
			return Continuation{}, err
		}
		ids := []string{entry.ID, entry.Info.ID}
		for _, part := range entry.Parts {
			ids = append(ids, part.ID)
		}
		for _, id := range slices.DeleteFunc(ids, func(id string) bool { return id == "" }) {
			pairs = append(pairs, `"`+id+`"`, `"`+renew(id)+`"`)
		}
		lines = append(lines, line)
	}
	export := slices.Concat([]byte(`{"info":`), lines[0], []byte(`,"messages":[`), bytes.Join(lines[1:], []byte(",")), []byte("]}"))
	export = replaceString([]byte(strings.NewReplacer(pairs...).Replace(string(export))), c.dir, c.newDir)
	id := renew(c.id)
	path := filepath.Join(c.scratch, id+".json")
	command := []string{"sh", "-c", `opencode import "$0" && exec opencode --session "$@"`, path, id}
	return Continuation{Command: command, conversation: id}, writeNewFile(path, export)
}
