package workspace

import (
	"cmp"
	"fmt"
)

// CheckNoToolRunning refuses while a tool is known to be running in the workspace.
func (t *Tx) CheckNoToolRunning() error {
	calls, err := t.Autocommit().OpenWindows(t.Row.ID)
	for _, call := range calls {
		if running, err := t.isCallRunning(call); err != nil {
			return err
		} else if running {
			session, err := t.Autocommit().Session(call.Session)
			if err != nil {
				return fmt.Errorf("read the session of a running call: %w", err)
			}
			err = Errorf(ErrRunning, "session %s is running %s in this workspace (%s); let that finish, or stop it", session.Name, call.Tool, cmp.Or(session.Holder, session.Agent))
			if session.Holder == "" {
				return CauseObservedToolRunning.For(session.Name).Wrap(err)
			}
			return err
		}
	}
	return err
}

// CheckNoUnfinishedOperation refuses while an interrupted operation has left its plan partly applied.
func (t *Tx) CheckNoUnfinishedOperation() error {
	op, err := Optional(t.Autocommit().Unfinished(t.Row.ID))
	if op.ID != 0 {
		return CauseInterruptedOperation.For(DescribeOperation(op)).Errorf(ErrRefused, "%s was interrupted", DescribeOperation(op))
	}
	return err
}
