package snapshot

import (
	"bytes"
	"slices"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/secret"
)

// PatchShowsCredential reports whether the patch from before to after adds or removes a credential, or has one in its context lines.
func PatchShowsCredential(path string, before, after diff.File) bool {
	findings := secret.Find(path, after.Data)
	added := secret.RemoveKnown(slices.Clone(findings), before.Data)
	removed := secret.RemoveKnown(secret.Find(path, before.Data), after.Data)
	if len(added)+len(removed) > 0 || len(findings) == 0 {
		return len(added)+len(removed) > 0
	}
	var patch bytes.Buffer
	_ = diff.WritePatch(&patch, path, before, after, diff.PatchOptions{}) // A write to a buffer cannot fail.
	return len(secret.RemoveKnown(findings, patch.Bytes())) < len(findings)
}
