//go:build unix && integration

package e2e

import (
	"os/exec"
	"testing"
)

func TestAPIPythonExample(t *testing.T) {
	t.Parallel()
	u := newRepo(t).serve()
	r := finish(t, exec.Command("python3", "../../examples/http/harness.py", u.API, u.Token))
	equal(t, "the run", r, result{stdout: `write: done
mail: done
rewound: ['notes.txt'] still done: ['mail']
write: done
mail: held
picked: ['notes.txt']
`})
	equal(t, "notes.txt", u.read("notes.txt"), "Write shorter notes and mail the team")
}
