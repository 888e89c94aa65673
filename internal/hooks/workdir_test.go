package hooks

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestScriptIsFollowedFromTheCallsWorkingDir(t *testing.T) {
	rootDir := t.TempDir()
	subDir, transcriptPath := filepath.Join(rootDir, "sub"), filepath.Join(rootDir, "rollout.jsonl")
	if err := os.Mkdir(subDir, 0o700); err != nil {
		t.Fatal(err)
	}
	for filePath, text := range map[string]string{
		filepath.Join(subDir, "Makefile"):  "all:\n\tgit push\n",
		filepath.Join(rootDir, "Makefile"): "all:\n\tgo build\n",
		transcriptPath:                     `{"type":"response_item","payload":{"type":"function_call","call_id":"c1","arguments":"{\"cmd\":\"make\",\"workdir\":\"sub\"}"}}` + "\n",
	} {
		if err := os.WriteFile(filePath, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		agent              *Agent
		dir, input, callID string
		expected           []string
	}{
		{claude(), subDir, `{"command": "make"}`, "", []string{"git push"}},
		{claude(), rootDir, `{"command": "make"}`, "", nil},
		{gemini(), rootDir, `{"command": "make", "dir_path": "sub"}`, "", []string{"git push"}},
		{opencode(), rootDir, `{"command": "make", "workdir": ` + string(encode(subDir)) + `}`, "", []string{"git push"}},
		{codex(), rootDir, `{"command": "make"}`, "c1", []string{"git push"}},
		{codex(), rootDir, `{"command": "make"}`, "c2", nil},
	} {
		p := payload{Tool: c.agent.shells[0], Dir: c.dir, Input: json.RawMessage(c.input), CallID: c.callID, Transcript: transcriptPath}
		if _, intent := c.agent.translateCall(p, rootDir, nil); !slices.Equal(intent.Targets, c.expected) {
			t.Errorf("%s, %s: targets are %q, expected %q", c.agent.Name, c.input, intent.Targets, c.expected)
		}
	}
}
