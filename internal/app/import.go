package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/belay/belay"
)

const clineRefPrefix = "refs/cline/checkpoints"

// Import turns stash-shaped commits into points. Each pattern is a commit, or a prefix or glob of refs; the default
// is all of Cline's checkpoints. If sessionName is empty, each commit's session is derived from its ref.
func Import(ctx context.Context, workspace *belay.Workspace, sessionName string, patterns []string) ([]belay.Point, error) {
	if len(patterns) == 0 {
		patterns = []string{clineRefPrefix}
	}
	var sessionNames []string
	refsBySession := map[string][]string{}
	for _, pattern := range patterns {
		refs, err := workspace.Refs(ctx, pattern)
		switch {
		case err != nil:
			return nil, err
		case len(refs) == 0 && pattern == clineRefPrefix:
			return nil, fmt.Errorf("the repository has no checkpoints under %s", clineRefPrefix)
		case len(refs) == 0:
			refs = []string{pattern}
		}
		for _, ref := range refs {
			name := cmp.Or(sessionName, deriveImportSessionName(ref))
			if refsBySession[name] == nil {
				sessionNames = append(sessionNames, name)
			}
			refsBySession[name] = append(refsBySession[name], ref)
		}
	}
	points := []belay.Point{}
	for _, name := range sessionNames {
		imported, err := workspace.Import(ctx, name, refsBySession[name])
		if err != nil {
			return nil, err
		}
		points = append(points, imported...)
	}
	return points, nil
}

// deriveImportSessionName hashes Cline's session id, which is long and may contain any character.
func deriveImportSessionName(ref string) string {
	rest, isCline := strings.CutPrefix(ref, clineRefPrefix+"/")
	if !isCline {
		return "imported"
	}
	return fmt.Sprintf("cline-%.3x", sha256.Sum256([]byte(rest[:max(strings.LastIndexByte(rest, '/'), 0)])))
}
