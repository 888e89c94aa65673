package hooks

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/shell"
)

// payload is a hook's input. The agents share these names, and belay's own plugin for opencode uses them too.
type payload struct {
	Event        string `json:"hook_event_name"`
	Conversation string `json:"session_id"`
	Transcript   string `json:"transcript_path"`
	Dir          string `json:"cwd"`
	// Subagent is set on the events of a subagent.
	Subagent       string `json:"agent_id"`
	PermissionMode string `json:"permission_mode"`
	Prompt         string `json:"prompt"`
	// Source is the cause of a SessionStart event.
	Source string `json:"source"`

	Tool        string          `json:"tool_name"`
	CallID      string          `json:"tool_use_id"`
	Input       json.RawMessage `json:"tool_input"`
	Response    json.RawMessage `json:"tool_response"`
	Error       json.RawMessage `json:"error"`
	Interrupted bool            `json:"is_interrupt"`

	LastReply      string `json:"last_assistant_message"`
	PromptResponse string `json:"prompt_response"`
	// Lines is the whole transcript, from an agent that keeps it in no file.
	Lines []json.RawMessage `json:"transcript"`
}

// isSynthetic reports whether a prompt is the agent's own, and so starts no turn.
func (p payload) isSynthetic() bool {
	prompt := strings.TrimSpace(p.Prompt)
	return p.Subagent != "" || strings.HasPrefix(prompt, "<task-notification>") || strings.HasPrefix(prompt, "<subagent_notification>")
}

// toolInput holds the fields in which the agents' tools name a command or their files.
type toolInput struct {
	Command      words  `json:"command"`
	FilePath     string `json:"file_path,omitempty"`
	CamelPath    string `json:"filePath,omitempty"`
	NotebookPath string `json:"notebook_path,omitempty"`
	PatchText    string `json:"patchText,omitempty"`
}

// words is a script. Given as a list of arguments, it is joined into one.
type words string

func (w *words) UnmarshalJSON(data []byte) error {
	var arguments []string
	if json.Unmarshal(data, &arguments) != nil {
		return json.Unmarshal(data, (*string)(w))
	}
	*w = words(shell.Join(arguments))
	return nil
}

func (p payload) input() (input toolInput) {
	_ = json.Unmarshal(p.Input, &input) // A tool whose input has another shape may change any file.
	return input
}

// isReadOnlyTool reports whether a tool changes nothing itself. A subagent's calls have events of their own.
func (a *Agent) isReadOnlyTool(tool string) bool {
	name, isMCP := a.mcpTool(tool)
	if !isMCP {
		return slices.Contains(a.readers, tool)
	}
	return isReadOnlyName(name)
}

// translateCall translates a tool call. external holds the user's own patterns of external commands.
func (a *Agent) translateCall(p payload, rootDir string, external []string) (belay.Call, belay.Intent) {
	call, intent, input := belay.Call{Tool: p.Tool, Input: string(p.Input)}, belay.Intent{Class: belay.ClassWorkspace}, p.input()
	_, isMCP := a.mcpTool(p.Tool)
	switch {
	case slices.Contains(a.shells, p.Tool):
		call.Input, intent.Summary = summary{Command: string(input.Command)}.String(), string(input.Command)
		if intent.Targets = a.analyzeCommand(p, rootDir, external).Targets; len(intent.Targets) > 0 {
			intent.Class = belay.ClassExternal
		}
	case slices.Contains(a.editors, p.Tool):
		if files := input.files(); len(files) > 0 {
			intent.Paths = filterWorkspacePaths(rootDir, p.Dir, files)
			intent.Summary = strings.Join(intent.Paths, " ")
			call.Input = summary{Path: cmp.Or(intent.Summary, files[0])}.String() // The transcript holds the contents.
		}
	case isMCP:
		intent.Class = belay.ClassExternal
	}
	return call, intent
}

// summary is the part of a call's input that says what it does, without the words that a model adds around it.
type summary struct {
	Command string `json:"command,omitempty"`
	Path    string `json:"path,omitempty"`
}

func (s summary) String() string { return strings.TrimSpace(string(encode(s))) }

func (in toolInput) files() (files []string) {
	if file := cmp.Or(in.FilePath, in.CamelPath, in.NotebookPath); file != "" {
		return []string{file}
	}
	for line := range strings.Lines(in.PatchText + string(in.Command)) {
		for _, heading := range []string{"*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "} {
			if file, ok := strings.CutPrefix(strings.TrimSpace(line), heading); ok {
				files = append(files, file)
			}
		}
	}
	return files
}

// filterWorkspacePaths returns those of the files that lie in the workspace, relative to its top. For a link it returns both ends.
func filterWorkspacePaths(rootDir, dir string, files []string) []string {
	paths := []string{}
	for _, file := range files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		parent, _ := disk.Resolve(filepath.Dir(file))
		target, _ := disk.Resolve(file)
		for _, end := range []string{filepath.Join(parent, filepath.Base(file)), target} {
			if path, inside := disk.Within(rootDir, end); inside && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// translateOutcome translates the end of a call. started is the call as the ledger recorded it.
func (a *Agent) translateOutcome(p payload, failed bool, started belay.PendingCall, rootDir string, external []string) belay.Outcome {
	var response struct {
		Stdout, Stderr, LLMContent, Output string
		Exit                               int
		Interrupted                        bool
		Error                              json.RawMessage
	}
	if json.Unmarshal(p.Response, &response) != nil {
		response.Output = decodeText(p.Response)
	}
	outcome := belay.Outcome{State: belay.Done, Text: cmp.Or(decodeText(p.Error), response.Stdout+response.Stderr, response.LLMContent, response.Output)}
	code := cmp.Or(response.Exit, parseExitCode(decodeText(p.Error), "Exit code "), parseExitCode(response.LLMContent, "\nExit Code: "))
	switch {
	case p.Interrupted, response.Interrupted:
		outcome.State = belay.Unknown
	case !failed && code == 0 && decodeText(response.Error) == "":
	case started.Class != belay.ClassExternal:
		outcome.State = belay.Failed
	default:
		outcome.State = belay.Unknown
		// The call may have changed its scripts or its directory. An analysis with other targets proves nothing.
		analysis := a.analyzeCommand(p, rootDir, external)
		isCovered := len(analysis.Targets) == len(started.Targets) &&
			!slices.ContainsFunc(analysis.Targets, func(target string) bool { return !slices.Contains(started.Targets, p.Tool+" "+target) })
		if isCovered && code != 0 && (analysis.FailedForCertain(code) || analysis.Rejected(code, outcome.Text)) {
			outcome.State = belay.Failed
		}
	}
	return outcome
}

// decodeText returns a JSON string's value, and any other JSON but null as it is written.
func decodeText(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

func parseExitCode(text, label string) int {
	_, rest, _ := strings.Cut(text, label)
	number, _, _ := strings.Cut(rest, "\n")
	code, _ := strconv.Atoi(strings.TrimSpace(number))
	return code
}
