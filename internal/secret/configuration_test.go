package secret

import (
	"fmt"
	"testing"
)

func TestFindRecognizesPasswordsInConfigurationFormats(t *testing.T) {
	for path, format := range map[string]string{
		"analysis.ipynb": `{"source": ["password = \"%s\"\n"]}`,
		"settings.xml":   "<password>%s</password>",
		"wp-config.php":  "define('DB_PASSWORD', '%s');",
		"app.config":     "Server=db;Uid=app;Pwd=%s;",
		"local.sh":       "export DB_PASS=%s\n",
	} {
		for value, expected := range map[string]bool{generateToken(alphanumeric, 9) + "!7": true, "${DB_PASSWORD}": false, "changeme123": false} {
			content := fmt.Sprintf(format, value)
			if actual := len(Find(path, []byte(content))) > 0; actual != expected {
				t.Errorf("Find(%q, %q) has findings: %t, expected %t", path, content, actual, expected)
			}
		}
	}
}
