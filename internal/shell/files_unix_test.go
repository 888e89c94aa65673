//go:build unix

package shell

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestOnlyRegularFilesInTheWorkspaceAreRead(t *testing.T) {
	parentDir := createWorkspace(t, map[string]string{"root/real.sh": "git push", "outside.sh": postCommand})
	rootDir := filepath.Join(parentDir, "root")
	for _, name := range []string{"fifo.sh", "Makefile", "package.json", "packages"} {
		if err := syscall.Mkfifo(filepath.Join(rootDir, name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, destination := range map[string]string{"inside.sh": "real.sh", "escape.sh": "../outside.sh", "cycle.sh": "cycle.sh"} {
		if err := os.Symlink(destination, filepath.Join(rootDir, name)); err != nil {
			t.Fatal(err)
		}
	}
	targets := Analyze("./fifo.sh; make; npm run x; pnpm -r x; ./escape.sh; ./cycle.sh; ./inside.sh", Options{RootDir: rootDir}).Targets
	if len(targets) != 1 || targets[0] != "git push" {
		t.Errorf("targets are %q, expected only git push", targets)
	}
}
