package hooks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/shell"
)

// maxTranscriptTail is how many bytes at the end of a transcript are searched for the current call.
const maxTranscriptTail = 256 << 10

// directoryInput holds the fields in which the agents' shell tools name a working directory.
type directoryInput struct {
	Workdir   string `json:"workdir"`
	DirPath   string `json:"dir_path"`
	Directory string `json:"directory"`
}

// analyzeCommand classifies the command of a shell call in the workspace at rootDir.
func (a *Agent) analyzeCommand(p payload, rootDir string, patterns []string) shell.Analysis {
	return shell.Analyze(string(p.input().Command), shell.Options{Patterns: patterns, RootDir: rootDir, WorkingDir: a.getWorkingDir(p)})
}

// getWorkingDir returns the directory in which a shell call starts.
func (a *Agent) getWorkingDir(p payload) string {
	dir := parseDirectory(p.Input)
	if dir == "" && a.readArguments != nil {
		dir = parseDirectory(a.readArguments(p))
	}
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(p.Dir, dir)
}

func parseDirectory(arguments []byte) string {
	var input directoryInput
	_ = json.Unmarshal(arguments, &input) // Arguments of another shape name no directory.
	return cmp.Or(input.Workdir, input.DirPath, input.Directory)
}

// readCodexArguments returns the arguments of the event's call from the transcript, or nil if it is not there.
// Codex omits workdir from a hook's tool_input.
func readCodexArguments(p payload) []byte {
	if p.CallID == "" {
		return nil
	}
	for _, line := range slices.Backward(bytes.Split(readFileTail(p.Transcript, maxTranscriptTail), []byte("\n"))) {
		var entry codexLine
		if bytes.Contains(line, []byte(p.CallID)) && json.Unmarshal(line, &entry) == nil && entry.Payload.CallID == p.CallID && entry.Payload.Arguments != "" {
			return []byte(entry.Payload.Arguments)
		}
	}
	return nil
}

// readFileTail returns at most the last maxBytes of a regular file, or nil if it cannot be read.
func readFileTail(path string, maxBytes int64) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	tail := make([]byte, min(info.Size(), maxBytes))
	byteCount, _ := file.ReadAt(tail, info.Size()-int64(len(tail))) // A short read still has usable lines.
	return tail[:byteCount]
}
