//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/belay/belay"
)

// Rows of two sessions share pages, which are split, merged, freed and reused before one session is forgotten.
func TestForgetLeavesNoBytesInSharedPages(t *testing.T) {
	t.Parallel()
	p := newDirectory(t)
	_, workspace := p.libraryWorkspace(belay.Options{})
	ctx := t.Context()
	sessions := map[string]*belay.Session{}
	for _, name := range []string{"MADEUPSECRET", "keptkeptkept"} {
		sessions[name] = succeeds(workspace.OpenSession(ctx, fmt.Sprint("s", len(sessions))))(t)
	}
	random := rand.New(rand.NewPCG(3, 1))
	for range 200 {
		text := []string{"MADEUPSECRET", "keptkeptkept"}[random.IntN(2)]
		prompt := succeeds(sessions[text].Enqueue(ctx, belay.Prompt{Text: strings.Repeat(text, 1+random.IntN(1500))}))(t)
		if random.IntN(3) == 0 {
			equal(t, "removing a prompt", sessions[text].RemovePrompt(ctx, prompt.ID), nil)
		}
	}
	succeeds(sessions["MADEUPSECRET"].Forget(ctx, false))(t)
	equal(t, "copies of the secret", strings.Count(p.databaseFiles(), "MADEUPSECRET"), 0)
}
