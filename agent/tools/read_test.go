package tools

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	dir := workspace(t, map[string]string{
		"f": bom + "a\r\nb\xff\nc", "d/empty": "", "d/sub/x": "", "long": "x" + strings.Repeat("é", 100_000) + "\nend\n",
	})
	for input, expected := range map[string]string{
		`{"path": "f"}`:                          "     1\ta\n     2\tb\ufffd\n     3\tc\n",
		`{"path": "f", "offset": 2, "limit": 1}`: "     2\tb\ufffd\n" + continueAt(3),
		`{"path": "d/empty"}`:                    "[The file is empty.]",
		`{"path": "d"}`:                          "empty\nsub/\n",
		`{"path": "d", "limit": 1}`:              "empty\n" + continueAt(2),
		`{"path": "long"}`:                       "     1\tx" + strings.Repeat("é", 999) + "…\n     2\tend\n",
	} {
		expectOutput(t, Read(dir), input, expected)
	}
	expectOutput(t, Read(dir), encode(readInput{Path: filepath.Join(dir, "f"), Offset: 3, Limit: 1}), "     3\tc\n")
}

func TestReadIsBounded(t *testing.T) {
	dir := workspace(t, map[string]string{"f": strings.Repeat(strings.Repeat("x", 1000)+"\n", 1000)})
	got, err := call(t.Context(), Read(dir), `{"path": "f", "limit": 9223372036854775807}`)
	check(t, err)
	if len(got) > maxResult+2*maxReadLine || !strings.HasSuffix(got, continueAt(strings.Count(got, "\n")+1)) {
		t.Errorf("got %d bytes, ending %q", len(got), got[len(got)-60:])
	}
}
