package hooks

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay"
)

// formatPrompt returns a queued prompt as text, which is all that a hook can hand over.
// A text attachment is written out in it, and any other is put in a file for the agent to read.
func (w *writer) formatPrompt(prompt belay.Prompt) string {
	parts := []string{prompt.Text}
	for _, attachment := range prompt.Attachments {
		if attachment.MediaType == "text/plain" {
			parts = append(parts, fmt.Sprintf("Attached, %s:\n%s", attachment.Name, attachment.Data))
			continue
		}
		dir := w.HandOverDir()
		path := filepath.Join(dir, fmt.Sprintf("%.6x-%s", sha256.Sum256(attachment.Data), filepath.Base(attachment.Name)))
		if os.MkdirAll(dir, 0o700) != nil || os.WriteFile(path, attachment.Data, 0o600) != nil {
			path = "nowhere, since it could not be written"
		}
		parts = append(parts, fmt.Sprintf("Attached, %s, which is at %s", attachment.Name, path))
	}
	return strings.Join(parts, "\n\n")
}
