package app

import (
	"errors"
	"strings"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// GetHint returns the advice to print after err, or "" if there is none. Library errors name no command or flag; hints do.
func GetHint(err error) string {
	if _, ok := errors.AsType[*belay.ConflictError](err); ok {
		return "--keep PATH leaves a file as it is; --force gives up your side of each conflict, after saving it"
	}
	diagnosis := belay.DiagnoseError(err)
	switch {
	case diagnosis.Cause != "":
		return strings.ReplaceAll(getHintTemplate(diagnosis.Cause), "{subject}", diagnosis.Subject)
	case errors.Is(err, belay.ErrDiskFull):
		return "free disk space, or run belay gc"
	case errors.Is(err, agent.ErrProviderRefused):
		return "belay rewind --edit sends the prompt in other words"
	}
	return ""
}

// getHintTemplate returns the hint for cause, in which {subject} stands for Diagnosis.Subject.
func getHintTemplate(cause belay.Cause) string {
	const forkHint = ", or go on in a fork: belay fork {subject} --name NAME"
	return map[belay.Cause]string{
		belay.CauseSessionNotFound:      "belay sessions lists them",
		belay.CauseNoSessions:           "start with belay checkpoint or belay run",
		belay.CauseNameNotFound:         "points look like 3, fix/3.2 or 3.end, and belay log lists them",
		belay.CausePointNotFound:        "belay log --session {subject} lists the points",
		belay.CauseTurnNotFound:         "belay log lists the turns",
		belay.CauseOperationNotFound:    "belay undo --list shows the backup snapshots",
		belay.CausePromptNotFound:       "belay queue list shows the rest",
		belay.CauseEffectNotFound:       "belay effects lists them",
		belay.CauseForeignPoint:         "belay restore puts back the files of any point",
		belay.CauseRootPath:             "belay forget SESSION deletes a whole session",
		belay.CauseAmbiguousSession:     "name one with --session",
		belay.CausePendingCalls:         "belay resume {subject} finishes them",
		belay.CauseObservedToolRunning:  "if it is not running, run belay abort --session {subject}",
		belay.CauseInterruptedOperation: "resolve it first with belay recover --finish or belay recover --rollback",
		belay.CauseConcurrentOperation:  "belay undo --list shows the operations",
		belay.CauseAlreadyUndone:        "belay restore {subject} puts back the earlier files exactly",
		belay.CauseIncompleteHistory:    "belay restore puts back a point's files exactly",
		belay.CauseNoSnapshot:           "--chat rewinds the conversation alone",
		belay.CauseHeadMoved:            "switch back, or use --force",
		belay.CauseHeadUnverified:       "repair the repository, or use --force",
		belay.CauseNotAFork:             "belay sessions lists the forks",
		belay.CauseUnpickedChanges:      "run belay pick {subject}, copy by hand what that skips, and add --force to lose the rest",
		belay.CauseDirectoryNotEmpty:    "choose another with --dir",
		belay.CauseSessionMoving:        "run that belay-fleet push or pull again to finish it" + forkHint,
		belay.CauseSessionMoved:         "bring it back with belay-fleet pull or push" + forkHint,
		belay.CauseNameConflict:         "to keep both, give this one another name with --name",
		belay.CauseUnfinishedWrite:      "remove the cause, and the next belay command finishes the {subject}",
		belay.CauseMarkFailed:           "belay check says more",
	}[cause]
}
