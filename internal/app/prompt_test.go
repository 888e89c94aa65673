package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSystemPromptAndAttachRequireUTF8(t *testing.T) {
	for saved, isUTF8 := range map[string]bool{"Écris 日本語": true, "\ufeffÉcris 日本語\r\n": true, "\xff\xfe\xc9\x00c\x00": false, "\xc9cris": false} {
		rootDir := t.TempDir()
		if err := os.WriteFile(filepath.Join(rootDir, "AGENTS.md"), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		prompt, promptErr := buildSystemPrompt(rootDir)
		attached, attachErr := Attach(filepath.Join(rootDir, "AGENTS.md"))
		for _, err := range []error{promptErr, attachErr} {
			if isUTF8 != (err == nil) || err != nil && !strings.Contains(err.Error(), "not UTF-8") {
				t.Errorf("%q gave %v", saved, err)
			}
		}
		if isUTF8 && (!strings.HasSuffix(strings.TrimSuffix(prompt, "\n"), "\nÉcris 日本語") || strings.TrimSpace(string(attached.Data)) != "Écris 日本語") {
			t.Errorf("%q gave %q and %q", saved, prompt[len(systemPrompt):], attached.Data)
		}
	}
}

func TestDeriveSessionNameKeepsWholeWords(t *testing.T) {
	for prompt, expected := range map[string]string{"Fix the login test": "fix-login-test", "Réparer le test": "le-test", "テストを直す": "run"} {
		if got := deriveSessionName(prompt); got != expected {
			t.Errorf("%q gave %q, want %q", prompt, got, expected)
		}
	}
}
