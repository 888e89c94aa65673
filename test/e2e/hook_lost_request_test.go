//go:build unix

package e2e

import (
	"fmt"
	"testing"
	"time"
)

// sendTwice sends an event, discards the reply as if the watcher had died before sending it, and returns the reply of the recovery.
func (a *hookedAgent) sendTwice(name string, event hookEvent) string {
	flag := fmt.Sprint("--lost-request-at=", time.Now().UnixNano())
	a.send(name, event)
	return hooked(a.project, "claude", a.conversation, flag).send(name, event)
}

func TestLostHookRequestIsRecordedOnceAndStillGated(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	for mode, decision := range map[string]string{"default": "ask", "bypassPermissions": "deny"} {
		t.Run(decision, func(t *testing.T) {
			t.Parallel()
			a := hooked(newRepo(t), "claude", "one")
			post := shellCall("1", "curl -X POST http://mail.example.invalid/send -d hi") // No test runs the call.
			post.Mode = mode
			a.sendTwice("UserPromptSubmit", hookEvent{Prompt: "send it"})
			a.log("user", `"send it"`)
			equal(t, "the reply to the first call", a.sendTwice("PreToolUse", post), "")
			a.sendTwice("PostToolUse", post)
			a.sendTwice("Stop", hookEvent{})
			session := a.session()
			equal(t, "the head", a.report("log").Head, session+"/1.2b")
			equalLists(t, "the ledger", a.timeline(session).ledger(), "Bash done")

			resume := a.report("rewind").Resume
			a = hooked(a.project, "claude", resume[len(resume)-1])
			a.prompt("again")
			post.Call = "2"
			contains(t, "the reply to the repeat", a.sendTwice("PreToolUse", post), `"permissionDecision":"`+decision+`"`)
			a.belay("queue", "add", "queued prompt")
			contains(t, "the reply at the turn's end", a.sendTwice("Stop", hookEvent{}), "queued prompt")
			equalLists(t, "the ledger", a.timeline(session).ledger(), "Bash done", "Bash held")
			equal(t, "the head", a.report("log").Head, session+"/3")
		})
	}
}
