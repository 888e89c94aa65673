package install

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzRemoveHooksRestoresEveryByte(f *testing.F) {
	for _, seed := range []string{
		`{}`, "\ufeff{\r\n\t\"a\": [1,],\r\n}", "{ // Réglages\n} // end", `{"hooks": {}, "hooks": {"Stop": []}}`, `{"hooks": 3}`,
		`{"hooks": {"Stop": [{"hooks": [{"command": "mine"}]} /* why */ ,]} , "b": null }`, `{"hook\u0073": {"Stop": [1]}}`, `[`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		target := &Target{Name: "claude", Timeout: 60, Events: []Event{{Name: "PreToolUse"}, {Name: "Stop"}}}
		command := "belay hook claude" + commandSuffix
		installed, err := target.addHooks([]byte(text), command)
		if err != nil || strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) == "" || strings.Contains(text, "--pid") {
			return
		}
		parsed, err := parseSettings(installed)
		if err != nil {
			t.Fatal(err)
		}
		if missing := target.listMissingEvents(parsed.filterHooks(target.isBelayCommand, false)); missing != nil {
			t.Errorf("%q lacks %v", installed, missing)
		}
		if again, err := target.addHooks(installed, command); err != nil || !bytes.Equal(again, installed) {
			t.Errorf("installing twice gave %q, %v", again, err)
		}
		if removed, err := target.removeHooks(installed); err != nil || string(removed) != text {
			t.Errorf("expected %q, got %q, %v", text, removed, err)
		}
	})
}

func TestParseSettingsRejectsDeepNesting(t *testing.T) {
	if _, err := parseSettings(bytes.Repeat([]byte("["), 1<<20)); err == nil || !strings.Contains(err.Error(), "opening brackets") {
		t.Errorf("got %v", err)
	}
}
