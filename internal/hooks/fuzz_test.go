package hooks

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay"
)

func FuzzPayload(f *testing.F) {
	for _, seed := range []string{
		`{"tool_name": "Bash", "tool_input": {"command": ["git", "push"]}, "error": "Exit code 1"}`,
		`{"tool_name": "Edit", "tool_input": {"file_path": "../x"}, "tool_response": {"interrupted": true}}`,
		`{"tool_name": "apply_patch", "tool_input": {"command": "*** Add File: a/../b\n*** Move to: ."}, "tool_response": "ok"}`,
		`{"tool_name": "mcp__a__send", "tool_input": 3, "tool_response": {"llmContent": "\nExit Code: 2"}}`, `{"tool_name": "mcp_"}`, `{}`,
	} {
		f.Add(seed, true)
	}
	rootDir, err := filepath.EvalSymlinks(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string, failed bool) {
		var p payload
		_ = json.Unmarshal([]byte(text), &p) // A hook too uses what can be read.
		p.Dir = rootDir
		for _, a := range Agents() {
			_, intent := a.translateCall(p, rootDir, nil)
			if slices.ContainsFunc(intent.Paths, func(path string) bool { return path != "" && !filepath.IsLocal(path) }) {
				t.Errorf("%s: %q lead out of the workspace", a.Name, intent.Paths)
			}
			if a.isReadOnlyTool(p.Tool) && (slices.Contains(a.shells, p.Tool) || slices.Contains(a.editors, p.Tool)) {
				t.Errorf("%s: %s counts as a read", a.Name, p.Tool)
			}
			if a.translateOutcome(p, failed, belay.PendingCall{Class: intent.Class, Targets: intent.Targets}, rootDir, nil).State == belay.Done && failed {
				t.Errorf("%s: a failed call counts as done", a.Name)
			}
			var told struct{ Decision, Reason string }
			if err := json.Unmarshal(a.render(p, reply{next: "x" + p.Prompt}), &told); err != nil || told.Reason != "x"+p.Prompt {
				t.Errorf("%s: the prompt %q arrives as %q, %v", a.Name, p.Prompt, told.Reason, err)
			}
		}
	})
}

func FuzzATranscriptIsCutBetweenLines(f *testing.F) {
	for _, seed := range []string{
		`{"type":"user","message":{"content":"go"}}
{"type":"assistant","message":{"content":[{"type":"tool_use","id":"c"}]}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"c","content":[{"text":"ok"}]}]}}`,
		`{"type":"event_msg","payload":{"type":"task_started"}}
{"type":"response_item","payload":{"type":"function_call_output","call_id":"c","output":"ok"}}`,
		`{"type":"gemini","toolCalls":[{"name":"n"}]}` + "\r\n" + `{"type":"user","content":[{"functionResponse":{"id":"c"}}]}`,
		`{"id":"s"}` + "\n\n" + `{"info":{"role":"assistant"},"parts":[{"type":"tool","callID":"c"}]}`,
	} {
		f.Add(seed, int64(50))
	}
	f.Fuzz(func(t *testing.T, transcript string, offset int64) {
		for _, a := range Agents() {
			records := a.records([]byte(transcript))
			for _, kind := range []markKind{turnMark, callMark, resultMark, endMark, asideMark} {
				kept, _ := cut(records, []mark{{Kind: kind, Offset: offset, Prompt: "go", Call: "c"}})
				if len(kept) == 0 {
					continue
				}
				last := kept[len(kept)-1]
				if last.end != int64(len(transcript)) && transcript[last.end-1] != '\n' {
					t.Errorf("%s: the cut at a %s splits a line", a.Name, kind)
				}
				if kind == callMark && last.kind != userLine && len(last.results) == 0 {
					t.Errorf("%s: the cut before a call ends in %+v, to which no model can reply", a.Name, last)
				}
			}
		}
	})
}

func TestReadClaudeLimitsResultDepth(t *testing.T) {
	nested := strings.Repeat(`[{"content":`, 4000) + `"deep"` + strings.Repeat(`}]`, 4000)
	line := `{"type":"user","message":{"content":[{"type":"tool_result","content":[{"text":"a"},{"text":"b","content":` + nested + `}]},{"content":"c"}]}}`
	if got := readClaude([]byte(line)); got.kind != resultLine || got.text != "a\nb\nc" {
		t.Errorf("got %+v", got)
	}
}
