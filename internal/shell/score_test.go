package shell

import (
	"encoding/json"
	goflag "flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var labelledFile = goflag.String("labelled", "", "score this file of JSON lines instead of testdata/labelled.txt")

// A labelledCommand is one line of a labelled file. Files holds the workspace's files by path.
type labelledCommand struct {
	Command  string            `json:"command"`
	External bool              `json:"external"`
	Files    map[string]string `json:"files"`
}

// createWorkspace writes files to a new directory, and unsets the inherited variables that the classifier reads.
func createWorkspace(t *testing.T, files map[string]string) string {
	t.Helper()
	for name := range strings.FieldsSeq(databaseVariables + " PGSERVICE SQLCMDSERVER DOCKER_HOST DOCKER_CONTEXT") {
		if os.Getenv(name) != "" {
			t.Setenv(name, "")
		}
	}
	rootDir := t.TempDir()
	for name, text := range files {
		if !filepath.IsLocal(name) {
			t.Fatalf("file %q is outside the workspace", name)
		}
		filePath := filepath.Join(rootDir, name)
		if err := os.MkdirAll(filepath.Dir(filePath), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filePath, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return rootDir
}

func loadLabelledCommands(t *testing.T) (commands []labelledCommand) {
	t.Helper()
	if *labelledFile == "" {
		for _, e := range examples(t, "labelled.txt") {
			commands = append(commands, labelledCommand{Command: e.script, External: e.label != ""})
		}
		return commands
	}
	file, err := os.Open(*labelledFile)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var command labelledCommand
		if err := decoder.Decode(&command); err != nil {
			t.Fatalf("decode command %d of %s: %v", len(commands)+1, *labelledFile, err)
		}
		commands = append(commands, command)
	}
	return commands
}

// TestScoreLabelledCommands allows no error in testdata/labelled.txt. A file given by -labelled must have
// under 5% misses and under 3% false alarms.
func TestScoreLabelledCommands(t *testing.T) {
	totals, errorCounts := map[bool]int{}, map[bool]int{}
	for _, c := range loadLabelledCommands(t) {
		targets := Analyze(c.Command, Options{RootDir: createWorkspace(t, c.Files)}).Targets
		totals[c.External]++
		if c.External != (len(targets) > 0) {
			errorCounts[c.External]++
			t.Logf("external=%v, targets=%q: %q", c.External, targets, c.Command)
		}
	}
	missRate := 100 * float64(errorCounts[true]) / float64(max(totals[true], 1))
	falseAlarmRate := 100 * float64(errorCounts[false]) / float64(max(totals[false], 1))
	t.Logf("missed %d of %d (%.1f%%); false alarms on %d of %d (%.1f%%)", errorCounts[true], totals[true], missRate, errorCounts[false], totals[false], falseAlarmRate)
	if missRate >= 5 || falseAlarmRate >= 3 || *labelledFile == "" && len(errorCounts) > 0 {
		t.Error("too many commands are misclassified")
	}
}
