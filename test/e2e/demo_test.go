//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDemoRunsAndCleansUp(t *testing.T) {
	withoutWatcher(t) // Starting one would create the store.
	t.Parallel()
	p := newDirectory(t)
	tour := p.with("TMPDIR="+p.dir, "BELAY_SESSION=elsewhere").belay("demo")
	contains(t, "the tour", tour.stdout, "[scripted model]", "Rewound to tidy/1", "Picked by-price")
	p.expectTree(tree{})
	if _, err := os.Stat(filepath.Join(p.base, "state")); err == nil {
		t.Error("the demo touched the user's store")
	}
}
